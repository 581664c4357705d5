import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.decoding.outcomes import RecordError
from stream_trtd.decoding.timestamps import (
    MAX_TIME_MS,
    MIN_TIME_MS,
    NO_TIME,
    join_date_and_time,
    parse_time,
    parse_times,
)

EXPECTED_TIME_MS = 1_301_874_516_000


@pytest.mark.parametrize(
    "raw_time",
    [
        "2011-04-03T23:48:36Z",
        "2011-04-03T23:48:36.000400Z",
        "2011-04-03 23:48:36",
        " 2011-04-04T01:48:36+02:00 ",
        "2011-04-03 18:48:36 -0500",
        "2011-04-03 23:48:36 UTC",
        "20110403T234836Z",
        "2011/4/3 23:48:36",
        "Sun, 03 Apr 2011 23:48:36 GMT",
        "3 Apr 2011 19:48:36 EDT",
        "Mon, 4 Apr 2011 01:48:36 +0200 (CEST)",
        "Sun Apr 03 23:48:36 +0000 2011",
        "Mon Apr 04 08:48:36 +0900 2011",
        "Mon, 04 Apr 2011 01:48:36 CEST",
        "4 Apr 2011 00:48:36 CET",
        "Mon Apr 04 08:48:36 JST 2011",
        "2011-04-04 09:48:36 AEST",
        "2011-04-04T09:18:36ACST",
        "2011/04/04 02:48:36 MSK",
        "2011-04-04 05:18:36 +0530 IST",
        1301874516,
        1301874516.0,
        "1301874516",
        "1.301874516e9",
        1301874516000,
        1301874516000000,
        "1301874516000000000",
    ],
)
def test_parses_every_timestamp_format(raw_time):
    assert parse_times([raw_time], None)[0].tolist() == [EXPECTED_TIME_MS]
    assert parse_times([raw_time, None], None)[0].tolist() == [EXPECTED_TIME_MS, NO_TIME]


@pytest.mark.parametrize("raw_time", ["03/04/2011", "12/04/2011 10:00", "3.4.11", "20110403234836"])
def test_rejects_ambiguous_date_and_quotes_it(raw_time):
    with pytest.raises(RecordError, match=f"'{raw_time}' is ambiguous.*time_format") as exc_info:
        parse_time(raw_time)
    assert exc_info.value.reason == "ambiguous_time"


@pytest.mark.parametrize(
    "raw_time",
    [
        "yesterday",
        "2011-13-01",
        "3 Apr 2011 11:48 PM",
        "3 Apr 2011 11:48 IST",
        "1e400",
        "0001-01-01T00:00+01:00",
        10**30,
    ],
)
def test_rejects_invalid_timestamps(raw_time):
    assert list(parse_times(["2011-04-03T00:00Z", raw_time], None)[1]) == [1]


@pytest.mark.parametrize(
    ("raw_time", "count"),
    [
        ("6/24/2016 3:48", 1),
        ("24.06.2016 03:48:05", 1),
        ("6/24/16, 3:48 PM", 1),
        ("06-24-2016 03:48:05.250 +0200", 1),
        ("6/7/2016 3:48:05pm", 2),
        ("201606240348", 1),
        ("24.06.2016 03:48 CEST", 1),
        ("June 24, 2016 at 3:48 PM", 1),
        ("24-JUN-2016 03:48", 1),
        ("2016-06-24 3:48 PM JST", 1),
        ("24/Jun/2016:03:48:05 +0200", 1),
        ("Fri Jun 24 2016 03:48:05 GMT+0200 (CEST)", 1),
    ],
)
def test_suggested_patterns_parse_the_timestamp(raw_time, count):
    with pytest.raises(RecordError) as exc_info:
        parse_time(raw_time)
    patterns = re.findall("'(%.*?)'", str(exc_info.value))
    assert len({parse_time(raw_time, pattern) for pattern in patterns}) == count
    assert ("day first" in str(exc_info.value)) == (count == 2)


def test_parses_spreadsheet_and_epoch_time_formats():
    assert parse_time(45292.5, "spreadsheet") == parse_time("45292,5", "spreadsheet") == 1_704_110_400_000
    assert parse_time("45292.5", "epoch") == 45_292_500


def test_pattern_resolves_day_month_ambiguity():
    assert parse_time("03/04/2011 23:48:36", "%d/%m/%Y %H:%M:%S") == EXPECTED_TIME_MS
    assert parse_time(20110403234836, "%Y%m%d%H%M%S") == EXPECTED_TIME_MS
    with pytest.raises(RecordError, match="does not match"):
        parse_time("2011-04-03", "%d/%m/%Y")


@given(st.text("0123456789-+:./TZe ") | st.text() | st.integers() | st.floats())
def test_any_value_parses_in_range_or_raises_record_error(value):
    with suppress(RecordError):
        assert MIN_TIME_MS <= parse_time(value) <= MAX_TIME_MS


@pytest.mark.parametrize("pattern", ["%d.%m.%Y %H:%M:%S %Z", "%d.%m.%Y %H:%M:%S CEST"])
def test_pattern_applies_zone_name(pattern):
    assert parse_time("04.04.2011 01:48:36 CEST", pattern) == EXPECTED_TIME_MS


@pytest.mark.parametrize(
    ("raw_time", "pattern", "expected_error"),
    [
        ("Mon, 04 Apr 2011 05:18:36 IST", None, r"ambiguous time zone name IST.*\+0530 \(India\)"),
        ("04.04.2011 05:18 IST", "%d.%m.%Y %H:%M %Z", "ambiguous time zone name IST"),
        ("2011-04-04 05:18:36 XYZT", None, "unknown time zone name XYZT"),
        ("09:00:00", None, "has no date: set date_field"),
        ("9:00 pm", None, "has no date: set date_field"),
    ],
)
def test_error_names_cause_that_no_pattern_fixes(raw_time, pattern, expected_error):
    with pytest.raises(RecordError, match=expected_error) as exc_info:
        parse_time(raw_time, pattern)
    assert "time_format" not in str(exc_info.value)


@pytest.mark.parametrize(
    ("date", "time", "pattern"),
    [
        ("2011-04-03", "23:48:36", None),
        ("2011-04-04T00:00:00", "1:48:36 CEST", None),
        ("03/04/2011", "11:48:36 PM", "%d/%m/%Y %I:%M:%S %p"),
        ("40636", "0.99208333333", "spreadsheet"),
        (None, "2011-04-03T23:48:36Z", None),
        ("2011-04-03T23:48:36Z", None, None),
    ],
)
def test_joins_date_and_time(date, time, pattern):
    assert parse_time(join_date_and_time(date, time), pattern) == EXPECTED_TIME_MS
