"""A three-node KRaft cluster with a replication factor of 3."""

from contextlib import ExitStack

from tests.support.broker.node import Broker
from tests.support.deployment.instance import wait_until

REPLICATION_PROPERTIES = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "offsets.topic.num.partitions": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 3,
    "leader.imbalance.check.interval.seconds": 5,
}


class Quorum(ExitStack):
    def __enter__(self):
        self.nodes = [Broker(REPLICATION_PROPERTIES | {"node.id": number}) for number in (1, 2, 3)]
        self.address = ",".join(node.address for node in self.nodes)
        voters = ",".join(
            f"{node_id}@{node.listeners['CONTROLLER'][1]}" for node_id, node in enumerate(self.nodes, 1)
        )
        with ExitStack() as startup_stack:
            for node in self.nodes:
                node.properties["controller.quorum.voters"] = voters
                startup_stack.push(node)
                node.launch_process()
            for node in self.nodes:
                node.wait_until_serving()
            self.push(startup_stack.pop_all())
        return self

    @property
    def responsive_addresses(self):
        return ",".join(
            node.address for node in self.nodes if not node.is_frozen and node.process.poll() is None
        )

    def wait_until_in_sync(self):
        def is_in_sync():
            with self.nodes[0].create_admin() as admin:
                topics = admin.describe_topics()
            return all(
                len(partition["isr_nodes"]) == 3 for topic in topics for partition in topic["partitions"]
            )

        wait_until(is_in_sync, "every replica to catch up")
