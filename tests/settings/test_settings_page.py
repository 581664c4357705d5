import re
import tomllib

from stream_trtd.cli.main import COMMANDS
from stream_trtd.decoding.outcomes import FAILURE_REASONS, SKIP_REASONS
from stream_trtd.settings.loader import collect_settings
from stream_trtd.settings.sections import ALL_SECTIONS
from tests.support.settings_page import SETTINGS_DOC_PATH, render_settings_doc


def test_settings_doc_matches_setting_definitions():
    assert SETTINGS_DOC_PATH.read_text("utf-8") == render_settings_doc(), (
        "run: python -m tests.support.settings_page"
    )


def test_documented_toml_example_is_valid():
    example = tomllib.loads(
        re.search(r"```toml\n(.*?)```", SETTINGS_DOC_PATH.read_text("utf-8"), re.DOTALL)[1]
    )
    known_settings = collect_settings(ALL_SECTIONS)
    assert example
    for name, value in example.items():
        known_settings[name].validate_value(value)


def test_every_command_and_reason_is_documented():
    commands, inputs = (
        (SETTINGS_DOC_PATH.parent / name).read_text("utf-8") for name in ("commands.md", "input.md")
    )
    assert [name for name in COMMANDS if f"| `{name}" not in commands] == []
    assert [name for name in (*FAILURE_REASONS, *SKIP_REASONS) if f"| `{name}` |" not in inputs] == []
