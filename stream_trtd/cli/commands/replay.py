"""Label a file with the pipeline that the daemon runs."""

import argparse
import sys
from contextlib import ExitStack, closing
from pathlib import PurePath

from stream_trtd.cli.file_arguments import add_input_arguments, add_output_arguments, create_label_writer
from stream_trtd.errors import SettingError
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.input import FileSettings, InputSettings
from stream_trtd.settings.loader import Settings

SECTIONS = (InputSettings, FileSettings, ClusterSettings, BatchSettings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    add_output_arguments(parser)
    parser.add_argument("--events", metavar="F", help="file for the cluster events, as JSON Lines")
    parser.add_argument(
        "--report", metavar="F.html", help="file for the live page's view of the whole replay"
    )
    parser.add_argument("--trends", metavar="F", help="file for breaking and top stories, as JSON Lines")
    parser.add_argument("--resume", metavar="F", help="state file to resume from, keeping its cluster ids")
    parser.add_argument("--save", metavar="F", help="file for the final state; may be the --resume file")


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    from stream_trtd.cli.progress import print_read_statistics, track_progress
    from stream_trtd.cli.summary import RunSummary
    from stream_trtd.files import state_file
    from stream_trtd.files.console import print_status
    from stream_trtd.files.output_files import check_outputs, open_output
    from stream_trtd.files.reader import STANDARD_STREAM, MessageFile
    from stream_trtd.files.reordering import OldestFirstReader
    from stream_trtd.page.report import HtmlReport
    from stream_trtd.pipeline.output_records import build_labels, encode_events
    from stream_trtd.pipeline.pipeline import Pipeline
    from stream_trtd.pipeline.replay import replay_stream
    from stream_trtd.trends.records import encode_trends

    paths = {
        "--output": arguments.output,
        "--events": arguments.events,
        "--report": arguments.report,
        "--trends": arguments.trends,
    }
    if arguments.save == STANDARD_STREAM:
        raise SettingError("--save must be a file path, not standard output")
    check_outputs(arguments.file, paths | {"--save": arguments.save}, arguments.resume)
    saved_state = None if arguments.resume is None else state_file.load_state(arguments.resume)
    source = MessageFile(
        arguments.file,
        settings[InputSettings],
        settings[FileSettings],
        reader_state=saved_state.read if saved_state else None,
    )
    title, summary = PurePath(source.name).name, RunSummary()
    if saved_state:
        has_vector_field = saved_state.settings.get("vector_field") or settings[ClusterSettings].vector_field
        if saved_state.read.vector_length and not has_vector_field:
            raise SettingError(f"{arguments.resume} was trained on precomputed vectors: set --vector-field")
        pipeline, report = state_file.restore_pipeline(
            arguments.resume, saved_state, settings[ClusterSettings], title
        )
        if pipeline.learner.is_rebuilt:
            print_status(
                f"{arguments.resume} has other term or vector settings: window rebuilt, cluster ids kept"
            )
    else:
        pipeline = Pipeline(settings[ClusterSettings])
        report = HtmlReport(pipeline.learner, title)
    shares_terminal = STANDARD_STREAM in paths.values() and sys.stdout.isatty()
    ordered_reader = OldestFirstReader(source, settings[BatchSettings].batch_size)
    stream = track_progress(ordered_reader.read(), source, enabled=not shares_terminal)
    with ExitStack() as stack:
        stack.callback(stream.close)
        files = {
            flag: stack.enter_context(open_output(path)) for flag, path in paths.items() if path is not None
        }
        writer = create_label_writer(arguments, files["--output"], settings[InputSettings].copy_fields)
        write_labels = stack.enter_context(ordered_reader.restore_input_order(writer.write))
        # A pipe may be a live stream, whose labels must not wait for the next batch.
        steps = replay_stream(pipeline, stream, settings[BatchSettings], reads_ahead=not source.is_pipe)
        for step in stack.enter_context(closing(steps)):
            # Write events before labels, so that a reader tailing both files can resolve every cluster id.
            if events := files.get("--events"):
                events.write(encode_events(step.update.events))
                events.flush()
            write_labels(build_labels(step.messages, step.assignments))
            summary.add_step(step)
            if arguments.report or arguments.trends or arguments.save:
                records = report.record_update(step.update)
                if trends := files.get("--trends"):
                    trends.write(encode_trends(records))
                    trends.flush()
        if arguments.report:
            files["--report"].write(report.render_html().encode(errors="replace"))
    # Save the state last, so that a failed run can be retried from the same state.
    if arguments.save:
        state_file.save_state(arguments.save, pipeline, report, source.reader_state)
    print_read_statistics(source, settings[InputSettings])
    summary.print_summary()
    return source.statistics.exit_status
