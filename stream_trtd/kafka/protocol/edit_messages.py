"""Records of the edits topic: each request is followed by the learner's response, with the same key.

A response is committed with the state that the edit changed, so an answered request is never reapplied.
"""

import math
from typing import NamedTuple

import msgspec

from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.errors import EditError


class EditResponse(msgspec.Struct, frozen=True, omit_defaults=True):
    request_offset: int = msgspec.field(name="answers")
    """The request's offset."""
    rejection_reason: str | None = msgspec.field(default=None, name="refused")
    model: int | None = None
    cluster_id: int | None = None
    """The id of the edited cluster, or of the merge target."""
    name: str | None = None


class EditResponseBatch(NamedTuple):
    """The responses of one commit, with their requests' keys."""

    keys: list[bytes | None]
    responses: list[EditResponse]
    expiry_time: float
    """The earliest expiry of the applied requests, as a Unix time in seconds."""


class _RequestExpiry(msgspec.Struct):
    expires: int | None = None
    """The Unix time in milliseconds after which the learner rejects the request."""


def encode_edit_request(edit: Edit, expiry_time: float) -> bytes:
    """Encode `edit` as a request that expires at the Unix time `expiry_time`, in seconds."""
    return msgspec.json.encode(msgspec.to_builtins(edit) | {"expires": int(1000 * expiry_time)})


def parse_edit_response(record: bytes | None) -> EditResponse | None:
    try:
        return msgspec.json.decode(record or b"", type=EditResponse)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def parse_edit_request(record: bytes) -> tuple[Edit, float]:
    """Return the edit in `record`, and its expiry as a Unix time in seconds, or infinity if it has none."""
    try:
        expiry_ms = msgspec.json.decode(record, type=_RequestExpiry).expires
        return msgspec.json.decode(record, type=Edit), math.inf if expiry_ms is None else expiry_ms / 1000
    except (msgspec.DecodeError, UnicodeError, RecursionError, OverflowError):
        raise EditError("the record is not a valid JSON edit request") from None
