"""Migrates snapshot parts from format 1 to the current format. Features are recomputed on restore."""

from collections.abc import Mapping

import msgspec
import numpy as np

from stream_trtd.clustering.index.centering import Centering
from stream_trtd.clustering.index.deletion_index import KEYS_PER_MESSAGE
from stream_trtd.clustering.index.inverted_index import NO_SLOT
from stream_trtd.clustering.lifecycle.edit_constraints import EditConstraints
from stream_trtd.clustering.lifecycle.metadata import ClusterMetadata
from stream_trtd.clustering.lifecycle.watermark import Watermark
from stream_trtd.clustering.model import Thresholds
from stream_trtd.clustering.results import WindowStats
from stream_trtd.clustering.snapshot.writer import (
    MembershipBlock,
    SnapshotHeader,
    StoredPane,
    get_membership_block_range,
    get_pane_range,
    get_slot_block_range,
)
from stream_trtd.clustering.state import UpdateProgress
from stream_trtd.serialization.codec import pack_ints, read_part, serialize, unpack_ints
from stream_trtd.text.features import StoredFeatures
from stream_trtd.text.tokenization.term_batch import StoredTerms


class _FormatProbe(msgspec.Struct):
    fingerprint: str | None = None


class _HeaderV1(msgspec.Struct):
    version: int
    stats: WindowStats
    rules: Thresholds
    priors: bytes
    next_id: int
    first: int
    messages: int
    boilerplate: list[str]


class _PaneV1(msgspec.Struct):
    times: bytes
    texts: list[str]


class _ClusterMetadataV1(ClusterMetadata):
    departed: int = 0


def is_format_1(parts: Mapping[str, bytes]) -> bool:
    return read_part(parts, "header", _FormatProbe).fingerprint is None


def migrate_parts(parts: Mapping[str, bytes]) -> dict[str, bytes]:
    old_header, migrated_parts, watermark = read_part(parts, "header", _HeaderV1), dict(parts), Watermark()
    no_features = StoredFeatures(StoredTerms(), b"", 0)
    for number in get_pane_range(old_header.first, old_header.messages):
        pane = read_part(parts, f"pane/{number}", _PaneV1)
        # Format 1 stored the records' raw timestamps, including outliers.
        times = pack_ints(watermark.assign_timestamps(unpack_ints(pane.times))[0])
        migrated_parts[f"pane/{number}"] = serialize(
            StoredPane(no_features, times, pane.texts, keys=bytes(KEYS_PER_MESSAGE * len(times)))
        )

    slot_count = len(old_header.priors) // 8
    slot_counters = np.zeros((4, slot_count), np.int64)
    totals = slot_counters[0]
    for number in get_membership_block_range(old_header.first, old_header.messages):
        membership_block = read_part(parts, f"places/{number}", MembershipBlock)
        member_slots, (_, overflow_slots, counts, _) = (
            unpack_ints(membership_block.slots, 4),
            map(unpack_ints, membership_block.surplus),
        )
        np.add.at(totals, member_slots[member_slots != NO_SLOT], 1)
        np.add.at(totals, overflow_slots[overflow_slots != NO_SLOT], counts[overflow_slots != NO_SLOT])
    for number in get_slot_block_range(slot_count):
        for slot, metadata in read_part(parts, f"clusters/{number}", dict[int, _ClusterMetadataV1]).items():
            totals[slot] += metadata.departed

    header = SnapshotHeader(
        "format 1",
        old_header.version,
        old_header.stats,
        Thresholds(sample_share=old_header.rules.sample_share),
        old_header.next_id,
        old_header.first,
        old_header.messages,
        counted_for_copies=0,
        clock=watermark,
        progress=UpdateProgress(
            groups=old_header.stats.groups, predicted=old_header.stats.clusters_predicted
        ),
        boilerplate=old_header.boilerplate,
        slots=slot_count,
        by_slot=pack_ints(slot_counters.ravel()),
        waiting=[],
    )
    added_parts = {
        "header": header,
        "centre": Centering.create_empty(0).to_stored(),
        "precedents": EditConstraints(),
    }
    return migrated_parts | {name: serialize(part) for name, part in added_parts.items()}
