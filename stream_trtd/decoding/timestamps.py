"""Conversion between timestamps and epoch milliseconds. A timestamp with no time zone is UTC."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import msgspec
import numpy as np

from stream_trtd.decoding.outcomes import FailureReason, RecordError
from stream_trtd.decoding.time_patterns import infer_patterns
from stream_trtd.decoding.time_zones import AMBIGUOUS_ZONES, TIME_ZONES, ZONE_NAME
from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.time_units import DAY_MS

NO_TIME = -(2**63)
SYNTHETIC_TIME_STEP_MS = 500
"""Milliseconds between the synthetic timestamps of consecutive messages that have no time."""
MIN_TIME_MS, MAX_TIME_MS = -62_135_596_800_000, 253_402_300_799_999
"""The epoch milliseconds of the years 1 to 9999, the range of ISO 8601."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_MAX_TIME_LENGTH = 64
_TIME_FORMAT_HINT = "set time_format to its pattern, such as '%d/%m/%Y %H:%M'"
_UNKNOWN_FORM = "is not ISO 8601, RFC 2822 or epoch"
_SERIAL_1970, _SERIAL_2100 = 25_569, 73_051
"""Spreadsheet serial dates, which count days since 30 December 1899."""

_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ Tt_]+(\d\d?)(:.*?))?(?: ?(?:UTC|GMT|z))?")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_ZONE = r"([-+]\d{4}|UTC?|GMT|Z|[ECMP][SD]T)"
_TIME_OF_DAY = r"\d\d?:\d\d(:\d\d)?"
_TIME_WITHOUT_DATE = re.compile(rf"{_TIME_OF_DAY}([.,]\d+)?( ?[AP]M)?( ?[A-Z]{{1,5}})?( ?[-+][\d:]+)?", re.I)
_SERIAL_DATE_WITH_TIME = re.compile(r"\d{5} \d")
_UNKNOWN_ZONE = re.compile(r":\d\d(?: ?[AP]M)? ([A-Z]{3,5})\b")
_MIDNIGHT_SUFFIX = re.compile(r"[ T]0?0:00(:00(\.0+)?)?Z?$")
# `parsedate_to_datetime` accepts and ignores any word as a zone, so these patterns must reject "3:04 PM".
_RFC_2822 = re.compile(
    rf"([a-z]{{3}},? *)?\d\d? +[a-z]{{3}} +(\d\d){{1,2}} +{_TIME_OF_DAY}( +{_ZONE})?( \(.*\))?", re.I
)
_TWITTER = re.compile(rf"[a-z]{{3}} [a-z]{{3}} +\d\d? {_TIME_OF_DAY}( {_ZONE})? \d{{4}}", re.I)


class TimeParseError(RecordError):
    def __init__(self, reason: FailureReason, value: object, problem: str, hint: str = "") -> None:
        self.description = f"the time {str(value)[:_MAX_TIME_LENGTH]!r} {problem}"
        """The error message without `hint`, which names a setting."""
        super().__init__(reason, f"{self.description}: {hint}" if hint else self.description)


class ReaderState(msgspec.Struct):
    """The state needed to resume reading a stream."""

    records: int = 0
    """The number of records read, which is the default id of the next record."""
    next_time: int = 0
    """The synthetic timestamp of the next message, used while no message has a time."""
    last_time: int | None = None
    """The most recent timestamp read from a file, or None."""
    counts_seconds: bool = False
    """Whether the timestamps are known to be seconds, not spreadsheet serial dates."""
    vector_length: int | None = None
    """The vector length, or 0 if the messages have no vectors."""


class SerialDateDetector:
    """Detects spreadsheet serial dates, which would all parse as epoch seconds on 1 January 1970.

    Seconds since the start of a recording overlap that range, and are recognized by small values outside it.
    """

    def __init__(self, reader_state: ReaderState | None = None) -> None:
        self._reader_state = reader_state or ReaderState()

    def find_serial_dates(self, raw_times: Sequence[object], times: Ints) -> dict[int, TimeParseError]:
        is_small = (times > 0) & (times < 2 * DAY_MS)
        is_serial = (times >= _SERIAL_1970 * 1000) & (times < _SERIAL_2100 * 1000)
        self._reader_state.counts_seconds |= bool((is_small & ~is_serial).any())
        hint = "set time_format to spreadsheet, or to epoch if it is seconds"
        return {
            index: TimeParseError("ambiguous_time", raw_times[index], "looks like a spreadsheet's date", hint)
            for index in ([] if self._reader_state.counts_seconds else np.flatnonzero(is_serial).tolist())
            if _NUMBER.fullmatch(str(raw_times[index]).strip())
        }


def join_date_and_time(date: str | None, time: str | int | None) -> str | int | None:
    """Join the values of `date_field` and `time_field` with a space. Either may be missing."""
    if date is None or time is None:
        return time if date is None else date
    # Spreadsheets and data frames store a date as its midnight.
    return f"{_MIDNIGHT_SUFFIX.sub('', date.strip())} {str(time).strip()}"


def format_time(time: int) -> str:
    """Format the epoch milliseconds `time` as ISO 8601 in UTC, clamped to the years 1 to 9999."""
    return f"{np.datetime64(min(max(time, MIN_TIME_MS), MAX_TIME_MS), 'ms')}Z"


def parse_times(
    raw_times: Sequence[str | int | float | None], pattern: str | None
) -> tuple[Ints, dict[int, RecordError]]:
    """Parse `raw_times`. Return the times, with NO_TIME if missing or invalid, and the errors by index."""
    distinct_values = dict.fromkeys(raw_times)  # A high-rate stream repeats each timestamp many times.
    time_by_value = {} if pattern else _try_parse_zoned_iso(distinct_values)
    error_by_value = {}
    for value in () if time_by_value else distinct_values:
        try:
            time_by_value[value] = NO_TIME if value is None or value == "" else parse_time(value, pattern)
        except RecordError as error:
            time_by_value[value], error_by_value[value] = NO_TIME, error
    errors = (
        {index: error_by_value[value] for index, value in enumerate(raw_times) if value in error_by_value}
        if error_by_value
        else {}
    )
    return np.fromiter(map(time_by_value.__getitem__, raw_times), np.int64, len(raw_times)), errors


def _try_parse_zoned_iso(values: Collection[Any]) -> dict[Any, int]:
    """Fast path: parse `values` if all are ISO 8601 with a time zone. Otherwise return an empty dict."""
    try:
        times = [(timestamp - _EPOCH) // _MILLISECOND for timestamp in map(datetime.fromisoformat, values)]
    except (TypeError, ValueError):
        return {}
    in_range = times and min(times) >= MIN_TIME_MS and max(times) <= MAX_TIME_MS
    return dict(zip(values, times, strict=True)) if in_range else {}


def parse_time(value: str | int | float, pattern: str | None = None) -> int:
    """Parse `value` into epoch milliseconds, or raise a TimeParseError that quotes it."""
    try:
        if pattern == "spreadsheet":
            milliseconds = _parse_serial_date(str(value).strip().replace(",", "."))
        elif pattern == "epoch":
            milliseconds = _parse_epoch_number(int(value) if str(value).isdecimal() else float(value))
        elif pattern is not None:
            milliseconds = _to_epoch_ms(_parse_with_pattern(str(value).strip(), pattern))
        elif isinstance(value, str):
            milliseconds = _parse_time_string(value.strip())
        else:
            milliseconds = _parse_epoch_number(value)
    except (ValueError, OverflowError, re.error):
        if pattern:
            raise TimeParseError("invalid_time", value, f"does not match {pattern}") from None
        raise TimeParseError("invalid_time", value, _UNKNOWN_FORM, _TIME_FORMAT_HINT) from None
    if not MIN_TIME_MS <= milliseconds <= MAX_TIME_MS:
        raise TimeParseError("invalid_time", value, "is outside the years 1 to 9999")
    return milliseconds


def _parse_time_string(text: str) -> int:
    if text[4:5] != "-" and _NUMBER.fullmatch(text):
        if not _COMPACT_DATE.fullmatch(text):
            return _parse_epoch_number(int(text) if text.isdigit() else float(text))
        if len(text) > len("YYYYMMDD"):
            hint = f"set time_format to '%Y%m%d%H%M{'%S' * (len(text) > len('YYYYMMDDHHMM'))}' or to epoch"
            raise TimeParseError("ambiguous_time", text, "is ambiguous, a date or an epoch time", hint)
    try:
        return _to_epoch_ms(datetime.fromisoformat(text))
    except ValueError:
        return _to_epoch_ms(_parse_non_iso_time(text))


def _parse_non_iso_time(text: str) -> datetime:
    if len(text) > _MAX_TIME_LENGTH:
        raise ValueError(text)
    with suppress(ValueError):
        return _parse_unambiguous_time(text)
    if match := ZONE_NAME.search(text):
        with suppress(ValueError):
            local_time = _parse_unambiguous_time(text[: match.start()].rstrip() + text[match.end() :])
            return _apply_zone_name(local_time, match[0], text)
    raise _diagnose_time(text)


def _parse_unambiguous_time(text: str) -> datetime:
    if _RFC_2822.fullmatch(text) or _TWITTER.fullmatch(text):
        return parsedate_to_datetime(text)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour, rest = match.groups("")
        text = f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}"
    return datetime.fromisoformat(text)


def _parse_with_pattern(text: str, pattern: str) -> datetime:
    """Parse `text` with strptime, and apply its zone name, which strptime would reject or ignore."""
    if not (match := ZONE_NAME.search(text)):
        return datetime.strptime(text, pattern)
    return _apply_zone_name(datetime.strptime(text, pattern.replace("%Z", match[0])), match[0], text)


def _apply_zone_name(timestamp: datetime, name: str, text: str) -> datetime:
    """Return `timestamp` in the zone `name`, unless it already has an offset. Errors quote `text`."""
    if timestamp.tzinfo:
        return timestamp
    if name in AMBIGUOUS_ZONES:
        hint = f"replace {name} with its offset, {AMBIGUOUS_ZONES[name]}"
        raise TimeParseError("ambiguous_time", text, f"has the ambiguous time zone name {name}", hint)
    return timestamp.replace(tzinfo=TIME_ZONES[name])


def _diagnose_time(text: str) -> Exception:
    """Build the error for `text`, which is in no supported form, with the setting that would parse it."""
    if _TIME_WITHOUT_DATE.fullmatch(text):
        hint = "set date_field (--date-field) to the field or column that has the date"
        return TimeParseError("invalid_time", text, "has no date", hint)
    if _SERIAL_DATE_WITH_TIME.match(text):
        hint = "set time_format to spreadsheet"
        return TimeParseError("ambiguous_time", text, "looks like a spreadsheet's date", hint)
    if patterns := infer_patterns(text):
        hint = f"set time_format to {' or '.join(map(repr, patterns))}"
        if patterns[1:]:
            return TimeParseError("ambiguous_time", text, "is ambiguous, day first or month first", hint)
        # 13/01 is unambiguous, but accepting it would make a file parse only on some days of the month.
        if _YEAR_LAST.match(text):
            return TimeParseError("ambiguous_time", text, "has its year last", hint)
        return TimeParseError("invalid_time", text, _UNKNOWN_FORM, hint)
    if (match := _UNKNOWN_ZONE.search(text)) and match[1] not in TIME_ZONES:
        hint = f"replace {match[1]} with its offset, such as +0200"
        return TimeParseError("invalid_time", text, f"has the unknown time zone name {match[1]}", hint)
    return ValueError(text)


def _parse_serial_date(text: str) -> int:
    """Parse a spreadsheet's day count. `join_date_and_time` may have appended a time or a day's fraction."""
    days, _, time = text.partition(" ")
    time_ms = _parse_time_string(f"1970-01-01 {time}") if ":" in time else float(time or 0) * DAY_MS
    return round((float(days) - _SERIAL_1970) * DAY_MS + time_ms)


def _parse_epoch_number(number: int | float) -> int:
    """Infer the unit from the magnitude: seconds up to the year 5138, then milli-, micro- and nanoseconds."""
    magnitude = abs(number)
    if magnitude < 1e11:
        return round(number * 1000)
    return int(number // (1 if magnitude < 1e14 else 1000 if magnitude < 1e17 else 1_000_000))


def _to_epoch_ms(timestamp: datetime) -> int:
    return ((timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
