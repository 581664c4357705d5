"""Per-id cluster metadata. It is retained beyond the window, since labels are read months later."""

import math
from operator import itemgetter

import msgspec

from stream_trtd.clustering.hyperparameters import Hyperparameters
from stream_trtd.clustering.naming.cluster_names import TOP_TERM_COUNT

_FADING_SHARE = 0.8


def compute_sparse_cosine(left_weights: dict[str, float], right_weights: dict[str, float]) -> float:
    """Return the cosine similarity of two term-weight mappings, or 1 if either is empty."""
    norm_product = math.hypot(*left_weights.values()) * math.hypot(*right_weights.values())
    dot_product = sum([weight * left_weights.get(term, 0.0) for term, weight in right_weights.items()])
    return dot_product / norm_product if norm_product else 1.0


class ExampleMessage(msgspec.Struct, frozen=True, array_like=True):
    keys: tuple[int, ...]
    """Its deletion keys."""
    text: str
    id: str


class ClusterMetadata(msgspec.Struct, omit_defaults=True):
    id: int
    born: int
    name: str = ""
    name_terms: list[str] = []
    words: list[str] = []
    announced_size: int = 0
    most_members: int = 0
    lifetime_term_weights: dict[str, float] = msgspec.field(default_factory=dict, name="past")
    """Top terms over the cluster's lifetime, weighted by the number of messages that contained them."""
    absorbed: list[int] = []
    """Every id merged into this cluster, directly or through a chain."""
    renamed: bool = False
    muted: bool = False
    has_manual_merge: bool = msgspec.field(default=False, name="joined")
    """Whether a manual edit has merged another cluster into this one."""
    parent_id: int | None = None
    """Id of the cluster that this one is a part of."""
    pinned: bool = False
    title: str = ""
    title_keys: list[int] = []
    """Deletion keys of the messages whose use of `title` allows it to be published."""
    described_members: int = 0
    """The member count when `title` and `peak_examples` were last selected."""
    peak_examples: list[ExampleMessage] = []
    first_message_id: str = ""
    first_message_keys: tuple[int, ...] = ()
    seed_ids: tuple[str, ...] = ()
    """Ids of the first members that were labelled before the cluster existed."""

    @property
    def is_edited(self) -> bool:
        return self.is_persistent or self.muted or self.has_manual_merge

    @property
    def is_persistent(self) -> bool:
        """Whether the cluster has a pin, and so stays live without members."""
        return self.pinned or self.renamed

    def is_fading(self, member_count: int) -> bool:
        """Return whether the cluster is past its peak, whose name, title and examples it then keeps."""
        return member_count < _FADING_SHARE * self.most_members

    def get_message_keys(self) -> list[int]:
        """Return the deletion keys of the messages on which the stored description depends."""
        example_keys = [key for example in self.peak_examples for key in example.keys]
        return [*self.title_keys, *self.first_message_keys, *example_keys]

    def is_merge_allowed(self, target: "ClusterMetadata") -> bool:
        """Return whether an automatic merge into `target` preserves the edits of both clusters."""
        if target.pinned:
            return False
        return not ((self.muted != target.muted and self.is_edited) or (self.renamed and target.renamed))

    def absorb_cluster(self, source: "ClusterMetadata") -> None:
        self.add_term_weights(source.lifetime_term_weights)
        self.absorbed = [*self.absorbed, *source.absorbed, source.id]
        if source.id < self.id and source.first_message_id:
            self.first_message_id, self.first_message_keys = (
                source.first_message_id,
                source.first_message_keys,
            )
        self.has_manual_merge |= source.has_manual_merge
        if source.renamed and not self.renamed:
            self.name, self.renamed = source.name, True

    def add_term_weights(self, terms: dict[str, float]) -> None:
        lifetime_weights = self.lifetime_term_weights
        for term, weight in terms.items():
            lifetime_weights[term] = lifetime_weights.get(term, 0.0) + weight
        if len(lifetime_weights) > 2 * TOP_TERM_COUNT:
            self.lifetime_term_weights = dict(
                sorted(lifetime_weights.items(), key=itemgetter(1), reverse=True)[: 3 * TOP_TERM_COUNT // 2]
            )

    def compute_similarity(self, terms: dict[str, float]) -> float:
        """Return the cosine similarity of `lifetime_term_weights` and `terms`, or 1 if either is empty."""
        return compute_sparse_cosine(self.lifetime_term_weights, terms)

    def can_merge_into(
        self, target: "ClusterMetadata | None", moved_count: int, hyperparameters: Hyperparameters
    ) -> bool:
        """Return whether this id may resolve to `target`, which received `moved_count` of its members.

        A small fraction of the peak member count is not representative of the cluster's earlier labels.
        """
        if self.pinned or moved_count < max(2, hyperparameters.merged_share * self.most_members):
            return False
        return target is None or (
            self.is_merge_allowed(target)
            and self.compute_similarity(target.lifetime_term_weights) >= hyperparameters.merge_similarity
        )
