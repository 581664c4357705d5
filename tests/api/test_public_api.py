import pickle
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks, get_tags

import stream_trtd
from stream_trtd import TRTD, StreamClusterer
from stream_trtd.clustering import results
from tests.support.browser import expect, launch_chromium
from tests.support.command import generate_sample_rows, read_json_lines, run_command

ROWS = generate_sample_rows(1500)
TEXTS = [row["text"] for row in ROWS]


def test_learn_returns_same_labels_as_replay(tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text("\n".join(TEXTS), encoding="utf-8")
    expected_rows = read_json_lines(run_command("replay", path).stdout)
    labels = StreamClusterer().learn(iter(TEXTS))
    assert [label._asdict() for label in labels] == [
        {key: row.get(key) for key in labels[0]._fields} for row in expected_rows
    ]


def test_lone_surrogate_is_replaced_and_can_be_saved(tmp_path):
    clusterer = StreamClusterer()
    clusterer.learn([text + " \ud83d" for text in TEXTS[:200]])
    clusterer.save(tmp_path / "saved")
    assert StreamClusterer.load(tmp_path / "saved").clusters()[0].examples[0].endswith(" \ufffd")


def test_forget_removes_messages_by_id():
    clusterer = StreamClusterer()
    clusterer.learn(TEXTS[:400], ids=np.arange(400))
    largest_cluster = clusterer.clusters()[0]
    clusterer.forget(str(index) for index, text in enumerate(TEXTS[:400]) if text in largest_cluster.examples)
    [updated_cluster] = [cluster for cluster in clusterer.clusters() if cluster.id == largest_cluster.id]
    assert updated_cluster.size <= largest_cluster.size - 3
    assert not set(updated_cluster.examples) & set(largest_cluster.examples)
    with pytest.raises(TypeError, match="not one string"):
        clusterer.forget("17")
    with pytest.raises(ValueError, match="2 texts but 1 ids"):
        clusterer.learn(TEXTS[:2], ids=["a"])


def test_edits_update_clusters_and_emit_events():
    clusterer = StreamClusterer()
    clusterer.learn(TEXTS[:400])
    first, second, third, *_ = clusterer.clusters()
    clusterer.rename(first.id, "Ours")
    clusterer.merge(second.id, into=np.int64(first.id))
    assert [event.event for event in clusterer.events] == ["merged", "updated"]
    assert clusterer.label(second.examples[:1])[0][:2] == (first.id, "Ours")
    clusterer.mute(second.id)
    assert clusterer.clusters()[0].muted
    clusterer.unmute(first.id)
    assert "Ours" in clusterer.report().html
    clusterer.dissolve(third.id)
    with pytest.raises(ValueError, match="has ended"):
        clusterer.mute(third.id)


def test_label_does_not_change_state():
    clusterer = StreamClusterer()
    assert clusterer.label(["early bird"])[0].reason == "no_match"
    learned_labels = clusterer.learn(TEXTS[:400])
    clusters = clusterer.clusters()
    assert {event.cluster_id for event in clusterer.events} == {cluster.id for cluster in clusters}
    clusterer.label(TEXTS)
    assert clusterer.label(TEXTS[:400]) == learned_labels
    assert clusterer.clusters() == clusters
    assert clusterer.learn([]) == clusterer.label([]) == clusterer.events == []


@pytest.mark.parametrize(
    "convert_time",
    [
        str,
        datetime.fromisoformat,
        lambda time: datetime.fromisoformat(time).timestamp(),
        lambda time: np.datetime64(time.removesuffix("+00:00"), "ns"),
    ],
)
def test_accepts_all_timestamp_types(convert_time):
    clusterer = StreamClusterer()
    clusterer.learn(TEXTS, [convert_time(row["time"]) for row in ROWS])
    assert clusterer.events[-1].time <= datetime.fromisoformat(ROWS[-1]["time"]).timestamp() * 1000
    assert clusterer.events[0].time >= datetime.fromisoformat(ROWS[0]["time"]).timestamp() * 1000


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: StreamClusterer().learn("one text"), TypeError, "not one string"),
        (lambda: StreamClusterer().learn(["fine", float("nan")]), TypeError, r"texts\[1\]"),
        (lambda: StreamClusterer().learn(["a", "b"], [1]), ValueError, "2 texts but 1 times"),
        (lambda: StreamClusterer().learn(["a"], ["01/02/2024"]), ValueError, "ambiguous.*: give a datetime"),
        (lambda: StreamClusterer().learn(["a"], [45292.5]), ValueError, "spreadsheet's date"),
        (lambda: StreamClusterer().learn({"text": ["a"]}), TypeError, "texts must be a list or a column"),
        (lambda: TRTD(keep_words="us").fit(["a"]), TypeError, "keep_words"),
        (lambda: StreamClusterer().learn(["a", "b"], [1, None]), ValueError, r"times\[1\]"),
        (lambda: StreamClusterer(window_max_messages=10**20), ValueError, "must be at most"),
        (lambda: StreamClusterer(breadth=0), ValueError, "breadth must be at least"),
        (lambda: StreamClusterer(stop_words="the"), TypeError, "stop_words"),
        (lambda: TRTD(theta=2).fit(["a"]), ValueError, "theta must be at most"),
        (lambda: TRTD().predict(["a"]), NotFittedError, "not fitted"),
    ],
)
def test_invalid_arguments_raise_descriptive_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_estimator_supports_clone_pickle_and_predict():
    model = clone(TRTD(gamma=np.int64(3))).set_params(theta=0.6)
    labels = model.fit_predict(np.array(TEXTS))
    assert len(set(labels)) > 3
    assert pickle.loads(pickle.dumps(model)).predict(TEXTS[:100]).tolist() == labels[:100].tolist()


def test_package_import_does_not_load_numeric_libraries():
    check = "import stream_trtd, sys; print({'numpy', 'sklearn', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_accepts_dataframe_columns_and_results_convert_to_dataframes(library):
    dataframe_module = pytest.importorskip(library, reason="pip install -e '.[dev]'")
    rows = [
        row | {"time": datetime.fromisoformat(row["time"]), "v": [1.0, index]}
        for index, row in enumerate(ROWS[:300])
    ]
    frame, clusterer = (
        dataframe_module.DataFrame(rows),
        StreamClusterer(stop_words=None, window_min_messages=np.int64(500)),
    )
    labels = clusterer.learn(frame[["text"]], frame["time"], frame["v"])
    list_columns = [[row[name] for row in rows] for name in ("text", "time", "v")]
    assert labels == StreamClusterer(window_min_messages=500).learn(*list_columns)
    assert list(dataframe_module.DataFrame(labels).columns) == [
        "cluster_id",
        "name",
        "score",
        "reason",
        "model",
    ]
    assert list(dataframe_module.DataFrame(clusterer.clusters())["id"]) == [
        cluster.id for cluster in clusterer.clusters()
    ]
    assert "born" in list(dataframe_module.DataFrame(clusterer.events)["event"])
    assert len(TRTD(stop_words=None).fit_predict(frame[["text"]])) == 300
    with pytest.raises(ValueError, match="texts must be one column"):
        clusterer.learn(frame)


@pytest.mark.parametrize("name", ["Cluster", "ClusterEvent"])
def test_public_types_are_the_types_of_the_learner(name):
    assert getattr(stream_trtd, name) is getattr(results, name)


def test_reversed_input_returns_same_labels_in_input_order():
    times, forwards, backwards = [row["time"] for row in ROWS], StreamClusterer(), StreamClusterer()
    assert backwards.learn(TEXTS[::-1], times[::-1])[::-1] == forwards.learn(TEXTS, times)
    assert backwards.events == forwards.events


@pytest.mark.parametrize(
    ("initial_vectors", "invalid_vectors", "message"),
    [
        ([[1, 2]], None, "on every call or on none"),
        (None, [[1, 2]], "on every call or on none"),
        ([[1, 2]], [[1, 2, 3]], "length of 3, but earlier calls used 2"),
        ([[1, 2]], [1, 2], "a row for each of the 1 texts"),
        ([[1, 2]], [[1, 2], [3]], "all of the same length"),
        ([[1, 2]], [["1", "2"]], "rows of numbers"),
        ([[1, 2]], [[1, 1e39]], r"vectors\[0\] has a number that is not finite"),
        ([[1, 2]], [[0] * 4097], "length of 1 to 4096"),
    ],
)
def test_rejects_invalid_vectors(initial_vectors, invalid_vectors, message):
    clusterer = StreamClusterer()
    clusterer.learn(["harbour fire"], vectors=initial_vectors)
    for call in (clusterer.learn, clusterer.label):
        with pytest.raises(ValueError, match=message):
            call(["harbour fire"], vectors=invalid_vectors)
    assert clusterer.learn([]) == []


def test_clusterer_without_history_gives_same_labels_and_reports_live_clusters(tmp_path):
    clusterer = StreamClusterer(record_history=False)
    assert clusterer.learn(TEXTS[:400]) == StreamClusterer().learn(TEXTS[:400])
    clusterer.save(tmp_path / "state")
    restored = StreamClusterer.load(tmp_path / "state")
    assert restored.clusters() == clusterer.clusters()
    assert all(clusterer.clusters()[0].name in instance.report().html for instance in (clusterer, restored))


def test_report_saves_and_renders_in_notebook_iframe(tmp_path):
    clusterer = StreamClusterer()
    assert "<html" in clusterer.report().html
    clusterer.learn(TEXTS[:400])
    report = clusterer.report()
    report.save(tmp_path / "report.html")
    assert clusterer.clusters()[0].name in (tmp_path / "report.html").read_text(encoding="utf-8")
    (tmp_path / "notebook.html").write_text(report._repr_html_(), encoding="utf-8-sig")
    with launch_chromium() as browser:
        page = browser.new_page()
        page.goto((tmp_path / "notebook.html").as_uri())
        story, frame = clusterer.clusters()[1], page.frame_locator("iframe")
        frame.get_by_role("link", name=story.title).first.click()
        expect(frame.get_by_role("heading", name=story.title)).to_be_visible()


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_valid_tag_types",
        "check_estimator_tags_renamed",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
    ],
)
def test_passes_scikit_learn_checks_without_matrix_input(check):
    assert get_tags(TRTD()).input_tags.string
    getattr(estimator_checks, check)("TRTD", TRTD())
