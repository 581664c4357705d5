"""Checks the files in deploy/ with offline validators, and against the daemon's settings."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from stream_trtd.cli.commands.run import SECTIONS
from stream_trtd.cli.main import EXIT_USAGE
from stream_trtd.settings.daemon import DaemonSettings
from stream_trtd.settings.loader import collect_settings, load_settings
from stream_trtd.settings.monitoring import DEFAULT_METRICS_PORT, DEFAULT_PAGE_PORT, MonitoringSettings
from tests.support.programs import require_program, run_and_capture

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def load_image_settings(variables):
    """Load the daemon's settings from the image's environment plus `variables`. Invalid ones raise."""
    return load_settings(SECTIONS, {}, dict(re.findall(r"(STREAM_TRTD_\w+)=(\S+)", DOCKERFILE)) | variables)


def find_compose_command():
    for command in (("docker", "compose"), ("docker-compose",)):
        if (
            shutil.which(command[0])
            and not subprocess.run([*command, "version"], capture_output=True).returncode
        ):
            return command
    return pytest.skip("Docker Compose 2 is missing: see docs/guides/operate.md")


def test_compose_binds_loopback_and_matches_daemon_settings():
    config = run_and_capture(
        *find_compose_command(), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"
    )
    services = json.loads(config)["services"]
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind"} == {True}

    daemon = services["stream-trtd"]
    settings = load_image_settings(daemon["environment"])
    assert int(daemon["stop_grace_period"].removesuffix("s")) > settings[DaemonSettings].shutdown_seconds
    assert daemon["ports"][0]["target"] == DEFAULT_PAGE_PORT
    assert settings[MonitoringSettings].metrics_host == "0.0.0.0"
    assert f"stream-trtd:{DEFAULT_METRICS_PORT}" in (DEPLOY / "prometheus" / "prometheus.yml").read_text()


def test_image_runs_as_non_root_and_copy_sources_exist():
    assert re.findall(r"^USER (\d+)", DOCKERFILE, re.MULTILINE) == ["10001"]
    sources = [
        name for line in re.findall(r"^COPY (\w.*) \S+$", DOCKERFILE, re.MULTILINE) for name in line.split()
    ]
    dockerignore_patterns = (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    assert {(ROOT / name).exists() and f"!{name}" in dockerignore_patterns for name in sources} == {True}


def test_kubernetes_manifests_match_schemas_and_daemon_settings():
    manifests = yaml.safe_load_all((DEPLOY / "kubernetes" / "stream-trtd.yaml").read_text())
    manifests_by_kind = {manifest["kind"]: manifest for manifest in manifests}
    for manifest in manifests_by_kind.values():
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    settings = load_image_settings(manifests_by_kind["ConfigMap"]["data"])
    pod = manifests_by_kind["Deployment"]["spec"]["template"]["spec"]
    assert pod["terminationGracePeriodSeconds"] > settings[DaemonSettings].shutdown_seconds
    assert pod["containers"][0]["ports"][0]["containerPort"] == settings[MonitoringSettings].metrics_port
    assert settings[MonitoringSettings].page_host == "127.0.0.1"
    assert pod["containers"][0]["livenessProbe"]["httpGet"]["path"] == "/livez"


def test_hf_home_is_inside_writable_cache_directory():
    """The other tests check that NUMBA_CACHE_DIR is writable in each deployment."""
    for text in (DOCKERFILE, (DEPLOY / "systemd" / "stream-trtd.service").read_text()):
        variables = dict(re.findall(r"(HF_HOME|NUMBA_CACHE_DIR)=(\S+)", text))
        assert Path(variables["HF_HOME"]).parent == Path(variables["NUMBA_CACHE_DIR"])


def test_init_container_copies_numba_cache_to_volume(tmp_path):
    manifests = yaml.safe_load_all((DEPLOY / "kubernetes" / "stream-trtd.yaml").read_text())
    pod = next(manifest for manifest in manifests if manifest["kind"] == "Deployment")["spec"]["template"][
        "spec"
    ]
    [init_container], [daemon], cache_directory = (
        pod["initContainers"],
        pod["containers"],
        re.search(r"NUMBA_CACHE_DIR=(\S+)", DOCKERFILE)[1],
    )
    [init_mount], [daemon_mount] = init_container["volumeMounts"], daemon["volumeMounts"]
    assert (init_mount["name"], cache_directory, init_container["image"]) == (
        daemon_mount["name"],
        daemon_mount["mountPath"],
        daemon["image"],
    )
    (cache_file := tmp_path / cache_directory[1:] / "clusters" / "loop.nbi").parent.mkdir(parents=True)
    cache_file.touch()
    (volume := tmp_path / init_mount["mountPath"][1:]).mkdir()

    run_and_capture(*(argument.removeprefix("/") for argument in init_container["command"]), cwd=tmp_path)

    assert (volume / "clusters" / "loop.nbi").exists()


def test_documented_secret_command_strips_trailing_newline(tmp_path):
    """kubectl stores a file's bytes verbatim, so the command must strip the trailing newline."""
    [command] = re.findall(r"kubectl create secret .*", (ROOT / "docs/guides/operate.md").read_text())
    (tmp_path / "password.txt").write_text("two words\n")
    kubectl_stub = (
        'kubectl() { for word; do case $word in --from-file=*) cat "${word#--from-file=*=}";; esac; done; }'
    )
    assert run_and_capture("bash", "-c", f"{kubectl_stub}; {command}", cwd=tmp_path) == "two words"


def test_systemd_unit_is_valid_and_sandboxed(tmp_path):
    analyze = require_program("systemd-analyze", "systemd")
    text = (DEPLOY / "systemd" / "stream-trtd.service").read_text()
    unit = tmp_path / "stream-trtd.service"
    unit.write_text(text.replace("/opt/stream-trtd/bin", str(Path(sys.executable).parent)))
    assert unit.name not in run_and_capture(analyze, "verify", unit)
    run_and_capture(analyze, "security", "--offline=true", "--threshold=20", unit)
    options = dict(re.findall(r"^(\w+)=(.*)", text, re.MULTILINE))
    assert int(options["TimeoutStopSec"]) > DaemonSettings().shutdown_seconds
    assert int(options["RestartPreventExitStatus"]) == EXIT_USAGE


def test_example_config_loads_including_commented_settings():
    example = DEPLOY / "stream-trtd.toml"
    assert load_settings(SECTIONS, {}, {}, str(example))[MonitoringSettings].log_format == "json"
    known_settings = collect_settings(SECTIONS)
    for name, value in tomllib.loads(re.sub(r"(?m)^#(?=\w)", "", example.read_text())).items():
        assert known_settings[name].validate_value(value) == (
            tuple(value) if isinstance(value, list) else value
        )
