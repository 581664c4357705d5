"""Write a deployment's state to a file, for `replay --resume` and `StreamClusterer.load`.

Give it the clustering settings of `run`. It changes no topic, so it is safe beside a running daemon.
The file contains message text.
"""

import argparse

from stream_trtd.cli import kafka_connection
from stream_trtd.errors import SettingError
from stream_trtd.files.console import print_status
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.loader import Settings

SECTIONS = (*kafka_connection.SECTIONS, ClusterSettings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the state file to write, or to replace")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.files.output_files import get_unwritable_reason
    from stream_trtd.kafka.commands.export import export_state

    path = arguments.file
    reason = get_unwritable_reason(path, is_replaced=True)
    if reason := "it must be a file path, not standard output" if path == "-" else reason:
        raise SettingError(f"the state cannot be written to {path!r}: {reason}")
    with kafka_connection.connect_to_deployment(settings, "the export did not finish") as (clients, names):
        learner = export_state(clients, names, settings[ClusterSettings], path)
    if learner.is_rebuilt:
        print_status(
            f"{names.output} has other term or vector settings: window rebuilt, cluster ids kept. "
            "For an exact copy, use the stop_words, keep_words, embedding and vector_field of `run`"
        )
    model, cluster_count = learner.current_model, len(learner.list_clusters(with_examples=False))
    print(
        f"Exported model {model.version} of {names.output} to {path}: "
        f"{cluster_count:,} clusters and {model.stats.messages:,} messages."
    )
    return 0
