"""A consumer group's coordinator, with eager rebalancing."""

from itertools import cycle

from stream_trtd.kafka.clients.interface import Assignment, Partition


class GroupCoordinator:
    def __init__(self, cluster):
        self._cluster = cluster
        self.members = {}
        """The time of each member's last heartbeat."""
        self.offsets = {}
        self.assignments = {}
        self.generation = 0
        self.rejoined_members = None
        """The members that have rejoined during a rebalance, or None if the group is stable."""
        self._assigned_partitions = []

    def must_join(self, member):
        return member not in (self.assignments if self.rejoined_members is None else self.rejoined_members)

    def add_member(self, member):
        self.members[member] = self._cluster.clock.now()
        self.rejoined_members = (self.rejoined_members or set()) | {member}
        self._complete_rebalance()

    def remove_member(self, member):
        if self.members.pop(member, None) is not None:
            self.assignments.pop(member, None)
            self.rejoined_members = (self.rejoined_members or set()) - {member}
            self._complete_rebalance()

    def process_heartbeats(self):
        now = self._cluster.clock.now()
        for member, last_heartbeat in list(self.members.items()):
            if not (member.process.is_dead or member.process.is_frozen or member.is_closed):
                self.members[member] = now
            elif now - last_heartbeat > member.session_seconds:
                self.remove_member(member)
        if self.rejoined_members is None and self._assigned_partitions != self._get_subscribed_partitions():
            self.rejoined_members = set()

    def _get_subscribed_partitions(self):
        names, topics = {name for member in self.members for name in member.topics}, self._cluster.topics
        return [
            Partition(name, n)
            for name in sorted(names & topics.keys())
            for n in range(len(topics[name].logs))
        ]

    def _complete_rebalance(self):
        if self.rejoined_members != self.members.keys():
            return
        self.generation, self.rejoined_members, self._assigned_partitions = (
            self.generation + 1,
            None,
            self._get_subscribed_partitions(),
        )
        partitions_by_member = {
            member: [] for member in sorted(self.members, key=lambda member: member.client_id)
        }
        member_cycle = cycle(partitions_by_member)
        owners = [
            next(candidate for candidate in member_cycle if topic in candidate.topics)
            for topic, _ in self._assigned_partitions
        ]
        if (
            len({topic for topic, _ in self._assigned_partitions}) == 1
        ):  # The range assignor gives contiguous ranges.
            owners.sort(key=lambda member: member.client_id)
        for partition, member in zip(self._assigned_partitions, owners, strict=True):
            partitions_by_member[member].append(partition)
        self.assignments = {
            member: Assignment(frozenset(partitions), (self, self.generation, member))
            for member, partitions in partitions_by_member.items()
        }
