"""Runs the pipeline over the generated stream, and keeps the page up to date."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from stream_trtd.decoding.messages import Messages
from stream_trtd.demo.generator import GeneratedMessage
from stream_trtd.page.label_api import LabelApi
from stream_trtd.page.recorder import Recorder
from stream_trtd.page.server import Page
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.replay import ReplayStep, replay_stream
from stream_trtd.settings.clustering import BatchSettings

_PAGE_UPDATE_INTERVAL_SECONDS = 0.5


def play_stream(
    pipeline: Pipeline, stream: Iterator[GeneratedMessage], batch_settings: BatchSettings, page: Page
) -> Iterator[ReplayStep]:
    recorder, model = Recorder(pipeline.learner), pipeline.learner.model
    page.label_api = LabelApi(pipeline.settings, lambda: (model, 0))
    last_update_time = time.monotonic()
    for step in replay_stream(pipeline, _batch_messages(stream, batch_settings.batch_size), batch_settings):
        recorder.record_update(step.update)
        if time.monotonic() - last_update_time >= _PAGE_UPDATE_INTERVAL_SECONDS:
            _update_page(recorder, page)
            last_update_time, model = time.monotonic(), pipeline.learner.model
        yield step
    model = pipeline.learner.model
    _update_page(recorder, page)
    page.get_problem = lambda: "The demo has ended"


def _update_page(recorder: Recorder, page: Page) -> None:
    overview = recorder.build_overview()
    page.load_chunks(recorder.collect_changes())
    page.set_overview(overview)


def _batch_messages(stream: Iterator[GeneratedMessage], batch_size: int) -> Iterator[Messages]:
    while batch := list(itertools.islice(stream, batch_size)):
        ids, texts, times, _ = zip(*batch, strict=True)
        yield Messages(list(ids), list(texts), np.array(times, np.int64))
