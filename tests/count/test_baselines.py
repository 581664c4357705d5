"""Sanity checks of the DBLP benchmark's baselines, so that comparisons against them are valid."""

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import calinski_harabasz_score
from sklearn.preprocessing import normalize

from benchmarks import count_baselines as baselines


def make_blobs(count, spread=0.05):
    noise = np.random.default_rng(0).normal(0, spread, (20 * count, 20))
    return normalize(np.eye(20)[np.arange(20 * count) % count] + noise)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_each_baseline_finds_clear_clusters(count):
    gram = make_blobs(count) @ make_blobs(count).T
    scatter, heights = baselines.compute_scatters(gram), baselines.compute_merge_heights(gram, "single")

    assert baselines.select_k_by_calinski_harabasz(scatter) == count
    assert baselines.select_k_by_hartigan(scatter) == count
    assert baselines.select_k_by_x_means(gram, 20, np.random.default_rng(0)) == count
    assert baselines.count_at_threshold(heights, baselines.compute_true_threshold(heights, count)) == count


def test_calinski_harabasz_agrees_with_scikit_learn():
    points = make_blobs(3, spread=0.3)
    scores = {
        k: calinski_harabasz_score(points, AgglomerativeClustering(k).fit_predict(points))
        for k in range(2, 60)
    }
    assert baselines.select_k_by_calinski_harabasz(baselines.compute_scatters(points @ points.T)) == max(
        scores, key=scores.get
    )
