"""Construction of client exceptions, with the same messages for both client libraries."""

from stream_trtd.kafka.clients.interface import ClientError, FencedError, RefusedError


def build_client_error(action: str, cause: str, *, is_fenced: bool, is_refused: bool) -> Exception:
    if not is_refused:
        return (FencedError if is_fenced else ClientError)(f"cannot {action}: {cause}")
    if "authorization" in cause.lower():
        cause = f"this user lacks an ACL [{cause}]"
    return RefusedError(f"cannot {action}: {cause}")
