"""Settings of the `count` command."""

from dataclasses import dataclass
from typing import Literal

from stream_trtd.settings.base import define_setting
from stream_trtd.settings.clustering import ClusterSettings, CountModelSettings


@dataclass(frozen=True)
class CountSettings(CountModelSettings):
    """Count model"""

    count_kernel: Literal["linear", "quadratic"] = define_setting(
        "quadratic", "kernel that `count train` fits"
    )
    count_stages: int = define_setting(
        2, "with 2, an SVM first decides between one cluster and several", low=1, high=2
    )
    count_epsilon: float = define_setting(
        0.3,
        "error in log count that the SVR ignores; larger generalizes better to other streams",
        low=0,
        high=1,
    )
    count_windows: int = define_setting(300, "windows to sample from each labelled file", low=10, high=5000)
    count_largest_window: int = define_setting(
        ClusterSettings.window_max_messages, "maximum messages in a sampled window", low=50
    )
    count_seed: int = define_setting(0, "random seed for sampling windows", low=0)
