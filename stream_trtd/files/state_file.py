"""Saves and loads a clusterer's full state as one file, in the daemon's checksummed chunk format."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import msgspec

from stream_trtd.clustering.learner import Learner
from stream_trtd.decoding.timestamps import ReaderState
from stream_trtd.errors import StateError
from stream_trtd.files.atomic_write import write_atomically
from stream_trtd.files.output_files import get_unwritable_reason
from stream_trtd.page.report import HtmlReport
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.serialization.chunking import (
    FORMAT_VERSION,
    RECORD_BYTES,
    NewerFormatError,
    ValueChunk,
    join_chunks,
    split_into_chunks,
)
from stream_trtd.settings.clustering import ClusterSettings


class SavedState(msgspec.Struct):
    settings: dict[str, Any]
    core: dict[str, bytes]
    page: dict[str, bytes]
    read: ReaderState


def save_state(path: str, pipeline: Pipeline, report: HtmlReport, reader_state: ReaderState) -> None:
    settings = msgspec.to_builtins(pipeline.settings)
    saved = SavedState(settings, pipeline.learner.create_snapshot(), report.create_snapshot(), reader_state)
    if reason := get_unwritable_reason(path, is_replaced=True):
        raise OSError(f"{path} cannot be written: {reason}")
    write_atomically(path, split_into_chunks(msgspec.msgpack.encode(saved)))


def load_state(path: str) -> SavedState:
    with open(path, "rb") as file, _wrap_read_errors(path):
        chunks = map(ValueChunk.from_record, iter(partial(file.read, RECORD_BYTES), b""))
        return msgspec.msgpack.decode(
            join_chunks({chunk.chunk_index: chunk for chunk in chunks}), type=SavedState
        )


def restore_pipeline(
    path: str, saved: SavedState, settings: ClusterSettings, title: str
) -> tuple[Pipeline, HtmlReport]:
    """Restore from `saved`. If word lists or the embedding changed, the window is rebuilt, preserving ids."""
    # Input vectors cannot be recomputed. They remain valid only if `vector_field` is unchanged.
    keeps_vectors = bool(saved.read.vector_length) and settings.vector_field == saved.settings.get(
        "vector_field"
    )
    with _wrap_read_errors(path):
        learner = Learner.from_snapshot(settings, saved.core, keeps_vectors)
        return Pipeline(settings, learner=learner), HtmlReport(learner, title, saved.page)


@contextmanager
def _wrap_read_errors(path: str) -> Iterator[None]:
    try:
        yield
    except NewerFormatError as error:
        formats = f"has format {error.format_version}, and this release reads formats up to {FORMAT_VERSION}"
        raise StateError(f"{path} {formats}: use the newer release") from None
    except (StateError, msgspec.DecodeError) as error:
        raise StateError(f"{path} is damaged, or is not a saved state file ({error})") from None
