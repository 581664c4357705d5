"""Link terms, which pull the messages that share a rare link into one cluster."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import compress

import numpy as np

from stream_trtd.numeric.arrays import CsrRows
from stream_trtd.text.tokenization.term_batch import TermBatch
from stream_trtd.text.tokenization.term_hashing import compute_term_keys

LINK_SPELLING = ""
"""The spelling of every link term, and of no other term. Names and keywords omit these terms."""

_MAX_LINKS = 2
_PREFIXES = ("/", "//")
"""A link has one term per prefix, because TRTD creates a cluster only from terms that occur together."""


def append_link_terms(batch: TermBatch, links: Sequence[tuple[str, ...]]) -> TermBatch:
    """Return `batch` with the terms of each message's first `_MAX_LINKS` `links` after its words.

    A message with no words gets one term, so it can join a cluster but not create one that has no name.
    """
    index_by_term: dict[str, int] = {}
    rows, indices, lengths = [], [], batch.lengths
    for row in compress(range(len(links)), links):
        digests = dict.fromkeys(filter(None, map(_hash_link, links[row][:_MAX_LINKS])))
        terms = [prefix + digest for digest in digests for prefix in _PREFIXES]
        for term in terms if lengths[row] else terms[:1]:
            rows.append(row)
            indices.append(index_by_term.setdefault(term, len(index_by_term)))
    if not rows:
        return batch
    return TermBatch(
        CsrRows.from_pairs(
            np.append(batch.rows.row_indices, np.array(rows, np.int32)),
            np.append(batch.rows.indices, np.array(indices, np.int32) + len(batch.keys)),
            len(batch),
        ),
        np.append(batch.keys, compute_term_keys(index_by_term)),
        np.append(batch.terms, np.array(list(index_by_term), np.object_)),
        np.append(batch.words, np.full(len(index_by_term), LINK_SPELLING, np.object_)),
        np.append(batch.name_votes, np.zeros(len(index_by_term), np.int8)),
    )


def _hash_link(link: str) -> str | None:
    """Hash `link` without its scheme, `www.` and trailing slash. A home page identifies no story: None."""
    address = link.partition("://")[2].removeprefix("www.").rstrip("/")
    return blake2b(address.encode(), digest_size=5).hexdigest() if "/" in address else None
