"""The inputs of the networks, in the order of their weight rows."""

from typing import NamedTuple


class VectorKind(NamedTuple):
    """The source of the vectors, on which the meaning of a cosine depends. A static table is neither."""

    is_hashed: bool = False
    is_sentence: bool = False


class MatchFeatures(NamedTuple):
    """Features of a message and a candidate cluster, whose counts are taken without the message."""

    term_evidence: float
    """Square root of the sum of the terms' log lifts, scaled to a message of REFERENCE_TERM_COUNT terms."""
    cosine: float
    """Cosine of the message's vector and the centroid."""
    rival_term_evidence: float
    """The highest `term_evidence` of the message's other candidates."""
    rival_cosine: float
    """The highest `cosine` of the message's other candidates."""
    keyword_support: float
    """How frequent the message's terms are in the cluster, and how rare outside it."""
    name_support: float
    """The same for the best term that is written as a name."""
    foreign_names: float
    """Log of 1 + the number of the message's names that the cluster lacks."""
    coverage: float
    """Fraction of the message's terms that a member has."""
    weighted_coverage: float
    """The same, weighted by idf and by the number of such members."""
    max_term_share: float
    """The largest fraction of the members that have one of the message's terms."""
    novel_share: float
    """Fraction of the message's terms that are in no cluster."""
    log_term_count: float
    log_name_count: float
    log_size: float
    inverse_size: float
    cohesion: float
    """Mean cosine between the members."""
    log_prior: float
    """It rises with the cluster's share of the recent messages."""
    idle_time: float
    """Log of 1 + the days since the cluster's last member."""
    is_hashed: float
    is_sentence: float


class PairFeatures(NamedTuple):
    """Features of two clusters, from their latest members."""

    word_ratio: float
    """Mean tf-idf similarity between the clusters, divided by that within them. It is 1 for one story."""
    word_cosine: float
    """Square root of the cosine of their mean tf-idf vectors."""
    top_contribution: float
    """Square root of the largest contribution of one term to that cosine."""
    keyword: float
    """How nearly one term occurs in all members of both clusters, and nowhere else."""
    name: float
    """The same, for a term that is written as a name."""
    shared_term: float
    """The largest geometric mean of a term's shares in the two clusters."""
    dominant_term: float
    """The same, weighted by the square root of the term's share of the window."""
    smaller_rival_name: float
    """How nearly a name that the larger cluster lacks is in all members of the smaller, and nowhere else."""
    larger_rival_name: float
    rival_names: float
    """The lower of those two: Chile against Turkey."""
    log_term_count: float
    """Log of the lower of the two mean message lengths."""
    vector_ratio: float
    """Like `word_ratio`, for the cosine of the vectors."""
    cosine: float
    """Cosine of the centroids."""
    smaller_cohesion: float
    larger_cohesion: float
    log_smaller_size: float
    log_larger_size: float
    separation: float
    """Distance between the clusters' mean positions in the stream, relative to their spread."""
    concentration: float
    """How short a span of the stream both are confined to."""
    time_gap: float
    """Log of 1 + the days between their median members."""
    other_language: float
    """Whether their latest members differ in language."""
    is_hashed: float
    is_sentence: float
