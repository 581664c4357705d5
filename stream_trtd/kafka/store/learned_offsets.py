"""The input that the learner has processed. It is stored with the state and published with each model."""

from typing import NamedTuple

import msgspec

from stream_trtd.kafka.clients.interface import NO_EPOCH

_MAX_OFFSET = 2**63 - 1


class RecordPosition(NamedTuple):
    """Identifies an input record. The leader epoch is needed since offsets are reused after a truncation."""

    topic_id: str
    """The topic's id rather than its name, since a recreated topic restarts at offset 0."""
    partition: int
    leader_epoch: int
    offset: int


class LearnedOffsets(msgspec.Struct, frozen=True):
    """Learned positions by topic id and partition. Records are ordered by leader epoch, then by offset."""

    sources: dict[str, dict[int, int]] = {}
    """The offset after the last record learned."""
    leader_epochs: dict[str, dict[int, int]] = {}
    """The leader epoch of the last record learned."""

    def get_next_offset(self, topic_id: str, partition: int, leader_epoch: int) -> int:
        """Return the first offset of `partition` that is not yet learned in `leader_epoch`."""
        learned_epoch = self.leader_epochs.get(topic_id, {}).get(partition, NO_EPOCH)
        if learned_epoch == leader_epoch or NO_EPOCH in (learned_epoch, leader_epoch):
            return self.sources.get(topic_id, {}).get(partition, 0)
        return 0 if learned_epoch < leader_epoch else _MAX_OFFSET

    def __contains__(self, position: RecordPosition) -> bool:
        return position.offset < self.get_next_offset(
            position.topic_id, position.partition, position.leader_epoch
        )

    def advance_to(self, position: RecordPosition) -> "LearnedOffsets":
        if position in self:
            return self
        topic_id, partition, leader_epoch, offset = position
        return LearnedOffsets(
            self.sources | {topic_id: self.sources.get(topic_id, {}) | {partition: offset + 1}},
            self.leader_epochs | {topic_id: self.leader_epochs.get(topic_id, {}) | {partition: leader_epoch}},
        )


class InputProgress(msgspec.Struct, frozen=True):
    """The window's owner group and feature fingerprint, and the input that it has learned."""

    group: str
    fingerprint: str
    """Hash of the feature extraction settings."""
    covered: LearnedOffsets = LearnedOffsets()
    learned: int = 0
    """The number of messages learned since the last reset."""
    decodings: frozenset[str] = frozenset()
    """Fingerprints of the input settings that have decoded a message, and so are known to be valid."""
    vector_length: int | None = None
    """The length of the input records' vectors. None until one has been learned."""
