"""Size limits on the example messages and term graph that the page stores per cluster."""

import heapq
from collections.abc import Iterable, Mapping

from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import Cluster, ClusterExample, TermLink
from stream_trtd.text.tokenization.display_text import to_display_texts

MAX_EXAMPLES = 3
_MAX_EXAMPLE_BYTES = 400
_MAX_LINKS = 24


def format_examples(texts: Iterable[str]) -> list[str]:
    """Return the display form of each of `texts`, truncated to `_MAX_EXAMPLE_BYTES`."""
    return list(map(_truncate_text, to_display_texts(list(texts))))


def find_first_message(cluster: Cluster, first_messages: Mapping[str, ClusterExample]) -> ClusterExample:
    """Return the entry of `first_messages` for `cluster`, formatted for display, or else an empty example."""
    if not cluster.example_ids or (example := first_messages.get(cluster.example_ids[0])) is None:
        return ClusterExample((), "")
    return ClusterExample(example.keys, *format_examples([example.text]))


def get_top_term_links(learner: Learner, cluster_id: int) -> list[TermLink]:
    return heapq.nlargest(_MAX_LINKS, learner.build_term_graph(cluster_id), key=lambda link: link.count)


def _truncate_text(text: str) -> str:
    prefix = text[:_MAX_EXAMPLE_BYTES].encode()[:_MAX_EXAMPLE_BYTES].decode(errors="ignore")
    return text if len(prefix) == len(text) else prefix + "…"
