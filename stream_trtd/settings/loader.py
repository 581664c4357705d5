"""Loads settings. Precedence, highest first: flag, environment variable, TOML file, default."""

import csv
import dataclasses
import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, Setting
from stream_trtd.settings.sections import ALL_SECTIONS
from stream_trtd.settings.text_files import read_text_file

ENVIRONMENT_PREFIX = "STREAM_TRTD_"
CONFIG_VARIABLE = ENVIRONMENT_PREFIX + "CONFIG"

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)
# Kubernetes injects variables for each Service into every pod. A Service named stream-trtd-metrics sets
# STREAM_TRTD_METRICS_PORT=tcp://10.0.0.1:9100, which differs from the setting only by its value.
_SERVICE_LINK = re.compile(
    r"\w*_(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)\w*=|PORT=(tcp|udp|sctp)://)"
)

_Section = TypeVar("_Section", bound=Section)


class Settings:
    """The user-supplied values. `settings[SomeSection]` builds and validates that section."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def __getitem__(self, section: type[_Section]) -> _Section:
        names = (field.name for field in dataclasses.fields(section))
        return section(**{name: self._values[name] for name in names if name in self._values})


class _RawValue(NamedTuple):
    name: str
    value: Any
    origin: str
    is_text: bool


def build_secret_file_setting(secret: Setting) -> Setting:
    """Return the `<name>_file` setting that accompanies the setting `secret`."""
    description = f"file that contains {secret.name}"
    return Setting(f"{secret.name}_file", str, (), None, description, None, None, secret=False)


def collect_settings(sections: Iterable[type[Section]]) -> dict[str, Setting]:
    definitions = {}
    for section in sections:
        for definition in section.iter_settings():
            definitions[definition.name] = definition
            if definition.secret:
                definitions[build_secret_file_setting(definition).name] = build_secret_file_setting(
                    definition
                )
    return definitions


def load_settings(
    sections: Iterable[type[Section]],
    flags: Mapping[str, str],
    environment: Mapping[str, str],
    config: str | None = None,
) -> Settings:
    """Load and validate `sections`. `flags` maps setting names to the raw command-line values."""
    sections = tuple(sections)
    requested_settings = collect_settings(sections)
    known_settings = collect_settings((*ALL_SECTIONS, *sections))
    config = config or environment.get(CONFIG_VARIABLE)
    layers = (
        _read_config_file(config, known_settings) if config else (),
        _read_environment(environment, known_settings),
        (_RawValue(name, text, requested_settings[name].flag, is_text=True) for name, text in flags.items()),
    )
    secrets = {
        build_secret_file_setting(definition).name: definition
        for definition in requested_settings.values()
        if definition.secret
    }
    effective_values: dict[str, _RawValue] = {}
    for layer in layers:
        layer_values = {
            raw_value.name: raw_value for raw_value in layer if raw_value.name in requested_settings
        }
        for name in secrets.keys() & layer_values.keys():
            secret = secrets[name]
            if secret.name in layer_values:
                raise SettingError(f"give {secret.name} or {name}, not both")
            layer_values[secret.name] = layer_values.pop(name)
        effective_values |= layer_values
    settings = Settings(
        {
            name: _resolve_value(requested_settings[name], raw_value)
            for name, raw_value in effective_values.items()
        }
    )
    for section in sections:
        settings[section]
    return settings


def _read_config_file(path: str, known_settings: Mapping[str, Setting]) -> Iterator[_RawValue]:
    try:
        table = tomllib.loads(read_text_file(path, "config"))
    except tomllib.TOMLDecodeError as error:
        raise SettingError(f"{path} is not valid TOML: {error}") from None
    for name, value in table.items():
        if name in known_settings:
            yield _RawValue(name, value, path, is_text=False)
        elif isinstance(value, dict):
            raise SettingError(f"{path} has a table [{name}]: write each setting at the top level")
        else:
            raise SettingError(f"{name} in {path} is not a setting{format_suggestion(name, known_settings)}")


def _read_environment(
    environment: Mapping[str, str], known_settings: Mapping[str, Setting]
) -> Iterator[_RawValue]:
    names = {definition.environment_variable: definition.name for definition in known_settings.values()}
    for variable, text in environment.items():
        is_setting_variable = variable.startswith(ENVIRONMENT_PREFIX) and not _SERVICE_LINK.match(
            f"{variable}={text}"
        )
        # Docker Compose and systemd pass an unset variable as an empty string.
        if not is_setting_variable or not text or variable == CONFIG_VARIABLE:
            continue
        if variable not in names:
            raise SettingError(
                f"{variable} is not a setting{format_suggestion(variable, names, ENVIRONMENT_PREFIX)}"
            )
        yield _RawValue(names[variable], text, variable, is_text=True)


def format_suggestion(unknown_name: str, names: Iterable[str], prefix: str = "") -> str:
    """Return a "did you mean" suffix with the closest of `names` to `unknown_name`, or "" if none is."""
    unprefixed_names = [name.removeprefix(prefix) for name in names]
    close_matches = difflib.get_close_matches(
        unknown_name.removeprefix(prefix), unprefixed_names, n=1, cutoff=0.7
    )
    return f"; did you mean {prefix}{close_matches[0]}?" if close_matches else ""


def _resolve_value(setting: Setting, raw_value: _RawValue) -> Any:
    try:
        if raw_value.name != setting.name:
            path = build_secret_file_setting(setting).validate_value(raw_value.value)
            return setting.validate_value(
                _parse_value(setting, read_text_file(path, raw_value.name).rstrip("\r\n"))
            )
        return setting.validate_value(
            _parse_value(setting, raw_value.value) if raw_value.is_text else raw_value.value
        )
    except SettingError as error:
        raise SettingError(f"{error} (from {raw_value.origin})") from None


def _parse_value(setting: Setting, text: str) -> Any:
    try:
        if setting.value_type is bool:
            return _BOOLEANS[text.lower()]
        if setting.value_type is tuple:
            rows = csv.reader(text.splitlines(), skipinitialspace=True)
            return tuple(item.strip() for row in rows for item in row if item.strip())
        return setting.value_type(text)
    except (KeyError, ValueError, csv.Error):
        raise setting.build_error(text) from None
