"""Leader election: the learner is the learner group's member that owns the evidence topic's partition."""

import threading
from contextlib import ExitStack, closing

from stream_trtd.kafka.clients.interface import Assignment
from stream_trtd.kafka.context import InstanceContext, suppress_client_errors
from stream_trtd.kafka.group_membership import GroupMembership
from stream_trtd.kafka.learner.follower import Follower
from stream_trtd.kafka.learner.session import LearnerSession

_POLL_SECONDS = 0.2


def run_election_loop(context: InstanceContext, stop: threading.Event) -> None:
    """Run as learner or follower until `stop` is set. Fencing, not the election, ensures a single learner."""
    topic_names, metrics, clock = context.topic_names, context.metrics, context.clock
    with closing(context.topic_monitor):
        while not stop.is_set():
            with suppress_client_errors("election", metrics, clock, stop):
                context.topic_monitor.check_topics()
                client_id = context.client_ids.oldest_first
                with closing(
                    GroupMembership(context, [topic_names.evidence], topic_names.learner_group, client_id)
                ) as membership:
                    while not stop.is_set():
                        if assignment := membership.poll(_POLL_SECONDS):
                            with suppress_client_errors(
                                "learner" if assignment.partitions else "follower", metrics, clock, stop
                            ):
                                _run_role(context, membership, assignment, stop)


def _run_role(
    context: InstanceContext, membership: GroupMembership, assignment: Assignment, stop: threading.Event
) -> None:
    """Run the role that `assignment` implies, until a rebalance changes the role or `stop` is set."""
    context.topic_monitor.check_topics()
    with ExitStack() as cleanup:
        role = LearnerSession(context, cleanup) if assignment.partitions else Follower(context, cleanup)
        while not stop.is_set():
            context.topic_monitor.check_topics()
            if (latest_assignment := membership.poll(0) or assignment) is not assignment:
                if latest_assignment.partitions != assignment.partitions:
                    return
                assignment = latest_assignment
                if isinstance(role, LearnerSession):
                    role.update_followers()
            deadline = context.clock.now() + _POLL_SECONDS
            while context.clock.now() < deadline:
                role.run_step()
