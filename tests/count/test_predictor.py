import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from stream_trtd.count.features import GRAPH_FEATURES, compute_count_features, select_features
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.count.sampling import encode_story_labels, find_countable_stories
from stream_trtd.count.scoring import score_predictor
from stream_trtd.count.static_window import build_static_window
from stream_trtd.count.training import fit_model
from stream_trtd.count.training_examples import LabelledStream, tabulate_examples
from stream_trtd.settings.count import CountSettings
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from tests.support.countable import generate_labelled_texts
from tests.support.data import read_stream

DEFAULT_PREDICTOR = CountPredictor.load()


def build_window(texts):
    return build_static_window(Tokenizer().tokenize(texts))


def predict_count(texts, predictor=DEFAULT_PREDICTOR):
    return predictor.predict(*build_window(texts)).clusters


def sample_features_and_counts(name):
    stream, settings = read_stream(name), CountSettings(count_windows=100, count_largest_window=4000)
    texts, labels = ([message[field] for message in stream] for field in ("text", "label"))
    examples = LabelledStream(texts, labels, settings).sample_examples(np.random.default_rng(7))
    return tabulate_examples(examples)[:2]


@pytest.mark.parametrize("chatter", [0, 0.4])
@pytest.mark.parametrize("count", [1, 5, 20, 50])
def test_predicts_count_of_synthetic_stories(count, chatter):
    predicted = predict_count(generate_labelled_texts(count, 100 + 40 * count, chatter=chatter)[0])
    assert count / 1.7 <= predicted <= count * 1.7


def test_prediction_increases_up_to_300_stories():
    prediction_50, prediction_100, prediction_300 = (
        predict_count(generate_labelled_texts(count, 40 * count)[0]) for count in (50, 100, 300)
    )
    assert prediction_50 * 1.5 < prediction_100 < prediction_300 / 2


def test_prediction_ignores_keyword_in_every_message():
    texts, _ = generate_labelled_texts(30, 1500)
    assert predict_count([f"keyword {text}" for text in texts]) == pytest.approx(30, rel=0.5)


@pytest.mark.parametrize("name", ["tweets", "news-t", "headlines", "crisis", "chinese"])
def test_default_model_is_accurate_with_current_tokenizer_and_features(name):
    scores = score_predictor(DEFAULT_PREDICTOR, *sample_features_and_counts(name))
    assert scores["median_relative_error"] <= 0.25, "run python -m benchmarks.count_model"
    assert scores["out_of_range"] <= 2


def test_model_generalizes_to_held_out_corpus():
    features, counts = map(
        np.concatenate, zip(*map(sample_features_and_counts, ["tweets", "news", "crisis"]), strict=True)
    )
    predictor = CountPredictor(fit_model(features, counts, np.zeros(len(counts), bool), CountSettings()))
    scores = score_predictor(predictor, *sample_features_and_counts("headlines"))
    assert scores["median_relative_error"] <= 0.3
    assert scores["rmse"] < scores["rmse_of_mean"] / 2


@pytest.mark.parametrize("messages", [0, 8])
def test_returns_none_for_window_below_training_range(messages):
    estimate = DEFAULT_PREDICTOR.predict(*build_window(generate_labelled_texts(1, messages)[0]))
    assert estimate.clusters is None
    assert f"training range: messages is {messages}," in estimate.reason


def test_returns_none_for_window_above_training_range():
    graph, rows = build_window(generate_labelled_texts(5, 300)[0])
    assert DEFAULT_PREDICTOR.predict(replace(graph, counted_messages=1_000_000), rows).clusters is None


def test_returns_none_for_count_above_training_range():
    predictor = CountPredictor(replace(DEFAULT_PREDICTOR.model, largest_count=10))
    estimate = predictor.estimate_count(
        compute_count_features(*build_window(generate_labelled_texts(60, 2000)[0]))
    )
    assert estimate[:2] == (
        None,
        "outside the model's training range: training windows had at most 10 clusters",
    )


def test_returns_none_when_stages_disagree():
    formula = DEFAULT_PREDICTOR.model.formula
    always_one = replace(formula, several=np.zeros_like(formula.count))
    predictor = CountPredictor(replace(DEFAULT_PREDICTOR.model, formula=always_one))
    assert predict_count(generate_labelled_texts(3, 200)[0], predictor) == 1
    assert predict_count(generate_labelled_texts(60, 2000)[0], predictor) is None


def test_predictor_does_not_import_scikit_learn():
    code = "import sys, stream_trtd.count.predictor; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_format_1_model_loads_and_predicts():
    predictor = CountPredictor.load(Path(__file__).with_name("format-1.json"))
    assert predict_count(generate_labelled_texts(20, 900)[0], predictor) == pytest.approx(20, rel=0.5)


def test_features_are_independent_of_term_ids():
    texts = list(dict.fromkeys(message["text"] for message in read_stream("headlines")[:1500]))
    forward, backward = (compute_count_features(*build_window(order)) for order in (texts, texts[::-1]))
    assert (
        select_features(forward, GRAPH_FEATURES).tolist()
        == select_features(backward, GRAPH_FEATURES).tolist()
    )
    graph, rows = build_window(texts)
    last_id = len(graph.term_counts) - 1
    renumbered_graph = replace(
        graph,
        term_counts=graph.term_counts[::-1].copy(),
        first_terms=last_id - graph.first_terms,
        second_terms=last_id - graph.second_terms,
    )
    renumbered_rows = rows._replace(indices=last_id - rows.indices)
    assert compute_count_features(renumbered_graph, renumbered_rows).tolist() == forward.tolist()


@pytest.mark.parametrize("message_count", [30_000, 74_000])
def test_default_model_counts_stories_in_unfiltered_stream(message_count):
    messages = read_stream("unfiltered")[:message_count]
    count = len(find_countable_stories(encode_story_labels([message["label"] for message in messages])))
    estimate = DEFAULT_PREDICTOR.predict(*build_window([message["text"] for message in messages]))
    assert estimate.is_chatter
    assert estimate.clusters == pytest.approx(count, rel=0.5)
