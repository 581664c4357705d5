"""Runs the shell examples of every page, and the Python examples that read Kafka.

A `stream-trtd` command runs on generated files, or on a live deployment that replaces the documented broker,
topics and cluster ids. One that never exits, deletes the deployment or needs another host has only its
arguments and settings validated. No other program is run, but targets, modules and extras must exist.
"""

import gzip
import importlib
import importlib.util
import re
import sys
import tomllib
from itertools import pairwise
from pathlib import Path

import kafka
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.cli.main import COMMANDS, main
from tests.support.command import generate_rows_with_burst, generate_sample_rows
from tests.support.deployment.records import encode_keyed_records
from tests.support.doc_examples import ROOT, find_examples, parse_shell_commands
from tests.support.payloads import PAYLOAD_BUILDERS, encode_csv, encode_json_lines, encode_plain_lines

ROWS = generate_sample_rows(400)
FILE_COMMANDS = {"cluster", "count", "evaluate", "replay"}
DEPLOYMENT_COMMANDS = {"check", "edit", "export", "messages", "top"}
NEEDS_HOST_OR_NEVER_EXITS = re.compile(
    r"--follow|--embedding \S*/|https?://|example\.com|--security-protocol"
)
INPUT_FILE = re.compile(r"[\w-]+\.(jsonl|csv|txt|toml|trtd)(\.gz)?")
OUTPUT_FLAGS = {"--events", "--groups", "--output", "--report", "--save", "--trends", "export"}
SHELL_PAGES = sorted({example.page for example in find_examples("sh")})


@pytest.fixture(scope="module")
def live_deployment(broker, tmp_path_factory):
    from tests.support.deployment.deployment import Deployment

    log_directory = tmp_path_factory.mktemp("docs")
    with Deployment(broker, log_directory.name, log_directory, flags=()) as deployment:
        records = encode_keyed_records(generate_rows_with_burst(1230))
        deployment.create_input(1).kafka.write_records(deployment.input, records)
        deployment.start_instance()
        deployment.wait_until_drained()
        yield deployment


def get_flag_value(arguments, flag, default):
    return arguments[arguments.index(flag) + 1] if flag in arguments else default


def generate_content(name, arguments):
    """Generate the input file `name`, in the format and with the text field that `arguments` set."""
    record_format = get_flag_value(arguments, "--format", "json")
    if name.endswith(".gz"):
        return gzip.compress(generate_content(name.removesuffix(".gz"), arguments))
    if name.endswith(".toml"):
        return b'bootstrap_servers = "127.0.0.1:9092"\ninput_topic = "posts"\noutput_topic = "labels"\n'
    if name.endswith(".txt") or record_format == "text":
        return encode_plain_lines(ROWS[:5] if "--examples" in arguments else ROWS)
    if record_format in PAYLOAD_BUILDERS:
        return encode_json_lines(map(PAYLOAD_BUILDERS[record_format], ROWS))
    rows = [{get_flag_value(arguments, "--text-field", "text"): row["text"]} | row for row in ROWS]
    return encode_csv(rows) if name.endswith(".csv") else encode_json_lines(rows)


def create_input_files(arguments):
    """Create the files that `arguments` read, unless an earlier example has. Secrets get a relative path."""
    for index, (previous, name) in enumerate(pairwise(arguments), 1):
        if previous.startswith("--") and previous.endswith("-file"):
            arguments[index] = Path(name).name
            Path(arguments[index]).write_text("https://example.com/secret")
        elif INPUT_FILE.fullmatch(name) and previous not in OUTPUT_FLAGS and not Path(name).exists():
            if name.endswith(".trtd"):
                StreamClusterer().save(name)
            else:
                Path(name).write_bytes(generate_content(name, arguments))


def redirect_to_deployment(arguments, deployment, id_mapping):
    """Replace the broker, topics and cluster ids in `arguments`. `id_mapping` holds the ids used so far."""
    flags = {"--bootstrap-servers": deployment.broker.address, "--output-topic": deployment.output}
    flags |= {"--group-id": deployment.group} if arguments[0] in ("check", "export") else {}
    flags |= {"--input-topic": deployment.input} if arguments[0] == "check" else {}
    last_events = {event["cluster_id"]: event for event in deployment.read_events()}
    live_events = [event for event in last_events.values() if event["event"] not in ("merged", "retired")]
    flags |= {"--at": max(event["time"] for event in live_events)} if "--at" in arguments else {}
    result = []
    for previous, argument in pairwise(["", *arguments]):
        if argument.isdecimal() and not previous.startswith("--"):
            unused_ids = {str(event["cluster_id"]) for event in live_events} - set(id_mapping.values())
            result.append(id_mapping.setdefault(argument, min(unused_ids)))
        elif argument not in flags and previous not in flags:
            result.append(argument)
    return [*result, *(f"{flag}={value}" for flag, value in flags.items())]


def run_product_command(arguments, environment, request, id_mapping):
    name = arguments[0]
    create_input_files(arguments)
    is_runnable = not NEEDS_HOST_OR_NEVER_EXITS.search(" ".join(arguments))
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in environment.items():
            patch.setenv(variable, value)
        if "-" in arguments:
            Path("stdin").write_bytes(generate_content("stdin", arguments))
            patch.setattr(sys, "stdin", stdin := open("stdin"))  # noqa: SIM115
            request.addfinalizer(stdin.close)
        if is_runnable and name in DEPLOYMENT_COMMANDS:
            deployment = request.getfixturevalue("live_deployment")
            arguments = redirect_to_deployment(arguments, deployment, id_mapping)
        elif not (is_runnable and (name in FILE_COMMANDS or arguments == ["demo", "--emit"])):
            assert name in COMMANDS
            patch.setattr(importlib.import_module(f"stream_trtd.cli.commands.{name}"), "run", lambda *_: 0)
            # The pages say that the connection and the topics may come from the environment.
            for variable in ("BOOTSTRAP_SERVERS", "INPUT_TOPIC", "OUTPUT_TOPIC"):
                patch.setenv(f"STREAM_TRTD_{variable}", variable.lower().replace("_", "-"))
        assert main(arguments) == 0, arguments


def check_other_command(arguments):
    match arguments:
        case ["make", target, *_]:
            assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.MULTILINE)
        case ["python", "-m", module, *_]:
            assert importlib.util.find_spec(module)
        case ["pip", "install", requirement] if "[" in requirement:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            extras = re.findall(r"\w+", requirement.partition("[")[2])
            assert set(extras) <= project["optional-dependencies"].keys()


@pytest.mark.parametrize("page", SHELL_PAGES)
def test_shell_examples_run_in_page_order(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    for example in (example for example in find_examples("sh") if example.page == page):
        id_mapping = {}
        for arguments, environment in parse_shell_commands(example.code):
            if Path(arguments[0]).name == "stream-trtd":
                run_product_command(arguments[1:], environment, request, id_mapping)
            else:
                check_other_command(arguments)


@pytest.mark.parametrize(
    "example", [example for example in find_examples("python") if "KafkaConsumer" in example.code], ids=str
)
def test_python_consumer_example_reads_deployment(example, live_deployment, monkeypatch, capsys):
    consumers = []

    class FiniteConsumer(kafka.KafkaConsumer):
        """Reads the deployment's topic with the same suffix. Iteration stops after its committed records."""

        def __init__(self, topic, **options):
            self.topic = live_deployment.output + "".join(topic.partition(".")[1:])
            super().__init__(self.topic, **options | {"bootstrap_servers": live_deployment.broker.address})
            consumers.append(self)

        def __iter__(self):
            return (next(self) for _ in live_deployment.kafka.read_records(self.topic)[:200])

    monkeypatch.setattr(kafka, "KafkaConsumer", FiniteConsumer)
    try:
        exec(compile("\n" * example.line_number + example.code, example.page, "exec"), {})
    finally:
        for consumer in consumers:
            consumer.close()
    assert capsys.readouterr().out
