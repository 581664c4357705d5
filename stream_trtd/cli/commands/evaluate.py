"""Replay a labelled file and print the scores as JSON.

NMI, ARI and AMI are computed over the messages that have a true story, with all unassigned messages counted
as one cluster. A message whose story is null or empty is chatter. `after_merges` scores the same labels
with each id replaced by its final merge target, and `by_parent` by its root. `trends` scores the `breaking`
records and the `trending` lists.
"""

import argparse
import json

from stream_trtd.cli.file_arguments import add_input_arguments
from stream_trtd.errors import UserError
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.settings.input import FileSettings, InputSettings, LabelledSettings
from stream_trtd.settings.loader import Settings

SECTIONS = (InputSettings, FileSettings, LabelledSettings, ClusterSettings, BatchSettings)

add_arguments = add_input_arguments


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    import numpy as np

    from stream_trtd.cli.progress import print_read_statistics, track_progress
    from stream_trtd.cli.summary import RunSummary
    from stream_trtd.clustering.results import ClusterEvent
    from stream_trtd.evaluation import compute_scores, resolve_merges, resolve_parents
    from stream_trtd.files.reader import MessageFile
    from stream_trtd.files.reordering import OldestFirstReader
    from stream_trtd.pipeline.pipeline import Pipeline
    from stream_trtd.pipeline.replay import replay_stream
    from stream_trtd.trends.scoring import score_trends
    from stream_trtd.trends.tracker import TrendTracker

    label_field = settings[LabelledSettings].label_field
    source = MessageFile(arguments.file, settings[InputSettings], settings[FileSettings], label_field)
    stream = track_progress(OldestFirstReader(source, settings[BatchSettings].batch_size).read(), source)
    stories: list[str | None] = []
    cluster_ids: list[int] = []
    times: list[int] = []
    last_events: dict[int, ClusterEvent] = {}
    trend_records = []
    pipeline, summary = Pipeline(settings[ClusterSettings]), RunSummary()
    tracker = TrendTracker(pipeline.learner)
    for step in replay_stream(pipeline, stream, settings[BatchSettings]):
        stories += step.messages.stories or ()
        cluster_ids += step.assignments.cluster_ids.tolist()
        times += step.messages.times.tolist()
        last_events |= {event.cluster_id: event for event in step.update.events}
        trend_records += tracker.record_update(step.update)
        summary.add_step(step)
    if not any(stories):
        raise UserError(f"{source.name}: no message has a true story in {label_field!r}: set --label-field")
    print_read_statistics(source, settings[InputSettings])
    summary.print_summary()
    predicted_ids = np.array(cluster_ids, np.int64)
    scores = {
        **compute_scores(stories, predicted_ids),
        "messages": len(stories),
        "after_merges": compute_scores(stories, resolve_merges(predicted_ids, last_events.values())),
        "by_parent": compute_scores(stories, resolve_parents(predicted_ids, last_events.values())),
        "trends": score_trends(trend_records, stories, cluster_ids, times),
    }
    print(json.dumps(scores))
    return source.statistics.exit_status
