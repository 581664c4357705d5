"""End-to-end test of the page, with daemon processes and a real broker."""

import json

from stream_trtd.trends.cluster_table import ClusterTable
from tests.support.deployment.deployment import Deployment
from tests.support.deployment.instance import wait_until


def test_history_is_complete_and_ids_resolve_after_learner_crash(broker, unique_name, tmp_path):
    with Deployment(broker, unique_name, tmp_path) as deployment:
        deployment.create_input(2).produce_messages(12_000)
        learner, follower = sorted(
            deployment.start_instances(2), key=lambda instance: not instance.is_learner
        )
        deployment.wait_until_drained()
        with deployment.generate_load(300):
            deployment.wait_for_progress(500)
            learner.kill()
            wait_until(lambda: follower.is_learner, "the follower to become the learner")
        deployment.wait_until_drained()

        def fetch_page_json(path):
            return json.loads(follower.http_get("page", path)[1])

        def is_history_complete():
            return (
                sum(fetch_page_json("/api/overview")["timelines"][1]["messages"]) == deployment.produced_count
            )

        wait_until(is_history_complete, "every message in the history")
        table = ClusterTable()
        for event in deployment.read_events():
            table.apply(event)
        for cluster_id in {label["cluster_id"] for label in deployment.read_labels()} - {None}:
            story, expected_cluster = (
                fetch_page_json(f"/api/clusters/{cluster_id}"),
                table.resolve(cluster_id),
            )
            assert (story["id"], story["name"]) == (expected_cluster.id, expected_cluster.name)
