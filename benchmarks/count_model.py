"""Retrain the shipped count model and overwrite its file.

python -m benchmarks.count_model
"""

import sys

from benchmarks.streams import get_stream_path
from stream_trtd.cli.main import main
from stream_trtd.count.predictor import DEFAULT_MODEL_PATH

CORPORA = {
    "tweets": ("tweets", "tweets-t"),
    "news": ("news", "news-t", "news-snippets"),
    "headlines": ("headlines", "headlines-long"),
    "crisis": ("crisis", "crisis-timed"),
    "chinese": ("chinese",),
    "stackoverflow": ("stackoverflow",),
    "banking": ("banking",),
}
"""Stream names by corpus. Streams with the same stories belong to one corpus."""

if __name__ == "__main__":
    files = [str(get_stream_path(name)) for streams in CORPORA.values() for name in streams]
    sys.exit(main(["count", "train", *files, "--output", str(DEFAULT_MODEL_PATH)]))
