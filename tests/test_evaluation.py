import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_mutual_info_score

from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.evaluation import compute_scores, resolve_merges, resolve_parents


def test_scores_exclude_chatter_and_treat_unassigned_as_one_cluster():
    scores = compute_scores(
        ["a", "a", "b", "b", None, None, None, None], np.array([5, 5, -1, -1, 5, 9, 9, -1])
    )
    assert scores == {
        "nmi": 1,
        "ari": 1,
        "ami": 1,
        "bcubed_f1": round(2 * (5 / 6) * 0.75 / (5 / 6 + 0.75), 3),
        "misfiled": 0,
        "clusters": 1,
        "true_clusters": 2,
        "unassigned": 0.5,
        "chatter_unassigned": 0.25,
    }


def test_misfiled_counts_assigned_messages_outside_their_clusters_main_story():
    assert compute_scores(list("aabbbc"), np.array([1, 1, 1, 2, -1, -1]))["misfiled"] == 0.25


def test_resolve_merges_follows_merge_chains():
    events = [
        ClusterEvent("merged", cluster_id, "", [], 1, 1, 0, merged_into=target_id)
        for cluster_id, target_id in [(3, 2), (2, 0)]
    ]
    events.append(ClusterEvent("retired", 0, "", [], 1, 1, 0))
    assert resolve_merges(np.array([3, -1, 2, 1, 0]), events).tolist() == [0, -1, 0, 1, 0]


def test_resolve_parents_follows_merges_and_last_parent():
    events = [
        ClusterEvent("updated", cluster_id, "", [], 1, 1, 0, parent_id=parent_id)
        for cluster_id, parent_id in [(2, 0), (1, 0), (1, None)]
    ]
    events.append(ClusterEvent("merged", 3, "", [], 1, 1, 0, merged_into=2, parent_id=1))
    assert resolve_parents(np.array([3, -1, 2, 1, 0]), events).tolist() == [0, -1, 0, 1, 0]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("aaabbcde"), st.integers(-1, 4)), min_size=12, max_size=80))
def test_ami_matches_scikit_learn(pairs):
    stories, clusters = zip(*pairs, strict=True)
    expected = adjusted_mutual_info_score(stories, clusters)
    assert compute_scores(stories, np.array(clusters))["ami"] == pytest.approx(expected, abs=6e-4)
