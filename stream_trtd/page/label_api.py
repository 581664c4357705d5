"""`POST /api/label`: labels the texts of a request with the latest model, and does not train on them."""

import threading
from collections.abc import Callable
from functools import cached_property

import msgspec
import numpy as np

from stream_trtd.clustering.model import Model
from stream_trtd.clustering.results import REASONS, UNASSIGNED
from stream_trtd.monitoring.http_server import HttpRequest
from stream_trtd.numeric.arrays import Floats
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor

MAX_BODY_BYTES = 4 * 2**20
MAX_TEXT_COUNT = 1000


class RequestError(Exception):
    """A rejected request, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class _LabelRequest(msgspec.Struct, forbid_unknown_fields=True):
    texts: list[str]
    vectors: list[list[float]] | None = None


class _TextLabel(msgspec.Struct, omit_defaults=True):
    cluster_id: int | None
    name: str | None = None
    score: float | None = None
    reason: str | None = None


class LabelResponse(msgspec.Struct):
    model: int
    labels: list[_TextLabel]


class LabelApi:
    """Thread-safe. Requests are labelled one at a time."""

    def __init__(self, settings: ClusterSettings, get_model: Callable[[], tuple[Model, int] | None]) -> None:
        """`get_model` returns an immutable model and the length of its input vectors (0 if none), or None."""
        self._settings, self._get_model = settings, get_model
        self._lock = threading.Lock()

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        """An extractor is not thread-safe, so the labeller's is not shared."""
        return FeatureExtractor(self._settings)

    def label_request(self, request: HttpRequest) -> LabelResponse:
        """Return one label for each text in the body of `request`, or raise RequestError."""
        body = _parse_request(request)
        if (current := self._get_model()) is None:
            raise RequestError(503, "the daemon is starting")
        model, vector_length = current
        if not body.texts:
            return LabelResponse(model.version, [])
        vectors = _validate_vectors(body, vector_length)
        with self._lock:
            assignments = model.label_messages(self._extractor.extract_features(body.texts, vectors))
        columns = (
            assignments.cluster_ids.tolist(),
            assignments.names,
            assignments.scores.round(3).tolist(),
            assignments.reasons.tolist(),
        )
        labels = [
            _TextLabel(None, reason=REASONS[reason])
            if cluster_id == UNASSIGNED
            else _TextLabel(cluster_id, name, score)
            for cluster_id, name, score, reason in zip(*columns, strict=True)
        ]
        return LabelResponse(model.version, labels)


def _parse_request(request: HttpRequest) -> _LabelRequest:
    length = request.headers.get("Content-Length", "")
    if not (length.isascii() and length.isdecimal() and len(length) < 20):
        raise RequestError(411, "the request must have a valid Content-Length header")
    if int(length) > MAX_BODY_BYTES:
        raise RequestError(413, f"the body has {int(length):,} bytes, and the limit is {MAX_BODY_BYTES:,}")
    try:
        body = msgspec.json.decode(request.read_body(int(length)), type=_LabelRequest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise RequestError(400, f'the body must be JSON of the form {{"texts": ["..."]}}: {error}') from None
    if len(body.texts) > MAX_TEXT_COUNT:
        raise RequestError(413, f"there are {len(body.texts):,} texts, and the limit is {MAX_TEXT_COUNT:,}")
    return body


def _validate_vectors(body: _LabelRequest, vector_length: int) -> Floats | None:
    if body.vectors is None:
        return None
    if not vector_length:
        raise RequestError(400, "vectors must be omitted: the model has learned none from vector_field")
    if len(body.vectors) != len(body.texts) or any(len(vector) != vector_length for vector in body.vectors):
        raise RequestError(400, f"vectors must have one row of {vector_length} numbers for each text")
    with np.errstate(over="ignore"):
        vectors = np.array(body.vectors, np.float32)
    if not np.isfinite(vectors).all():
        raise RequestError(400, "vectors must contain only numbers within the range of float32")
    return vectors
