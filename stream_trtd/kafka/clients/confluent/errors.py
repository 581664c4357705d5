"""Translation of librdkafka errors to the client interface's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaError, KafkaException

from stream_trtd.kafka.clients.errors import build_client_error

_FENCED_CODES = {
    KafkaError._FENCED,
    KafkaError.PRODUCER_FENCED,
    KafkaError.INVALID_PRODUCER_EPOCH,
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
}
_REFUSED_CODES = {
    KafkaError._UNSUPPORTED_FEATURE,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.TOPIC_EXCEPTION,
    KafkaError.INVALID_REPLICATION_FACTOR,
    KafkaError.INVALID_CONFIG,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
}


def translate_error(action: str, error: KafkaError) -> Exception:
    return build_client_error(
        action,
        error.str(),
        is_fenced=error.code() in _FENCED_CODES,
        is_refused=error.code() in _REFUSED_CODES,
    )


@contextmanager
def translate_errors(action: str, *, ignored_code: int | None = None) -> Iterator[None]:
    """Translate a KafkaException raised in the block, or suppress it if its code is `ignored_code`."""
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() != ignored_code:
            raise translate_error(action, error.args[0]) from error
    except SystemError as error:
        # After a fatal error, confluent-kafka runs its next callback with the exception still set.
        cause = error.__cause__
        while cause and not isinstance(cause, KafkaException):
            cause = cause.__cause__
        if not cause:
            raise
        raise translate_error(action, cause.args[0]) from error
