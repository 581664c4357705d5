"""The learner's state in Kafka: restored completely or rejected, and saved with the id allocation."""

import hashlib
import logging
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.snapshot.writer import select_append_only_parts
from stream_trtd.errors import StateError
from stream_trtd.kafka.clients.interface import Admin, KafkaClients, Producer
from stream_trtd.kafka.store.chunked_table import ChunkedTable, ChunkedTableWriter, read_latest_values
from stream_trtd.kafka.store.creation_times import CreationTimeIndex
from stream_trtd.kafka.store.id_allocation import IdAllocation, find_id_allocation, require_owner
from stream_trtd.kafka.store.learned_offsets import InputProgress
from stream_trtd.kafka.store.patch_chains import PatchReader, PatchWriter, get_base_name
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.serialization.chunking import FORMAT_VERSION, RESET_REMEDY, CorruptDataError
from stream_trtd.serialization.codec import deserialize, serialize
from stream_trtd.serialization.patches import FrameCodec
from stream_trtd.settings.clustering import ClusterSettings

log = logging.getLogger(__name__)
_MANIFEST_NAME = "manifest"
_CORE_PREFIX = "core/"
_TRACKER_NAME, _CREATION_TIMES_NAME = "tracker", "creation-times"


class _Manifest(msgspec.Struct, frozen=True, omit_defaults=True):
    progress: InputProgress
    digest: str
    """Hash of all stored values, which detects a missing, stale or extra value."""
    clusters_topic: str = ""
    """The id of the topic in which every live id has an event."""
    births: CreationTimeIndex | None = None
    """Only in format 2. Format 3 stores it as a value, which can be patched."""


class _ProgressOfFormat1(InputProgress, frozen=True):
    decoding: str | None = None


class _ManifestOfFormat1(msgspec.Struct, frozen=True):
    progress: _ProgressOfFormat1
    digest: str

    def migrate_to_current(self) -> _Manifest:
        old_progress = self.progress
        decodings = frozenset(filter(None, [old_progress.decoding]))
        return _Manifest(
            InputProgress(
                old_progress.group,
                old_progress.fingerprint,
                old_progress.covered,
                old_progress.learned,
                decodings,
            ),
            self.digest,
        )


class StoredState:
    """The restored learner and its metadata. To write, create it only after fencing the previous learner.

    With `wait=False` it is read-only, and excludes any open transaction. A `fingerprint` of None keeps the
    stored one. With `check_owner`, a state that belongs to another group raises `UserError`.
    """

    def __init__(
        self,
        clients: KafkaClients,
        admin: Admin,
        topic_names: TopicNames,
        settings: ClusterSettings,
        fingerprint: str | None,
        *,
        wait: bool = True,
        check_owner: bool = True,
    ) -> None:
        self._topic_names, self._check_owner = topic_names, check_owner
        self._id_allocation = (
            find_id_allocation(clients, admin, topic_names, wait=wait)
            if admin.describe_topic(topic_names.ids)
            else None
        )
        if self._id_allocation:
            self._require_owner(self._id_allocation.group)
        self._hashes: dict[str, bytes] = {}
        self.progress = InputProgress(topic_names.group, fingerprint or "")
        self.clusters_topic, self.creation_times = "", CreationTimeIndex()
        self.tracker: bytes | None = None
        """The serialized trend tracker. It is stored with the state since the model topic may be lost."""
        self.stored_format: int | None = None
        """The format version of the restored state, or None if there was no state."""
        self.is_rebuilt = False
        self._patch_writer = PatchWriter(FrameCodec(), {}, ())
        table = ChunkedTable()
        try:
            if admin.describe_topic(topic_names.state):
                for key, record in read_latest_values(clients, admin, topic_names.state, wait=wait).items():
                    table.apply_record(key, record)
            self.learner = (
                self._restore_learner(table, settings)
                if table.get_chunk_counts()
                else self._create_learner(admin, settings)
            )
        except CorruptDataError as error:
            raise StateError(
                f"the state in {topic_names.state} is damaged ({error}): {RESET_REMEDY}"
            ) from None
        self._writer = ChunkedTableWriter(topic_names.state, table.get_chunk_counts())

    def serialize_changes(self, now: float, *, rebase: bool) -> dict[str, bytes | None]:
        """Serialize the changed values for `write_changes`. It is slow, so call it before the transaction.

        `now` and `rebase` are the arguments of `PatchWriter.encode_changes`.
        """
        values = {_CORE_PREFIX + name: value for name, value in self.learner.collect_changes().items()}
        values |= {_TRACKER_NAME: self.tracker, _CREATION_TIMES_NAME: serialize(self.creation_times)}
        part_names = (name.removeprefix(_CORE_PREFIX) for name in self._patch_writer.get_names())
        live_names = (name for name in part_names if values.get(_CORE_PREFIX + name, b"") is not None)
        append_only_names = {_CORE_PREFIX + name for name in select_append_only_parts(live_names)}
        changes = self._patch_writer.encode_changes(
            values, now, rebase=rebase, append_only_names=append_only_names
        )
        manifest = _Manifest(self.progress, self._update_digest(changes), self.clusters_topic)
        return changes | {_MANIFEST_NAME: msgspec.json.encode(manifest)}

    def write_changes(self, producer: Producer, changes: Mapping[str, bytes | None]) -> None:
        self._writer.write_changes(producer, changes)
        producer.flush()  # Opens the transaction on the broker, which starts its timeout.
        id_allocation = self._id_allocation or IdAllocation(self._topic_names.group)
        self._id_allocation = id_allocation.reserve_through(self.learner.next_id, self.learner.model.version)
        if self._id_allocation is not id_allocation:
            self._id_allocation.write_record(producer, self._topic_names)

    def _create_learner(self, admin: Admin, settings: ClusterSettings) -> Learner:
        if self._id_allocation is None:
            bounds = (
                admin.get_partition_offsets(self._topic_names.clusters)
                if admin.describe_topic(self._topic_names.clusters)
                else {}
            )
            if any(offsets.log_start < offsets.high_watermark for offsets in bounds.values()):
                raise CorruptDataError(f"it is empty, though {self._topic_names.clusters} has ids")
            return Learner(settings)
        if self._id_allocation.has_state:
            raise CorruptDataError("it is empty, though this output has been written before")
        return Learner(settings, self._id_allocation.next_id, self._id_allocation.version)

    def _restore_learner(self, table: ChunkedTable, settings: ClusterSettings) -> Learner:
        stored_values = {name: table.get_value(name) for name in table}
        try:
            serialized_manifest, self.stored_format = (
                stored_values.pop(_MANIFEST_NAME),
                table.get_format_version(_MANIFEST_NAME),
            )
            if self.stored_format == 1:
                manifest = msgspec.json.decode(
                    serialized_manifest, type=_ManifestOfFormat1
                ).migrate_to_current()
            else:
                manifest = msgspec.json.decode(serialized_manifest, type=_Manifest)
        except (KeyError, msgspec.DecodeError):
            raise CorruptDataError("its manifest is missing or unreadable") from None
        self._require_owner(manifest.progress.group)
        if self._update_digest(stored_values) != manifest.digest:
            raise CorruptDataError("its records do not match its manifest")
        reader = PatchReader(table, FrameCodec())
        values = {name: reader.get_value(name) for name in stored_values if name == get_base_name(name)}
        self._patch_writer = PatchWriter(FrameCodec(), values, stored_values)
        self.tracker = values.pop(_TRACKER_NAME, None)
        if serialized_times := values.pop(_CREATION_TIMES_NAME, None):
            self.creation_times = deserialize(serialized_times, CreationTimeIndex)
        elif manifest.births:
            self.creation_times = manifest.births
        fingerprint = self.progress.fingerprint or manifest.progress.fingerprint
        self.progress = manifest.progress
        self.clusters_topic, self.is_rebuilt = (
            manifest.clusters_topic,
            fingerprint != self.progress.fingerprint,
        )
        if self.stored_format < FORMAT_VERSION:
            log.info(
                "migrating the stored state",
                extra={"from_format": self.stored_format, "to_format": FORMAT_VERSION},
            )
        if self.is_rebuilt:
            log.info(
                "term or vector settings changed; rebuilding the window from its texts, with the same ids"
            )
            self.progress = replace(self.progress, fingerprint=fingerprint, vector_length=None)
        try:
            return Learner.from_snapshot(
                settings, {name.removeprefix(_CORE_PREFIX): value for name, value in values.items()}
            )
        except StateError as error:
            raise CorruptDataError(str(error)) from None

    def _require_owner(self, owner: str) -> None:
        if self._check_owner:
            require_owner(owner, self._topic_names)

    def _update_digest(self, changes: Mapping[str, bytes | None]) -> str:
        for name, value in changes.items():
            if value is None:
                self._hashes.pop(name, None)
            else:
                self._hashes[name] = hashlib.sha256(name.encode() + b"\0" + value).digest()
        return hashlib.sha256(b"".join(sorted(self._hashes.values()))).hexdigest()
