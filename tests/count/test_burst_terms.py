import math

import numpy as np
import pytest

from stream_trtd.count.burst_terms import compute_burst_scores
from stream_trtd.numeric.arrays import CsrRows


def compute_score(term_rows, row_count=6400):
    has_term = np.isin(np.arange(row_count), term_rows)
    rows = CsrRows.from_lengths(has_term, np.zeros(has_term.sum(), np.int32))
    return compute_burst_scores(rows, np.array([has_term.sum()]))[0]


def test_score_is_likelihood_ratio_of_best_interval():
    assert compute_score(range(300, 400, 10)) == pytest.approx(10 * math.log(64))
    assert compute_score([*range(300, 400, 10), 6000]) == pytest.approx(
        10 * math.log(10 / (11 / 64)) + math.log(1 / (11 * 63 / 64))
    )


@pytest.mark.parametrize("term_rows", [range(0, 6400, 100), range(4), ()], ids=["uniform", "rare", "absent"])
def test_term_without_burst_scores_zero(term_rows):
    assert compute_score(term_rows) == 0
