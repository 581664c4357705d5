from collections import Counter
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import normalized_mutual_info_score

from stream_trtd.text.tokenization.tokenizer import Tokenizer
from stream_trtd.trtd.batch_clustering import cluster_corpus
from tests.support.data import read_stream


def run_reference_trtd(messages, gamma, delta, theta):
    term_counts = Counter(term for message in messages for term in message)
    pair_counts = Counter(pair for message in messages for pair in permutations(message, 2))
    groups, assigned_terms = [], set()
    for seed in sorted(term_counts, key=lambda term: (-term_counts[term], term)):
        affiliates = {
            term
            for term in term_counts
            if pair_counts[seed, term] >= gamma
            and term_counts[term] / term_counts[seed] >= delta
            and pair_counts[seed, term] / term_counts[term] >= theta
        }
        if affiliates and seed not in assigned_terms:
            groups.append((seed, affiliates))
            assigned_terms |= affiliates
    labels = []
    for message in messages:
        overlaps = [len(message & {seed, *affiliates}) for seed, affiliates in groups]
        labels.append(overlaps.index(max(overlaps)) if any(overlaps) else -1)
    return groups, labels


@given(
    st.lists(st.sets(st.sampled_from([f"w{number}" for number in range(14)]), max_size=4), max_size=50),
    st.integers(1, 3),
    st.sampled_from([0, 0.1, 0.5, 1]),
    st.sampled_from([0, 0.3, 0.5, 1]),
)
def test_vectorized_trtd_matches_reference_implementation(messages, gamma, delta, theta):
    clustering = cluster_corpus(
        Tokenizer().tokenize([" ".join(sorted(m)) for m in messages]), gamma, delta, theta
    )
    groups, labels = run_reference_trtd(messages, gamma, delta, theta)
    assert [(seed, set(affiliates)) for seed, *affiliates in clustering.groups] == groups
    assert clustering.labels.tolist() == labels


@pytest.mark.parametrize(
    ("name", "thresholds", "reference_nmi"),
    [
        ("tweets", (30, 0.2, 0.5), 0.757),
        ("tweets", (5, 0.1, 0.5), 0.803),
        ("news", (30, 0.2, 0.5), 0.699),
        ("news", (5, 0.1, 0.5), 0.818),
    ],
)
def test_nmi_matches_original_implementation(name, thresholds, reference_nmi):
    stream = read_stream(name)
    clustering = cluster_corpus(Tokenizer().tokenize([message["text"] for message in stream]), *thresholds)
    assert (
        normalized_mutual_info_score([m["label"] for m in stream], clustering.labels) >= reference_nmi - 0.01
    )
