"""Generates the tables of docs/settings.md from the setting definitions.

python -m tests.support.settings_page
"""

import json
from importlib import import_module
from pathlib import Path

from stream_trtd.cli.main import COMMANDS
from stream_trtd.settings.loader import collect_settings
from stream_trtd.settings.sections import ALL_SECTIONS

SETTINGS_DOC_PATH = Path(__file__).resolve().parents[2] / "docs" / "settings.md"
GENERATED_MARKER = "<!-- Written from here on by: python -m tests.support.settings_page -->\n"
_TYPE_NAMES = {bool: "true, false", int: "integer", float: "number", str: "string", tuple: "list"}


def render_settings_doc():
    return (
        SETTINGS_DOC_PATH.read_text("utf-8").partition(GENERATED_MARKER)[0]
        + GENERATED_MARKER
        + "".join(f"{line}\n" for line in _generate_lines())
    )


def _generate_lines():
    settings_by_command = {
        name: collect_settings(import_module(f"stream_trtd.cli.commands.{name}").SECTIONS)
        for name in COMMANDS
    }
    listed_names = set()
    for section in ALL_SECTIONS:
        rows_by_commands = {}
        for name, definition in collect_settings([section]).items():
            if name not in listed_names:
                listed_names.add(name)
                commands = ", ".join(command for command in COMMANDS if name in settings_by_command[command])
                rows_by_commands.setdefault(commands, []).append(_format_row(name, definition))
        yield from ("", "## " + section.__doc__.partition("\n")[0])
        for commands, rows in rows_by_commands.items():
            yield from ("", f"For {commands}:", "", "| setting and default | values | meaning |")
            yield from ("|---|---|---|", *rows)


def _format_row(name, definition):
    default = "" if definition.default in (None, ()) else f" = {json.dumps(definition.default)}"
    description = definition.description.replace("|", r"\|").replace("<", r"\<")
    return f"| `{name}{default}` | {_format_allowed_values(definition)} | {description} |"


def _format_allowed_values(definition):
    if definition.choices:
        return ", ".join(f"`{choice}`" for choice in definition.choices)
    bounds = [
        f"{word} {bound:,.15g}"
        for word, bound in (("from", definition.low), ("to", definition.high))
        if bound is not None
    ]
    return " ".join(["secret" if definition.secret else _TYPE_NAMES[definition.value_type], *bounds])


if __name__ == "__main__":
    SETTINGS_DOC_PATH.write_text(render_settings_doc(), "utf-8")
