"""Consumes model updates, and builds the page's overview and the chunks that persist its history."""

import itertools
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Self

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import ClusterEvent, UpdateResult
from stream_trtd.errors import StateError
from stream_trtd.page.archive import Archive
from stream_trtd.page.journal import JournalEntry, deserialize_journal, serialize_journal
from stream_trtd.page.limits import PageLimits
from stream_trtd.page.overview import Overview
from stream_trtd.page.overview_builder import OverviewBuilder
from stream_trtd.page.state import PageState
from stream_trtd.serialization.codec import wrap_decode_errors
from stream_trtd.trends.records import TrendRecord
from stream_trtd.trends.tracker import TrendTracker

log = logging.getLogger(__name__)
_OVERVIEW_KEY, _CHECKPOINT_KEY, _JOURNAL_PREFIX, TRACKER_KEY = (
    "overview",
    "page/checkpoint",
    "page/journal/",
    "page/tracker",
)
# Updates are applied in batches, since the cost is about the same for one message as for thousands.
_MAX_PENDING_MESSAGES = 50_000
_MAX_PENDING_UPDATES = 500


class Recorder:
    """Maintains the page state from a learner's model updates. Use it only on the learner's thread."""

    def __init__(
        self, learner: Learner, initial_overview: Overview | None = None, limits: PageLimits | None = None
    ) -> None:
        """`initial_overview` supplies the history when the stored state has no page checkpoint."""
        self._learner, self._limits = learner, limits or PageLimits()
        self._state, self._tracker = PageState(self._limits), TrendTracker(learner)
        self._overview_builder = OverviewBuilder(learner, self._limits)
        self._pending_updates: list[JournalEntry] = []
        self._pending_message_count = 0
        self._journalled_count: int | None = None
        """The number of pending updates already in the journal, or None if a checkpoint is due."""
        self._journal_keys: list[str] = []
        if initial_overview:
            self._state.load_overview(initial_overview)
        self._reconcile_with_learner()

    @classmethod
    def from_chunks(
        cls,
        learner: Learner,
        chunks: Mapping[str, bytes],
        load_past_events: Callable[[], Iterable[ClusterEvent]] = list,
        limits: PageLimits | None = None,
    ) -> Self:
        """Restore a recorder from the `chunks` of `collect_changes`, which may include the last overview.

        Without a checkpoint, the history comes from the overview, and merged or retired ids come from
        `load_past_events`. Corrupt page state must not stop labelling, so it only loses the history.
        """
        overview = None
        with suppress(KeyError, StateError):
            overview = Overview.from_bytes(chunks[_OVERVIEW_KEY])
        recorder = cls(learner, limits=limits)
        if overview:
            recorder._overview_builder.load_term_graphs(overview)
        if not (_CHECKPOINT_KEY in chunks and recorder._replay_journal(chunks)):
            recorder = cls(learner, overview, limits)
            recorder._state.archive.load_chunks(chunks)
            recorder._state.archive_past_events(load_past_events())
        with suppress(StateError):
            recorder._tracker = TrendTracker(learner, chunks.get(TRACKER_KEY))
        recorder._journal_keys = [name for name in chunks if name.startswith(_JOURNAL_PREFIX)]
        recorder._reconcile_with_learner()
        return recorder

    def record_update(self, result: UpdateResult) -> list[TrendRecord]:
        """Record a model update and return its trend records. Call it right after each `Learner.learn`."""
        trends = self._tracker.record_update(result)
        self._enqueue_update(JournalEntry(result, trends))
        return trends

    def collect_changes(self) -> dict[str, bytes | None]:
        """Return the chunks changed since the last call, to store with the learner's. None is a deletion.

        After `build_overview` they are a checkpoint. Otherwise they journal the updates since the last call.
        """
        changes: dict[str, bytes | None]
        if self._journalled_count is None:
            self._apply_pending_updates()
            changes = dict.fromkeys(self._journal_keys) | self._state.archive.collect_changes()
            changes[_CHECKPOINT_KEY], self._journal_keys = self._state.create_checkpoint(), []
        elif new_updates := self._pending_updates[self._journalled_count :]:
            self._journal_keys.append(name := f"{_JOURNAL_PREFIX}{len(self._journal_keys)}")
            changes = {name: serialize_journal(new_updates)}
        else:
            return {}
        self._journalled_count = len(self._pending_updates)
        return changes | {TRACKER_KEY: self._tracker.to_bytes()}

    def build_overview(self) -> Overview:
        self._apply_pending_updates()
        return self._overview_builder.build_overview(self._state)

    def get_archive(self) -> Archive:
        self._apply_pending_updates()
        return self._state.archive

    def get_retired_ids(self) -> set[int]:
        """Return the ids of the retired clusters that `build_overview` would currently include."""
        self._apply_pending_updates()
        return set(self._state.log.retired)

    def _reconcile_with_learner(self) -> None:
        self._state.reconcile_clusters(
            self._learner.list_clusters(with_examples=False), self._learner.current_model.stats.time
        )

    def _replay_journal(self, chunks: Mapping[str, bytes]) -> bool:
        try:
            with wrap_decode_errors("the page history"):
                self._state = PageState(self._limits)
                self._state.archive.load_chunks(chunks)
                self._state.load_checkpoint(chunks[_CHECKPOINT_KEY])
                for journal_index in itertools.takewhile(
                    lambda index: f"{_JOURNAL_PREFIX}{index}" in chunks, itertools.count()
                ):
                    for update in deserialize_journal(chunks[f"{_JOURNAL_PREFIX}{journal_index}"]):
                        self._enqueue_update(update)
        except StateError as error:
            log.warning(
                "page checkpoint or journal is corrupt; restoring the history from the last overview",
                extra={"cause": str(error)},
            )
            return False
        self._apply_pending_updates()
        return True

    def _enqueue_update(self, update: JournalEntry) -> None:
        self._pending_updates.append(update)
        self._pending_message_count += len(update.result.cluster_ids)
        self._overview_builder.discard_term_graphs(update.result.affected_ids)
        if (
            self._pending_message_count >= _MAX_PENDING_MESSAGES
            or len(self._pending_updates) >= _MAX_PENDING_UPDATES
        ):
            self._apply_pending_updates()

    def _apply_pending_updates(self) -> None:
        if self._pending_updates:
            self._state.apply_updates(self._pending_updates)
            self._pending_updates, self._pending_message_count, self._journalled_count = [], 0, None
