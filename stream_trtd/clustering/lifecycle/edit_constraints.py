"""Constraints recorded by manual merges and dissolves, so that similar messages do not undo the edit."""

import msgspec

from stream_trtd.clustering.lifecycle.metadata import compute_sparse_cosine

_MIN_SIMILARITY = 0.4
"""Minimum cosine of top terms at which a new cluster counts as a recreation of an edited cluster."""
_MAX_CONSTRAINTS = 200


class EditConstraint(msgspec.Struct):
    terms: dict[str, float]
    """The top terms of a cluster that was dissolved, or was one side of a merge."""
    into: int | None
    """Id of the merge target, or None for a dissolve."""
    first_id: int
    """The first cluster id allocated after the edit."""
    seen: int
    """Stream position at which this constraint last matched."""


class EditConstraints(msgspec.Struct):
    all: list[EditConstraint] = []

    def add_constraint(self, constraint: EditConstraint) -> None:
        self.all = [*self.all, constraint][-_MAX_CONSTRAINTS:]

    def get_merge_target_ids(self) -> list[int]:
        return [constraint.into for constraint in self.all if constraint.into is not None]

    def find_nearest(self, terms: dict[str, float], cluster_id: int) -> EditConstraint | None:
        applicable_constraints = [
            constraint
            for constraint in self.all
            if constraint.first_id <= cluster_id and constraint.terms and terms
        ]
        nearest_constraint = max(
            applicable_constraints,
            key=lambda constraint: compute_sparse_cosine(constraint.terms, terms),
            default=None,
        )
        return (
            nearest_constraint
            if nearest_constraint
            and compute_sparse_cosine(nearest_constraint.terms, terms) >= _MIN_SIMILARITY
            else None
        )

    def drop_terms(self, terms: list[str]) -> None:
        for constraint in self.all:
            for term in terms:
                constraint.terms.pop(term, None)
