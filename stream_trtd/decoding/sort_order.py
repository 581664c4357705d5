"""Detection of the sort order of timestamps by Kendall's tau, which is robust to a few outliers."""

import numpy as np

from stream_trtd.numeric.arrays import Ints

_MAX_SAMPLE_SIZE = 512
_MIN_KENDALL_TAU = 0.25
"""The absolute value of Kendall's tau above which timestamps count as sorted."""


class TimeSample:
    """An evenly spaced sample of at most `_MAX_SAMPLE_SIZE` timestamps from a stream of any length."""

    def __init__(self) -> None:
        self.seen_count = 0
        self._stride = 1
        self._times: Ints = np.zeros(0, np.int64)

    def add_times(self, times: Ints) -> None:
        self._times = np.concatenate([self._times, times[-self.seen_count % self._stride :: self._stride]])
        self.seen_count += len(times)
        while len(self._times) > _MAX_SAMPLE_SIZE:
            self._times, self._stride = self._times[::2], self._stride * 2

    def compute_direction(self) -> int:
        """Return 1 for oldest first, -1 for newest first and 0 for unsorted, by Kendall's tau."""
        count = len(self._times)
        net_concordant_pairs = int(np.triu(np.sign(self._times - self._times[:, None])).sum())
        return (
            int(np.sign(net_concordant_pairs))
            if abs(net_concordant_pairs) > _MIN_KENDALL_TAU * count * (count - 1) / 2
            else 0
        )


def is_newest_first(times: Ints) -> bool:
    if not np.count_nonzero(times[1:] < times[:-1]):
        return False
    sample = TimeSample()
    sample.add_times(times)
    return sample.compute_direction() < 0
