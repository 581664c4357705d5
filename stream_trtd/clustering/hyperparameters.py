"""Every tuned number of the streaming method. One set serves every stream; see docs/method.md.

The networks' weights are fitted, and stored in networks/weights.json. Log odds are natural logarithms.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stream_trtd.clustering.networks.features import VectorKind
from stream_trtd.clustering.networks.network import Networks, load_networks
from stream_trtd.window.boilerplate_detection import BoilerplateParameters

MIN_CLUSTER_SIZE = 2
"""A cluster with fewer members is dissolved."""

MIN_STEADY_SIZE = 25
"""From this size, a gap in time counts against a cluster only where it exceeds the members' time span."""

REFERENCE_WINDOW_SIZE = 3600
"""Rows in the pool, and the smallest denominator of a window frequency."""

REFERENCE_TERM_COUNT = 7
"""Message length at which the term evidence has weight 1."""

STALE_AFTER_MS = 60_000
"""Event time after which even a small batch gets a new model and new window statistics."""

BACKGROUND_PRIOR_MESSAGES = 150
"""Messages without any known term that each language's background starts with."""

CORE_TERM_SHARE = 0.25
"""A term in this fraction of a cluster's members represents it in the search for a merge or a parent."""

DOMINANT_TERM_SHARE = 0.1
"""A term in this fraction of the window is a subject of the whole stream."""

COUNT_DISCOUNT = 0.8
"""Subtracted from each term count in a cluster, so that one occurrence is weak evidence."""

LENGTH_POWER = 0.69
"""The term evidence is divided by this power of the message length, since terms are correlated."""

PRIOR_HALF_LIFE = 100
"""Messages after which a member's weight in its cluster's share of the recent messages halves."""

PRIOR_POWER = 1 / 3
"""Candidates are ranked by their terms' lift, multiplied by this power of that share."""

SIZE_PREFERENCE = 0.25
"""Weight of log(size × recent share) in the choice among candidates, so that a fragment does not grow."""

FOREIGN_NAME_PENALTY = 2.5
"""Subtracted in that choice from a candidate that lacks all the message's names: a like event elsewhere."""

IDLE_PENALTY = 1.0
"""Subtracted from a match for each log(1 + idle days): reviving a cluster by mistake prolongs it."""

SCORE_SLOPE, SCORE_OFFSET = 0.72, -0.3
"""A label's log odds of being right are SCORE_SLOPE × its match's + SCORE_OFFSET, by logistic regression."""

COUNT_SMOOTHING = 0.8
"""Added to a term's count in the background, and to its count outside a cluster."""

BOILERPLATE = BoilerplateParameters(
    # A term in a smaller fraction of the messages is not tested.
    min_share=0.01,
    # A companion, or a position at the end, is constant if this fraction of a term's messages have it.
    constant_share=0.67,
    # The limit on the squared distance between messages with and without a term, over the chance similarity.
    max_distance=0.25,
    # The limit on the similarity of the messages that end with a term which is not a name.
    max_footer_similarity=0.07,
)


class BurstParameters(NamedTuple):
    min_significance: float = 12.0
    """Log-likelihood ratio at which a rise is a burst."""
    min_rate_ratio: float = 2.0
    """The null hypothesis allows a term this multiple of its background rate, since real rates fluctuate."""
    surge_ratio: float = 4.0
    """The same for an announced story, against its rate since the announcement."""
    min_sources: int = 5
    """A burst needs this many messages that differ in both author and wording."""


@dataclass(frozen=True)
class Hyperparameters:
    networks: Networks = field(default_factory=load_networks)
    vector_kind: VectorKind = VectorKind()  # noqa: RUF009
    bursts: BurstParameters = BurstParameters()  # noqa: RUF009

    label_log_odds: float = -1.0
    """A message gets a label from these log odds on."""
    member_log_odds: float = 0.4
    """From these it becomes a member, and so changes the cluster."""
    confident_log_odds: float = 1.5
    """Below these it stays in the pool, where it can seed a cluster."""
    merge_log_odds: float = 0.0
    """Two clusters merge above these log odds of the merge network."""
    parent_log_odds: float = 0.0
    """A cluster is linked to a parent above these log odds of the parent network."""
    parent_hysteresis: float = 0.5
    """Added to the log odds of the current parent, so that a link does not flap."""
    steady_parent_bonus: float = 2.0
    """Added for a parent older than `idle_days`, so that a subject keeps its root when it subdivides."""
    active_cluster_count: int = 30
    """A message can match this many of the busiest clusters by its vector alone; see `with_vectors`."""
    mean_prior: float = 300.0
    """Weight of the initial value of a mean vector, in messages."""

    delta: float = 0.09
    """TRTD's δ: the minimum frequency of an affiliate relative to its seed."""
    theta: float = 0.52
    """TRTD's θ: the minimum fraction of an affiliate's messages that contain its seed."""
    min_pair_significance: float = 9.4
    """Minimum negative log probability of a pair's count for it to be an edge of TRTD's graph."""

    rival_share: float = 0.45
    """Two clusters are rivals if each has a name in this fraction of its members that the other lacks.

    A cluster that shares a name as strongly with an announced story is a part of it."""
    recent_members: int = 200
    """A cluster is compared and named by this many of its latest members, which bounds the cost."""
    review_share: float = 0.2
    """A cluster is tested for a merge when this fraction of it is new, and renamed at twice that.

    Window statistics are updated when this fraction of the window is new, or earlier at a low rate."""
    sampled_seconds: float = 48
    """Under load the learner samples, so that a full window spans at least this long."""

    merged_share: float = 0.2
    """An id resolves to another only if this fraction of its peak members moved there."""
    merge_similarity: float = 0.3
    """It also needs this cosine between the lifetime terms of the two."""
    drift_similarity: float = 0.2
    """An id retires when the cosine of its current and its lifetime terms is below this."""

    idle_days: float = 4
    """A cluster expires when it has been idle for this many days, and for `idle_gaps` of its mean gaps."""
    idle_gaps: float = 6

    def with_vectors(self, vector_kind: VectorKind, is_builtin: bool) -> "Hyperparameters":
        """Return a copy for `vector_kind`. Hashed vectors of texts that share no term are similar only by
        chance, and a model of the user's choice may match translations, which share none."""
        factor = 0 if vector_kind.is_hashed else 1 if is_builtin else 10
        return replace(self, vector_kind=vector_kind, active_cluster_count=factor * self.active_cluster_count)

    def with_breadth(self, breadth: float) -> "Hyperparameters":
        """Return a copy that merges more readily, and creates less readily, if `breadth` is above 1."""
        shift = math.log2(breadth)
        return replace(
            self,
            merge_log_odds=self.merge_log_odds - shift,
            confident_log_odds=self.confident_log_odds - shift,
        )
