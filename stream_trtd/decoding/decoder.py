"""Batch decoding of raw records into messages, for both Kafka and files."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import msgspec
import numpy as np

from stream_trtd.decoding.filters import PostFilter
from stream_trtd.decoding.formats.bluesky import parse_bluesky_record
from stream_trtd.decoding.formats.json_fields import (
    build_flat_parser,
    get_field,
    get_field_as_string,
    parse_json_record,
)
from stream_trtd.decoding.formats.mastodon import convert_sse_to_envelope, parse_mastodon_record
from stream_trtd.decoding.formats.twitter_v1 import parse_twitter_v1_record
from stream_trtd.decoding.formats.twitter_v2 import parse_twitter_v2_record
from stream_trtd.decoding.json_parser import MAX_UNCHECKED_BYTES, decode_utf8, is_too_deep, parse_untyped_json
from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.decoding.outcomes import (
    DecodedBatch,
    DecodeFailure,
    DeletionRecord,
    ParseResult,
    Post,
    RecordError,
    SkippedRecord,
    SocialPost,
)
from stream_trtd.decoding.post_columns import build_post_columns
from stream_trtd.decoding.timestamps import NO_TIME, ReaderState, SerialDateDetector, parse_times
from stream_trtd.decoding.vectors import find_most_common_length, parse_vector
from stream_trtd.errors import SettingError
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.settings.input import WHOLE_INPUT, InputSettings, RegistrySettings

if TYPE_CHECKING:
    from stream_trtd.decoding.schema_registry.deserializer import RegistryDeserializer

MAX_ID_LENGTH = 1000
_SCHEMA_HEADER = b"\0\0"
"""The Confluent wire format's magic byte, and the high byte of any schema id below 2**24."""

_RecordParser = Callable[[bytes], ParseResult]
_PARSERS: dict[str, _RecordParser] = {
    "text": lambda value: Post(decode_utf8(value)),
    "twitter-v1": parse_twitter_v1_record,
    "twitter-v2": parse_twitter_v2_record,
    "bluesky": parse_bluesky_record,
    "mastodon": parse_mastodon_record,
}


class Decoder:
    """Decodes batches; invalid bytes become failures, not exceptions. Caches schemas and `vector_length`."""

    def __init__(
        self,
        settings: InputSettings,
        label_field: str | None = None,
        registry: RegistrySettings | None = None,
        *,
        in_file: bool = False,
        reader_state: ReaderState | None = None,
    ) -> None:
        self.vector_length = settings.vector_length
        """The required vector length. If None, it is inferred from the first batch that has vectors."""
        self._settings = settings
        self._label_field = label_field
        self._parse_record = _PARSERS.get(settings.format) or partial(parse_json_record, settings=settings)
        self._parse_flat_record = build_flat_parser(settings) if settings.format == "json" else None
        self._filter = PostFilter(settings) if settings.languages or settings.exclude_authors else None
        self._in_file = in_file
        self._serial_date_detector = (
            SerialDateDetector(reader_state) if in_file and not settings.time_format else None
        )
        self._registry_deserializer = (
            _create_registry_deserializer(registry, settings.text_field)
            if registry and registry.schema_registry_url
            else None
        )
        self._unwrappers = (
            [self._registry_deserializer.convert_to_json] if self._registry_deserializer else []
        )
        if settings.format == "mastodon":
            self._unwrappers.append(convert_sse_to_envelope)

    def check_registry(self) -> None:
        """Raise RegistryUnavailableError if a Schema Registry is configured and does not respond."""
        if self._registry_deserializer:
            self._registry_deserializer.registry.check_connectivity()

    def decode(
        self,
        values: Sequence[bytes | None],
        default_id: Callable[[int], str] = str,
        timestamps: Sequence[int] | Ints | None = None,
    ) -> DecodedBatch:
        """Decode the record `values`, where None is a tombstone.

        A missing id defaults to `default_id(row)`, and a missing time to `timestamps[row]` or NO_TIME.
        Raises RegistryUnavailableError if a record's schema cannot be fetched now.
        """
        batch = _DecodeState()
        values = self._unwrap_values(values, batch)
        posts = self._parse_posts(values, batch)
        ids = _build_ids(posts, batch, default_id)
        times = self._parse_post_times(posts, batch)
        if timestamps is not None and (is_missing_time := times == NO_TIME).any():
            times[is_missing_time] = np.asarray(timestamps)[np.asarray(batch.rows)[is_missing_time]]
        texts = [post.text for post in posts]
        copies, stories = self._build_extra_columns(values, batch)
        vectors = self._build_vector_column(values, batch)
        post_columns = build_post_columns(cast(list[SocialPost], posts), ids, texts, times, self._settings)
        return batch.build_result(
            Messages(ids, texts, times, copies, stories, vectors, **post_columns), values
        )

    def infer_vector_length(self, values: Sequence[bytes | None], min_margin: int) -> bool:
        """Set `vector_length` to the most common length in `values`, if it leads by `min_margin` records.

        Return False if more records are needed to decide.
        """
        if self.vector_length is not None or not self._settings.vector_field:
            return True
        batch = _DecodeState()
        values = self._unwrap_values(values, batch)
        self._parse_posts(values, batch)
        vectors = self._parse_vectors(values, batch)
        self.vector_length = find_most_common_length(vectors.values(), min_margin)
        return self.vector_length is not None or not vectors

    def _unwrap_values(self, values: Sequence[bytes | None], batch: "_DecodeState") -> Sequence[bytes | None]:
        """Convert schema-encoded records and server-sent events to JSON. A failed record becomes empty."""
        for unwrap in self._unwrappers:
            values = list(values)
            for row, value in enumerate(values):
                try:
                    if value and len(value) <= self._settings.max_record_bytes:
                        values[row] = unwrap(value)
                except RecordError as error:
                    values[row], batch.unwrap_errors[row] = b"", error
        return values

    def _parse_posts(self, values: Sequence[bytes | None], batch: "_DecodeState") -> list[Post]:
        posts: list[Post] = []
        remaining_values = iter(values)
        parse_flat_record = self._parse_flat_record if self._is_within_limits(values) else None
        while len(posts) + len(batch.excluded_rows) < len(values):
            if parse_flat_record is not None:
                try:
                    # `extend` keeps the posts read before an error, so only the bad record is parsed twice.
                    posts.extend(map(parse_flat_record, cast(Iterator[bytes], remaining_values)))
                    break
                except (msgspec.DecodeError, ValueError, TypeError, RecursionError):
                    pass
            row = len(posts) + len(batch.excluded_rows)
            if (post := self._parse_post(values[row], row, batch)) is None:
                batch.excluded_rows.add(row)
            else:
                posts.append(post)
        rows = range(len(values))
        batch.rows = [row for row in rows if row not in batch.excluded_rows] if batch.excluded_rows else rows
        if self._filter:
            return batch.filter_posts(posts, list(map(self._filter.accepts, cast(list[SocialPost], posts))))
        return posts

    def _is_within_limits(self, values: Sequence[bytes | None]) -> bool:
        max_length = max(map(len, filter(None, values)), default=0)
        if max_length > self._settings.max_record_bytes:
            return False
        long_values = (value for value in filter(None, values) if len(value) > MAX_UNCHECKED_BYTES)
        return max_length <= MAX_UNCHECKED_BYTES or not any(map(is_too_deep, long_values))

    def _parse_post(self, value: bytes | None, row: int, batch: "_DecodeState") -> Post | None:
        limit = self._settings.max_record_bytes
        try:
            if value is not None and len(value) > limit:
                raise RecordError.from_size_limit(limit)
            if row in batch.unwrap_errors:
                raise batch.unwrap_errors[row]
            if value and value.startswith(_SCHEMA_HEADER) and not self._in_file:
                cause = "the record has a Schema Registry wire format header: set schema_registry_url"
                raise RecordError("no_schema", cause)
            post = "tombstone" if value is None else self._parse_record(value)
        except RecordError as error:
            batch.failures.append(DecodeFailure(row, error.reason, str(error)))
            return None
        if isinstance(post, SocialPost) and post.replaced_ids:
            batch.deletions += (DeletionRecord(row, Deletion(post_id)) for post_id in post.replaced_ids)
        if isinstance(post, Post):
            return post
        if isinstance(post, list):
            batch.deletions += (DeletionRecord(row, deletion) for deletion in post)
            post = "notice" if post and post[0].is_reversal else "delete"
        batch.skips.append(SkippedRecord(row, post))
        return None

    def _parse_post_times(self, posts: list[Post], batch: "_DecodeState") -> Ints:
        raw_times = [post.time for post in posts]
        times, errors = parse_times(raw_times, self._settings.time_format)
        if self._serial_date_detector:
            errors |= self._serial_date_detector.find_serial_dates(raw_times, times)
        for index, error in errors.items():
            batch.reject_post(index, error)
        return times

    def _build_extra_columns(
        self, values: Sequence[bytes | None], batch: "_DecodeState"
    ) -> list[list[Any] | None]:
        """Return the `copies` and `stories` columns, which require parsing the whole record."""
        paths, label_field = self._settings.copy_fields, self._label_field
        if not paths and not label_field:
            return [None, None]
        parse = decode_utf8 if self._settings.format == "text" else parse_untyped_json
        copies: list[Any] = [None] * len(batch.rows)
        stories: list[str | None] = [None] * len(batch.rows)
        for index, row in enumerate(batch.rows):
            try:
                record = parse(values[row] or b"")
                if label_field:
                    stories[index] = (
                        get_field_as_string(record, label_field, "wrong_type") or ""
                    ).strip() or None
                if paths:
                    copies[index] = (
                        record if WHOLE_INPUT in paths else {path: get_field(record, path) for path in paths}
                    )
            except RecordError as error:
                batch.reject_post(index, error)
        return [copies if paths else None, stories if label_field else None]

    def _build_vector_column(self, values: Sequence[bytes | None], batch: "_DecodeState") -> Floats | None:
        if not self._settings.vector_field:
            return None
        vectors = self._parse_vectors(values, batch)
        length = self.vector_length = self.vector_length or find_most_common_length(
            vectors.values(), min_margin=0
        )
        column = np.zeros((len(batch.rows), length or 0), np.float32)
        for index, vector in vectors.items():
            if len(vector) == length:
                column[index] = vector
            else:
                cause = f"the vector has a length of {len(vector)}, not {length} (see vector_length)"
                batch.reject_post(index, RecordError("invalid_vector", cause))
        return column

    def _parse_vectors(self, values: Sequence[bytes | None], batch: "_DecodeState") -> dict[int, Floats]:
        vectors = {}
        for index, row in enumerate(batch.rows):
            try:
                vectors[index] = parse_vector(values[row] or b"", self._settings.vector_field or "")
            except RecordError as error:
                batch.reject_post(index, error)
        return vectors


class _DecodeState:
    """The outcome of each record during one `Decoder.decode` call."""

    def __init__(self) -> None:
        self.rows: Sequence[int] = ()
        self.excluded_rows: set[int] = set()
        self.failures: list[DecodeFailure] = []
        self.skips: list[SkippedRecord] = []
        self.deletions: list[DeletionRecord] = []
        self.unwrap_errors: dict[int, RecordError] = {}
        self._rejections: dict[int, DecodeFailure] = {}

    def reject_post(self, index: int, error: RecordError) -> None:
        """Record `error` as the failure of the post at `index`, unless it has already failed."""
        self._rejections.setdefault(index, DecodeFailure(self.rows[index], error.reason, str(error)))

    def filter_posts(self, posts: list[Post], is_accepted: list[bool]) -> list[Post]:
        """Return the accepted `posts`, and skip the rows of the others as `filtered`."""
        pairs = zip(self.rows, is_accepted, strict=True)
        self.skips = sorted(
            [*self.skips, *(SkippedRecord(row, "filtered") for row, flag in pairs if not flag)]
        )
        self.rows = list(compress(self.rows, is_accepted))
        return list(compress(posts, is_accepted))

    def build_result(self, messages: Messages, values: Sequence[bytes | None]) -> DecodedBatch:
        rows, failures = self.rows, self.failures
        if self._rejections:
            indices = [index for index in range(len(rows)) if index not in self._rejections]
            messages, rows = messages.take_rows(indices), [rows[index] for index in indices]
            failures = sorted([*failures, *self._rejections.values()])
        return DecodedBatch(messages, rows, failures, self.skips, values, self.deletions)


def _create_registry_deserializer(settings: RegistrySettings, text_field: str) -> "RegistryDeserializer":
    try:
        from stream_trtd.decoding.schema_registry.client import RegistryClient
        from stream_trtd.decoding.schema_registry.deserializer import RegistryDeserializer
    except ImportError:
        raise SettingError(
            "schema_registry_url requires the registry extra: pip install 'stream-trtd[registry]'"
        ) from None
    return RegistryDeserializer(RegistryClient(settings), text_field)


def _build_ids(posts: list[Post], batch: _DecodeState, default_id: Callable[[int], str]) -> list[str]:
    raw_ids: list[Any] = [post.id for post in posts]
    if set(map(type, raw_ids)) == {str} and all(raw_ids):
        ids = raw_ids
    else:
        pairs = zip(raw_ids, batch.rows, strict=True)
        ids = [
            default_id(row) if message_id is None or message_id == "" else str(message_id)
            for message_id, row in pairs
        ]
    if max(map(len, ids), default=0) > MAX_ID_LENGTH:
        error = RecordError("invalid_id", f"the id is longer than {MAX_ID_LENGTH:,} characters")
        for index, message_id in enumerate(ids):
            if len(message_id) > MAX_ID_LENGTH:
                batch.reject_post(index, error)
    return ids
