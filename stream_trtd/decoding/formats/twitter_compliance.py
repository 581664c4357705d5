"""X's compliance events and edit histories, which v1.1 and v2 have in common."""

from typing import Any

from stream_trtd.decoding.messages import Deletion

_DELETION_BY_EVENT = {
    **dict.fromkeys(["delete", "drop", "withheld", "status_withheld"], Deletion("")),
    "undrop": Deletion("", is_reversal=True),
    **dict.fromkeys(
        ["user_delete", "user_protect", "user_suspend", "user_withheld"], Deletion("", is_account=True)
    ),
    **dict.fromkeys(
        ["user_undelete", "user_unprotect", "user_unsuspend"], Deletion("", is_account=True, is_reversal=True)
    ),
}


def parse_compliance_event(fields: dict[str, Any]) -> list[Deletion] | None:
    """Return the deletions of the event in `fields`, or None if it neither hides nor restores posts."""
    for name, event in fields.items():
        if (deletion := _DELETION_BY_EVENT.get(name)) and isinstance(event, dict):
            keys = ["user"] if deletion.is_account else ["tweet", "post", "status"]
            target = next((event[key] for key in keys if isinstance(event.get(key), dict)), event)
            # A float id has lost digits, and would identify another tweet or account.
            target_id = target.get("id_str") or target.get("id")
            return (
                [deletion._replace(id=str(target_id))] if type(target_id) in (str, int) and target_id else []
            )
    return None


def get_earlier_versions(history: list[str | int] | None, tweet_id: str | int | None) -> list[str]:
    """Return the ids before `tweet_id` in `history`, which lists all versions of a tweet, oldest first."""
    ids = list(map(str, history or ()))
    return ids[: ids.index(str(tweet_id))] if str(tweet_id) in ids else []
