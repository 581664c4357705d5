"""The inputs to matching other than the inverted index."""

from typing import NamedTuple

from stream_trtd.clustering.networks.network import Floats32
from stream_trtd.numeric.arrays import Bools, Floats, Ints


class MatchWeights(NamedTuple):
    frequencies: Ints
    """Per term, its document frequency in the window; 0 for boilerplate, which matching skips."""
    background_rates: Floats
    """Per term, its long-term frequency per message."""
    name_votes: Ints
    """Per term, positive if it is written as a name."""
    is_link: Bools
    """Per term. A shared link is evidence for a match, and any other link is none against it."""
    message_count: int
    priors: Floats
    """Per slot, its share of the recent messages to the power PRIOR_POWER, or 0 if it cannot match."""
    idle_times: Floats
    """Per slot, the log of 1 + the days since its last member, beyond any that MIN_STEADY_SIZE excuses."""
    active_slots: Ints
    """The slots that a message can match by its vector alone."""
    network: Floats32
    is_hashed: bool
    is_sentence: bool
    """With `is_hashed`, the fields of `VectorKind`."""
