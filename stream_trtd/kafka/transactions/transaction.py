"""A context manager that runs a block's writes in one Kafka transaction."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from stream_trtd.kafka.clients.interface import ClientError, FencedError, TransactionalProducer

_UNUSED_KEY = b"-1"
"""A key that no record uses, and that consumers of the clusters topic can still parse as an integer."""


class TransactionError(ClientError):
    """The transaction's outcome is unknown. To determine it, create a new producer and read again."""


@contextmanager
def open_transaction(producer: TransactionalProducer) -> Iterator[None]:
    try:
        producer.begin()
        yield
        producer.commit()
    except ClientError as failure:
        # Reinitializing the transactional id normally ends the transaction. After a rebalance, nobody may.
        if isinstance(failure, FencedError):
            with suppress(ClientError):
                producer.abort()
        raise TransactionError(f"a transaction failed: {failure}") from failure


def commit_empty_transaction(producer: TransactionalProducer, topics: Iterable[str]) -> None:
    """Commit a no-op tombstone, and so a marker, to each of the compacted `topics`. Fails if fenced."""
    with open_transaction(producer):
        for topic in topics:
            producer.send(topic, [_UNUSED_KEY], [None])
