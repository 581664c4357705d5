"""Time zone abbreviations, with the meanings that RFC 2822 and the IANA time zone database give them."""

import re
from datetime import timedelta, timezone

_NAMES_BY_OFFSET_HOURS = {
    -10: "HST",
    -9: "AKST HDT",
    -8: "AKDT PST",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "CDT EST",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT ART BRT",
    -2.5: "NDT",
    0: "GMT UT UTC WET",
    1: "BST CET MET MEZ WAT WEST",
    2: "CAT CEST EET MEST MESZ SAST",
    3: "EAT EEST IDT MSK TRT",
    5: "PKT",
    5.75: "NPT",
    7: "ICT WIB",
    8: "AWST HKT MYT PHT SGT WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
TIME_ZONES = {
    name: timezone(timedelta(hours=hours))
    for hours, names in _NAMES_BY_OFFSET_HOURS.items()
    for name in names.split()
}
AMBIGUOUS_ZONES = {
    "AMT": "-0400 (Amazon) or +0400 (Armenia)",
    "AST": "-0400 (Atlantic) or +0300 (Arabia)",
    "GST": "+0400 (Gulf) or -0200 (South Georgia)",
    "IST": "+0530 (India), +0200 (Israel) or +0100 (Ireland)",
    "SST": "-1100 (Samoa) or +0800 (Singapore)",
}
"""The candidate offsets of each abbreviation that has several common meanings."""

ZONE_NAME = re.compile(rf"(?<![A-Za-z])(?:{'|'.join([*TIME_ZONES, *AMBIGUOUS_ZONES])})(?![A-Za-z]|[-+]\d)")
"""Matches an abbreviation, except as the prefix of an offset, as in GMT+0200."""
