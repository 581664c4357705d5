"""Correct the clusters of a running deployment.

The edit is sent through Kafka, and the command waits for the learner's response. A merged id is resolved to
its merge target.
"""

import argparse

from stream_trtd.cli import kafka_connection
from stream_trtd.files.console import replace_unprintable
from stream_trtd.settings.input import FileSettings, InputSettings
from stream_trtd.settings.loader import Settings

SECTIONS = kafka_connection.SECTIONS
_RESPONSE_TIMEOUT_SECONDS = 30.0
_EDIT_KINDS = {
    "rename": ("Set a permanent name for a cluster.", "Renamed"),
    "mute": ("Exclude a cluster from the rankings, the alerts and the metrics.", "Muted"),
    "unmute": ("Undo the muting of a cluster.", "Unmuted"),
    "merge": ("Merge a cluster into another permanently.", "Merged into"),
    "dissolve": (
        "Retire a cluster, and create no similar one while its messages keep arriving.",
        "Dissolved",
    ),
    "pin": ("Keep a cluster's id and meaning: it never retires, drifts or merges.", "Pinned"),
    "unpin": ("Undo the pinning of a cluster.", "Unpinned"),
    "create": ("Create a pinned cluster from example texts.", "Created"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    subparsers = parser.add_subparsers(title="edits", metavar="EDIT", required=True)
    for kind, (description, _) in _EDIT_KINDS.items():
        subparser = subparsers.add_parser(kind, help=description, description=description)
        subparser.set_defaults(kind=kind, id=None, name=None, into=None, examples=None)
        if kind == "create":
            subparser.add_argument(
                "--examples",
                metavar="FILE",
                required=True,
                help="one text on each line, or an input file with a `text` field; - for standard input",
            )
        else:
            subparser.add_argument("id", metavar="ID", type=kafka_connection.parse_cluster_id)
        if kind in ("rename", "create"):
            subparser.add_argument("name", metavar="NAME")
        if kind == "merge":
            subparser.add_argument(
                "into", metavar="INTO", type=kafka_connection.parse_cluster_id, help="the merge target's id"
            )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.clustering.corrections.edits import Edit
    from stream_trtd.kafka.commands.edit import request_edit

    examples = None if arguments.examples is None else _read_examples(arguments.examples)
    edit = Edit(arguments.kind, arguments.id, arguments.name, arguments.into, examples)
    with kafka_connection.connect_to_deployment(settings, "the edit may not have been applied") as (
        clients,
        topic_names,
    ):
        response = request_edit(clients, topic_names, edit, _RESPONSE_TIMEOUT_SECONDS)
    name = replace_unprintable(response.name or "")
    print(f'{_EDIT_KINDS[edit.kind][1]} cluster {response.cluster_id}, "{name}", in model {response.model}.')
    return 0


def _read_examples(path: str) -> list[str]:
    from stream_trtd.clustering.corrections.edits import validate_examples
    from stream_trtd.clustering.training_batch import MAX_STORED_CHARACTERS
    from stream_trtd.files.reader import MessageFile

    texts: list[str] = []
    for messages in MessageFile(path, InputSettings(), FileSettings()).read():
        if texts := texts + [text[:MAX_STORED_CHARACTERS] for text in messages.texts]:
            validate_examples(texts)  # Rejects a large file without reading the rest of it.
    return validate_examples(texts)
