"""The in-process pipeline, which combines the labeller and learner roles."""

from collections.abc import Callable, Sequence

from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.index.deletion_index import NO_DELETIONS, Deletions
from stream_trtd.clustering.index.row_metadata import RowMetadata
from stream_trtd.clustering.learner import Learner
from stream_trtd.clustering.results import Assignments, UpdateResult
from stream_trtd.clustering.training_batch import TrainingBatch
from stream_trtd.numeric.arrays import Floats, Ints
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.features import Features


class Pipeline:
    def __init__(
        self,
        settings: ClusterSettings,
        hyperparameters: Hyperparameters | None = None,
        learner: Learner | None = None,
    ) -> None:
        self.settings, self.learner = settings, learner or Learner(settings, hyperparameters=hyperparameters)
        self.extractor = self.learner.extractor

    def process_batch(
        self,
        texts: Sequence[str],
        times: Ints,
        vectors: Floats | None = None,
        get_keys: Callable[[Ints], Ints] | None = None,
        deletions: Deletions = NO_DELETIONS,
        metadata: RowMetadata | None = None,
        features: Features | None = None,
    ) -> tuple[Assignments, UpdateResult]:
        """Train on a batch and then label it, so that a story's first messages also get its cluster id.

        `features` are those of `texts` and `vectors`, if the caller has extracted them.
        """
        if not len(texts):
            update = self.learner.learn_batch(TrainingBatch.from_deletions(deletions))
            return Assignments.create_empty(update.version), update
        if features is None:
            features = self.extractor.extract_features(
                texts, vectors, links=metadata.links if metadata else None
            )
        model = self.learner.current_model
        update = self.learner.learn_batch(
            TrainingBatch.sample_messages(model, features, times, texts, get_keys, deletions, metadata)
        )
        model, matches = self.learner.current_model, update.matches
        if matches is None or len(matches.slots) < len(features):  # Training used only a sample.
            matches = model.match_messages(features)
        return model.build_assignments(features, matches), update
