"""Who wrote a story's messages, and what enough of them wrote or shared for it to be published."""

import re
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from stream_trtd.clustering.descriptions.examples import select_examples
from stream_trtd.clustering.index import deletion_index
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata, ExampleMessage
from stream_trtd.clustering.naming.titles import MIN_SOURCE_COUNT, select_title
from stream_trtd.clustering.results import StoryDescription
from stream_trtd.clustering.state import LearnerState
from stream_trtd.numeric.arrays import CsrRows, Ints
from stream_trtd.text.tokenization.display_text import to_display_texts

_TITLE_SAMPLE_SIZE = 64
_LINK_COUNT = 3
_RETWEETED_ACCOUNT = re.compile(r"T(?<=\b[RM]T):? ?@(\w+)")
_get_writer_keys = itemgetter(
    deletion_index.QUOTED_AUTHOR_COLUMN,
    deletion_index.QUOTED_ID_COLUMN,
    deletion_index.ORIGINAL_AUTHOR_COLUMN,
    deletion_index.ORIGINAL_ID_COLUMN,
    deletion_index.AUTHOR_COLUMN,
)
"""A text is attributed to its first key among these: a repost or a quote repeats another person's words."""


def compute_title(
    state: LearnerState, rows: Ints, metadata: ClusterMetadata, sample_size: int
) -> tuple[str, list[int]]:
    """Return a title for `rows` or "", and `MIN_SOURCE_COUNT` rows by different writers that contain it.

    The sample is spread evenly over `rows`, so that it represents the story's bulk and not its last posts.
    """
    if len(rows) > sample_size:
        rows = rows[np.arange(sample_size) * len(rows) // sample_size]
    texts_by_row: dict[int, str] = {}
    seen_sources: set[int | str] = set()
    row_list = rows.tolist()
    raw_texts = list(map(state.texts.__getitem__, row_list))
    columns = row_list, state.keys.values[rows].tolist(), raw_texts, to_display_texts(raw_texts)
    for row, keys, raw_text, text in zip(*columns, strict=True):
        # Without an author, identical texts may be one person's, so they count once.
        sources: list[int | str] = [next(filter(None, _get_writer_keys(keys)), 0) or text.lower()]
        if id_key := keys[deletion_index.ID_COLUMN]:
            sources.append(id_key)
        if "@" in raw_text and (retweet := _RETWEETED_ACCOUNT.search(raw_text)):
            sources.append(f"@{retweet[1].lower()}")
        if seen_sources.isdisjoint(sources):
            texts_by_row[row] = text
        seen_sources.update(sources)
    title = select_title(list(texts_by_row.values()), metadata.words)
    if title is None:
        return "", []
    source_rows = list(texts_by_row)
    return title.text, [source_rows[index] for index in title.message_indices[:MIN_SOURCE_COUNT]]


def describe_story(state: LearnerState, slots: Sequence[int], until: int | None) -> StoryDescription:
    """Describe the current members of `slots`, the first of which is the story's root.

    Authors are counted only up to the event time `until`, if it is given.
    """
    rows = np.flatnonzero(np.isin(state.membership.slots, slots))
    all_metadata = [state.registry.metadata_by_slot[slot] for slot in slots]
    root = all_metadata[0]
    copy_sources = group_copy_sources(state).take_rows(np.array(slots)).indices
    [examples] = select_examples(state, np.array(slots[:1]))
    return StoryDescription(
        compute_title(state, rows, root, _TITLE_SAMPLE_SIZE)[0] or root.title,
        count_authors(
            state, rows if until is None else rows[state.window.times[rows] <= until], copy_sources
        ),
        get_example_ids(min(all_metadata, key=lambda metadata: metadata.id), examples),
        find_top_links(state, rows),
    )


def group_copy_sources(state: LearnerState) -> CsrRows:
    """Return, per slot, the source keys of the duplicates that have no window row."""
    overflow = state.overflow
    panes, offsets, keys = *overflow.copies.values[:, :2].T, overflow.copies.values[:, 2:]
    slots = overflow.slots[np.searchsorted(overflow.panes, panes) + offsets]
    sources = deletion_index.get_source_keys(keys, np.zeros(len(keys), np.int64))
    indices = np.flatnonzero((sources != 0) & (slots >= 0))
    indices = indices[np.argsort(slots[indices], kind="stable")]
    return CsrRows(
        np.searchsorted(slots[indices], np.arange(len(state.membership.sizes) + 1)), sources[indices]
    )


def count_authors(state: LearnerState, rows: Ints, copy_sources: Ints) -> int:
    return len({*state.get_source_keys(rows).tolist(), *copy_sources.tolist()})


def find_top_links(state: LearnerState, rows: Ints) -> list[str]:
    """Return the links in `rows` with the most authors, of those with at least `MIN_SOURCE_COUNT`."""
    sources_by_link: dict[str, set[int]] = defaultdict(set)
    for row, source in zip(rows.tolist(), state.get_source_keys(rows).tolist(), strict=True):
        for link in state.row_metadata.links[row]:
            sources_by_link[link].add(source)
    links = [link for link, sources in sources_by_link.items() if len(sources) >= MIN_SOURCE_COUNT]
    return sorted(links, key=lambda link: -len(sources_by_link[link]))[:_LINK_COUNT]


def get_example_ids(metadata: ClusterMetadata, examples: list[ExampleMessage]) -> list[str]:
    """Return the distinct ids of the cluster's first message and of `examples`."""
    return list(
        dict.fromkeys(filter(None, [metadata.first_message_id, *(example.id for example in examples)]))
    )
