"""Decoding of polled records, which are queued until the schema and the vector length are available."""

import hashlib
import logging
from collections import Counter, deque

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.field_coverage import FieldCoverage
from stream_trtd.decoding.format_guard import FormatGuard
from stream_trtd.decoding.messages import Messages
from stream_trtd.decoding.outcomes import RegistryUnavailableError
from stream_trtd.kafka.clients.interface import MAX_POLL_BYTES, ClientError, ConsumerRecords, Partition
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.kafka.labeller.slices import DecodedChunk, get_size_bytes
from stream_trtd.kafka.store.learned_offsets import InputProgress
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings

log = logging.getLogger(__name__)
_HOLD_SECONDS = 3.0
_RETRY_SECONDS = 1.5
_WARN_SECONDS = 30.0
_COVERAGE_MESSAGE_COUNT = 200


def compute_decoding_fingerprint(settings: Settings) -> str:
    """Hash the decoding settings. If only those of format 1 are set, the hash is the same as its."""
    input_settings, has_registry = (
        settings[InputSettings],
        bool(settings[RegistrySettings].schema_registry_url),
    )
    decoding_settings = [
        input_settings.format,
        input_settings.text_field,
        input_settings.id_field,
        input_settings.time_field,
        input_settings.time_format,
    ]
    return hashlib.sha256(
        repr(
            [
                *decoding_settings,
                *filter(None, [input_settings.vector_field, has_registry, input_settings.date_field]),
            ]
        ).encode()
    ).hexdigest()[:16]


class DecodingQueue:
    def __init__(self, context: InstanceContext, decoder: Decoder) -> None:
        self.fingerprint = compute_decoding_fingerprint(context.settings)
        self._settings, self._clock, self._decoder = context.settings[InputSettings], context.clock, decoder
        self._guard = FormatGuard(self._settings)
        self._field_coverage = FieldCoverage(self._settings)
        self._queued_records: deque[ConsumerRecords] = deque()
        self._has_decoded = False
        self._suspicious_since: float | None = None
        self._next_retry_time = self._next_warning_time = 0.0
        self.is_blocked = False
        """Whether the schema registry is unavailable, in which case fetching should pause."""

    def count_queued_records(self) -> Counter[Partition]:
        counts: Counter[Partition] = Counter()
        for records in self._queued_records:
            counts[records.partition] += len(records.offsets)
        return counts

    def apply_progress(self, progress: InputProgress) -> None:
        """Adopt the validated decoding settings and the vector length that `progress` records."""
        if self.fingerprint in progress.decodings:
            self._guard.disable()
        stored_length, local_length = progress.vector_length, self._decoder.vector_length
        if self._settings.vector_field and stored_length not in (None, local_length):
            self._decoder.vector_length = stored_length
            if local_length and self._has_decoded:
                raise ClientError(f"another instance has already set the vector length to {stored_length}")

    def decode_records(self, polled_records: list[ConsumerRecords]) -> list[DecodedChunk]:
        """Queue `polled_records`, and return the chunks of all queued records that can be decoded now."""
        self._queued_records += polled_records
        chunks: list[DecodedChunk] = []
        if not self._queued_records or self._clock.now() < self._next_retry_time:
            return chunks
        try:
            if self._resolve_vector_length():
                while self._queued_records:
                    chunks.append(self._decode_chunk(self._queued_records[0]))
                    self._queued_records.popleft()
            self.is_blocked = False
        except RegistryUnavailableError as error:
            self.is_blocked, self._next_retry_time = True, self._clock.now() + _RETRY_SECONDS
            self._warn_rate_limited("waiting for the schema registry", cause=str(error))
        return chunks

    def should_delay_failures(self) -> bool:
        """Return whether to delay failures, which may mean a wrong format until one message is decoded.

        The delay of `_HOLD_SECONDS` lets a wrong format stop the daemon before any dead letter is written.
        """
        if not self._guard.has_only_failures:
            return False
        self._suspicious_since = self._suspicious_since or self._clock.now()
        if self._clock.now() - self._suspicious_since < _HOLD_SECONDS:
            return True
        if self._guard.has_reached_limit:
            raise self._guard.build_error(quote_values=False)
        return False

    def _resolve_vector_length(self) -> bool:
        if not self._settings.vector_field or self._decoder.vector_length:
            return True
        values = [value for records in self._queued_records for value in records.values]
        if (
            self._decoder.infer_vector_length(values, min_margin=2)
            or sum(map(get_size_bytes, self._queued_records)) > MAX_POLL_BYTES
        ):
            return True
        self._warn_rate_limited(
            "waiting for more records to infer the vector length; set vector_length to skip this"
        )
        return False

    def _decode_chunk(self, records: ConsumerRecords) -> DecodedChunk:
        partition_name = str(records.partition)
        decoded = self._decoder.decode(
            records.values, lambda row: f"{partition_name}:{records.offsets[row]}", records.timestamps
        )
        self._guard.record_batch(records.values, decoded)
        self._check_field_coverage(decoded.messages)
        self._has_decoded = True
        return DecodedChunk(records, decoded)

    def _check_field_coverage(self, messages: Messages) -> None:
        """Log the fields that none of the first `_COVERAGE_MESSAGE_COUNT` messages has filled."""
        coverage = self._field_coverage
        if coverage.message_count < _COVERAGE_MESSAGE_COUNT:
            coverage.add_messages(messages)
            if coverage.message_count >= _COVERAGE_MESSAGE_COUNT and (warnings := coverage.list_warnings()):
                log.warning("a configured field is empty so far", extra={"cause": "; ".join(warnings)})

    def _warn_rate_limited(self, message: str, **fields: str) -> None:
        if self._clock.now() >= self._next_warning_time:
            self._next_warning_time = self._clock.now() + _WARN_SECONDS
            log.warning(message, extra=fields)
