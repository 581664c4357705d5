import json

import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from stream_trtd.cli.main import main
from tests.support.command import generate_rows_with_burst, read_json_lines
from tests.support.payloads import encode_csv


def test_scores_match_replay_labels(tmp_path, capsys):
    rows, path = generate_rows_with_burst(1250), tmp_path / "a.csv"
    path.write_bytes(encode_csv(rows).replace(b",label", b",Story", 1))
    assert main(["replay", str(path), "--trends", str(tmp_path / "trends")]) == 0
    labels = read_json_lines(capsys.readouterr().out)
    assert main(["evaluate", str(path), "--label-field", "story"]) == 0
    scores = json.loads(capsys.readouterr().out)
    pairs = [(row["label"], str(label["cluster_id"])) for row, label in zip(rows, labels, strict=True)]
    true_labels, predicted_labels = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
    assert scores["nmi"] == pytest.approx(
        normalized_mutual_info_score(true_labels, predicted_labels), abs=6e-4
    )
    assert scores["ari"] == pytest.approx(adjusted_rand_score(true_labels, predicted_labels), abs=6e-4)
    assert (scores["messages"], scores["true_clusters"]) == (1250, len(set(true_labels)))
    assert scores["trends"]["alerts"] == (tmp_path / "trends").read_text().count('"kind":"breaking"') > 0
    assert scores["by_parent"]["clusters"] <= scores["after_merges"]["clusters"] <= scores["clusters"]


@pytest.mark.parametrize("content", ['{"text": "a", "story": "b"}', ""])
def test_rejects_file_without_stories(tmp_path, capsys, content):
    (tmp_path / "a.jsonl").write_text(content)
    assert main(["evaluate", str(tmp_path / "a.jsonl")]) == 1
    assert "--label-field" in capsys.readouterr().err
