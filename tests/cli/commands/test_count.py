import csv
import json

import pytest

from stream_trtd.cli.main import main
from tests.support.countable import generate_labelled_texts

FEW_WINDOWS_FLAGS = ["--count-windows", "60"]


@pytest.fixture
def write_labelled_file(tmp_path):
    def write_file(name, count, messages, seed=0):
        rows = zip(*generate_labelled_texts(count, messages, seed=seed, chatter=0.1), strict=True)
        (tmp_path / name).write_text(
            "".join(json.dumps({"text": text, "label": story}) + "\n" for text, story in rows)
        )
        return tmp_path / name

    return write_file


@pytest.fixture
def run_count(capsys):
    def run_action(*argv, status=0):
        assert main(["count", *map(str, argv)]) == status
        return capsys.readouterr()

    return run_action


def test_predict_prints_integer_count(run_count, write_labelled_file):
    output = json.loads(run_count("predict", write_labelled_file("a.jsonl", 10, 500)).out)
    assert output in [{"clusters": number} for number in range(7, 15)]


def test_predict_reports_file_outside_training_range(run_count, write_labelled_file):
    output = json.loads(run_count("predict", write_labelled_file("a.jsonl", 1, 4)).out)
    assert output["clusters"] is None
    assert "training range" in output["reason"]


def test_predict_reads_csv_and_reports_bad_rows(run_count, write_labelled_file, tmp_path):
    valid_file = write_labelled_file("a.jsonl", 10, 500)
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            [("body", "story"), *zip(*generate_labelled_texts(10, 500, chatter=0.1), strict=True)]
        )
    (tmp_path / "bad.jsonl").write_text(valid_file.read_text() + "{oops\n")

    expected, bad_row_output = (
        run_count("predict", valid_file).out,
        run_count("predict", tmp_path / "bad.jsonl", status=3),
    )

    assert run_count("predict", tmp_path / "a.csv", "--text-field", "body").out == expected
    assert bad_row_output.out == expected
    assert "line 501" in bad_row_output.err


@pytest.mark.parametrize("stages", [1, 2])
@pytest.mark.parametrize("kernel", ["linear", "quadratic"])
def test_predict_and_evaluate_use_trained_model(run_count, write_labelled_file, tmp_path, kernel, stages):
    model, model_flags = tmp_path / "model.json", ["--count-kernel", kernel, "--count-stages", stages]
    run_count(
        "train",
        write_labelled_file("a.jsonl", 30, 1500),
        write_labelled_file("b.jsonl", 4, 600),
        "--output",
        model,
        *model_flags,
        *FEW_WINDOWS_FLAGS,
    )

    scores = json.loads(
        run_count(
            "evaluate",
            write_labelled_file("c.jsonl", 20, 1200, 1),
            "--count-model",
            model,
            *FEW_WINDOWS_FLAGS,
        ).out
    )
    out_of_range_prediction = json.loads(
        run_count("predict", write_labelled_file("d.jsonl", 1000, 40_000), "--count-model", model).out
    )

    assert (json.loads(model.read_text())["model"]["several"] is None) == (stages == 1)
    assert scores["windows"] == 60
    assert scores["rmse"] < scores["rmse_of_mean"]
    assert out_of_range_prediction["clusters"] is None


def test_training_is_deterministic_per_seed(run_count, write_labelled_file):
    argv = ["train", write_labelled_file("a.jsonl", 10, 500), *FEW_WINDOWS_FLAGS]
    assert run_count(*argv).out == run_count(*argv).out != run_count(*argv, "--count-seed", 1).out


def test_evaluate_reports_null_rmse_when_all_windows_are_out_of_range(
    run_count, write_labelled_file, tmp_path
):
    model, chatter_file = tmp_path / "model.json", write_labelled_file("b.jsonl", 4, 600)
    uniform_file = tmp_path / "plain.jsonl"
    uniform_file.write_text('{"text": "same words", "label": "one"}\n' * 100)
    run_count("train", uniform_file, "--output", model, *FEW_WINDOWS_FLAGS)

    scores = json.loads(run_count("evaluate", chatter_file, "--count-model", model, *FEW_WINDOWS_FLAGS).out)

    assert (scores["rmse"], scores["out_of_range"]) == (None, 60)


def test_failed_training_reports_cause_and_preserves_model_file(run_count, write_labelled_file, tmp_path):
    model = tmp_path / "model.json"
    model.write_text("old")
    output = run_count(
        "train", write_labelled_file("a.jsonl", 3, 200), "--label-field", "topic", "--output", model, status=1
    )
    assert "'topic' (see --label-field)" in output.err
    assert model.read_text() == "old"


def test_train_rejects_output_that_overwrites_input(run_count, write_labelled_file):
    first, second = write_labelled_file("a.jsonl", 3, 200), write_labelled_file("b.jsonl", 3, 200)
    assert "would overwrite the input" in run_count("train", first, second, "--output", second, status=2).err


@pytest.mark.parametrize("command", [["count", "predict"], ["count", "evaluate"], ["replay"]])
def test_corrupt_model_prints_one_line_error(capsys, write_labelled_file, tmp_path, command):
    (tmp_path / "model.json").write_text("{")
    assert (
        main(
            [
                *command,
                str(write_labelled_file("a.jsonl", 3, 200)),
                "--count-model",
                str(tmp_path / "model.json"),
            ]
        )
        == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert "as a count model" in line
