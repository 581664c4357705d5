"""Clustering metrics that compare labels with a file's true stories."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.special import gammaln
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from stream_trtd.clustering.lifecycle.id_links import follow_links
from stream_trtd.clustering.results import UNASSIGNED, ClusterEvent
from stream_trtd.numeric.arrays import Ints

_DIGITS = 3


def compute_scores(stories: Sequence[str | None], cluster_ids: Ints) -> dict[str, float | None]:
    """Compute metrics over the messages that have a story, with all unassigned messages as one cluster.

    A message whose story is None is chatter. At least one message must have a story.
    """
    story_indices = {story: index for index, story in enumerate(dict.fromkeys([None, *stories]))}
    true_labels = np.fromiter(map(story_indices.__getitem__, stories), np.int64, len(stories))
    bcubed_f1 = _compute_bcubed_f1(true_labels, cluster_ids)
    chatter_labels, predicted_labels, true_labels = (
        cluster_ids[true_labels == 0],
        cluster_ids[true_labels > 0],
        true_labels[true_labels > 0],
    )
    nmi = normalized_mutual_info_score(true_labels, predicted_labels)
    return {
        "nmi": _round_score(nmi),
        "ari": _round_score(adjusted_rand_score(true_labels, predicted_labels)),
        "ami": _round_score(
            _compute_ami(
                nmi, *(np.unique_counts(labels).counts for labels in (true_labels, predicted_labels))
            )
        ),
        "bcubed_f1": _round_score(bcubed_f1),
        "misfiled": _round_score(
            _compute_impurity(
                true_labels[predicted_labels != UNASSIGNED], predicted_labels[predicted_labels != UNASSIGNED]
            )
        ),
        "clusters": len(np.unique(predicted_labels[predicted_labels != UNASSIGNED])),
        "true_clusters": len(story_indices) - 1,
        "unassigned": _round_score(np.mean(predicted_labels == UNASSIGNED)),
        "chatter_unassigned": _round_score(np.mean(chatter_labels == UNASSIGNED))
        if len(chatter_labels)
        else None,
    }


def resolve_merges(cluster_ids: Ints, events: Iterable[ClusterEvent]) -> Ints:
    """Map `cluster_ids` to their final merge targets."""
    return _map_to_roots(cluster_ids, {event.cluster_id: event.merged_into for event in events})


def resolve_parents(cluster_ids: Ints, events: Iterable[ClusterEvent]) -> Ints:
    """Map `cluster_ids` to their roots, by the `merged_into` or else `parent_id` of each id's last event."""
    links = {
        event.cluster_id: event.parent_id if event.merged_into is None else event.merged_into
        for event in events
    }
    return _map_to_roots(cluster_ids, links)


def _map_to_roots(cluster_ids: Ints, links: Mapping[int, int | None]) -> Ints:
    distinct_ids, inverse_indices = np.unique(cluster_ids, return_inverse=True)
    root_ids = [follow_links(cluster_id, links.get) for cluster_id in distinct_ids.tolist()]
    return np.array(root_ids, np.int64)[inverse_indices]


def _compute_bcubed_f1(true_labels: Ints, cluster_ids: Ints) -> float:
    """Return the harmonic mean of B-cubed precision and recall over the messages whose true label is not 0.

    An unassigned message is a cluster of one. Chatter (label 0) counts towards the size of its cluster.
    """

    def count_equal_values(values: Ints) -> Ints:
        _, inverse_indices, counts = np.unique(values, return_inverse=True, return_counts=True)
        return counts[inverse_indices]

    predicted_labels = np.where(cluster_ids == UNASSIGNED, -1 - np.arange(len(cluster_ids)), cluster_ids)
    overlaps = count_equal_values(predicted_labels * (true_labels.max() + 1) + true_labels)
    precision, recall = (
        np.mean(overlaps / count_equal_values(labels), where=true_labels > 0)
        for labels in (predicted_labels, true_labels)
    )
    return float(2 * precision * recall / (precision + recall))


def _compute_impurity(true_labels: Ints, predicted_labels: Ints) -> float:
    """Return 1 - purity: the fraction of messages outside their cluster's most common story."""
    if not len(predicted_labels):
        return 0.0
    return float(
        1
        - contingency_matrix(true_labels, predicted_labels, sparse=True).max(axis=0).sum()
        / len(predicted_labels)
    )


def _compute_ami(nmi: float, story_sizes: Ints, cluster_sizes: Ints) -> float:
    if np.isclose(nmi, 1):
        return 1.0
    expected_nmi = (
        _compute_expected_mutual_information(story_sizes, cluster_sizes)
        * 2
        / (entropy(story_sizes) + entropy(cluster_sizes))
    )
    return float((nmi - expected_nmi) / (1 - expected_nmi))


def _compute_expected_mutual_information(story_sizes: Ints, cluster_sizes: Ints) -> float:
    """Compute the expected mutual information of random labellings (Vinh, Epps and Bailey, 2010).

    scikit-learn sums over every story and cluster, which takes minutes for thousands of each. The terms
    depend only on the two sizes, so this sums over the few distinct sizes.
    """
    total = int(story_sizes.sum())
    log_factorial = gammaln(np.arange(total + 1) + 1)

    def compute_log_binomial(n: Ints | int, k: Ints | int) -> Ints:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]  # type: ignore[no-any-return]

    sizes, size_counts = np.unique_counts(cluster_sizes)
    expected = 0.0
    for story_size, story_count in zip(*np.unique_counts(story_sizes), strict=True):
        min_overlaps = np.maximum(1, story_size + sizes - total)
        overlap_counts = np.minimum(story_size, sizes) - min_overlaps + 1
        cluster_size, weight = np.repeat(sizes, overlap_counts), np.repeat(size_counts, overlap_counts)
        overlap = np.arange(overlap_counts.sum()) + np.repeat(
            min_overlaps - (overlap_counts.cumsum() - overlap_counts), overlap_counts
        )
        log_combinations = compute_log_binomial(story_size, overlap) + compute_log_binomial(
            total - story_size, cluster_size - overlap
        )
        probability = np.exp(log_combinations - compute_log_binomial(total, cluster_size))
        information = overlap / total * np.log(total * overlap / (story_size * cluster_size))
        expected += story_count * float(np.sum(weight * probability * information))
    return expected


def _round_score(value: float | np.floating) -> float:
    return round(float(value), _DIGITS) + 0.0
