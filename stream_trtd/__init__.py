"""Online topic clustering for streams of short texts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stream_trtd.api.clusterer import StreamClusterer
    from stream_trtd.api.results import Label, Report
    from stream_trtd.api.trtd_estimator import TRTD
    from stream_trtd.clustering.results import Cluster, ClusterEvent
    from stream_trtd.trends.cluster_table import ClusterInfo, ClusterTable

__all__ = [
    "TRTD",
    "Cluster",
    "ClusterEvent",
    "ClusterInfo",
    "ClusterTable",
    "Label",
    "Report",
    "StreamClusterer",
]

# Imported on first use, so that the command line starts without NumPy or scikit-learn.
_MODULES = {
    "TRTD": "api.trtd_estimator",
    "Cluster": "clustering.results",
    "ClusterEvent": "clustering.results",
    "ClusterInfo": "trends.cluster_table",
    "ClusterTable": "trends.cluster_table",
    "Label": "api.results",
    "Report": "api.results",
    "StreamClusterer": "api.clusterer",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
