"""Cluster a whole file with TRTD alone, and show its term groups.

Each message is assigned to the term group with which it shares the most terms.
"""

import argparse
from typing import TYPE_CHECKING

from stream_trtd.cli.file_arguments import add_input_arguments, add_output_arguments, create_label_writer
from stream_trtd.settings.clustering import TrtdSettings
from stream_trtd.settings.input import FileSettings, InputSettings
from stream_trtd.settings.loader import Settings

if TYPE_CHECKING:
    from stream_trtd.clustering.results import Assignments
    from stream_trtd.numeric.arrays import Ints
    from stream_trtd.trtd.batch_clustering import CorpusClusters

SECTIONS = (InputSettings, FileSettings, TrtdSettings)

_TERMS_PER_NAME = 3
_MAX_GROUPS_SHOWN = 20
_MAX_TERMS_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)
    parser.add_argument("--groups", metavar="F", help="file for every term group, as JSON Lines")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    import msgspec
    import numpy as np

    from stream_trtd.cli.progress import print_read_statistics, track_progress
    from stream_trtd.decoding.messages import Messages
    from stream_trtd.files.output_files import check_outputs, open_output
    from stream_trtd.files.reader import MessageFile
    from stream_trtd.pipeline.output_records import build_labels
    from stream_trtd.text.tokenization.tokenizer import Tokenizer
    from stream_trtd.trtd.batch_clustering import cluster_corpus

    check_outputs(arguments.file, {"--output": arguments.output, "--groups": arguments.groups})
    source = MessageFile(arguments.file, settings[InputSettings], settings[FileSettings])
    messages = Messages.concatenate(list(track_progress(source.read(), source)))
    trtd_settings = settings[TrtdSettings]
    terms = Tokenizer(trtd_settings).tokenize(messages.texts)
    corpus_clusters = cluster_corpus(terms, trtd_settings.gamma, trtd_settings.delta, trtd_settings.theta)
    sizes = np.bincount(corpus_clusters.labels + 1, minlength=len(corpus_clusters.groups) + 1).tolist()[1:]
    with open_output(arguments.output) as file:
        writer = create_label_writer(arguments, file, settings[InputSettings].copy_fields)
        writer.write(build_labels(messages, _build_assignments(corpus_clusters, terms.lengths)))
    if arguments.groups is not None:
        groups = enumerate(zip(sizes, corpus_clusters.groups, strict=True))
        rows = [
            {"cluster_id": group_index, "size": size, "terms": group_terms}
            for group_index, (size, group_terms) in groups
        ]
        with open_output(arguments.groups) as file:
            file.write(msgspec.json.Encoder().encode_lines(rows))
    print_read_statistics(source, settings[InputSettings])
    _print_groups(corpus_clusters.groups, sizes, len(messages))
    return source.statistics.exit_status


def _build_assignments(corpus_clusters: "CorpusClusters", term_counts: "Ints") -> "Assignments":
    """Convert `corpus_clusters` to assignments. A score is the fraction of a message's terms in its group."""
    import numpy as np

    from stream_trtd.clustering.results import REASONS, UNASSIGNED, Assignments

    names = np.array(
        [*(" ".join(group_terms[:_TERMS_PER_NAME]) for group_terms in corpus_clusters.groups), None],
        dtype=object,
    )
    unassigned_reasons = np.where(term_counts == 0, REASONS.index("no_terms"), REASONS.index("no_match"))
    reasons = np.where(corpus_clusters.labels == UNASSIGNED, unassigned_reasons, REASONS.index(None))
    scores = corpus_clusters.overlaps / np.maximum(term_counts, 1)
    return Assignments(1, corpus_clusters.labels, scores, reasons, names[corpus_clusters.labels].tolist())


def _print_groups(groups: list[list[str]], sizes: list[int], message_count: int) -> None:
    from stream_trtd.cli.summary import SummaryRow, print_table, select_largest_rows
    from stream_trtd.files.console import print_status
    from stream_trtd.files.read_statistics import format_count

    if not message_count:
        return
    print_status(
        f"{format_count(len(groups), 'term group')}; {1 - sum(sizes) / message_count:.1%} unassigned"
    )
    rows = [
        SummaryRow(
            sizes[group_index],
            group_index,
            " ".join(group_terms[:_MAX_TERMS_SHOWN]) + " ..." * (len(group_terms) > _MAX_TERMS_SHOWN),
        )
        for group_index, group_terms in enumerate(groups)
    ]
    print_table(select_largest_rows(rows, _MAX_GROUPS_SHOWN), "term groups, seed first")
    if len(groups) > _MAX_GROUPS_SHOWN:
        print_status(f"and {len(groups) - _MAX_GROUPS_SHOWN:,} more: --groups FILE writes them all")
    elif not groups:
        print_status("No term group was found: for a small file, lower --gamma")
