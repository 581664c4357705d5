"""Alerts and trending lists on the labelled streams, in batches of 10, scored as by `evaluate`.

python -m benchmarks.breaking [STREAM[:MESSAGES_PER_SECOND] ...]
"""

import argparse

from benchmarks.runs import LIVE_BATCH_SIZE, run_stream
from benchmarks.streams import read_stream
from benchmarks.tables import print_table

CASES = ["unfiltered", "unfiltered:5", "unfiltered:2000", "crisis-timed", "news-t", "headlines"]
COLUMNS = [
    "stories_announced",
    "alerts",
    "false_alerts",
    "median_delay_messages",
    "trending_precision",
    "stories_trending",
]
HEADER = ["stream", "stories", *COLUMNS, "bcubed_f1"]


def build_row(case):
    name, _, rate = case.partition(":")
    run = run_stream(read_stream(name), float(rate) if rate else None, LIVE_BATCH_SIZE, with_trends=True)
    return [case, *format_scores(run)]


def format_scores(run):
    trend_scores, scores = run.score_trends(), run.compute_scores()
    return [
        str(scores["true_clusters"]),
        *(str(trend_scores[column]) for column in COLUMNS),
        f"{scores['bcubed_f1']:.3f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="STREAM[:RATE]")
    print_table(HEADER, map(build_row, parser.parse_args().cases))
