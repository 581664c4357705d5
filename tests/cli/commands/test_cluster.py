import numpy as np
import pytest

from stream_trtd.cli.main import main
from stream_trtd.evaluation import compute_scores
from tests.support.command import read_json_lines
from tests.support.data import read_stream, require_stream_path


def test_writes_labels_and_term_groups(tmp_path, capsys):
    texts = [
        "storm coast",
        "storm coast flood",
        "storm coast ferry",
        "storm",
        "bank rates",
        "rates bank",
        "tea",
        "😀",
    ]
    (tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    assert (
        main(["cluster", str(tmp_path / "a.txt"), "--gamma", "2", "--groups", str(tmp_path / "groups")]) == 0
    )
    output, stderr = capsys.readouterr()
    labels = read_json_lines(output)
    assert [label["cluster_id"] for label in labels] == [0, 0, 0, 0, 1, 1, None, None]
    assert (labels[1]["name"], labels[1]["score"]) == ("storm coast", 0.667)
    assert [label["reason"] for label in labels[-2:]] == ["no_match", "no_terms"]
    assert read_json_lines((tmp_path / "groups").read_bytes()) == [
        {"cluster_id": 0, "size": 4, "terms": ["storm", "coast"]},
        {"cluster_id": 1, "size": 2, "terms": ["bank", "rates"]},
    ]
    assert "2 term groups; 25.0% unassigned" in stderr
    assert "storm coast" in stderr


@pytest.mark.parametrize(("content", "labels"), [("", 0), ("one lone message", 1)])
def test_small_file_leaves_all_messages_unassigned(tmp_path, capsys, content, labels):
    (tmp_path / "a.txt").write_text(content)
    assert main(["cluster", str(tmp_path / "a.txt")]) == 0
    assert [label["cluster_id"] for label in read_json_lines(capsys.readouterr().out)] == [None] * labels


@pytest.mark.parametrize(
    ("name", "gamma", "delta", "authors_nmi"),
    [
        ("tweets", 30, 0.2, 0.757),
        ("tweets", 5, 0.1, 0.803),
        ("news", 30, 0.2, 0.699),
        ("news", 5, 0.1, 0.818),
    ],
)
def test_nmi_matches_reference_implementation(capsys, name, gamma, delta, authors_nmi):
    assert main(["cluster", str(require_stream_path(name)), f"--gamma={gamma}", f"--delta={delta}"]) == 0
    predicted_ids = [label["cluster_id"] for label in read_json_lines(capsys.readouterr().out)]
    stories = [message["label"] for message in read_stream(name)]
    assert (
        compute_scores(
            stories, np.array([-1 if cluster_id is None else cluster_id for cluster_id in predicted_ids])
        )["nmi"]
        >= authors_nmi - 0.01
    )
