"""Converts the columns of decoded messages and deletions to the inputs of the extractor and the learner."""

from collections.abc import Sequence

import numpy as np

from stream_trtd.clustering.index.deletion_index import (
    ANY_POSITION,
    AUTHOR_COLUMN,
    ID_COLUMN,
    KEYS_PER_MESSAGE,
    ORIGINAL_AUTHOR_COLUMN,
    ORIGINAL_ID_COLUMN,
    QUOTED_AUTHOR_COLUMN,
    QUOTED_ID_COLUMN,
    Deletions,
)
from stream_trtd.clustering.index.row_metadata import RowMetadata
from stream_trtd.decoding.deletion_keys import hash_authors, hash_ids
from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.numeric.arrays import Ints
from stream_trtd.text.tokenization.language_codes import encode_language_tag


def encode_languages(messages: Messages) -> Ints | None:
    if messages.languages is None:
        return None
    return np.fromiter(map(encode_language_tag, messages.languages), np.int16, len(messages))


def build_row_metadata(messages: Messages) -> RowMetadata:
    is_old = np.zeros(len(messages), np.bool_) if messages.is_old is None else messages.is_old
    return RowMetadata(messages.ids, messages.links or [()] * len(messages), is_old)


def compute_deletion_keys(messages: Messages, author_key: bytes, indices: Ints, scope: str = "") -> Ints:
    """Return a row of keys per message in `indices`, with no record key. Ids match only within `scope`."""
    keys = np.zeros((len(indices), KEYS_PER_MESSAGE), np.int64)

    def select_entries(column: list[str]) -> list[str]:
        return column if len(indices) == len(column) else list(map(column.__getitem__, indices.tolist()))

    for id_column, ids, author_column, authors in (
        (ID_COLUMN, messages.deletion_ids, AUTHOR_COLUMN, messages.authors),
        (ORIGINAL_ID_COLUMN, messages.original_ids, ORIGINAL_AUTHOR_COLUMN, messages.original_authors),
        (QUOTED_ID_COLUMN, messages.quoted_ids, QUOTED_AUTHOR_COLUMN, messages.quoted_authors),
    ):
        if ids and any(ids):
            keys[:, id_column] = hash_ids(select_entries(ids), scope)
        if authors and any(authors):
            keys[:, author_column] = hash_authors(select_entries(authors), author_key)
    return keys


def hash_deletions(
    deletions: Sequence[Deletion], positions: Sequence[int], author_key: bytes, scope: str = ""
) -> Deletions:
    """Convert `deletions`. `positions` holds the number of messages before each in its batch."""
    ids, is_account, is_reversal = zip(*deletions, strict=True)
    keys = hash_ids(ids, scope)
    keys[np.array(is_account)] = hash_authors([item.id for item in deletions if item.is_account], author_key)
    return Deletions(keys, np.where(is_reversal, ~np.array(positions, np.int64), ANY_POSITION))
