"""Traversal of `merged_into` and `parent_id` links. Depends only on the standard library."""

from collections.abc import Callable


def follow_links(cluster_id: int, get_next_id: Callable[[int], int | None]) -> int:
    """Apply `get_next_id` from `cluster_id` until it returns None or a visited id, and return the last id."""
    visited_ids = {cluster_id}
    while (next_id := get_next_id(cluster_id)) is not None and next_id not in visited_ids:
        visited_ids.add(cluster_id := next_id)
    return cluster_id
