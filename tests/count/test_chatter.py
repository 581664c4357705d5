import numpy as np

from stream_trtd.count.chatter import sample_bursts, synthesize_chatter
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.count.scoring import score_predictor
from stream_trtd.count.static_window import build_static_window
from stream_trtd.count.training import fit_model
from stream_trtd.count.training_examples import LabelledStream, tabulate_examples
from stream_trtd.settings.count import CountSettings
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from tests.support.countable import generate_labelled_texts

SETTINGS = CountSettings(count_windows=100, count_largest_window=6000)


def build_stream(seed):
    return LabelledStream(*generate_labelled_texts(100, 4000, seed=seed), SETTINGS)


def test_synthetic_chatter_has_distinct_terms_per_row_and_no_stories():
    terms = Tokenizer().tokenize(generate_labelled_texts(50, 3000)[0])
    chatter = synthesize_chatter([terms], 2000, np.random.default_rng(0))

    assert len(chatter) == 2000
    assert all(len(set(row)) == len(row) for row in chatter.rows.split_values(chatter.rows.indices))
    original_graph, chatter_graph = (
        build_static_window(batch)[0] for batch in (terms.take_rows(np.arange(2000)), chatter)
    )
    assert len(chatter_graph.pair_counts) < len(original_graph.pair_counts) / 2


def test_bursts_are_inside_window_and_leave_it_mostly_chatter():
    stories, rng = np.arange(20_000) % 100, np.random.default_rng(0)
    bursts = [sample_bursts(stories, 5000, rng) for _ in range(50)]

    assert all(((positions >= 0) & (positions < 1)).all() for _, positions in bursts)
    assert min(len(rows) for rows, _ in bursts) == 0
    assert 800 < max(len(rows) for rows, _ in bursts) <= 1000


def test_single_stream_gives_no_unfiltered_examples():
    stream = build_stream(0)
    assert list(stream.sample_unfiltered_examples([stream], np.random.default_rng(0))) == []


def test_trained_model_detects_chatter_and_counts_its_stories():
    streams, rng = [build_stream(seed) for seed in range(3)], np.random.default_rng(0)
    tables = [tabulate_examples(stream.sample_unfiltered_examples(streams, rng)) for stream in streams]
    general_table = tabulate_examples(streams[0].sample_examples(rng))
    training_table = map(np.concatenate, zip(general_table, *tables[1:], strict=True))
    predictor, (features, counts, _) = CountPredictor(fit_model(*training_table, SETTINGS)), tables[0]

    assert np.mean([predictor.estimate_count(row).is_chatter for row in features]) >= 0.7
    assert not any(predictor.estimate_count(row).is_chatter for row in general_table[0])
    assert score_predictor(predictor, features, counts)["median_relative_error"] <= 0.5
