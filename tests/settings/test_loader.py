from dataclasses import dataclass

import pytest

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting
from stream_trtd.settings.loader import load_settings


@dataclass(frozen=True)
class SampleSettings(Section):
    """Sample"""

    metrics_port: int = define_setting(1, "a port", low=0)
    ratio: float = define_setting(0.5, "a ratio")
    verbose: bool = define_setting(False, "a switch")
    words: tuple[str, ...] = define_setting((), "a list")
    token: str | None = define_setting(None, "a secret", secret=True)


@pytest.fixture
def load(tmp_path):
    def load(toml="", flags=None, **variables):
        (tmp_path / "settings.toml").write_text(toml)
        environment = {f"STREAM_TRTD_{name}": str(value) for name, value in variables.items()}
        return load_settings([SampleSettings], flags or {}, environment, str(tmp_path / "settings.toml"))[
            SampleSettings
        ]

    return load


def test_precedence_is_flag_then_environment_then_file(load):
    assert load().metrics_port == 1
    assert load("metrics_port = 2").metrics_port == 2
    assert load("metrics_port = 2", METRICS_PORT=3).metrics_port == 3
    assert load("metrics_port = 2", {"metrics_port": "4"}, METRICS_PORT=3).metrics_port == 4


def test_parses_strings_to_each_setting_type(load):
    settings = load(RATIO="1e-1", VERBOSE="Yes", WORDS='a, b,"c,d",')
    assert (settings.ratio, settings.verbose, settings.words) == (0.1, True, ("a", "b", "c,d"))


def test_reads_config_path_from_environment(tmp_path):
    (tmp_path / "a.toml").write_bytes(b"\xef\xbb\xbfratio = 2\r\n")
    assert (
        load_settings([SampleSettings], {}, {"STREAM_TRTD_CONFIG": str(tmp_path / "a.toml")})[
            SampleSettings
        ].ratio
        == 2
    )


def test_empty_variables_and_other_commands_settings_are_ignored(load):
    assert load("gamma = 3", RATIO="", BATCH_SIZE=7) == SampleSettings()


def test_kubernetes_service_links_are_ignored(load):
    links = {
        "PORT": "tcp://10.0.0.1:9464",
        "METRICS_PORT": "tcp://10.0.0.2:9464",
        "SERVICE_HOST": "10.0.0.1",
        "SERVICE_PORT": 9464,
        "METRICS_SERVICE_PORT_HTTP": 9464,
        "PORT_9464_TCP": "tcp://10.0.0.1:9464",
        "PORT_9464_TCP_ADDR": "10.0.0.1",
    }
    assert load(**links) == SampleSettings()


def test_loads_secret_from_environment_or_file(load, tmp_path):
    (tmp_path / "token").write_text(" s3cret\n")
    assert load(TOKEN="s3cret").token == "s3cret"
    assert load(TOKEN_FILE=tmp_path / "token").token == " s3cret"
    assert load(flags={"token_file": str(tmp_path / "token")}, TOKEN="old").token == " s3cret"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"METRICS_PORT": "x"},
            r"metrics_port must be an integer, not 'x' \(from STREAM_TRTD_METRICS_PORT",
        ),
        ({"flags": {"metrics_port": "-1"}}, r"metrics_port must be at least 0, not -1 \(from --metrics-port"),
        ({"RATIO": "nan"}, "ratio must be a number"),
        ({"toml": f"ratio = {10**400}"}, "ratio must be a number"),
        ({"VERBOSE": "maybe"}, "verbose must be true or false"),
        ({"RATOI": 1}, "STREAM_TRTD_RATOI is not a setting; did you mean STREAM_TRTD_RATIO"),
        ({"toml": "metrics-port = 1"}, "metrics-port in .* did you mean metrics_port"),
        ({"toml": 'ratio = "high"'}, "ratio must be a number, not 'high' .from .*settings.toml"),
        ({"toml": "[kafka]\nratio = 1"}, r"table \[kafka\]"),
        ({"toml": "token = s3cret"}, "not valid TOML.*line 1"),
        ({"toml": 'token = ["s3cret"]'}, "token must be a string"),
        ({"TOKEN_FILE": "absent"}, "token_file: cannot read absent"),
        ({"TOKEN": "s3cret", "TOKEN_FILE": "a"}, "give token or token_file, not both"),
    ],
)
def test_invalid_setting_raises_single_line_error_with_its_name(load, arguments, message):
    with pytest.raises(SettingError, match=message) as error_info:
        load(**arguments)
    assert "\n" not in str(error_info.value)
    assert "s3cret" not in str(error_info.value)
