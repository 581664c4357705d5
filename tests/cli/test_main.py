import subprocess
import sys
from importlib import import_module
from unittest.mock import Mock

import pytest

from stream_trtd.cli.main import COMMANDS, main
from stream_trtd.errors import UserError
from stream_trtd.settings.loader import collect_settings
from stream_trtd.settings.sections import ALL_SECTIONS


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_listed_settings(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: stream-trtd {command}" in capsys.readouterr().out
    sections = import_module(f"stream_trtd.cli.commands.{command}").SECTIONS
    assert collect_settings(sections).keys() <= collect_settings(ALL_SECTIONS).keys()


def test_help_does_not_import_slow_modules():
    command = [sys.executable, "-X", "importtime", "-m", "stream_trtd", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "argparse" in imported_modules
    assert not imported_modules & {"numpy", "numba", "scipy", "sklearn", "kafka", "prometheus_client"}


@pytest.mark.parametrize(
    ("argv", "status", "message"),
    [
        (["replay", "a", "--batch-size", "0"], 2, "batch_size must be at least 1"),
        (["replay", "a", "--bach-size=5"], 2, "did you mean --batch-size?"),
        (["replay", "a", "--format", "xml"], 2, "format must be one of json, text"),
        (["replay", "a", "--format", "bluesky", "--text-field", "x"], 2, "text_field applies only"),
        (["replay", "a", "--encoding", "klingon"], 2, "encoding must name"),
        (["replay", "a", "--config", "absent.toml"], 2, "config: cannot read absent.toml"),
        (["replay"], 2, "required: FILE"),
        (["replay", "absent\n.jsonl"], 1, "absent .jsonl: No such file"),
        (["replay", "."], 1, "Is a directory"),
        (["cluster", "a", "--theta", "2"], 2, "theta must be at most 1"),
        (["check", "--sasl-password", "s3cret"], 2, "--sasl-password is not a flag"),
        (["rerun"], 2, "invalid choice"),
    ],
)
def test_invalid_arguments_print_one_line_error(argv, status, message, capsys):
    assert main(argv) == status
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert "s3cret" not in line


def test_prints_exception_notes_on_separate_lines(monkeypatch, capsys):
    error = UserError("create these topics")
    error.add_note("kafka-topics.sh --create")
    monkeypatch.setattr("stream_trtd.cli.commands.replay.run", Mock(side_effect=error))
    assert main(["replay", "a"]) == 1
    assert capsys.readouterr().err == "stream-trtd: create these topics\nkafka-topics.sh --create\n"


@pytest.mark.parametrize("flag", ["--output", "--text-field"])
def test_rejects_repeated_single_value_flag(flag, capsys):
    assert main(["replay", "absent.jsonl", flag, "a", flag, "b"]) == 2
    assert f"{flag}: is given twice" in capsys.readouterr().err
