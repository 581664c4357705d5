"""Consumer group membership with a join timeout."""

from collections.abc import Sequence

from stream_trtd.kafka.clients.interface import Assignment, ClientError
from stream_trtd.kafka.context import InstanceContext
from stream_trtd.settings.daemon import DaemonSettings

REBALANCE_SECONDS = 5.0
"""Time allowed for a rebalance after a dead member's session has timed out."""


class GroupMembership:
    def __init__(self, context: InstanceContext, topics: Sequence[str], group: str, client_id: str) -> None:
        settings = context.settings[DaemonSettings]
        # A `max_wait` below the default asks for low latency.
        coalesce_fetches = settings.max_wait >= DaemonSettings.max_wait
        self.consumer = context.clients.create_group_consumer(
            topics, group, client_id, settings.session_seconds, coalesce_fetches
        )
        self._clock, self._group = context.clock, group
        self._join_timeout_seconds = settings.session_seconds + REBALANCE_SECONDS
        self._deadline: float | None = None

    def poll(self, timeout: float) -> Assignment | None:
        """Return the assignment, waiting up to `timeout` for one. Records are dropped, since sessions seek.

        Client libraries wait minutes for an unresponsive coordinator, so after the join timeout every call
        raises `ClientError`. A new consumer then discovers the new coordinator.
        """
        self.consumer.poll(0 if self.consumer.get_assignment() else timeout, 1)
        if assignment := self.consumer.get_assignment():
            self._deadline = None
            return assignment
        self._deadline = self._deadline or self._clock.now() + self._join_timeout_seconds
        if self._clock.now() > self._deadline:
            raise ClientError(f"cannot join the group {self._group}: timed out; the broker may be down")
        return None

    def close(self) -> None:
        self.consumer.close()
