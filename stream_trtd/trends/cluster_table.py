"""Resolves cluster ids for consumers of labels. Depends only on the standard library."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from stream_trtd.clustering.lifecycle.id_links import follow_links

if TYPE_CHECKING:
    from stream_trtd.clustering.results import ClusterEvent


class ClusterInfo(NamedTuple):
    """A cluster, as its latest event describes it."""

    id: int
    name: str
    terms: list[str]
    retired: bool
    muted: bool
    title: str = ""
    parent_id: int | None = None


class ClusterTable:
    """Resolves cluster ids through merges and parent links.

    Events must be in order per id; different ids may interleave.

    >>> table = ClusterTable()
    >>> table.apply(b'{"event":"born","cluster_id":42,"name":"harbour whale","terms":["whale"]}')
    >>> table.apply({"event": "merged", "cluster_id": 57, "name": "whale", "terms": [], "merged_into": 42})
    >>> table.apply({"event": "born", "cluster_id": 60, "name": "whale photo", "terms": [], "parent_id": 57})
    >>> table.resolve(57).name, table.resolve(60).name, table.resolve_root(60).name
    ('harbour whale', 'whale photo', 'harbour whale')
    """

    def __init__(self) -> None:
        self._clusters: dict[int, ClusterInfo] = {}
        self._merges: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self._clusters)

    def apply(
        self,
        event: "bytes | str | Mapping[str, Any] | ClusterEvent | None",
        key: bytes | str | int | None = None,
    ) -> None:
        """Apply one cluster event. `event=None` is a tombstone, which removes the cluster id in `key`."""
        if event is None:
            if key is None:
                raise ValueError("key is required for a tombstone (event=None)")
            self._clusters.pop(int(key), None)
            self._merges.pop(int(key), None)
            return
        fields = _get_event_fields(event)
        try:
            cluster_id, kind = fields["cluster_id"], fields["event"]
            attributes = fields["name"], list(fields["terms"]), kind == "retired", fields.get("muted", False)
            if kind == "merged":
                self._merges[cluster_id] = fields["merged_into"]
        except KeyError as missing_field:
            raise ValueError(f"not a cluster event: missing field {missing_field}") from None
        self._clusters[cluster_id] = ClusterInfo(
            cluster_id, *attributes, fields.get("title", ""), fields.get("parent_id")
        )

    def resolve(self, cluster_id: int | None) -> ClusterInfo | None:
        """Return the final merge target's info, or None if `cluster_id` is None or has no event yet.

        Until the merge target's own event arrives, it has the name of the cluster that merged into it.
        """
        return self._resolve_links(cluster_id, self._merges.get)

    def resolve_root(self, cluster_id: int | None) -> ClusterInfo | None:
        """Like `resolve`, but also follow `parent_id`, to the story that `cluster_id` is a part of."""
        return self._resolve_links(cluster_id, self._get_next_id)

    def _get_next_id(self, cluster_id: int) -> int | None:
        cluster = self._clusters.get(cluster_id)
        return self._merges.get(cluster_id, cluster.parent_id if cluster else None)

    def _resolve_links(
        self, cluster_id: int | None, get_next_id: Callable[[int], int | None]
    ) -> ClusterInfo | None:
        if cluster_id not in self._clusters:
            return None
        target_id = follow_links(cluster_id, get_next_id)
        return self._clusters.get(target_id) or self._clusters[cluster_id]._replace(
            id=target_id, parent_id=None
        )


def _get_event_fields(event: "bytes | str | Mapping[str, Any] | ClusterEvent") -> Mapping[str, Any]:
    if isinstance(event, bytes | str):
        fields = json.loads(event)
        if not isinstance(fields, dict):
            raise ValueError(f"not a cluster event: expected a JSON object, got {type(fields).__name__}")
        return fields
    if isinstance(event, Mapping):
        return event
    return vars(event)
