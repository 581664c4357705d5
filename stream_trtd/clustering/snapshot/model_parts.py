"""Converts a model to and from its serialized parts, of which consecutive versions share most entries."""

from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.clustering.index.centering import Centering, StoredCentering
from stream_trtd.clustering.index.inverted_index import InvertedIndex
from stream_trtd.clustering.index.match_weights import MatchWeights
from stream_trtd.clustering.model import Model, Thresholds
from stream_trtd.clustering.networks.features import MatchFeatures, VectorKind
from stream_trtd.clustering.networks.network import UNIT_COUNT
from stream_trtd.clustering.pins.pin_index import PinIndex, StoredPinIndex
from stream_trtd.clustering.results import WindowStats
from stream_trtd.clustering.snapshot.model_columns import ModelColumns
from stream_trtd.numeric.arrays import CsrRows, Ints
from stream_trtd.serialization.codec import deserialize, require_valid, serialize, wrap_decode_errors
from stream_trtd.text.tokenization.term_hashing import TermIdMap

_TERM_COLUMNS = "keys", "frequencies", "background_rates", "is_name", "is_link", "lengths"
_SLOT_COLUMNS = "priors", "idle_times", "squared_norms", "is_active"


class ModelParts(NamedTuple):
    columns: ModelColumns
    header: bytes
    """A zstd frame with the rest of the model. It has the cluster names, and `columns` has no text."""


class _ModelHeader(msgspec.Struct):
    version: int
    stats: WindowStats
    thresholds: Thresholds
    vector_kind: VectorKind
    message_count: int
    names: list[str | None]
    centering: StoredCentering
    pins: StoredPinIndex | None


def split_model(model: Model) -> ModelParts:
    inverted_index, weights = model.inverted_index, model.weights
    keys, term_ids = model.term_ids.items()
    # Omit terms that are in no cluster: they match like unknown terms. Boilerplate and names do not.
    is_informative = (inverted_index.lengths[term_ids] > 0) | (weights.frequencies[term_ids] == 0)
    is_informative |= weights.name_votes[term_ids] > 0
    keys, term_ids = keys[is_informative], term_ids[is_informative]

    def scatter_by_term_id(values: Ints, dtype: str) -> Ints:
        column = np.zeros(term_ids.max(initial=-1) + 1, dtype)
        column[term_ids] = values
        return column

    lengths = scatter_by_term_id(inverted_index.lengths[term_ids], "i4")
    offsets = inverted_index.starts[: len(lengths)] - (np.cumsum(lengths) - lengths)
    entries = np.repeat(offsets, lengths) + np.arange(lengths.sum())
    arrays = {
        "keys": scatter_by_term_id(keys, "i8"),
        "frequencies": scatter_by_term_id(weights.frequencies[term_ids], "i4"),
        "background_rates": scatter_by_term_id(weights.background_rates[term_ids].view("i4"), "i4"),
        "is_name": scatter_by_term_id(weights.name_votes[term_ids].clip(0, 1), "i1"),
        "is_link": scatter_by_term_id(weights.is_link[term_ids].view("i1"), "i1"),
        "lengths": lengths,
        "slots": inverted_index.slots[entries],
        "counts": inverted_index.counts[entries],
        "sizes": inverted_index.sizes.astype("i4"),
        "centroids": inverted_index.centroids.flatten(),
        "priors": weights.priors.astype("f8").view("i8"),
        "idle_times": weights.idle_times.astype("f8").view("i8"),
        "squared_norms": inverted_index.squared_norms.copy(),
        "is_active": np.bincount(weights.active_slots, minlength=len(weights.priors)).astype("i1"),
        "network": weights.network.flatten().view("i4"),
        "ids": model.ids.copy(),
    }
    header = _ModelHeader(
        model.version,
        model.stats,
        model.thresholds,
        VectorKind(weights.is_hashed, weights.is_sentence),
        weights.message_count,
        model.names.tolist(),
        model.centering.to_stored(),
        model.pins.to_stored() if model.pins else None,
    )
    return ModelParts(ModelColumns(model.version, arrays), serialize(header))


def join_model(parts: ModelParts) -> Model:
    """Return the model of `parts`, or raise `StateError` if they are inconsistent."""
    arrays = parts.columns.arrays
    with wrap_decode_errors("the model"):
        header = deserialize(parts.header, _ModelHeader)
        _validate_parts(header, parts.columns)
        lengths, sizes = arrays["lengths"].astype(np.int64), arrays["sizes"].astype(np.int64)
        (postings := CsrRows.from_lengths(lengths, arrays["slots"])).check_bounds(len(sizes))
        centering = Centering.from_stored(header.centering)
        centroids = arrays["centroids"].reshape(len(sizes), centering.dimensions)
        network = arrays["network"].view(np.float32).reshape(len(MatchFeatures._fields) + 1, UNIT_COUNT)
        pins = PinIndex.from_stored(header.pins, *centroids.shape) if header.pins else None
    inverted_index = InvertedIndex.create_empty()._replace(
        starts=postings.indptr,
        lengths=lengths,
        slots=postings.indices,
        counts=arrays["counts"],
        sizes=sizes,
        squared_norms=arrays["squared_norms"],
        centroids=centroids,
    )
    weights = MatchWeights(
        arrays["frequencies"].astype(np.int64),
        arrays["background_rates"].view(np.float32),
        arrays["is_name"],
        arrays["is_link"].astype(np.bool_),
        header.message_count,
        arrays["priors"].view(np.float64),
        arrays["idle_times"].view(np.float64),
        np.flatnonzero(arrays["is_active"]),
        network,
        *header.vector_kind,
    )
    term_ids, used_ids = TermIdMap(), np.flatnonzero(arrays["keys"])
    term_ids.add(arrays["keys"][used_ids], used_ids)
    return Model(
        header.version,
        header.stats,
        header.thresholds,
        term_ids,
        centering,
        inverted_index,
        weights,
        arrays["ids"],
        np.array(header.names, object),
        pins,
    )


def read_header_version(header: bytes) -> int:
    with wrap_decode_errors("the model"):
        return deserialize(header, _HeaderVersion).version


class _HeaderVersion(msgspec.Struct):
    version: int


def _validate_parts(header: _ModelHeader, columns: ModelColumns) -> None:
    """Check the lengths and indices, since compiled code does no bounds checking."""
    arrays, slot_count = columns.arrays, len(columns.arrays["sizes"])
    require_valid(
        header.version == columns.version,
        f"the header has version {header.version}, and the columns have {columns.version}",
    )
    require_valid(len({len(arrays[name]) for name in _TERM_COLUMNS}) == 1, "term columns differ in length")
    require_valid(
        len(arrays["counts"]) == len(arrays["slots"]),
        f"the inverted index has {len(arrays['counts'])} counts for {len(arrays['slots'])} entries",
    )
    require_valid(
        slot_count == len(arrays["ids"]) - 1 == len(header.names) - 1
        and all(len(arrays[name]) == slot_count for name in _SLOT_COLUMNS),
        f"slot columns, ids or names do not match the slot count {slot_count}",
    )
