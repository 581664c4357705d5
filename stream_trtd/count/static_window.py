"""A window over a fixed batch of messages, for prediction and training without a learner."""

import numpy as np

from stream_trtd.numeric.arrays import CsrRows
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.features import Features
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.window.cooccurrence import TermGraph
from stream_trtd.window.sliding_window import GAMMA, SlidingWindow


def build_static_window(terms: TermBatch) -> tuple[TermGraph, CsrRows]:
    """Return the co-occurrence graph and the rows of a window that contains all messages in `terms`."""
    window = SlidingWindow(ClusterSettings())
    window.add_messages(Features(terms, np.zeros((len(terms), 0), np.int8)), np.zeros(len(terms), np.int64))
    return window.counts.build_graph(GAMMA, len(terms) - len(window)), window.rows
