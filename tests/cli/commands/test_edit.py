from contextlib import nullcontext

import pytest

from stream_trtd.cli import kafka_connection
from stream_trtd.cli.main import main
from tests.support.memory.deployment import MemoryDeployment

FLAGS = ("--bootstrap-servers=localhost:9092", "--output-topic=out")


@pytest.fixture
def run_edit(monkeypatch, capsys):
    with MemoryDeployment() as memory:
        memory.create_input().start_instance().wait_until_ready()
        monkeypatch.setattr(
            kafka_connection, "connect_to_deployment", lambda *_: nullcontext(memory.command_arguments)
        )
        yield lambda *arguments: (main(["edit", *map(str, arguments), *FLAGS]), "".join(capsys.readouterr()))


def test_create_unpin_and_pin(run_edit, tmp_path):
    (path := tmp_path / "examples.txt").write_text("My card, sadly, is late\n\nWhere is my new card?\n")
    assert run_edit("create", "Card", "--examples", path) == (0, 'Created cluster 0, "Card", in model 1.\n')
    assert run_edit("unpin", 0) == (0, 'Unpinned cluster 0, "Card", in model 2.\n')
    assert run_edit("pin", 0) == (0, 'Pinned cluster 0, "Card", in model 3.\n')


@pytest.mark.parametrize(("line_count", "expected_message"), [(0, "at least one"), (101, "at most 100")])
def test_create_rejects_example_count(run_edit, tmp_path, line_count, expected_message):
    (path := tmp_path / "examples.txt").write_text("Where is my card?\n" * line_count)
    status, output = run_edit("create", "Card", "--examples", path)
    assert (status, expected_message in output) == (1, True)
