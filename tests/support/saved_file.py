"""Files written by `replay --save`, kept as fixtures for backward compatibility tests.

`python -m tests.support.saved_file` writes the current format's file. Run it once for a new format, and never
again for a released one.
"""

import tempfile
from pathlib import Path

from stream_trtd.serialization.chunking import FORMAT_VERSION
from tests.support.command import generate_sample_rows, run_command
from tests.support.payloads import encode_json_lines

FIRST_SAVED_FORMAT = 2
COPIED_TEXT = "Ferry Marigold stranded off Tollmouth pier with ninety aboard"
COPY_IDS = range(201, 251)
DELETED_COPY_IDS = range(251, 261)
SMALL_STORY_IDS = range(301, 305)
DELETED_STORY_IDS = range(1, 5)
DELETED_FUTURE_ID = 9000
"""The id of a post that was deleted before it arrived."""
_TEXTS_BY_ID = {
    **dict.fromkeys([*COPY_IDS, *DELETED_COPY_IDS], COPIED_TEXT),
    1: "Police hunt Quillon Vantreece over harbour arson",
    2: "Harbour arson suspect is Quillon Vantreece",
    3: "Quillon Vantreece named in harbour arson",
    4: "Neighbours say Quillon Vantreece fled after harbour arson",
    301: "Zorblat Finnegrew admits lighthouse fraud",
    302: "Lighthouse fraud: Zorblat Finnegrew is charged",
    303: "Zorblat Finnegrew resigns over lighthouse fraud",
    304: "Auditors traced the lighthouse fraud to Zorblat Finnegrew",
}


def get_saved_file_path(version):
    return Path(__file__).parents[1] / "files" / "formats" / f"format-{version}.state"


def generate_tweets():
    """Return 600 tweets, with the delete events after the first 500."""
    tweets = [
        {"id": tweet_id, "text": _TEXTS_BY_ID.get(tweet_id, row["text"]), "created_at": row["time"]}
        for tweet_id, row in enumerate(generate_sample_rows(600), 1)
    ]
    deleted_ids = [*DELETED_STORY_IDS, *DELETED_COPY_IDS, DELETED_FUTURE_ID]
    tweets[500:500] = ({"delete": {"status": {"id": tweet_id}}} for tweet_id in deleted_ids)
    return tweets


def create_saved_file():
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as input_file:
        Path(input_file.name).write_bytes(encode_json_lines(generate_tweets()))
        flags = ["--format", "twitter-v1", "--batch-size", 50, "--save", get_saved_file_path(FORMAT_VERSION)]
        run_command("replay", input_file.name, *flags, check=True)


if __name__ == "__main__":
    create_saved_file()
