"""Declaration and validation of settings.

A section is a frozen dataclass. Its field `text_field` is the flag `--text-field`, the variable
`STREAM_TRTD_TEXT_FIELD` and the TOML key `text_field`. A field is a bool, int, float, str, Literal or
tuple of str, and may be optional.
"""

import dataclasses
import math
import numbers
import sys
import types
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from stream_trtd.errors import SettingError

_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
    tuple: "a list of strings",
}


def define_setting(
    default: Any,
    description: str,
    *,
    low: float | None = None,
    high: float | None = None,
    secret: bool = False,
) -> Any:
    """Declare a section field. A `secret` has no flag, since any user can list a process's arguments."""
    metadata = {"description": description, "low": low, "high": high, "secret": secret}
    return dataclasses.field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True)
class Setting:
    """The name, type, default and constraints of one section field."""

    name: str
    value_type: type
    choices: tuple[str, ...]
    default: Any
    description: str
    low: float | None
    high: float | None
    secret: bool

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def environment_variable(self) -> str:
        return "STREAM_TRTD_" + self.name.upper()

    def validate_value(self, value: Any) -> Any:
        """Return `value` converted to this setting's type. Raise SettingError if it is invalid."""
        if value is None and self.default is None:
            return None
        if isinstance(value, numbers.Real) and not isinstance(value, bool):  # Includes NumPy scalars.
            value = int(value) if isinstance(value, numbers.Integral) else float(value)
        if self.value_type is tuple and isinstance(value, str):
            value = (value,)
        if self.value_type is float and type(value) is int and abs(value) <= sys.float_info.max:
            value = float(value)
        if self.value_type is tuple and isinstance(value, list | set | frozenset):
            value = tuple(value)
        if not self._has_type(value):
            raise self.build_error(value)
        if self.choices and value not in self.choices:
            raise self.build_error(value, "one of " + ", ".join(self.choices))
        if self.low is not None and value < self.low:
            raise self.build_error(value, f"at least {self.low:g}")
        if self.high is not None and value > self.high:
            raise self.build_error(value, f"at most {self.high:g}")
        return value

    def build_error(self, value: Any, expected: str | None = None) -> SettingError:
        actual_suffix = "" if self.secret else f", not {value!r}"
        return SettingError(
            f"{self.name} must be {expected or _TYPE_DESCRIPTIONS[self.value_type]}{actual_suffix}"
        )

    def _has_type(self, value: Any) -> bool:
        if not isinstance(value, self.value_type) or (
            isinstance(value, bool) and self.value_type is not bool
        ):
            return False
        if isinstance(value, tuple):
            return all(isinstance(item, str) for item in value)
        return not isinstance(value, float) or math.isfinite(value)


@dataclass(frozen=True)
class Section:
    """A group of related settings, validated on construction."""

    def __post_init__(self) -> None:
        for definition in self.iter_settings():
            object.__setattr__(
                self, definition.name, definition.validate_value(getattr(self, definition.name))
            )
        self.validate_fields()

    def validate_fields(self) -> None:
        """Raise SettingError if the combination of field values is invalid."""

    @classmethod
    def iter_settings(cls) -> Iterator[Setting]:
        hints = typing.get_type_hints(cls)
        for field in dataclasses.fields(cls):
            hint = hints[field.name]
            if typing.get_origin(hint) in (types.UnionType, typing.Union):
                hint = typing.get_args(hint)[0]
            choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else ()
            value_type = str if choices else typing.get_origin(hint) or hint
            yield Setting(field.name, value_type, choices, field.default, **field.metadata)
