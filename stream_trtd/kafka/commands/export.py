"""The `export` command: write a deployment's last committed state to a saved state file."""

from contextlib import closing

from stream_trtd.clustering.learner import Learner
from stream_trtd.decoding.timestamps import SYNTHETIC_TIME_STEP_MS, ReaderState
from stream_trtd.errors import StateError, UserError
from stream_trtd.files.state_file import save_state
from stream_trtd.kafka.clients.interface import Admin, KafkaClients
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.store.model_topic import ModelTopicReader
from stream_trtd.kafka.store.state import StoredState
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.page.recorder import TRACKER_KEY
from stream_trtd.page.report import HtmlReport
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings


def export_state(
    clients: KafkaClients, topic_names: TopicNames, settings: ClusterSettings, path: str
) -> Learner:
    """Write the state to `path`, and return its learner. It modifies no topic and fences no instance."""
    with closing(clients.create_admin()) as admin:
        try:
            state = StoredState(clients, admin, topic_names, settings, None, wait=False, check_owner=False)
        except StateError:  # Compaction can remove a value that a running learner replaces during the read.
            state = StoredState(clients, admin, topic_names, settings, None, wait=False, check_owner=False)
        if state.stored_format is None:
            raise UserError(f"there is no state to export in {topic_names.state}: check --output-topic")
        page_chunks = _read_page_chunks(clients, admin, topic_names.model)
    if state.tracker:
        page_chunks[TRACKER_KEY] = state.tracker
    learner, progress = state.learner, state.progress
    has_vectors = settings.vector_field is not None and not learner.is_rebuilt
    reader_state = ReaderState(
        next_time=learner.current_model.stats.time + SYNTHETIC_TIME_STEP_MS,
        vector_length=progress.vector_length if has_vectors else None,
    )
    report = HtmlReport(learner, topic_names.output, page_chunks)
    save_state(path, Pipeline(settings, learner=learner), report, reader_state)
    return learner


def _read_page_chunks(clients: KafkaClients, admin: Admin, topic: str) -> dict[str, bytes]:
    if admin.describe_topic(topic) is None:
        return {}
    return ModelTopicReader(read_latest_values(clients, admin, topic, wait=False)).get_page_chunks()
