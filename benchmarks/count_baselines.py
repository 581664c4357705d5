"""The four unsupervised baselines for choosing the number of clusters in Oyama and Tanaka's paper.

Each takes the Gram matrix of a problem's unit vectors, or a dendrogram made from it.
"""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

HARTIGAN_LIMIT = 10
_EPSILON = 1e-9


def compute_merge_heights(gram, method):
    """Return the merge distances of a hierarchical clustering with linkage `method`, in ascending order."""
    distances = np.sqrt(np.maximum(2 - 2 * squareform(gram, checks=False), 0))
    return linkage(distances, method)[:, 2]


def compute_scatters(gram):
    """Return the within-cluster sums of squares of Ward's partitions into 1, 2, ... n clusters."""
    return np.append(np.cumsum(compute_merge_heights(gram, "ward") ** 2 / 2)[::-1], 0)


def select_k_by_calinski_harabasz(scatter):
    """Return the k in 2..n-1 with the highest variance ratio, or 1 if there are fewer than three items."""
    size = len(scatter)
    if size < 3:
        return 1
    k, within_scatter = np.arange(2, size), np.maximum(scatter[1:-1], _EPSILON)
    return int(k[np.argmax((scatter[0] - within_scatter) / (k - 1) / (within_scatter / (size - k)))])


def select_k_by_hartigan(scatter):
    """Return the smallest k whose Hartigan index is at most `HARTIGAN_LIMIT`."""
    size = len(scatter)
    gains = (scatter[:-1] / np.maximum(scatter[1:], _EPSILON) - 1) * (size - np.arange(1, size) - 1)
    return int(np.argmax(gains <= HARTIGAN_LIMIT)) + 1


def compute_true_threshold(heights, count):
    """Return the midpoint of the single-linkage thresholds that give `count` clusters."""
    bounds = np.concatenate([[0], heights, [np.sqrt(2)]])
    merges = len(heights) + 1 - count
    return (bounds[merges] + bounds[merges + 1]) / 2


def count_at_threshold(heights, threshold):
    return 1 + int((heights > threshold).sum())


def select_k_by_x_means(gram, dimensions, rng):
    """Return the cluster count after recursively bisecting with k-means while the BIC increases."""
    if len(gram) < 3:
        return 1
    in_first_cluster = _bisect_with_k_means(gram, rng)
    if in_first_cluster.all() or not in_first_cluster.any():
        return 1
    halves = [gram[np.ix_(members, members)] for members in (in_first_cluster, ~in_first_cluster)]
    if _compute_bic(halves, dimensions) <= _compute_bic([gram], dimensions):
        return 1
    return sum(select_k_by_x_means(half, dimensions, rng) for half in halves)


def _bisect_with_k_means(gram, rng, max_iterations=20):
    first_seed, second_seed = rng.choice(len(gram), 2, replace=False)
    in_first_cluster = gram[first_seed] > gram[second_seed]
    for _ in range(max_iterations):
        if in_first_cluster.all() or not in_first_cluster.any():
            break
        weights = np.array(
            [in_first_cluster / in_first_cluster.sum(), ~in_first_cluster / (~in_first_cluster).sum()]
        )
        products = weights @ gram
        distances = (products * weights).sum(axis=1, keepdims=True) - 2 * products
        in_first_cluster, previous_assignment = distances[0] < distances[1], in_first_cluster
        if (in_first_cluster == previous_assignment).all():
            break
    return in_first_cluster


def _compute_bic(grams, dimensions):
    """Return the BIC of spherical Gaussians with a shared variance, as in Pelleg and Moore's x-means."""
    sizes = np.array([len(gram) for gram in grams])
    size, k = sizes.sum(), len(grams)
    scatter = sum(np.trace(gram) - gram.sum() / len(gram) for gram in grams)
    variance = max(scatter, _EPSILON) / (dimensions * (size - k))
    likelihood = sizes @ np.log(sizes / size)
    likelihood -= dimensions / 2 * (size * np.log(2 * np.pi * variance) + size - k)
    return likelihood - k * (dimensions + 1) / 2 * np.log(size)
