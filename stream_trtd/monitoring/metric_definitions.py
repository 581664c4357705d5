"""The name, type, help text and labels of every Prometheus metric."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

METRIC_PREFIX = "stream_trtd_"


@dataclass(frozen=True)
class MetricDefinition:
    kind: Literal["counter", "gauge", "histogram"]
    description: str
    labels: tuple[str, ...] = ()


class Metric(Enum):
    MESSAGES_TOTAL = MetricDefinition(
        "counter", "Input records, by outcome and reason.", ("outcome", "reason")
    )
    LAG_MESSAGES = MetricDefinition(
        "gauge", "Input records not yet labelled, by owned partition.", ("topic", "partition")
    )
    BLOCKED_SECONDS = MetricDefinition(
        "gauge", "Time that a producer's open transaction has blocked a partition.", ("topic", "partition")
    )
    OUTPUT_BLOCKED_SECONDS = MetricDefinition(
        "gauge", "Time that an open transaction has hidden output from consumers.", ("topic", "partition")
    )
    LABEL_LATENCY_SECONDS = MetricDefinition(
        "histogram", "Time from a record's timestamp to its committed label."
    )
    STAGE_SECONDS_TOTAL = MetricDefinition("counter", "Wall time spent in each stage.", ("stage",))
    BATCHES_TOTAL = MetricDefinition("counter", "Batches of labels committed.")

    WINDOW_MESSAGES = MetricDefinition("gauge", "Messages in the window.")
    WINDOW_TERMS = MetricDefinition("gauge", "Distinct terms in the window.")
    WINDOW_PAIRS = MetricDefinition("gauge", "Distinct pairs of terms in the window.")
    WINDOW_SAMPLED_RATIO = MetricDefinition("gauge", "Fraction of messages sampled into the window.")
    WINDOW_CHATTER = MetricDefinition(
        "gauge", "1 while the count model takes the window for mostly chatter, else 0."
    )
    TERM_GROUPS = MetricDefinition("gauge", "TRTD term groups in the window.")
    CLUSTERS_FOUND = MetricDefinition("gauge", "Clusters with at least five messages in the window.")
    CLUSTERS_PREDICTED = MetricDefinition(
        "gauge", "Cluster count that the count model predicts; absent outside its range."
    )
    CLUSTER_EVENTS_TOTAL = MetricDefinition(
        "counter", "Cluster events that this instance published.", ("event",)
    )
    TOP_CLUSTER_MESSAGES = MetricDefinition(
        "gauge", "A top cluster's messages in the window.", ("cluster_id", "name")
    )
    TOP_CLUSTER_TREND = MetricDefinition(
        "gauge", "A top cluster's current rate divided by its past rate.", ("cluster_id", "name")
    )
    BREAKING_STORY = MetricDefinition(
        "gauge", "1 for five minutes after a story breaks.", ("cluster_id", "name")
    )
    MODEL_VERSION = MetricDefinition("gauge", "Version of the model in use.")
    MODEL_AGE_SECONDS = MetricDefinition(
        "gauge", "Time since this instance loaded the current model version."
    )

    ROLE = MetricDefinition("gauge", "1 for each role that this instance holds, else 0.", ("role",))
    READY = MetricDefinition("gauge", "1 once state is restored, as /readyz reports.")
    HEALTHY = MetricDefinition("gauge", "1 while every loop makes progress, as /healthz reports.")
    REBALANCES_TOTAL = MetricDefinition("counter", "Changes to this instance's partition assignment.")
    ABORTED_TRANSACTIONS_TOTAL = MetricDefinition(
        "counter", "Transactions aborted; their records are reprocessed."
    )
    BROKER_ERRORS_TOTAL = MetricDefinition("counter", "Calls to the broker that failed and were retried.")
    EXPIRED_MESSAGES_TOTAL = MetricDefinition(
        "counter", "Input records that retention deleted before they were read."
    )
    TRUNCATED_MESSAGES_TOTAL = MetricDefinition(
        "counter", "Input records that the broker lost after they were read."
    )
    BUILD_INFO = MetricDefinition("gauge", "Always 1; the label gives the release.", ("version",))

    @property
    def full_name(self) -> str:
        return METRIC_PREFIX + self.name.lower()
