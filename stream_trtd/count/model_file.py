"""The count model and its file format: versioned JSON, so that loading cannot execute code."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from stream_trtd.count.regression import ClassifierFormula, CountFormula
from stream_trtd.errors import StateError
from stream_trtd.numeric.arrays import Floats

FORMAT = "stream-trtd count model"
VERSION = 2
"""Version 2 adds the optional `chatter` field to version 1."""
MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class CountModel:
    """A fitted formula, its feature names, and the feature and count ranges of its training data."""

    features: tuple[str, ...]
    formula: CountFormula
    low: Floats
    high: Floats
    largest_count: float
    chatter: "ChatterModel | None" = None

    def to_json(self) -> bytes:
        body = _ModelBody.from_model(self)
        file = _ModelFile(FORMAT, VERSION, body.compute_checksum(), body)
        return msgspec.json.format(msgspec.json.encode(file)) + b"\n"

    @staticmethod
    def load(path: str | Path, features: Sequence[str]) -> "CountModel":
        """Load the model at `path`. Raises StateError if it is invalid or uses a name not in `features`."""
        try:
            with open(path, "rb") as file:
                model = _decode_model(file.read(MAX_BYTES + 1)).to_model()
        except OSError as error:
            raise StateError(f"cannot read the count model {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise StateError(f"cannot use {path} as a count model: {error}") from None
        names = set(model.features)
        if model.chatter:
            names.update(model.chatter.detector_features, model.chatter.model.features)
        if unknown_names := ", ".join(map(repr, sorted(names - set(features)))):
            raise StateError(f"the count model {path} has unknown features ({unknown_names}): retrain it")
        return model


@dataclass(frozen=True)
class ChatterModel:
    """The `detector` of windows that are mostly chatter, and the `model` that counts their stories."""

    detector_features: tuple[str, ...]
    detector: ClassifierFormula
    model: CountModel


class _ScaledFeature(msgspec.Struct):
    name: str
    center: float
    scale: Annotated[float, msgspec.Meta(gt=0)]


class _StoredFeature(_ScaledFeature):
    low: float
    high: float


class _ModelBody(msgspec.Struct, omit_defaults=True):
    features: Annotated[list[_StoredFeature], msgspec.Meta(min_length=1)]
    largest_count: float
    log_counts: bool
    several: list[list[float]] | None
    count: list[list[float]]
    chatter: "_ChatterBody | None" = None

    def __post_init__(self) -> None:
        for matrix in (self.count, self.several):
            if matrix is not None:
                _check_matrix_shape(matrix, len(self.features) + 1)

    @staticmethod
    def from_model(model: CountModel) -> "_ModelBody":
        formula = model.formula
        columns = (column.tolist() for column in (formula.center, formula.scale, model.low, model.high))
        return _ModelBody(
            features=[_StoredFeature(*values) for values in zip(model.features, *columns, strict=True)],
            largest_count=float(model.largest_count),
            log_counts=bool(formula.log_counts),
            several=None if formula.several is None else formula.several.tolist(),
            count=formula.count.tolist(),
            chatter=None if model.chatter is None else _ChatterBody.from_model(model.chatter),
        )

    def to_model(self) -> CountModel:
        names, *columns = zip(*map(msgspec.structs.astuple, self.features), strict=True)
        center, scale, low, high = map(np.array, columns)
        several = None if self.several is None else np.array(self.several)
        formula = CountFormula(center, scale, several, np.array(self.count), self.log_counts)
        chatter = None if self.chatter is None else self.chatter.to_model()
        return CountModel(names, formula, low, high, self.largest_count, chatter)

    def compute_checksum(self) -> int:
        """Return the CRC-32 of the parsed values, so that reformatting the file does not invalidate it."""
        return zlib.crc32(json.dumps(msgspec.to_builtins(self)).encode())


class _ChatterBody(msgspec.Struct):
    detector_features: Annotated[list[_ScaledFeature], msgspec.Meta(min_length=1)]
    detector: list[list[float]]
    model: _ModelBody

    def __post_init__(self) -> None:
        _check_matrix_shape(self.detector, len(self.detector_features) + 1)

    @staticmethod
    def from_model(chatter: ChatterModel) -> "_ChatterBody":
        detector = chatter.detector
        columns = chatter.detector_features, detector.center.tolist(), detector.scale.tolist()
        features = [_ScaledFeature(*values) for values in zip(*columns, strict=True)]
        return _ChatterBody(features, detector.matrix.tolist(), _ModelBody.from_model(chatter.model))

    def to_model(self) -> ChatterModel:
        names, center, scale = zip(*map(msgspec.structs.astuple, self.detector_features), strict=True)
        detector = ClassifierFormula(np.array(center), np.array(scale), np.array(self.detector))
        return ChatterModel(names, detector, self.model.to_model())


def _check_matrix_shape(matrix: list[list[float]], dimension: int) -> None:
    if [len(row) for row in matrix] != [dimension] * dimension:
        raise ValueError(f"a stage's matrix must be {dimension} by {dimension}")


class _ModelHeader(msgspec.Struct):
    format: str
    version: int


class _ModelFile(_ModelHeader):
    checksum: int
    model: _ModelBody


def _decode_model(content: bytes) -> _ModelBody:
    if len(content) > MAX_BYTES:
        raise ValueError(f"the file size is over {MAX_BYTES:,} bytes")
    header = msgspec.json.decode(content, type=_ModelHeader)
    if header.format != FORMAT:
        raise ValueError(f"the format field is {header.format!r}, expected {FORMAT!r}")
    if not 1 <= header.version <= VERSION:
        raise ValueError(f"the file has version {header.version}, expected 1 to {VERSION}: retrain the model")
    file = msgspec.json.decode(content, type=_ModelFile)
    if file.checksum != file.model.compute_checksum():
        raise ValueError("the file is corrupt: checksum mismatch")
    return file.model
