"""Clustering accuracy on the labelled streams, in batches of 10 unless a case varies the batch size.

python -m benchmarks.accuracy [live peers sources batches rates languages parts unseen] [--streams A,B]
"""

import argparse
import math
from collections import Counter
from unittest.mock import patch

import numpy as np

from benchmarks.peers import MINILM, PEERS
from benchmarks.runs import LIVE_BATCH_SIZE, override_hyperparameters, run_stream, score_stream
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.clustering.results import UNASSIGNED
from stream_trtd.evaluation import compute_scores
from stream_trtd.window.background import BackgroundModel

STREAM_NAMES = [
    *("tweets", "tweets-t", "news", "news-t", "news-snippets", "headlines", "banking", "wikipedia-events"),
    *("mediaeval", "crisis", "crisis-timed", "stackoverflow", "chinese", "unfiltered", "ntrex"),
]
ABLATIONS = {
    "nothing": {},
    "matching by vector alone": {"active_cluster_count": 0},
    "merging": {"merge_log_odds": math.inf},
}
SCORE_BIN_EDGES = [0, 0.4, 0.6, 0.8, 0.9, 1]


def format_bcubed(stream, **options):
    return f"{score_stream(stream, **{'batch_size': LIVE_BATCH_SIZE} | options)['bcubed_f1']:.3f}"


def format_peer_bcubed(stream, peer):
    labels = PEERS[peer]([message["text"] for message in stream]).labels
    return f"{compute_scores([message['label'] for message in stream], np.array(labels))['bcubed_f1']:.3f}"


def print_live_scores(streams):
    """Print each stream's scores, and then the reliability of the labels' `score` over all of them."""
    runs = {name: run_stream(stream, batch_size=LIVE_BATCH_SIZE) for name, stream in streams.items()}

    def build_row(name, run):
        scores = run.compute_scores()
        values = scores["bcubed_f1"], scores["by_parent"]["bcubed_f1"], scores["nmi"]
        clusters = f"{scores['clusters']:,} for {scores['true_clusters']:,}"
        return [name, *(f"{value:.3f}" for value in values), f"{scores['unassigned']:.0%}", clusters]

    header = ["stream", "B-cubed F1", "by parent", "NMI", "unassigned", "clusters"]
    print_table(header, map(build_row, runs, runs.values()))
    print_reliability(runs.values())


def find_correct_labels(run):
    """Return the scores of the labels of story messages, and whether each is its cluster's main story."""
    pairs = list(zip(run.cluster_ids.tolist(), run.stories, strict=True))
    main_stories = dict(pair for pair, _ in reversed(Counter(pairs).most_common()))
    indices = [index for index, pair in enumerate(pairs) if pair[0] != UNASSIGNED and pair[1] is not None]
    return run.label_scores[indices], np.array(
        [main_stories[pairs[index][0]] == pairs[index][1] for index in indices]
    )


def print_reliability(runs):
    """Print, by range of `score`, the fraction of correct labels. Each stream has the same weight."""
    scores, is_correct = zip(*map(find_correct_labels, runs), strict=True)
    weights = np.concatenate([np.full(len(column), 1 / len(column) / len(scores)) for column in scores])
    scores, is_correct = np.concatenate(scores), np.concatenate(is_correct)
    bins = np.digitize(scores, SCORE_BIN_EDGES[1:-1])
    rows = (
        [
            f"{SCORE_BIN_EDGES[index]} to {SCORE_BIN_EDGES[index + 1]}",
            f"{weights[bins == index].sum():.0%}",
            *(
                f"{np.average(values[bins == index], weights=weights[bins == index]):.2f}"
                for values in (scores, is_correct)
            ),
        ]
        for index in np.unique(bins)
    )
    print_table(["score", "share of labels", "mean score", "correct"], rows)


def compare_option_values(streams, option, values):
    rows = (
        [name, *(format_bcubed(stream, **{option: value}) for value in values)]
        for name, stream in streams.items()
    )
    print_table(["stream", *(f"{option} {value}" for value in values)], rows)


def compare_peers(streams):
    rows = ([name, *(format_peer_bcubed(stream, peer) for peer in PEERS)] for name, stream in streams.items())
    print_table(["stream", *PEERS], rows)


def score_languages(stream, **settings):
    """Return the NMI of each language of `stream` within the mix, and its largest share in one cluster."""
    run, scores = run_stream(stream, batch_size=LIVE_BATCH_SIZE, **settings), {}
    for language in sorted({message["lang"] for message in stream}):
        indices = [index for index, message in enumerate(stream) if message["lang"] == language]
        cluster_ids = run.cluster_ids[indices]
        nmi = compute_scores([run.stories[index] for index in indices], cluster_ids)["nmi"]
        scores[language] = nmi, np.bincount(cluster_ids[cluster_ids != UNASSIGNED]).max() / len(indices)
    return scores


def compare_languages(_):
    columns = [
        score_languages(read_stream("ntrex"), embedding=embedding) for embedding in ("builtin", "none")
    ]
    rows = (
        [language, *(f"{column[language][0]:.3f} ({column[language][1]:.0%})" for column in columns)]
        for language in columns[0]
    )
    print_table(["ntrex: NMI (largest cluster)", "builtin", "none"], rows)


def compare_ablations(streams):
    def build_row(part, overrides):
        hyperparameters = override_hyperparameters(**overrides)
        return [
            part,
            *(format_bcubed(stream, hyperparameters=hyperparameters) for stream in streams.values()),
        ]

    rows = list(map(build_row, ABLATIONS, ABLATIONS.values()))
    # At a rate of 0 for every term, the null hypothesis is the rest of the window alone.
    with patch.object(BackgroundModel, "update_rates", _set_zero_rates):
        rows.append(build_row("the background", {}))
    print_table(["without", *streams], rows)


def _set_zero_rates(background, _):
    background.rates = np.zeros(len(background._window.vocabulary.keys), np.float32)


def score_held_out_slices(_):
    """Score slices of headlines-long that follow the prefix which is the `headlines` stream."""
    stream = read_stream("headlines-long")
    slices = {f"from {start:,}": stream[start : start + 30_000] for start in (30_000, 90_000, 170_000)}
    rows = (
        [name, format_bcubed(part), format_peer_bcubed(part, "static peer")] for name, part in slices.items()
    )
    print_table(["30,000 of headlines-long", "stream-trtd", "static peer"], rows)


CASES = {
    "live": print_live_scores,
    "peers": compare_peers,
    "sources": lambda streams: compare_option_values(streams, "embedding", ["none", MINILM]),
    "batches": lambda streams: compare_option_values(streams, "batch_size", [500, 1]),
    "rates": lambda streams: compare_option_values(streams, "rate", [0.1, 200]),
    "languages": compare_languages,
    "parts": compare_ablations,
    "unseen": score_held_out_slices,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--streams", default=",".join(STREAM_NAMES))
    arguments = parser.parse_args()
    if unknown_cases := set(arguments.cases) - CASES.keys():
        parser.error(f"unknown case: {', '.join(sorted(unknown_cases))}")
    labelled_streams = {name: read_stream(name) for name in arguments.streams.split(",")}
    for case in arguments.cases or CASES:
        CASES[case](labelled_streams)
