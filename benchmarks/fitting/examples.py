"""Collects training examples from the decisions that the learner makes on a labelled stream."""

from itertools import compress
from unittest.mock import patch

import numpy as np
from scipy.sparse import csr_array

from benchmarks.runs import run_stream
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.index.membership import ClusterMembership
from stream_trtd.clustering.state import LearnerState
from stream_trtd.clustering.training_batch import MAX_STORED_CHARACTERS
from stream_trtd.clustering.update import review

_CHATTER = 0
_CHATTER_WEIGHT = 0.03
"""Weight of an example of chatter against chatter. Its target is 0, though they may share a subject."""
_SAMPLED_MESSAGES, _MAX_EXAMPLES = 2000, 4000


class _Recorder:
    """Its examples are rows of features, followed by a target from 0 to 1 and by a weight."""

    def __init__(self, stream):
        indices = {None: _CHATTER}
        self._story_by_text = {
            message["text"][:MAX_STORED_CHARACTERS]: indices.setdefault(message["label"], len(indices))
            for message in stream
        }
        self._story_count, self._stories = len(indices), np.zeros(0, np.int64)
        self._rng, self._sample_share = np.random.default_rng(0), _SAMPLED_MESSAGES / len(stream)
        self._unsearched_count = 0
        self.examples = {"match": [], "pair": []}

    def record_messages(self, texts):
        self._stories = np.append(self._stories, [self._story_by_text[text] for text in texts]).astype(int)
        self._unsearched_count = len(texts)

    def _count_stories(self, membership, slots):
        """Return, for each of `slots`, its number of members in each story."""
        rows, stories = membership.group_rows_by_slot().take_rows(slots), self._get_stories(membership)
        shape = len(slots), self._story_count
        return csr_array((np.ones(len(rows.indices)), stories[rows.indices], rows.indptr), shape).toarray()

    def _get_stories(self, membership):
        return self._stories[len(self._stories) - len(membership.slots) :]

    def record_matches(self, membership, rows):
        """The target is the squared ratio of the members in the message's story to those in the main one."""
        # A pool row can be searched many times, and would outweigh the first searches.
        share = self._sample_share * (1 if self._unsearched_count else 0.15)
        self._unsearched_count = 0
        if not len(rows := rows[self._rng.random(len(rows)) < share]):
            return
        result = membership.search_rows(rows, np.nan, keeps_candidates=True)
        indices, ranks = np.nonzero(result.candidate_slots != NO_SLOT)
        rows, slots = rows[indices], result.candidate_slots[indices, ranks].astype(np.int64)
        counts, stories = self._count_stories(membership, slots), self._get_stories(membership)[rows]
        counts[np.arange(len(rows)), stories] -= membership.slots[rows] == slots
        targets = (
            counts[np.arange(len(rows)), stories] / counts.max(axis=1, initial=1) * (stories != _CHATTER)
        )
        weights = np.where((stories == _CHATTER) & _is_chatter(counts), _CHATTER_WEIGHT, 1)
        self.examples["match"].append(
            np.column_stack([result.candidate_features[indices, ranks], targets**2, weights])
        )

    def record_pairs(self, membership, pairs, features):
        """The target is the cosine of the story counts. A larger pair weighs more."""
        left, right = (self._count_stories(membership, slots) for slots in pairs.T)
        norms = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
        targets = (left * right)[:, _CHATTER + 1 :].sum(axis=1) / norms
        weights = np.sqrt(membership.sizes[pairs].min(axis=1).clip(max=200))
        weights *= np.where(_is_chatter(left) & _is_chatter(right), _CHATTER_WEIGHT, 1)
        self.examples["pair"].append(np.column_stack([features, targets, weights]))


def _is_chatter(story_counts):
    return 2 * story_counts[:, _CHATTER] >= story_counts.sum(axis=1)


def collect_examples(stream, **options):
    """Return the arrays "match" and "pair" of `_Recorder`, without one that has no example."""
    recorder = _Recorder(stream)
    add_messages, assign_rows = LearnerState.add_messages, ClusterMembership.assign_rows
    compare_clusters = review.compare_clusters

    def add_and_record(state, features, times, texts, *columns):
        is_accepted = add_messages(state, features, times, texts, *columns)
        recorder.record_messages(list(compress(texts, is_accepted)))
        return is_accepted

    def assign_and_record(membership, rows):
        recorder.record_matches(membership, rows)
        assign_rows(membership, rows)

    def compare_and_record(membership, members, pairs):
        comparison = compare_clusters(membership, members, pairs)
        recorder.record_pairs(membership, pairs, comparison.features)
        return comparison

    with (
        patch.object(LearnerState, "add_messages", add_and_record),
        patch.object(ClusterMembership, "assign_rows", assign_and_record),
        patch.object(review, "compare_clusters", compare_and_record),
    ):
        run_stream(stream, **options)
    return {
        kind: np.random.default_rng(0).permutation(np.concatenate(blocks))[:_MAX_EXAMPLES].astype(np.float32)
        for kind, blocks in recorder.examples.items()
        if sum(map(len, blocks))
    }
