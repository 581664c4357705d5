"""The values of the model topic: the model's parts, and the page's chunks."""

from collections.abc import Mapping
from contextlib import suppress

from stream_trtd.clustering.model import Model
from stream_trtd.clustering.snapshot.model_columns import ModelColumns, ModelColumnsCodec
from stream_trtd.clustering.snapshot.model_parts import ModelParts, read_header_version, split_model
from stream_trtd.errors import StateError
from stream_trtd.kafka.clients.interface import Producer
from stream_trtd.kafka.store.chunked_table import ChunkedTable, ChunkedTableWriter
from stream_trtd.kafka.store.patch_chains import PatchReader, PatchWriter, get_base_name
from stream_trtd.serialization.chunking import CorruptDataError
from stream_trtd.serialization.patches import FrameCodec

_COLUMNS_NAME, _HEADER_NAME = _MODEL_NAMES = "model", "model-header"


class ModelTopicReader:
    def __init__(self, records: Mapping[bytes, bytes]) -> None:
        """`records` holds the latest record of each key that has been read so far."""
        self.table = ChunkedTable.from_records(records)
        self._frames = PatchReader(self.table, FrameCodec())
        self._columns = PatchReader(self.table, ModelColumnsCodec())
        self._changed_names = set(map(get_base_name, self.table))

    def apply_record(self, key: bytes, record: bytes | None) -> None:
        with suppress(StateError):  # A value with a corrupt record is missing, or has another version.
            stored_name = self.table.apply_record(key, record)
            self._frames.invalidate_value(stored_name)
            self._columns.invalidate_value(stored_name)
            self._changed_names.add(get_base_name(stored_name))

    def get_model_parts(self, version: int) -> ModelParts:
        """Return the stored model, or raise `StateError` if it is corrupt or does not have `version`."""
        parts = ModelParts(self._columns.get_value(_COLUMNS_NAME), self._frames.get_value(_HEADER_NAME))
        # Compaction can remove a record before it is read.
        if not version == parts.columns.version == read_header_version(parts.header):
            raise CorruptDataError(f"the stored model does not have the summary's version {version}")
        return parts

    def take_page_changes(self) -> dict[str, bytes | None]:
        """Return the page's chunks that changed since the last call. None is a deleted or corrupt chunk."""
        names, self._changed_names = sorted(self._changed_names.difference(_MODEL_NAMES)), set()
        return dict.fromkeys(names) | self._frames.get_values(names)

    def get_page_chunks(self) -> dict[str, bytes]:
        return self._frames.get_values(sorted(set(map(get_base_name, self.table)).difference(_MODEL_NAMES)))


class ModelTopicWriter:
    def __init__(self, topic: str, reader: ModelTopicReader) -> None:
        """`reader` has read all of `topic`. The first write replaces or deletes the stored model."""
        self._table_writer = ChunkedTableWriter(topic, reader.table.get_chunk_counts())
        column_names = {name for name in reader.table if get_base_name(name) == _COLUMNS_NAME}
        frame_names = [name for name in reader.table if name not in column_names]
        self._frames = PatchWriter(FrameCodec(), reader.get_page_chunks(), frame_names)
        self._columns = PatchWriter(ModelColumnsCodec(), dict[str, ModelColumns](), sorted(column_names))
        self._model_version: int | None = None

    def encode_model(
        self, model: Model | None, now: float, *, rebase_names: bool, rebase_columns: bool
    ) -> dict[str, bytes | None]:
        """Return the stored values for `write_changes`. A `model` of None deletes the stored one."""
        headers: dict[str, bytes | None] = {}
        columns: dict[str, ModelColumns | None] = {}
        if (version := model.version if model else None) != self._model_version:
            columns[_COLUMNS_NAME], headers[_HEADER_NAME] = split_model(model) if model else (None, None)
            self._model_version = version
        stored_changes = self._columns.encode_changes(columns, now, rebase=rebase_columns)
        return stored_changes | self._frames.encode_changes(headers, now, rebase=rebase_names)

    def encode_page(
        self, changes: Mapping[str, bytes | None], now: float, *, rebase: bool
    ) -> dict[str, bytes | None]:
        """Return the stored values for `write_changes`, which override those of an earlier call."""
        return self._frames.encode_changes(changes, now, rebase=rebase)

    def write_changes(self, producer: Producer, stored_changes: Mapping[str, bytes | None]) -> None:
        self._table_writer.write_changes(producer, stored_changes)
