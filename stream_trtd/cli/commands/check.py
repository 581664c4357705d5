"""Check the settings, then the broker, the topics, the permissions and the stored state.

It takes the settings of `run`, commits no offset and changes no topic, so it is safe beside a running
daemon. With no topics given, it checks the connection alone.
"""

import argparse
import logging

from stream_trtd.cli.commands import run as daemon
from stream_trtd.errors import UserError
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.connection import ConnectionSettings
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings

SECTIONS = daemon.SECTIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add no arguments: `check` takes only settings."""


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.count.predictor import CountPredictor
    from stream_trtd.decoding.decoder import Decoder
    from stream_trtd.decoding.outcomes import RegistryUnavailableError
    from stream_trtd.kafka.clients.connect import connect
    from stream_trtd.kafka.commands.check import check_deployment
    from stream_trtd.kafka.runtime.instance import compute_feature_fingerprint
    from stream_trtd.kafka.topics.specs import TopicNames
    from stream_trtd.text.feature_extractor import FeatureExtractor

    connection, topics = settings[ConnectionSettings], settings[TopicSettings]
    topic_names = TopicNames.from_settings(topics) if topics.input_topic or topics.output_topic else None
    CountPredictor.load(settings[ClusterSettings].count_model)
    decoder = Decoder(settings[InputSettings], registry=settings[RegistrySettings])
    _print_result("ok", "settings", "valid")
    clustering = settings[ClusterSettings]
    extractor = FeatureExtractor(clustering)
    extractor.extract_features(["a first message"])
    _print_result(
        "ok",
        "vectors",
        f"from the field {clustering.vector_field}"
        if clustering.vector_field
        else f"embedding {clustering.embedding}",
    )
    failed_checks = []
    if settings[RegistrySettings].schema_registry_url:
        try:
            decoder.check_registry()
            _print_result("ok", "schema registry", "reachable")
        except RegistryUnavailableError as error:
            _print_result("FAIL", "schema registry", f"{error}. `run` would retry until it is reachable")
            failed_checks.append("schema registry")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
    client_factory = connect(connection, topic_names.group) if topic_names else connect(connection)
    login_suffix = f" as {connection.sasl_username}" if connection.sasl_username else ""
    _print_result(
        "ok",
        "broker",
        f"reached by {connection.security_protocol}{login_suffix}, with {connection.kafka_client}",
    )
    if topic_names is None:
        _print_result("note", "topics", "not checked: give --input-topic and --output-topic")
    else:
        for check_result in check_deployment(
            client_factory, topic_names, settings, compute_feature_fingerprint(settings, extractor)
        ):
            _print_result(*check_result)
            if check_result.verdict == "FAIL":
                failed_checks.append(check_result.subject)
    if failed_checks:
        raise UserError(f"the check failed for: {', '.join(failed_checks)}")
    return 0


def _print_result(verdict: str, subject: str, detail: str) -> None:
    print(f"{verdict:4}  {subject}: {detail}", flush=True)
