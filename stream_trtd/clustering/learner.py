"""The learner: updates the clusters from training batches and produces models and cluster events."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from stream_trtd.clustering import queries
from stream_trtd.clustering.bursts.detection import (
    detect_breaking_roots,
    find_term_bursts,
    is_burst_absorbed,
    list_trending_roots,
    separate_bursts,
)
from stream_trtd.clustering.bursts.significance import TermBursts
from stream_trtd.clustering.corrections.apply_deletions import DeletionResult, apply_deletions
from stream_trtd.clustering.corrections.edits import (
    Edit,
    apply_edit,
    enforce_edit_constraints,
    is_merge_compatible_with_edits,
)
from stream_trtd.clustering.corrections.pinning import assign_pinned_rows, get_pin_index, reconcile_pins
from stream_trtd.clustering.descriptions.examples import select_examples
from stream_trtd.clustering.descriptions.sources import describe_story
from stream_trtd.clustering.descriptions.update import (
    has_deleted_descriptions,
    remove_deleted_descriptions,
    update_descriptions,
)
from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.index.deletion_index import NO_DELETIONS, Deletions
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.parent_links import relink_orphans
from stream_trtd.clustering.model import Model, Thresholds
from stream_trtd.clustering.networks.features import VectorKind
from stream_trtd.clustering.results import (
    Cluster,
    ClusterEvent,
    ClusterExample,
    Matches,
    StoryDescription,
    TermLink,
    UpdateResult,
    WindowStats,
)
from stream_trtd.clustering.snapshot.reader import restore_state
from stream_trtd.clustering.snapshot.writer import SnapshotWriter
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.clustering.update.assign import assign_new_rows, reassign_new_rows
from stream_trtd.clustering.update.create import create_clusters
from stream_trtd.clustering.update.deferral import match_if_deferrable
from stream_trtd.clustering.update.idle_expiry import expire_idle_clusters
from stream_trtd.clustering.update.parents import link_parents
from stream_trtd.clustering.update.review import review_clusters
from stream_trtd.clustering.update.time_jumps import apply_time_jump
from stream_trtd.clustering.update.window_statistics import update_window_statistics
from stream_trtd.count.predictor import CountPredictor
from stream_trtd.count.sampling import MIN_STORY_SIZE
from stream_trtd.numeric.arrays import Bools, Ints, pad_to_length
from stream_trtd.serialization.codec import wrap_decode_errors
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.window.sliding_window import PANE_SIZE


class Learner:
    """Incremental clusterer. Deterministic for a given sequence of batches; not thread-safe."""

    def __init__(
        self,
        settings: ClusterSettings,
        next_id: int = 0,
        version: int = 0,
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        self.extractor = FeatureExtractor(settings)
        """The extractor that must produce the features of every training batch."""
        hyperparameters = hyperparameters or Hyperparameters()
        vector_kind = VectorKind(self.extractor.has_hashed_vectors, self.extractor.has_sentence_vectors)
        is_builtin = settings.embedding == "builtin" and settings.vector_field is None
        hyperparameters = hyperparameters.with_vectors(vector_kind, is_builtin)
        self._hyperparameters = hyperparameters.with_breadth(settings.breadth)
        self._predictor = CountPredictor.load(settings.count_model)
        self._state = LearnerState.create_empty(settings, self._hyperparameters, next_id)
        self._snapshot_writer = SnapshotWriter()
        self.current_model = Model.create_empty(version)
        """Zero-copy model over the learner's arrays, valid until the next `learn_batch`."""
        self._detached_model: Model | None = None
        self.is_rebuilt = False
        self.alert_times: dict[int, int] = {}
        """For each of the last update's `breaking_ids`, the event time at which it became significant."""

    @classmethod
    def from_snapshot(
        cls, settings: ClusterSettings, parts: Mapping[str, bytes], keeps_vectors: bool = False
    ) -> "Learner":
        """Restore from `parts`. If the extractor differs, features are recomputed from texts; ids persist."""
        learner = cls(settings)
        with wrap_decode_errors("the stored state"):
            learner._state, header = restore_state(
                parts, settings, learner._hyperparameters, learner.extractor, keeps_vectors
            )
        learner.is_rebuilt = is_rebuilt = header.fingerprint != learner.extractor.fingerprint
        learner.current_model = learner._build_model_view(
            header.version + is_rebuilt, header.stats, header.rules
        )
        learner._snapshot_writer = SnapshotWriter(frozenset(parts), None if is_rebuilt else learner._state)
        return learner

    @property
    def model(self) -> Model:
        """An immutable, thread-safe copy of `current_model`."""
        if self._detached_model is None or self._detached_model.version != self.current_model.version:
            self._detached_model = self.current_model.create_detached_copy()
        return self._detached_model

    @property
    def next_id(self) -> int:
        return self._state.registry.next_id

    @property
    def author_key(self) -> bytes:
        """The key with which training batches must hash authors. Its first user sets it, once."""
        return self._state.author_key

    @author_key.setter
    def author_key(self, key: bytes) -> None:
        self._state.author_key = key

    def list_clusters(
        self, with_examples: bool = True, cluster_ids: Container[int] | None = None
    ) -> list[Cluster]:
        """Return the live clusters, or those in `cluster_ids`, largest first. Examples dominate the cost."""
        return queries.list_clusters(self._state, with_examples, cluster_ids)

    def select_examples(self, cluster_ids: Sequence[int]) -> list[list[ClusterExample]]:
        """Return representative messages for each of `cluster_ids`; an empty list if an id is not live."""
        slots = self._state.registry.get_slots(np.array(cluster_ids, np.int64))
        return [
            [ClusterExample(example.keys, example.text) for example in examples]
            for examples in select_examples(self._state, slots)
        ]

    def select_first_messages(self) -> dict[str, ClusterExample]:
        """Return, by message id, the first message of each live cluster, if it is still in the window."""
        return queries.select_first_messages(self._state)

    def describe_story(self, cluster_ids: Sequence[int], until: int | None = None) -> StoryDescription:
        """Describe the live `cluster_ids` as one story, whose root is the first. It takes about 1 ms."""
        return describe_story(
            self._state, self._state.registry.get_slots(np.array(cluster_ids)).tolist(), until
        )

    def list_trending_ids(self, max_count: int) -> list[int]:
        """Return the ids of the root clusters that far exceed their usual rate, most significant first."""
        return list_trending_roots(self._state, max_count)

    def compute_past_trends(self, cluster_id: int, times: Sequence[int]) -> list[float]:
        """Return the `Cluster.trend` of the live `cluster_id` at each of `times`, from the window's rows."""
        return queries.compute_past_trends(self._state, cluster_id, np.array(times))

    def build_term_graph(self, cluster_id: int) -> list[TermLink]:
        return queries.build_term_graph(self._state, cluster_id)

    def collect_changes(self) -> dict[str, bytes | None]:
        """Return the snapshot parts changed since the last call. A value of None deletes the part.

        Vectors that are quick to recompute from their texts are omitted, since they are most of the bytes.
        """
        return self._snapshot_writer.collect_changes(
            self._state,
            self.current_model,
            self.extractor.fingerprint,
            not self.extractor.has_sentence_vectors,
        )

    def create_snapshot(self) -> dict[str, bytes]:
        """Return all snapshot parts, independently of `collect_changes`."""
        parts = SnapshotWriter().collect_changes(self._state, self.current_model, self.extractor.fingerprint)
        return {name: part for name, part in parts.items() if part is not None}

    def learn_batch(self, batch: TrainingBatch) -> UpdateResult:
        """Learn or defer `batch`. A batch with only unmatched deletions creates no model version."""
        state, registry, deletions = self._state, self._state.registry, batch.deletions
        times, jump = state.watermark.assign_timestamps(batch.times)
        record_times, batch = batch.times, batch.with_times(times)
        if jump:
            apply_time_jump(state, jump)
        events = registry.begin_update(self.current_model.version + 1, state.watermark.now)
        if len(deletions.keys):
            batch = replace(batch, deletions=(deletions := state.deleted_ids.record_deletions(deletions)))
        deletion_result, has_matching_deletions = (
            DeletionResult([], [], []),
            self._has_matching_deletions(batch),
        )
        breaking_ids: list[int] = []
        if not len(batch) and not has_matching_deletions:
            slots, matches = batch.cluster_ids, None
        elif not has_matching_deletions and (
            matches := match_if_deferrable(state, self.current_model, batch)
        ):
            state.deferred_batches.append(
                replace(batch, deletions=NO_DELETIONS) if len(deletions.keys) else batch
            )
            slots = self._get_unsampled_slots(batch)
            slots[batch.is_sampled] = matches.slots
        else:
            combined_batch, state.deferred_batches = (
                TrainingBatch.concatenate([*state.deferred_batches, batch]),
                [],
            )
            slots, matches, deletion_result, breaking_ids = self._update_model(
                combined_batch, events, len(batch), len(batch.features)
            )
        np.add.at(registry.totals, slots, 1)
        model, deleted_keys = self.current_model, deletions.keys.tolist()
        return UpdateResult(
            model.version,
            model.stats,
            events,
            model.ids[slots],
            batch.times,
            deleted_keys,
            *deletion_result,
            matches,
            breaking_ids,
            record_times=record_times,
            has_matching_deletions=has_matching_deletions,
        )

    def apply_edit(self, edit: Edit) -> UpdateResult:
        """Apply `edit` in a new model version, or raise EditError. A merged id resolves to its target."""
        state, version = self._state, self.current_model.version + 1
        events = state.registry.begin_update(version, state.watermark.now)
        apply_edit(state, edit, self.extractor)
        self._release_ended_ids(events)
        self.current_model = self._build_model_view(
            version, self._compute_stats(state.compute_volumes()), self.current_model.thresholds
        )
        return UpdateResult(
            version, self.current_model.stats, events, np.zeros(0, np.int64), np.zeros(0, np.int64)
        )

    def _has_matching_deletions(self, batch: TrainingBatch) -> bool:
        state, deletions = self._state, batch.deletions
        if not len(deletions.keys) and not len(state.deleted_ids.keys):
            return False
        stored_keys = state.keys.values, *(deferred_batch.keys for deferred_batch in state.deferred_batches)
        return (
            any(len(deletions.find_deleted_rows(keys)) for keys in stored_keys)
            or len(state.overflow.find_deleted_copies(deletions)) > 0
            or bool(self._get_deleted_mask(batch).any())
            or state.pins.has_deleted_examples(deletions)
            or has_deleted_descriptions(state, deletions)
        )

    def _get_deleted_mask(self, batch: TrainingBatch) -> Bools:
        """Return, for each sampled message of `batch`, whether it is deleted."""
        is_deleted = self._state.deleted_ids.get_deleted_mask(batch.keys)
        is_deleted[batch.deletions.find_deleted_rows(batch.keys, np.flatnonzero(batch.is_sampled))] = True
        return is_deleted

    def _get_unsampled_slots(self, batch: TrainingBatch) -> Ints:
        """Return each message's slot under the model that sampled `batch`; undefined for sampled messages."""
        if len(batch.features) == len(batch):
            return np.zeros(len(batch), np.int64)
        return self._state.registry.get_slots(batch.cluster_ids)

    def _update_model(
        self, batch: TrainingBatch, events: list[ClusterEvent], last_batch_size: int, last_sample_size: int
    ) -> tuple[Ints, Matches, DeletionResult, list[int]]:
        """Build the next model from `batch`. The registry appends its changes to `events`.

        Return the slots of the last `last_batch_size` messages, the matches of the last `last_sample_size`
        sampled messages, the deletion result, and the ids of the breaking stories.
        """
        state, previous_model = self._state, self.current_model
        removed_titles = remove_deleted_descriptions(state, batch.deletions)
        is_accepted, is_deleted, deletion_result = self._advance_window(batch)
        slots = self._get_unsampled_slots(batch)
        has_new_statistics = update_window_statistics(state, self._predictor)

        previous_slots = state.membership.slots.copy()
        assign_new_rows(state)
        with assign_pinned_rows(state) as pin_slots:
            create_clusters(state)
            separate_bursts(state, bursts := find_term_bursts(state))
            is_merge_allowed = partial(self._is_merge_allowed, previous_slots)
            selected_parents = review_clusters(state, is_merge_allowed)
            # Most rows of a large batch were assigned before their cluster existed, or was whole.
            if state.progress.new_row_count >= PANE_SIZE:
                reassign_new_rows(state, pin_slots)
                create_clusters(state)
                selected_parents |= review_clusters(state, is_merge_allowed)
        state.membership.dissolve_small_clusters(pin_slots)
        enforce_edit_constraints(state, has_new_statistics)
        slots = self._resolve_empty_slots(previous_slots, slots)
        self._release_ended_ids(events)
        if state.pins:
            reconcile_pins(state)

        model = self._build_model_view(
            previous_model.version + 1, previous_model.stats, self._build_thresholds()
        )
        matches = model.match_messages(batch.features)
        slots[batch.is_sampled] = np.where(is_deleted, NO_SLOT, matches.slots)
        self._count_arrivals(batch, slots, is_copy=~is_accepted & ~is_deleted)

        volumes, event_count = state.compute_volumes(), len(events)
        review_slots = self._take_review_slots(volumes, None if has_new_statistics else bursts)
        state.registry.update_metadata(state.membership, review_slots, volumes)
        self._release_ended_ids(events[event_count:])
        link_parents(state, selected_parents, volumes, partial(is_burst_absorbed, state))
        self.alert_times = detect_breaking_roots(state, bursts)
        first_batch_row = len(state.window) - int(is_accepted[len(is_accepted) - last_sample_size :].sum())
        retitled_ids = update_descriptions(state, slots, volumes, first_batch_row, removed_titles)
        deletion_result.reworded_ids.extend(sorted(retitled_ids.difference(deletion_result.reworded_ids)))

        self.current_model = replace(model, stats=self._compute_stats(volumes))
        matches = Matches._make(column[len(column) - last_sample_size :] for column in matches)
        return slots[len(slots) - last_batch_size :], matches, deletion_result, list(self.alert_times)

    def _advance_window(self, batch: TrainingBatch) -> tuple[Bools, Bools, DeletionResult]:
        """Add the sample of `batch` to the window, apply its deletions, and expire rows and idle clusters.

        Return the masks of the sampled messages that were accepted and deleted, and the deletion result.
        """
        state, compute_age = self._state, self._state.watermark.compute_age
        state.drop_oldest_rows(state.window.count_overage_rows(compute_age))
        expire_idle_clusters(state, int(batch.times[0]) if len(batch) else state.watermark.now)
        is_accepted = state.add_messages(
            batch.features, batch.times[batch.is_sampled], batch.texts, batch.keys, batch.metadata
        )
        is_deleted = self._get_deleted_mask(batch)
        deletion_result = self._apply_deletions(batch.deletions, is_deleted[is_accepted])
        state.drop_oldest_rows(state.window.count_expired_rows(compute_age, state.progress.new_row_count))
        return is_accepted, is_deleted, deletion_result

    def _is_merge_allowed(self, previous_slots: Ints, source_slot: int, target_slot: int) -> bool:
        keeps_edits = is_merge_compatible_with_edits(self._state, previous_slots, source_slot, target_slot)
        return keeps_edits and not is_burst_absorbed(self._state, source_slot, target_slot)

    def _resolve_empty_slots(self, previous_slots: Ints, slots: Ints) -> Ints:
        """Merge or retire the ids of the emptied slots, and return `slots` with those replaced."""
        state = self._state
        if (target_slots := state.registry.resolve_empty_slots(state.membership, previous_slots)) is None:
            return slots
        state.overflow.slots[:] = target_slots[state.overflow.slots]
        # The members that a merge brings count towards the target's next renaming.
        moved_slots = target_slots[previous_slots[target_slots[previous_slots] != previous_slots]]
        moved_counts = state.membership.sum_by_slot(moved_slots).astype(np.int64)
        state.arrival_counts = pad_to_length(state.arrival_counts, len(moved_counts)) + moved_counts
        return target_slots[slots]

    def _release_ended_ids(self, events: list[ClusterEvent]) -> None:
        """Pass the bursts and the children of the clusters that `events` end on to their successors."""
        self._state.active_bursts.apply_events(events)
        relink_orphans(self._state.registry, events)

    def _count_arrivals(self, batch: TrainingBatch, slots: Ints, is_copy: Bools) -> None:
        """Count each message of `batch` under its slot. Copies and unsampled ones are overflow."""
        state, is_sampled, pane = self._state, batch.is_sampled, self._state.position // PANE_SIZE
        is_overflow = ~is_sampled
        is_overflow[is_sampled] = is_copy
        if is_overflow.any():
            state.overflow.add_messages(pane, slots[is_overflow], state.watermark.now)
            state.overflow.add_keys(pane, slots[is_sampled][is_copy], batch.keys[is_copy])
        state.arrival_counts = pad_to_length(state.arrival_counts, len(state.membership.sizes))
        np.add.at(state.arrival_counts, slots[slots != NO_SLOT], 1)

    def _apply_deletions(self, deletions: Deletions, is_new_row_deleted: Bools) -> DeletionResult:
        state = self._state
        if len(copies := state.overflow.find_deleted_copies(deletions)):
            state.delete_copies(copies)
        old_row_count = len(state.window) - len(is_new_row_deleted)
        rows = np.append(
            deletions.find_deleted_rows(state.keys.values[:old_row_count]),
            old_row_count + np.flatnonzero(is_new_row_deleted),
        )
        return apply_deletions(state, rows, deletions, lambda texts: self.extractor.tokenizer.tokenize(texts))

    def _take_review_slots(self, volumes: Ints, bursts: TermBursts | None) -> Ints:
        """Return the slots that are due for renaming, or only those in `bursts`, and reset their counts."""
        state = self._state
        is_due = state.arrival_counts > 2 * self._hyperparameters.review_share * volumes
        if bursts is not None:
            rows = bursts.rows[bursts.significances >= self._hyperparameters.bursts.min_significance, 0]
            is_due &= state.membership.sum_by_slot(state.membership.slots[rows]) > 0
        state.arrival_counts[is_due] = 0
        return is_due.nonzero()[0]

    def _build_thresholds(self) -> Thresholds:
        hyperparameters, share = self._state.membership.hyperparameters, self._compute_sample_share()
        return Thresholds(hyperparameters.label_log_odds, hyperparameters.confident_log_odds, share)

    def _compute_sample_share(self) -> float:
        """Return the sampling rate at which a full window spans `sampled_seconds`; 1 for a short burst."""
        state, window = self._state, self._state.window
        if len(window) <= window.capacity / 3:
            return 1.0
        seconds = state.watermark.compute_age(int(window.times[min(PANE_SIZE, len(window)) // 2])) / 1000
        return (
            min(1.0, window.capacity / state.message_count * seconds / self._hyperparameters.sampled_seconds)
            or 1.0
        )

    def _compute_stats(self, volumes: Ints) -> WindowStats:
        state, window = self._state, self._state.window
        return WindowStats(
            time=state.watermark.now,
            messages=state.message_count,
            terms=len(window.vocabulary.term_ids),
            pairs=len(window.counts.pair_counts),
            sampled_share=self.current_model.thresholds.sample_share,
            groups=state.progress.groups,
            clusters_found=int(np.count_nonzero(volumes >= MIN_STORY_SIZE)),
            clusters_predicted=state.progress.predicted,
            mostly_chatter=state.progress.is_chatter,
        )

    def _build_model_view(self, version: int, stats: WindowStats, thresholds: Thresholds) -> Model:
        membership, registry = self._state.membership, self._state.registry
        weights = membership.build_weights()
        # An editor has made a merged cluster broad on purpose, so it counts as the busiest one.
        if merged_ids := self._state.edit_constraints.get_merge_target_ids():
            slots = registry.get_slots(np.array(merged_ids))
            slots = slots[(slots != NO_SLOT) & (weights.priors[slots] > 0)]
            weights.priors[slots] = 1.0
        return Model(
            version,
            stats,
            thresholds,
            self._state.window.vocabulary.term_ids,
            membership.centering,
            membership.inverted_index,
            weights,
            registry.ids,
            registry.names,
            get_pin_index(self._state),
        )
