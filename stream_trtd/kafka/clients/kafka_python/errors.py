"""Translation of kafka-python errors to the client interface's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from stream_trtd.kafka.clients.errors import build_client_error

_FENCED_ERRORS = (errors.ProducerFencedError, errors.InvalidProducerEpochError, errors.CommitFailedError)
_REFUSED_ERRORS = (
    errors.AuthorizationError,
    errors.PolicyViolationError,
    errors.InvalidTopicError,
    errors.InvalidReplicationFactorError,
    errors.InvalidConfigurationError,
    errors.InvalidSessionTimeoutError,
    errors.InvalidTransactionTimeoutError,
    errors.InconsistentGroupProtocolError,
    errors.MessageSizeTooLargeError,
    errors.RecordListTooLargeError,
    errors.InvalidRecordError,
    errors.IncompatibleBrokerVersion,
    errors.KafkaConfigurationError,
)


def translate_error(action: str, error: BaseException) -> Exception:
    return build_client_error(
        action,
        str(error),
        is_fenced=isinstance(error, _FENCED_ERRORS),
        is_refused=isinstance(error, _REFUSED_ERRORS),
    )


@contextmanager
def translate_errors(action: str) -> Iterator[None]:
    try:
        yield
    except errors.KafkaError as error:
        raise translate_error(action, error) from error


def raise_for_error_code(code: int, message: str | None = None) -> None:
    if code:
        error_class = errors.for_code(code)
        raise error_class(message) if message else error_class()
