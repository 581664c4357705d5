"""Inference of the strptime patterns that fit a timestamp, to be suggested as `time_format`."""

import re
from contextlib import suppress
from datetime import datetime
from itertools import product

from stream_trtd.decoding.time_zones import ZONE_NAME

_TIME_OF_DAY = re.compile(
    r"(?<!\d)\d\d?:\d\d(?P<seconds>:\d\d)?(?:(?P<point>[.,])\d+)?"
    r"(?:(?P<am_pm_space> ?)[AaPp][Mm])?(?:(?P<offset_prefix> ?(?:GMT|UTC)?)(?:Z\b|[-+]\d\d:?\d\d))?"
)
_DATE_TOKEN = re.compile(r"%.|\d+|[^\W\d_]+|.", re.DOTALL)
_NAME_DIRECTIVES = ("%b", "%B", "%a", "%A")


def infer_patterns(text: str) -> list[str]:
    """Return the patterns that parse `text`, day first before month first. Each has a year, month and day."""
    template = _TIME_OF_DAY.sub(_build_time_pattern, ZONE_NAME.sub("%Z", text.replace("%", "%%")), count=1)
    tokens = _DATE_TOKEN.findall(template)
    if sum(map(str.isdecimal, tokens)) > len(("year", "month", "day")):
        return []
    patterns = []
    for directives in product(*map(_list_directives, tokens)):
        order = re.sub("[bB]", "m", "".join(re.findall("%([dmbBYy])", pattern := "".join(directives))))
        if order in ("dmY", "mdY", "dmy", "mdy", "Ymd"):
            with suppress(ValueError, re.error):
                zone_match = ZONE_NAME.search(text)
                datetime.strptime(text, pattern.replace("%Z", zone_match[0] if zone_match else ""))
                patterns.append(pattern)
    return patterns


def _build_time_pattern(match: re.Match[str]) -> str:
    seconds, point, am_pm_space, offset_prefix = match.groups()
    return "".join(
        [
            "%H:%M" if am_pm_space is None else "%I:%M",
            ":%S" if seconds else "",
            f"{point}%f" if point else "",
            "" if am_pm_space is None else f"{am_pm_space}%p",
            "" if offset_prefix is None else f"{offset_prefix}%z",
        ]
    )


def _list_directives(token: str) -> list[str]:
    """Return the directives that may match `token`, or `token` if it is a literal."""
    if token.isdecimal():
        return ["%Y"] if len(token) == len("YYYY") else ["%d", "%m", "%y"]
    for directive in _NAME_DIRECTIVES if token.isalpha() else ():
        with suppress(ValueError):
            datetime.strptime(token, directive)
            return [directive]
    # An uppercase word may be an unknown time zone, which a literal would silently read as UTC.
    return [] if len(token) > 2 and token.isupper() and token not in ("GMT", "UTC") else [token]
