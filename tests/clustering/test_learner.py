from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_trtd.clustering.learner import Learner
from stream_trtd.text.embedding.quantization import quantize_vectors
from tests.support.stories import MessageGenerator, PipelineHarness

STEP = st.tuples(
    st.sets(st.sampled_from(["ant", "bee", "cow", "doe"]), min_size=1),
    st.integers(1, 300),
    st.sampled_from(["", "news", None]),
)


@settings(max_examples=40)
@given(st.lists(STEP, max_size=10))
def test_inverted_index_equals_recount_and_state_restores(steps):
    writer, stream = MessageGenerator(), PipelineHarness(window_min_messages=50, window_seconds=1)
    for stories, count, suffix in steps:
        messages = writer.generate_messages(dict.fromkeys(sorted(stories), 1), count)
        stream.feed_messages(
            [(story, "" if suffix is None else f"{text} {suffix}") for story, text in messages], count
        )
        membership = stream.learner._state.membership
        inverted_index, rows = membership.inverted_index, membership.window.rows
        members = [(row, slot) for row, slot in enumerate(membership.slots.tolist()) if slot >= 0]
        running_counts = {
            (term, inverted_index.slots[entry]): inverted_index.counts[entry]
            for term in np.flatnonzero(inverted_index.lengths)
            for entry in range(
                inverted_index.starts[term], inverted_index.starts[term] + inverted_index.lengths[term]
            )
        }
        assert running_counts == Counter((term, slot) for row, slot in members for term in rows.get_row(row))
        assert {slot: size for slot, size in enumerate(inverted_index.sizes) if size} == Counter(
            slot for _, slot in members
        )
        for slot in np.flatnonzero(inverted_index.sizes):
            vector_sum = membership.vectors[membership.slots == slot].sum(axis=0)
            assert inverted_index.vector_sums[slot].tolist() == vector_sum.tolist()
            assert np.abs(inverted_index.centroids[slot] - quantize_vectors(vector_sum[None])).max() <= 1
    restored_learner = Learner.from_snapshot(stream.settings, stream.learner.collect_changes())
    assert restored_learner.list_clusters(with_examples=False) == stream.learner.list_clusters(
        with_examples=False
    )
