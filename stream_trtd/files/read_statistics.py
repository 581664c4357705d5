"""Counts of the decoded, skipped and bad rows of a file."""

from collections import Counter
from dataclasses import dataclass, field

EXIT_BAD_ROWS = 3
_RECENT_ID_COUNT = 50_000


@dataclass
class ReadStatistics:
    message_count: int = 0
    missing_time_count: int = 0
    missing_id_count: int = 0
    """The number of messages with no id field."""
    rounded_id_count: int = 0
    """The number of messages whose id is in scientific notation, such as 1.40001E+18."""
    repeated_id_count: int = 0
    """The number of messages that have the id of a recent message. See `RepeatedIdCounter`."""
    skip_counts: Counter[str] = field(default_factory=Counter)
    failure_counts: Counter[str] = field(default_factory=Counter)

    @property
    def exit_status(self) -> int:
        return EXIT_BAD_ROWS if self.failure_counts else 0

    def format_summary(self) -> str:
        parts = [format_count(self.message_count, "message")]
        if self.skip_counts:
            parts.append(f"{self.skip_counts.total():,} skipped ({_format_reason_counts(self.skip_counts)})")
        if self.failure_counts:
            parts.append(
                f"{format_count(self.failure_counts.total(), 'bad row')} "
                f"({_format_reason_counts(self.failure_counts)})"
            )
        return ", ".join(parts)


class RepeatedIdCounter:
    """Finds repeats among at least the last `_RECENT_ID_COUNT` distinct ids, in bounded memory."""

    def __init__(self) -> None:
        self._recent_hashes: set[int] = set()
        self._older_hashes: set[int] = set()

    def count_repeats(self, ids: list[str]) -> int:
        """Add `ids`, and return how many of them equal an earlier one."""
        if len(self._recent_hashes) >= _RECENT_ID_COUNT:
            self._older_hashes, self._recent_hashes = self._recent_hashes, set()
        hashes, previous_count = list(map(hash, ids)), len(self._recent_hashes)
        older_count = len(self._older_hashes.intersection(hashes) - self._recent_hashes)
        self._recent_hashes.update(hashes)
        return len(ids) - (len(self._recent_hashes) - previous_count) + older_count


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _format_reason_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{reason} {count:,}" for reason, count in sorted(counts.items()))
