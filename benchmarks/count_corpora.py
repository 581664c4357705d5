"""Leave-one-corpus-out cross-validation of the count predictor.

python -m benchmarks.count_corpora [--draws N]
"""

import argparse
from collections import namedtuple
from dataclasses import replace
from itertools import chain, islice, product

import numpy as np

from benchmarks.count_dblp import MODEL_VARIANTS
from benchmarks.count_model import CORPORA
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.count.features import compute_count_features, select_features
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.count.sampling import encode_story_labels, find_countable_stories
from stream_trtd.count.scoring import compute_error_metrics, score_predictor
from stream_trtd.count.static_window import build_static_window
from stream_trtd.count.training import fit_model
from stream_trtd.count.training_examples import LabelledStream
from stream_trtd.demo.generator import generate_stream
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings, TrtdSettings
from stream_trtd.settings.count import CountSettings
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from stream_trtd.trtd.batch_clustering import cluster_corpus

LARGE_COUNT = 1000
TRAINING_ONLY_KINDS = ("joined", "unfiltered")
DEMO_MESSAGES, BATCH_SIZE = 20_000, 500

UNFILTERED_STEP = 1000
UNFILTERED_WINDOW_SIZES = (100_000, 9000, 3600)
"""The default window's size at 50 messages a second or more, at 5, and at 2 or fewer."""

Windows = namedtuple("Windows", "corpus stream seed kind stories features is_chatter uses_corpus groups")
"""Sampled windows in columnar form: each field is an array with one entry per window.

`uses_corpus` has a column for each of CORPORA: whether the window's stories or chatter come from it.
"""


def read_labelled_stream(name):
    messages = read_stream(name)
    texts, labels = ([message[field] for message in messages] for field in ("text", "label"))
    return LabelledStream(texts, labels, CountSettings())


def sample_windows(draws):
    """Sample windows with seeds 1 to `draws`. Seed 0 is excluded because it trained the shipped model."""
    trtd, windows = TrtdSettings(), []
    corpus_by_name = {name: corpus for corpus, names in CORPORA.items() for name in names}
    names = {read_labelled_stream(name): name for name in corpus_by_name}
    for seed in range(1, draws + 1):
        rng = np.random.default_rng(seed)
        for stream, name in names.items():
            for example in chain(
                stream.sample_training_examples(rng), stream.sample_unfiltered_examples(list(names), rng)
            ):
                corpora = {corpus_by_name[names[source]] for source in (stream, *example.chatter_sources)}
                group_count = (
                    0
                    if example.kind in TRAINING_ONLY_KINDS
                    else len(cluster_corpus(example.terms, trtd.gamma, trtd.delta, trtd.theta).groups)
                )
                fields = example.kind, example.story_count, example.compute_features(), example.is_chatter
                uses_corpus = [corpus in corpora for corpus in CORPORA]
                windows.append((corpus_by_name[name], name, seed, *fields, uses_corpus, group_count))
    return Windows(*map(np.array, zip(*windows, strict=True)))


def fit_without_corpus(windows, corpus, seed, settings):
    """Return a predictor fitted on the windows of `seed` that use no messages of `corpus`."""
    mask = (windows.seed == seed) & ~windows.uses_corpus[:, list(CORPORA).index(corpus)]
    return CountPredictor(
        fit_model(windows.features[mask], windows.stories[mask], windows.is_chatter[mask], settings)
    )


def predict_without_range_check(predictor, features):
    model = predictor.select_model(features)
    return model.formula.predict(select_features(features[None], model.features))[0]


def cross_validate(windows, settings):
    """Return each window's raw prediction, published estimate and training mean, with its corpus held out."""
    raw_predictions, estimates, means = np.zeros((3, len(windows.stories)))
    is_scored = ~np.isin(windows.kind, TRAINING_ONLY_KINDS)
    for corpus, seed in product(CORPORA, set(windows.seed)):
        in_draw, in_corpus = windows.seed == seed, windows.corpus == corpus
        predictor, test_mask = fit_without_corpus(windows, corpus, seed, settings), in_draw & in_corpus
        rows = windows.features[test_mask]
        raw_predictions[test_mask] = [predict_without_range_check(predictor, row) for row in rows]
        estimates[test_mask] = [predictor.estimate_count(row).clusters for row in rows]
        means[test_mask] = windows.stories[in_draw & ~in_corpus & is_scored].mean()
    return np.array([raw_predictions, estimates, means])


def compare_unfiltered(held_out_predictor, name="unfiltered"):
    """Score sliding windows over the stream `name`. A window without a story has a true count of 1."""
    messages = read_stream(name)
    terms = Tokenizer().tokenize([message["text"] for message in messages])
    stories, rows = encode_story_labels([message["label"] for message in messages]), []
    for size in UNFILTERED_WINDOW_SIZES:
        ends = range(UNFILTERED_STEP, len(stories), UNFILTERED_STEP)
        windows = [np.arange(max(0, end - size), end) for end in ends]
        counts = np.array([max(1, len(find_countable_stories(stories[window]))) for window in windows])
        features = [
            compute_count_features(*build_static_window(terms.take_rows(window))) for window in windows
        ]
        held_out, shipped = (
            score_predictor(predictor, np.array(features), counts)
            for predictor in (held_out_predictor, CountPredictor.load())
        )
        errors = (f"{scores['median_relative_error']:.2f}" for scores in (held_out, shipped))
        rows.append([f"{size:,}", len(windows), *errors, held_out["out_of_range"]])
    print_table(["largest window", "number", "crisis left out", "shipped model", "declined"], rows)


def compare_methods(windows, methods):
    def compute_subset_errors(predicted, mask):
        return compute_error_metrics(predicted[mask], windows.stories[mask])

    subsets = {
        f"RMSE, counts under {LARGE_COUNT:,}": windows.stories < LARGE_COUNT,
        "RMSE, all": windows.stories > 0,
    }
    rows = [
        [
            method,
            *(f"{compute_subset_errors(predicted, subset).rmse:.1f}" for subset in subsets.values()),
            *(
                f"{compute_subset_errors(predicted, windows.corpus == corpus).median_relative_error:.2f}"
                for corpus in CORPORA
            ),
        ]
        for method, predicted in methods.items()
    ]
    print_table(["method", *subsets, *CORPORA], rows)


def compare_kinds(windows, raw_predictions, estimates):
    kinds = {
        **{name: windows.stream == name for streams in CORPORA.values() for name in streams},
        "unchanged stretches": windows.kind == "stretch",
        "with boilerplate": windows.kind == "boilerplate",
        "one story": windows.stories == 1,
        f"{LARGE_COUNT:,} stories or more": windows.stories >= LARGE_COUNT,
    }
    shipped_predictor, rows = CountPredictor.load(), []
    for kind, mask in kinds.items():
        counts = windows.stories[mask]
        held_out_error = compute_error_metrics(raw_predictions[mask], counts).median_relative_error
        shipped_error = score_predictor(shipped_predictor, windows.features[mask], counts)[
            "median_relative_error"
        ]
        rows.append(
            [
                kind,
                len(counts),
                f"{held_out_error:.2f}",
                np.isnan(estimates[mask]).sum(),
                f"{shipped_error:.2f}",
            ]
        )
    print_table(["windows", "number", "left out", "declined when left out", "shipped model"], rows)


def compare_demo():
    """Compare the shipped model's predictions on the demo stream with the true story count of each window."""
    settings, pairs = ClusterSettings(), []
    for seed in range(5):
        pipeline, messages = Pipeline(settings), list(islice(generate_stream(seed), DEMO_MESSAGES))
        times = np.array([message.time for message in messages])
        stories = encode_story_labels([message.label for message in messages])
        for end in range(BATCH_SIZE, DEMO_MESSAGES + 1, BATCH_SIZE):
            texts = [message.text for message in messages[end - BATCH_SIZE : end]]
            _, update = pipeline.process_batch(texts, times[end - BATCH_SIZE : end])
            start = np.searchsorted(times, times[end - 1] - 1000 * settings.window_seconds)
            start = max(0, min(start, end - settings.window_min_messages))
            pairs.append((update.stats.clusters_predicted, len(find_countable_stories(stories[start:end]))))
    predicted, counts = np.array(pairs, float).T
    error = compute_error_metrics(predicted, counts).median_relative_error
    row = [len(pairs), f"{counts.mean():.1f}", f"{predicted.mean():.1f}", f"{error:.2f}"]
    print_table(["demo windows", "mean count", "mean predicted", "median relative error"], [row])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1, help="number of window samples to pool")
    windows, default_settings = sample_windows(parser.parse_args().draws), CountSettings()
    is_scored = ~np.isin(windows.kind, TRAINING_ONLY_KINDS)
    raw_predictions, estimates, means = cross_validate(windows, default_settings)[:, is_scored]
    predictions_by_variant = {
        title: cross_validate(windows, replace(default_settings, count_kernel=kernel, count_stages=stages))[
            0, is_scored
        ]
        for title, (kernel, stages) in MODEL_VARIANTS.items()
    }
    scored_windows = Windows(*(column[is_scored] for column in windows))
    compare_methods(
        scored_windows,
        predictions_by_variant | {"number of TRTD groups": scored_windows.groups, "training mean": means},
    )
    compare_kinds(scored_windows, raw_predictions, estimates)
    compare_unfiltered(fit_without_corpus(windows, "crisis", 1, default_settings))
    compare_demo()


if __name__ == "__main__":
    main()
