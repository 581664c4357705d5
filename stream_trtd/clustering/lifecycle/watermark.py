"""Event-time watermark. Only this module validates timestamps; other modules use the ones it assigns."""

from typing import NamedTuple

import msgspec
import numpy as np

from stream_trtd.numeric.arrays import Ints
from stream_trtd.numeric.jit import jit_compile
from stream_trtd.numeric.time_units import DAY_MS

_TOLERANCE_MS = 60_000
"""A timestamp agrees with the watermark if it is within this, or within `_TOLERANCE_GAPS` mean gaps."""
_TOLERANCE_GAPS = 20
_MIN_JUMP_VOTES = 5
"""Votes needed to accept a jump whose messages also span `_TOLERANCE_MS` per vote after the first."""
_DECISIVE_JUMP_VOTES = 2000
"""Votes that accept a jump regardless of its duration. The number of earlier messages is used if smaller."""
_CONFIRMATION_SPEED = 10
"""A jump is confirmed once it has lasted for its length divided by this."""
_REVERTED = -1


class TimeJump(NamedTuple):
    """A watermark jump. Messages that were timestamped before its detection belong at `to_time`."""

    from_time: int
    to_time: int
    message_count: int
    """Number of those messages, or `_REVERTED` if this jump reverts an earlier one."""

    @property
    def is_reversal(self) -> bool:
        return self.message_count == _REVERTED


class Watermark(msgspec.Struct):
    """Tracks the majority of timestamps. Jumps are accepted, then confirmed, since expiry is irreversible."""

    now: int = 0
    """Latest accepted time. It only decides which clusters can match, so a jump in it can be reverted."""
    confirmed_time: int = msgspec.field(default=0, name="settled")
    """Follows `now`, but lags after a jump. It determines message expiry and cluster retirement."""
    gap: int = 0
    """Mean interval between messages, in milliseconds."""
    seen: int = 0
    since_jump: int = 0
    candidate_votes: int = msgspec.field(default=0, name="lead")
    """Number of recent messages that disagree with `now`, minus the number that agree."""
    candidate_start_time: int = msgspec.field(default=0, name="rival_first")
    candidate_time: int = msgspec.field(default=0, name="rival")
    """Latest time of the disagreeing messages; the adjacent fields are their first time and duration."""
    candidate_duration: int = msgspec.field(default=0, name="lasted")

    def assign_timestamps(self, times: Ints) -> tuple[Ints, TimeJump | None]:
        """Return each message's effective timestamp, and any jump that began before this batch.

        A late or outlier value in `times` is replaced by `now`.
        """
        timestamps, values, jump = _assign_timestamps(times, msgspec.structs.astuple(self))
        for name, value in zip(self.__struct_fields__, values, strict=True):
            setattr(self, name, value)
        return timestamps, TimeJump(*jump) if any(jump) else None

    def compute_age(self, time: int) -> int:
        """Return a lower bound on the age of `time` in ms. After a backward jump, future times age too."""
        return max(min(self.now, self.confirmed_time) - time, time - max(self.now, self.confirmed_time), 0)


@jit_compile
def find_first_reverted_index(timestamps: Ints, from_time: int, to_time: int) -> int:
    """Return the start index of the trailing `timestamps` that are nearer to `from_time` than `to_time`."""
    first_index = len(timestamps)
    while first_index and abs(timestamps[first_index - 1] - from_time) < abs(
        timestamps[first_index - 1] - to_time
    ):
        first_index -= 1
    return first_index


@jit_compile
def _assign_timestamps(
    times: Ints, watermark_fields: tuple[int, ...]
) -> tuple[Ints, tuple[int, ...], tuple[int, int, int]]:
    (
        now,
        confirmed_time,
        gap,
        seen,
        since_jump,
        candidate_votes,
        candidate_start_time,
        candidate_time,
        candidate_duration,
    ) = watermark_fields
    timestamps, run_start, earlier_votes, jump = np.zeros(len(times), np.int64), 0, candidate_votes, (0, 0, 0)
    for index, time in enumerate(times):
        tolerance, elapsed = max(_TOLERANCE_MS, _TOLERANCE_GAPS * gap), 0
        if not seen:
            now = confirmed_time = time
        if abs(time - now) <= tolerance:
            elapsed, candidate_votes = max(time - now, 0), max(candidate_votes - 1, 0)
            now, gap = now + elapsed, gap + (elapsed - gap) // _TOLERANCE_GAPS
            seen, since_jump = min(seen + 1, _DECISIVE_JUMP_VOTES), since_jump + 1
        else:
            # Restart the candidate if the time decreases or advances by over 30 days: no real clock does.
            if not candidate_votes or not -tolerance <= time - candidate_time <= 30 * DAY_MS:
                (
                    candidate_votes,
                    candidate_start_time,
                    candidate_time,
                    candidate_duration,
                    run_start,
                    earlier_votes,
                ) = 0, time, time, 0, index, 0
            # A date without a time of day gives no elapsed time, so it counts as one tolerance interval.
            candidate_duration += (
                _TOLERANCE_MS if time % DAY_MS == 0 else min(max(time - candidate_time, 0), tolerance)
            )
            candidate_votes, candidate_time = candidate_votes + 1, max(candidate_time, time)
            is_reversal = abs(time - confirmed_time) < abs(time - now)
            if candidate_votes >= max(seen, 2) or (
                candidate_votes >= _MIN_JUMP_VOTES
                and (is_reversal or candidate_duration >= (_MIN_JUMP_VOTES - 1) * _TOLERANCE_MS)
            ):
                if is_reversal:
                    run_start, earlier_votes = (
                        find_first_reverted_index(timestamps[:index], now, candidate_time),
                        _REVERTED,
                    )
                for earlier_index in range(run_start, index):
                    timestamps[earlier_index] = (
                        times[earlier_index]
                        if candidate_start_time <= times[earlier_index] <= candidate_time
                        else candidate_start_time
                    )
                if (
                    earlier_votes and not run_start
                ):  # A jump that is reverted within the batch is not reported.
                    jump = (0, 0, 0) if jump[2] > 0 else (now, candidate_start_time, earlier_votes)
                now, elapsed, gap, since_jump, candidate_votes = (
                    candidate_time,
                    candidate_duration,
                    max(gap, candidate_duration // candidate_votes),
                    candidate_votes,
                    0,
                )
        max_step = _CONFIRMATION_SPEED * elapsed
        confirmed_time = (
            now if since_jump >= seen else min(max(now, confirmed_time - max_step), confirmed_time + max_step)
        )
        timestamps[index] = now
    return (
        timestamps,
        (
            now,
            confirmed_time,
            gap,
            seen,
            since_jump,
            candidate_votes,
            candidate_start_time,
            candidate_time,
            candidate_duration,
        ),
        jump,
    )
