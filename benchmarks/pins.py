"""Accuracy of clusters that are created from examples, and stability of ids over eight weeks.

python -m benchmarks.pins
"""

import time

import numpy as np

from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd import ClusterTable, StreamClusterer

EXAMPLE_COUNT = 10
WEEK_SECONDS = 7 * 86_400


def get_ids(labels):
    return np.array([-1 if label.cluster_id is None else label.cluster_id for label in labels])


def score_created_clusters(stream_name, pinned_share, seed):
    """Create a cluster for `pinned_share` of the classes, and score the labels of all the other messages."""
    records, rng = read_stream(stream_name), np.random.default_rng(seed)
    texts, classes = (np.array([record[field] for record in records], object) for field in ("text", "label"))
    names = rng.permutation(np.unique(classes))
    clusterer, expected_ids, is_example = (
        StreamClusterer(),
        np.full(len(texts), -2),
        np.zeros(len(texts), bool),
    )
    for name in names[: round(pinned_share * len(names))]:
        rows = rng.choice(np.flatnonzero(classes == name), EXAMPLE_COUNT, replace=False)
        expected_ids[classes == name], is_example[rows] = (
            clusterer.create_cluster(str(name), texts[rows]),
            True,
        )
    texts, expected_ids = texts[~is_example], expected_ids[~is_example]
    ids_before, start_time = get_ids(clusterer.label(texts)), time.process_time()
    stream_ids = get_ids(clusterer.learn(texts))
    microseconds = 1e6 * (time.process_time() - start_time) / len(texts)
    ids_after, is_pinned = get_ids(clusterer.label(texts)), expected_ids >= 0
    other_ids = stream_ids[~is_pinned]
    return [
        *((ids == expected_ids)[is_pinned].mean() for ids in (ids_before, stream_ids, ids_after)),
        (other_ids > expected_ids.max()).mean() if len(other_ids) else np.nan,
        microseconds,
    ]


def measure_stability(batch_size, silent_days):
    """Return the fraction of 1,000 texts that have one root after weeks 2 and 8 of the banking stream."""
    texts = [record["text"] for record in read_stream("banking")][:10_000]
    times = 1.7e9 + np.linspace(0, 8 * WEEK_SECONDS, len(texts))
    times[len(texts) // 2 :] += silent_days * 86_400
    clusterer, table, weekly_ids = StreamClusterer(), ClusterTable(), []
    for week_rows in np.split(np.arange(len(texts)), 8):
        for rows in np.array_split(week_rows, -(-len(week_rows) // batch_size)):
            clusterer.learn([texts[row] for row in rows], times[rows].tolist())
            for event in clusterer.events:
                table.apply(event)
        weekly_ids.append([label.cluster_id for label in clusterer.label(texts[::10])])
    return np.mean(
        [
            None not in (early_id, late_id)
            and table.resolve_root(early_id).id == table.resolve_root(late_id).id
            for early_id, late_id in zip(weekly_ids[1], weekly_ids[7], strict=True)
        ]
    )


def main():
    rows = []
    for stream_name, share in (
        ("banking", 1),
        ("banking", 0.85),
        ("stackoverflow", 1),
        ("stackoverflow", 0.5),
    ):
        *scores, microseconds = np.mean(
            [score_created_clusters(stream_name, share, seed) for seed in range(3)], 0
        )
        rows.append(
            [stream_name, f"{share:.0%}", *(f"{score:.3f}" for score in scores), f"{microseconds:.0f}"]
        )
    print_table(
        [
            "stream",
            "classes pinned",
            "before",
            "while learning",
            "after",
            "others in new clusters",
            "µs a message",
        ],
        rows,
    )
    print_table(
        ["batch size", "same root", "with 6 silent days"],
        [[size, *(f"{measure_stability(size, days):.3f}" for days in (0, 6))] for size in (10, 180, 1250)],
    )


if __name__ == "__main__":
    main()
