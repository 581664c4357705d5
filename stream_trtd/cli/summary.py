"""Summary of a run's largest clusters, in memory independent of the run's length."""

import heapq
from collections import Counter
from typing import NamedTuple

from stream_trtd.clustering.results import UNASSIGNED
from stream_trtd.files.console import print_status
from stream_trtd.files.read_statistics import format_count
from stream_trtd.pipeline.replay import ReplayStep

MAX_ROWS_SHOWN = 10


class SummaryRow(NamedTuple):
    message_count: int
    cluster_id: int
    name: str


class RunSummary:
    """Message counts per cluster. A cluster's count includes the clusters merged into it."""

    def __init__(self) -> None:
        self.message_count = self.unassigned_count = self.cluster_count = 0
        self._counts: Counter[int] = Counter()
        self._names: dict[int, str] = {}
        self._retired_rows: list[SummaryRow] = []

    def add_step(self, step: ReplayStep) -> None:
        for event in step.update.events:
            if event.event in ("merged", "retired") and event.cluster_id in self._counts:
                self._remove_cluster(event.cluster_id, event.merged_into)
        cluster_ids = step.assignments.cluster_ids.tolist()
        counts, names = Counter(cluster_ids), dict(zip(cluster_ids, step.assignments.names, strict=True))
        self.message_count += len(cluster_ids)
        self.unassigned_count += counts.pop(UNASSIGNED, 0)
        for cluster_id, count in counts.items():
            self._add_messages(cluster_id, count)
            self._names[cluster_id] = names[cluster_id] or ""

    def get_largest_clusters(self) -> list[SummaryRow]:
        live_rows = [
            SummaryRow(count, cluster_id, self._names[cluster_id])
            for cluster_id, count in self._counts.items()
        ]
        return select_largest_rows([*live_rows, *self._retired_rows], MAX_ROWS_SHOWN)

    def print_summary(self) -> None:
        if self.message_count:
            unassigned_fraction = self.unassigned_count / self.message_count
            print_status(
                f"{format_count(self.cluster_count, 'cluster')} after merges; "
                f"{unassigned_fraction:.1%} unassigned"
            )
            print_table(self.get_largest_clusters(), "largest clusters")

    def _add_messages(self, cluster_id: int, count: int) -> None:
        self.cluster_count += cluster_id not in self._counts
        self._counts[cluster_id] += count

    def _remove_cluster(self, cluster_id: int, merge_target: int | None) -> None:
        row = SummaryRow(self._counts.pop(cluster_id), cluster_id, self._names.pop(cluster_id))
        if merge_target is None:
            if (
                len(self._retired_rows) < MAX_ROWS_SHOWN
                or row.message_count >= self._retired_rows[-1].message_count
            ):
                self._retired_rows = select_largest_rows([*self._retired_rows, row], MAX_ROWS_SHOWN)
        else:
            self.cluster_count -= 1
            self._add_messages(merge_target, row.message_count)
            self._names.setdefault(merge_target, row.name)


def select_largest_rows(rows: list[SummaryRow], count: int) -> list[SummaryRow]:
    return heapq.nsmallest(count, rows, key=lambda row: (-row.message_count, row.cluster_id))


def print_table(rows: list[SummaryRow], title: str) -> None:
    if rows:
        print_status(f"{'messages':>10} {'id':>7}  {title}")
    for row in rows:
        print_status(f"{row.message_count:>10,} {row.cluster_id:>7}  {row.name}")
