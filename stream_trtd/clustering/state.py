"""The learner's mutable state."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

import msgspec
import numpy as np

from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.deletion_index import (
    AUTHOR_COLUMN,
    KEYS_PER_MESSAGE,
    DeletedIds,
    get_source_keys,
)
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.index.overflow_counts import OverflowCounts
from stream_trtd.clustering.index.row_metadata import RowMetadata
from stream_trtd.clustering.lifecycle.burst_history import ActiveBursts, BurstHistory
from stream_trtd.clustering.lifecycle.edit_constraints import EditConstraints
from stream_trtd.clustering.lifecycle.id_registry import IdRegistry
from stream_trtd.clustering.lifecycle.watermark import Watermark
from stream_trtd.clustering.pins.pin_set import PinSet
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.numeric.array_queue import ArrayQueue
from stream_trtd.numeric.arrays import Bools, Ints
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.features import Features
from stream_trtd.window.sliding_window import PANE_SIZE, SlidingWindow


class UpdateProgress(msgspec.Struct):
    """When each periodic step last ran, and its results. Positions are values of `LearnerState.position`."""

    new_row_count: int = msgspec.field(default=0, name="fresh")
    """Number of rows that the last batch added."""
    statistics_position: int = msgspec.field(default=-PANE_SIZE, name="surveyed")
    statistics_time: int = msgspec.field(default=0, name="surveyed_time")
    groups: int = 0
    predicted: float | None = None
    is_chatter: bool = False
    centering_position: int = msgspec.field(default=0, name="centred")
    idle_check_hours: tuple[int, int] = msgspec.field(default=(0, 0), name="silence_hours")


@dataclass
class LearnerState:
    window: SlidingWindow
    membership: ClusterMembership
    registry: IdRegistry
    texts: list[str] = field(default_factory=list)
    """Text per row, for examples and for recomputing features when the extractor changes."""
    keys: ArrayQueue = field(default_factory=lambda: ArrayQueue(np.int64, KEYS_PER_MESSAGE))
    """Deletion keys per row."""
    row_metadata: RowMetadata = field(default_factory=RowMetadata.create_blank)
    author_key: bytes = b""
    """The key of the author hashes in `keys`. It is empty until the first author needs one."""
    deleted_row_count: int = 0
    """Number of rows whose message was deleted. Their text is empty."""
    revisions: Counter[int] = field(default_factory=Counter)
    """Per pane, the number of changes caused by deletions since this process started."""
    deleted_ids: DeletedIds = field(default_factory=DeletedIds)
    edit_constraints: EditConstraints = field(default_factory=EditConstraints)
    pins: PinSet = field(default_factory=PinSet)
    overflow: OverflowCounts = field(default_factory=OverflowCounts)
    active_bursts: ActiveBursts = field(default_factory=ActiveBursts)
    burst_history: BurstHistory = field(default_factory=BurstHistory)
    watermark: Watermark = field(default_factory=Watermark)
    progress: UpdateProgress = field(default_factory=UpdateProgress)
    arrival_counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Per slot, the number of messages since its last renaming."""
    deferred_batches: list[TrainingBatch] = field(default_factory=list)
    """Batches that are labelled and timestamped, and enter the window in the next model update."""

    @staticmethod
    def create_empty(
        settings: ClusterSettings, hyperparameters: Hyperparameters, next_id: int, first_position: int = 0
    ) -> "LearnerState":
        window = SlidingWindow(settings, first_position)
        return LearnerState(window, ClusterMembership(window, hyperparameters), IdRegistry(next_id))

    @property
    def position(self) -> int:
        """Total number of messages that have entered the window."""
        return self.window.first_position + len(self.window)

    @property
    def first_new_row(self) -> int:
        """Index of the first row that the last batch added."""
        return max(0, len(self.window) - self.progress.new_row_count)

    @property
    def message_count(self) -> int:
        """Number of messages in the window, including duplicates and unsampled messages."""
        return len(self.window) - self.deleted_row_count + int(self.overflow.counts.sum())

    @property
    def authors(self) -> Ints:
        """The keyed hash of each row's author, or 0."""
        return self.keys.values[:, AUTHOR_COLUMN]

    def get_source_keys(self, rows: Ints) -> Ints:
        """Return values that are equal for `rows` with one author or, without authors, with one id."""
        return get_source_keys(self.keys.values[rows], self.window.first_position + rows)

    def add_messages(
        self,
        features: Features,
        times: Ints,
        texts: list[str],
        keys: Ints,
        metadata: RowMetadata | None = None,
    ) -> Bools:
        """Append messages to the window, and return the mask of those that it accepted."""
        self.set_dimensions(features.vectors.shape[1] if len(features) else 0)
        # Clear the boilerplate flag of expired terms, whose ids can be reused for new terms.
        is_boilerplate = self.membership.is_boilerplate
        is_boilerplate &= self.window.counts.term_counts[: len(is_boilerplate)] > 0
        is_accepted = self.window.add_messages(features, times)
        self.texts += compress(texts, is_accepted.tolist())
        self.keys.append(keys[is_accepted])
        self.row_metadata.extend((metadata or RowMetadata.create_blank(len(texts))).select_rows(is_accepted))
        self.progress.new_row_count = len(self.window) - len(self.membership.slots)
        self.membership.append_new_rows()
        return is_accepted

    def set_dimensions(self, dimensions: int) -> None:
        """Set the vector dimension. If `dimensions` changes, existing rows get zero vectors and match by
        terms only, since vectors supplied by records cannot be recomputed."""
        if dimensions and dimensions != self.window.vectors.shape[1]:
            self.window.clear_vectors(dimensions)
            self.membership.set_centering(Centering.create_empty(dimensions))

    def drop_oldest_rows(self, row_count: int) -> None:
        """Remove the oldest `row_count` rows and the overflow counts of their panes."""
        if row_count:
            self.membership.drop_oldest_rows(row_count)
            self.window.drop_oldest_rows(row_count)
            self.deleted_row_count -= self.deleted_row_count and self.texts[:row_count].count("")
            del self.texts[:row_count]
            self.keys.drop_first(row_count)
            self.row_metadata.drop_oldest_rows(row_count)
            self.overflow.drop_before(
                first_pane := self.window.first_position // PANE_SIZE + (not len(self.window))
            )
            for expired_pane in [
                pane_number for pane_number in self.revisions if pane_number < first_pane - 1
            ]:
                del self.revisions[expired_pane]

    def clear_rows(self, rows: Ints) -> None:
        """Erase the terms, vectors, keys, metadata and texts of `rows`, keeping only their timestamps."""
        membership = self.membership
        membership.move_rows(rows, NO_SLOT)
        membership.background.remove_rows(rows)
        self.window.clear_rows(rows)
        membership.background.update_rates(0)
        membership.rows = self.window.rows
        membership.is_confident[rows], membership.vectors[rows], self.keys.values[rows] = True, 0, 0
        for row in rows.tolist():
            self.texts[row] = ""
        self.row_metadata.clear_rows(rows)
        self.deleted_row_count += len(rows)
        self.mark_rows_dirty(rows)

    def mark_rows_dirty(self, rows: Ints) -> None:
        """Mark the panes of `rows` as changed, so that the next snapshot rewrites them."""
        self.revisions.update(((self.window.first_position + rows) // PANE_SIZE).tolist())

    def delete_copies(self, copies: Ints) -> None:
        panes, slots = self.overflow.delete_copies(copies)
        self.revisions.update(panes.tolist())
        np.subtract.at(totals := self.registry.totals, slots, 1)
        np.maximum(totals, 0, out=totals)

    def clear_slot(self, slot: int, is_confident: bool, target_slot: int = NO_SLOT) -> None:
        """Move the members of `slot` to `target_slot`. If `is_confident`, they cannot seed a new cluster."""
        rows = np.flatnonzero(self.membership.slots == slot)
        self.membership.move_rows(rows, target_slot)
        self.membership.is_confident[rows] = is_confident
        self.overflow.slots[self.overflow.slots == slot] = target_slot

    def compute_volumes(self) -> Ints:
        """Return each slot's message count in the window, including duplicates and unsampled messages."""
        membership, overflow = self.membership, self.overflow
        return membership.sizes + membership.sum_by_slot(overflow.slots, overflow.counts).astype(np.int64)
