"""`StreamClusterer`: the Python API of the streaming pipeline."""

from collections.abc import Iterable
from dataclasses import replace
from inspect import signature
from operator import index
from os import PathLike, fspath
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stream_trtd.api.results import Label, Report, build_api_labels
from stream_trtd.api.validation import (
    Time,
    validate_ids,
    validate_optional_column,
    validate_texts,
    validate_times,
    validate_vectors,
    validate_words,
)
from stream_trtd.clustering.corrections.edits import Edit
from stream_trtd.clustering.results import Cluster, ClusterEvent, UpdateResult
from stream_trtd.decoding.messages import Deletion, Messages
from stream_trtd.decoding.sort_order import is_newest_first
from stream_trtd.decoding.timestamps import SYNTHETIC_TIME_STEP_MS, ReaderState, SerialDateDetector
from stream_trtd.files import state_file
from stream_trtd.numeric.arrays import Floats
from stream_trtd.page.report import HtmlReport as PageReport
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.pipeline.replay import replay_stream
from stream_trtd.settings.clustering import BatchSettings, ClusterSettings
from stream_trtd.text.links import find_links

_TITLE = "StreamClusterer"


class StreamClusterer:
    """Clusters texts with the same pipeline as the daemon and `replay`. Not thread-safe.

    >>> clusterer = StreamClusterer()
    >>> fire = ["Harbour fire spreads", "Crews fight harbour fire", "Harbour fire is out"]
    >>> vote = ["Budget vote today", "Budget vote is delayed", "Senate budget vote fails"]
    >>> [label.name for label in clusterer.learn(fire + vote)][::3]
    ['harbour fire', 'budget vote']
    >>> [label.name or label.reason for label in clusterer.label(["Smoke over the harbour", "Nice hat"])]
    ['harbour fire', 'no_match']
    """

    def __init__(
        self,
        *,
        stop_words: Iterable[str] | None = (),
        keep_words: Iterable[str] | None = (),
        embedding: str | PathLike[str] | None = ClusterSettings.embedding,
        breadth: float = ClusterSettings.breadth,
        window_seconds: float = ClusterSettings.window_seconds,
        window_max_seconds: float = ClusterSettings.window_max_seconds,
        window_min_messages: int = ClusterSettings.window_min_messages,
        window_max_messages: int = ClusterSettings.window_max_messages,
        record_history: bool = True,
    ) -> None:
        """Without `record_history`, `learn` is faster, and `report` shows only the live clusters."""
        self.events: list[ClusterEvent] = []
        """The cluster events produced by the last call to `learn`, `forget` or an edit method."""
        embedding = fspath(embedding) if isinstance(embedding, PathLike) else embedding
        settings = ClusterSettings(
            stop_words=validate_words(stop_words, "stop_words"),
            keep_words=validate_words(keep_words, "keep_words"),
            embedding="none" if embedding is None else embedding,
            breadth=breadth,
            window_seconds=window_seconds,
            window_max_seconds=window_max_seconds,
            window_min_messages=window_min_messages,
            window_max_messages=window_max_messages,
        )
        self._pipeline = Pipeline(settings)
        self._batch_settings = BatchSettings()
        self._report = PageReport(self._pipeline.learner, _TITLE)
        self._reader_state = ReaderState()
        self._records_history = record_history

    @classmethod
    def load(cls, path: str | PathLike[str], **settings: Any) -> Self:
        """Restore from a file written by `save` or `replay --save`. `settings` override the saved settings.

        If `stop_words`, `keep_words` or `embedding` differ, the window is rebuilt from its stored texts and
        cluster ids are preserved.
        """
        saved = state_file.load_state(path := fspath(path))
        saved_settings = {
            name: saved.settings[name] for name in signature(cls).parameters if name in saved.settings
        }
        clusterer = cls(**saved_settings | settings)
        cluster_settings = replace(
            clusterer._pipeline.settings, vector_field=saved.settings.get("vector_field")
        )
        clusterer._pipeline, clusterer._report = state_file.restore_pipeline(
            path, saved, cluster_settings, _TITLE
        )
        clusterer._reader_state = saved.read
        return clusterer

    def save(self, path: str | PathLike[str]) -> None:
        """Write the full state to `path` atomically. The file contains message text."""
        state_file.save_state(fspath(path), self._pipeline, self._get_report(), self._reader_state)

    def learn(
        self,
        texts: Iterable[str],
        times: Iterable[Time] | None = None,
        vectors: ArrayLike | None = None,
        ids: Iterable[str | int] | None = None,
        authors: Iterable[str | int | None] | None = None,
        languages: Iterable[str | None] | None = None,
    ) -> list[Label]:
        """Train on `texts` and return their labels, batching them as `replay` does.

        `times` are Python or NumPy datetimes, or any value valid in a record's time field, in ascending or
        descending order. If omitted, messages are timestamped at two per second.

        `vectors` has one row per text and replaces `embedding`. Pass it on every call or on none.

        `ids` identify the messages for a later call to `forget`.

        `authors` identify who wrote each message, and are stored only as keyed hashes. `languages` are tags
        such as `en-GB`, which override detection. An entry of either may be None.
        """
        texts = validate_texts(texts, "texts")
        if times is None:
            timestamps = self._reader_state.next_time + SYNTHETIC_TIME_STEP_MS * np.arange(len(texts))
        else:
            timestamps = validate_times(times, len(texts), SerialDateDetector(self._reader_state))
        vector_rows = self._validate_vectors(vectors, len(texts))
        messages = Messages(
            [""] * len(texts) if ids is None else validate_ids(ids, len(texts)),
            texts,
            timestamps,
            vectors=vector_rows,
            authors=validate_optional_column(authors, len(texts), "authors"),
            languages=validate_optional_column(languages, len(texts), "languages"),
            links=find_links(texts),
        )
        direction = -1 if is_newest_first(timestamps) else 1
        labels: list[Label] = []
        self.events = []
        for step in replay_stream(self._pipeline, [messages[::direction]], self._batch_settings):
            labels += build_api_labels(step.assignments)
            self._record_update(step.update)
            self._reader_state.next_time = int(step.update.times[-1]) + SYNTHETIC_TIME_STEP_MS
            self._reader_state.vector_length = 0 if vector_rows is None else vector_rows.shape[1]
        return labels[::direction]

    def label(self, texts: Iterable[str], vectors: ArrayLike | None = None) -> list[Label]:
        """Label `texts` with the current model, without updating it."""
        texts = validate_texts(texts, "texts")
        vector_rows = self._validate_vectors(vectors, len(texts))
        if not texts:
            return []
        return build_api_labels(
            self._pipeline.learner.current_model.label_messages(
                self._pipeline.extractor.extract_features(texts, vector_rows)
            )
        )

    def forget(self, ids: Iterable[str | int] = (), authors: Iterable[str | int] = ()) -> None:
        """Remove the messages with these `ids` or `authors` from the window, examples, names and report."""
        targets = [Deletion(message_id) for message_id in validate_ids(ids)]
        targets += (Deletion(author, is_account=True) for author in validate_ids(authors, name="authors"))
        deletions = replace(Messages.concatenate([]), deletions=[(0, target) for target in targets])
        self.events = []
        for step in replay_stream(self._pipeline, [deletions], self._batch_settings):
            self._record_update(step.update)

    def rename(self, cluster_id: int, name: str) -> None:
        """Set a cluster's name permanently. Every edit method raises ValueError if the cluster has ended."""
        self._apply_edit(Edit("rename", index(cluster_id), name=_require_string(name)))

    def mute(self, cluster_id: int) -> None:
        """Exclude a cluster from the report's rankings and alerts. Its messages keep their labels."""
        self._apply_edit(Edit("mute", index(cluster_id)))

    def unmute(self, cluster_id: int) -> None:
        self._apply_edit(Edit("unmute", index(cluster_id)))

    def merge(self, cluster_id: int, into: int) -> None:
        """Merge cluster `cluster_id` into cluster `into` permanently."""
        self._apply_edit(Edit("merge", index(cluster_id), into=index(into)))

    def dissolve(self, cluster_id: int) -> None:
        """Retire a cluster, and block similar messages from creating a new one while they keep arriving."""
        self._apply_edit(Edit("dissolve", index(cluster_id)))

    def pin(self, cluster_id: int) -> None:
        """Keep a cluster's id and meaning: it never retires, drifts or merges."""
        self._apply_edit(Edit("pin", index(cluster_id)))

    def unpin(self, cluster_id: int) -> None:
        self._apply_edit(Edit("unpin", index(cluster_id)))

    def create_cluster(self, name: str, examples: Iterable[str], vectors: ArrayLike | None = None) -> int:
        """Create a pinned cluster from 1 to 100 `examples`, and return its id. `vectors` is as in `learn`."""
        texts = validate_texts(examples, "examples")
        vector_rows = self._validate_vectors(vectors, len(texts))
        vector_lists = None if vector_rows is None else vector_rows.tolist()
        self._apply_edit(Edit("create", name=_require_string(name), examples=texts, vectors=vector_lists))
        if vector_rows is not None:
            self._reader_state.vector_length = vector_rows.shape[1]
        return self.events[-1].cluster_id

    def clusters(self) -> list[Cluster]:
        """Return the live clusters, largest first."""
        return self._pipeline.learner.list_clusters()

    def report(self) -> Report:
        """Return the HTML report of `replay --report`, covering all learned messages."""
        return Report(self._get_report().render_html())

    def _apply_edit(self, edit: Edit) -> None:
        update, self.events = self._pipeline.learner.apply_edit(edit), []
        self._record_update(update)

    def _record_update(self, update: UpdateResult) -> None:
        self.events += update.events
        if self._records_history:
            self._report.record_update(update)

    def _get_report(self) -> PageReport:
        return self._report if self._records_history else PageReport(self._pipeline.learner, _TITLE)

    def _validate_vectors(self, vectors: ArrayLike | None, text_count: int) -> Floats | None:
        rows = None if vectors is None else validate_vectors(vectors, text_count)
        length, expected_length = 0 if rows is None else rows.shape[1], self._reader_state.vector_length
        if not text_count or expected_length in (None, length):
            return rows
        if length and expected_length:
            raise ValueError(f"vectors have a length of {length}, but earlier calls used {expected_length}")
        preposition = "with" if expected_length else "without"
        raise ValueError(
            f"give vectors on every call or on none: this clusterer has learned {preposition} them"
        )


def _require_string(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")
    return name
