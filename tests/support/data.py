"""Access to the labelled streams and the sentence encoder. A test is skipped if one is unavailable."""

import pytest

from benchmarks import streams
from benchmarks.peers import MINILM
from stream_trtd.errors import UserError
from stream_trtd.text.embedding.model_loader import load_model


def require_stream_path(name):
    try:
        return streams.get_stream_path(name)
    except FileNotFoundError as error:
        pytest.skip(str(error))


def read_stream(name):
    require_stream_path(name)
    return streams.read_stream(name)


def require_model(name):
    """Return `name`, or skip the test if that model cannot be loaded."""
    try:
        load_model(name)
    except UserError as error:
        pytest.skip(f"{error}: the first run needs huggingface.co")
    return name


def require_encoder():
    return require_model(MINILM)
