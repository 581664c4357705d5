"""Validation of Python API arguments, each of which may be a list, an array or a data frame column."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import filterfalse
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stream_trtd.decoding.timestamps import SerialDateDetector, TimeParseError, parse_time
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.settings.input import MAX_VECTOR_LENGTH

Time = date | np.datetime64 | str | float
_SURROGATE = re.compile("[\ud800-\udfff]")


def validate_texts(texts: Iterable[str], name: str) -> list[str]:
    items = _column_to_list(texts, name)
    if _are_valid_strings(items):
        return items
    for index, item in enumerate(items):
        if not isinstance(item, str):
            hint = ": drop or fill missing values" if item is None or isinstance(item, float) else ""
            raise TypeError(f"{name}[{index}] must be a string, not {type(item).__name__}{hint}")
    # Replace lone surrogates (from a text truncated inside an emoji): they cannot be serialized.
    return [item.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace") for item in items]


def validate_ids(ids: Iterable[str | int], text_count: int | None = None, name: str = "ids") -> list[str]:
    items = _column_to_list(ids, name)
    for index, item in () if set(map(type, items)) <= {str, int} else enumerate(items):
        if isinstance(item, bool) or not isinstance(item, str | Integral):
            raise TypeError(f"{name}[{index}] must be a string or an integer, not {type(item).__name__}")
    if text_count not in (None, len(items)):
        raise ValueError(f"there are {text_count} texts but {len(items)} {name}")
    return validate_texts(map(str, items), name)


def validate_optional_column(
    values: Iterable[str | int | None] | None, text_count: int, name: str
) -> list[str] | None:
    """Like `validate_ids`, but None, NaN and pandas' NA become empty strings."""
    if values is None:
        return None
    items = ["" if _is_missing(item) else item for item in _column_to_list(values, name)]
    return validate_ids(items, text_count, name)


def validate_words(words: Iterable[str] | None, name: str) -> tuple[str, ...]:
    return () if words is None else tuple(validate_texts(words, name))


def validate_times(times: Iterable[Time], text_count: int, spreadsheet_dates: SerialDateDetector) -> Ints:
    """Convert `times` to epoch milliseconds. Raises ValueError for the first invalid value."""
    raw_times, timestamps = _column_to_list(times, "times"), np.zeros(text_count, np.int64)
    if len(raw_times) != text_count:
        raise ValueError(f"there are {text_count} texts but {len(raw_times)} times")
    errors = {}
    for index, time in enumerate(raw_times):
        try:
            timestamps[index] = parse_time(str(time))
        except TimeParseError as error:
            errors[index] = error
            break
    for index, first_error in (errors or spreadsheet_dates.find_serial_dates(raw_times, timestamps)).items():
        raise ValueError(f"times[{index}]: {first_error.description}: give a datetime for each text")
    return timestamps


def validate_vectors(vectors: ArrayLike, text_count: int) -> Floats:
    try:
        rows = np.asarray(vectors)
        if rows.dtype == object:  # A data frame column whose cells are lists.
            rows = np.array(rows.tolist())
        with np.errstate(over="ignore"):
            rows = rows.astype(np.float32, order="C", casting="same_kind")
    except (TypeError, ValueError):
        raise ValueError("vectors must be dense rows of numbers, all of the same length") from None
    if not text_count and not rows.size:
        return rows.reshape(0, 0)
    if rows.ndim != 2 or len(rows) != text_count:
        raise ValueError(
            f"vectors must have a row for each of the {text_count} texts, not the shape {rows.shape}"
        )
    if not 0 < rows.shape[1] <= MAX_VECTOR_LENGTH:
        raise ValueError(f"vectors must have a length of 1 to {MAX_VECTOR_LENGTH}, not {rows.shape[1]}")
    if not (is_finite := np.isfinite(rows).all(axis=1)).all():
        raise ValueError(f"vectors[{is_finite.argmin()}] has a number that is not finite")
    return rows


def _are_valid_strings(items: list[Any]) -> bool:
    """Return whether all `items` are plain strings without surrogates, in a few passes of compiled code."""
    return set(map(type, items)) <= {str} and not any(map(_SURROGATE.search, filterfalse(str.isascii, items)))


def _is_missing(value: object) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>"))


def _column_to_list(values: Any, name: str) -> list[Any]:
    """Convert a 1-D iterable to a list. Rejects strings and data frames, which iterate over other things."""
    if isinstance(values, str | bytes):
        raise TypeError(f"{name} must be a list, not one string")
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list or a column, not {type(values).__name__}")
    shape = getattr(values, "shape", ())
    if len(shape) < 2:
        return list(values)
    if shape[1:] != (1,):
        raise ValueError(f"{name} must be one column, not a table of the shape {shape}: select the column")
    return list(np.asarray(values).ravel())
