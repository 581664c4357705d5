"""Access to the labelled public streams, which are not part of the repository."""

import gzip
import json
import os
from pathlib import Path
from typing import Any

DATA_DIRECTORY = Path(
    os.environ.get("LABELLED_STREAMS") or Path(__file__).resolve().parents[2] / "shared" / "data"
)


def get_stream_path(name: str) -> Path:
    path = DATA_DIRECTORY / f"{name}.jsonl.gz"
    if not path.exists():
        raise FileNotFoundError(f"{path} not found: set LABELLED_STREAMS (see docs/evaluation.md)")
    return path


def read_stream(name: str) -> list[dict[str, Any]]:
    with gzip.open(get_stream_path(name), "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
