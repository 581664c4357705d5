"""Command-line flags for settings, and an argument parser that raises one-line SettingErrors."""

import argparse
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, Setting
from stream_trtd.settings.loader import CONFIG_VARIABLE, collect_settings, format_suggestion

_DEST_PREFIX = "setting:"
_METAVARS = {int: "N", float: "X", str: "TEXT", tuple: "A,B"}


class _StoreOnce(argparse.Action):
    """Rejects a flag repeated with a different value, where argparse would silently keep the last."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, values: Any, *_: Any, **__: Any
    ) -> None:
        if vars(namespace).setdefault("first:" + self.dest, values) != values:
            raise argparse.ArgumentError(self, "is given twice, but takes one value")
        setattr(namespace, self.dest, values)


class CommandParser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        options["allow_abbrev"] = False
        super().__init__(**options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        raise SettingError(f"{message} (see {self.prog} --help)")

    def parse_arguments(self, argv: list[str]) -> argparse.Namespace:
        arguments, unknown_arguments = self.parse_known_args(argv)
        if not unknown_arguments:
            return arguments
        # Report only the flag's name: its value may be a password.
        flag = next(
            (argument.partition("=")[0] for argument in unknown_arguments if argument.startswith("-")), None
        )
        if flag is None:
            raise SettingError(f"unexpected argument {unknown_arguments[0]!r}")
        known_flags = [
            name
            for leaf_parser in _iter_leaf_parsers(self)
            for action in leaf_parser._actions
            for name in action.option_strings
        ]
        raise SettingError(
            f"{flag} is not a flag of this command{format_suggestion(flag, known_flags, '--')}"
        )


def add_setting_flags(parser: argparse.ArgumentParser, sections: Iterable[type[Section]]) -> None:
    """Add `--config` and a flag per non-secret setting in `sections` to every leaf parser of `parser`."""
    for leaf_parser in _iter_leaf_parsers(parser):
        leaf_parser.add_argument(
            "--config", metavar="FILE", help=f"TOML file of settings; or set {CONFIG_VARIABLE}"
        )
        added_names: set[str] = set()
        for section in sections:
            group = leaf_parser.add_argument_group((section.__doc__ or "").partition("\n")[0])
            for setting in collect_settings([section]).values():
                if not setting.secret and setting.name not in added_names:
                    added_names.add(setting.name)
                    group.add_argument(
                        setting.flag, dest=_DEST_PREFIX + setting.name, **_build_flag_options(setting)
                    )


def get_setting_flags(arguments: argparse.Namespace) -> dict[str, str]:
    """Return the raw value of each setting flag present in `arguments`, keyed by setting name."""
    return {
        name.removeprefix(_DEST_PREFIX): "\n".join(value) if isinstance(value, list) else str(value)
        for name, value in vars(arguments).items()
        if name.startswith(_DEST_PREFIX) and value is not None
    }


def _build_flag_options(setting: Setting) -> dict[str, Any]:
    choices = f": {', '.join(setting.choices)}" if setting.choices else ""
    default = "" if setting.default in (None, (), "") else f" (default: {setting.default})"
    help_option = {"help": f"{setting.description}{choices}{default}".replace("%", "%%")}
    if setting.value_type is bool:
        return help_option | {"action": argparse.BooleanOptionalAction}
    action = "append" if setting.value_type is tuple else _StoreOnce
    return help_option | {"action": action, "metavar": _METAVARS[setting.value_type]}


def _iter_leaf_parsers(parser: argparse.ArgumentParser) -> Iterator[argparse.ArgumentParser]:
    subparser_actions = [
        action for action in parser._actions if isinstance(action, argparse._SubParsersAction)
    ]
    if not subparser_actions:
        yield parser
    for subparser_action in subparser_actions:
        for child in subparser_action.choices.values():
            yield from _iter_leaf_parsers(child)
