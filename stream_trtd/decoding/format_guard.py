"""Detection of a wrong input format, before a whole topic is written to the dead-letter topic."""

from collections import Counter
from collections.abc import Iterable, Sequence

from stream_trtd.decoding.formats.json_fields import iter_field_paths
from stream_trtd.decoding.json_parser import parse_untyped_json
from stream_trtd.decoding.outcomes import DecodedBatch, DecodeFailure, RecordError
from stream_trtd.errors import UserError
from stream_trtd.settings.input import InputSettings

_MAX_FIELDS_SHOWN = 25
_MAX_FIELDS_PER_RECORD = 200
_MAX_NAME_LENGTH = 60
_TABLE_FORMATS = ("CSV", "TSV", "Parquet")
_FORMAT_BY_FIELD = {
    "id_str": "twitter-v1",
    "tweet.id_str": "twitter-v1",
    "data.text": "twitter-v2",
    "meta.result_count": "twitter-v2",
    "__twarc.url": "twitter-v2",
    "payload.rkey": "bluesky",
    "time_us": "bluesky",
    "spoiler_text": "mastodon",
    "reblog": "mastodon",
    "payload.spoiler_text": "mastodon",
}


class WrongFormatError(UserError):
    """All of the first records failed to decode."""


class FormatGuard:
    """Counts decode failures until the first record decodes to a message. Skipped records are ignored."""

    def __init__(self, settings: InputSettings, format_name: str | None = None) -> None:
        self._settings, self._format_name = settings, format_name or settings.format
        self._is_enabled = settings.wrong_format_after > 0
        self._failures: list[DecodeFailure] = []
        self._field_counts: Counter[str] = Counter()

    @property
    def has_only_failures(self) -> bool:
        """Whether at least one record has failed and none has been decoded."""
        return self._is_enabled and bool(self._failures)

    @property
    def has_reached_limit(self) -> bool:
        return self.has_only_failures and len(self._failures) >= self._settings.wrong_format_after

    def disable(self) -> None:
        """Disable the guard because the format is known to be correct, e.g. from an earlier run."""
        self._is_enabled = False

    def check_batch(self, values: Sequence[bytes | None], decoded: DecodedBatch) -> None:
        """Raise WrongFormatError once `wrong_format_after` records have failed before any was decoded."""
        self._collect_failures(values, decoded)
        if self.has_reached_limit:
            raise self.build_error()
        self._is_enabled &= not _has_posts(decoded)

    def record_batch(self, values: Sequence[bytes | None], decoded: DecodedBatch) -> None:
        """Like `check_batch`, for unordered partitions: any message disables the guard. Never raises."""
        self._is_enabled &= not _has_posts(decoded)
        self._collect_failures(values, decoded)

    def _collect_failures(self, values: Sequence[bytes | None], decoded: DecodedBatch) -> None:
        first_decoded_row = decoded.rows[0] if decoded.rows else len(values)
        for failure in decoded.failures if self._is_enabled else ():
            if failure.row > first_decoded_row or self.has_reached_limit:
                break
            self._failures.append(failure)
            if failure.reason != "too_large":
                self._field_counts.update(_list_field_paths((decoded.values or values)[failure.row] or b""))

    def build_error(self, quote_values: bool = True) -> WrongFormatError:
        """Build the error to report while `has_only_failures`. It quotes values only if `quote_values`."""
        [(reason, _)] = Counter(failure.reason for failure in self._failures).most_common(1)
        cause = next(failure.cause for failure in self._failures if failure.reason == reason)
        if not quote_values and reason in ("invalid_time", "ambiguous_time"):
            cause = "the time is ambiguous or unknown: check --time-field, --date-field and --time-format"
        count = len(self._failures)
        records = "the only record" if count == 1 else f"all of the first {count:,} records"
        return WrongFormatError(f"{records} failed as {self._format_name}: {cause}{self._build_hint(reason)}")

    def _build_hint(self, reason: str) -> str:
        if not self._field_counts or reason == "many_posts":
            non_json_hint = ". For plain text, set --format text; for a CSV file, --text-field"
            return non_json_hint if reason == "invalid_json" else ""
        field_names = format_names(name for name, _ in self._field_counts.most_common())
        fields = f". The records have the fields {field_names}"
        if self._format_name in _TABLE_FORMATS and reason != "missing_text":
            fields = ""  # Only the configured columns of a table are read.
        likely_format = next(
            (name for field, name in _FORMAT_BY_FIELD.items() if field in self._field_counts), None
        )
        if likely_format not in (None, self._settings.format):
            return f"{fields}. Try --format {likely_format}"
        if reason == "invalid_vector":
            return f"{fields}. Check --vector-field"
        hint = "Set --text-field or --format" if self._settings.format == "json" else "Check --format"
        return f"{fields}. {hint}" if reason == "missing_text" else fields


def format_names(names: Iterable[str]) -> str:
    """Format `names` as a quoted, truncated list for a one-line error message."""
    quoted_names = [repr(name[:_MAX_NAME_LENGTH]) for name in names]
    overflow_suffix = (
        f" and {len(quoted_names) - _MAX_FIELDS_SHOWN} more" if len(quoted_names) > _MAX_FIELDS_SHOWN else ""
    )
    return ", ".join(quoted_names[:_MAX_FIELDS_SHOWN]) + overflow_suffix


def _has_posts(decoded: DecodedBatch) -> bool:
    """A filtered post also proves that the format is correct."""
    return bool(decoded.rows) or any(skip.reason == "filtered" for skip in decoded.skips)


def _list_field_paths(value: bytes) -> list[str]:
    try:
        return [path[:_MAX_NAME_LENGTH] for path in iter_field_paths(parse_untyped_json(value))][
            :_MAX_FIELDS_PER_RECORD
        ]
    except RecordError:
        return []
