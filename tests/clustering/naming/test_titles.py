import pytest

from stream_trtd.clustering.naming.titles import select_title


@pytest.mark.parametrize(
    ("texts", "keywords", "expected"),
    [
        (
            [
                "Cross-Bay ferry sinks in the Narrows, police say",
                "BREAKING: CROSS-BAY FERRY SINKS IN THE NARROWS",
                "Two hurt as Cross-Bay ferry sinks in the Narrows at dawn",
                "My aunt was on the ferry",
            ],
            ["ferry"],
            "Cross-Bay ferry sinks in the Narrows",
        ),
        (
            ["港口仓库发生火灾", "突发 港口仓库发生火灾致两人受伤", "昨夜港口仓库发生火灾了"],
            ["仓库"],
            "港口仓库发生火灾",
        ),
        (
            ["Review of 'Ark' trailer", "New 'Ark' trailer lands", "The Ark trailer is out"],
            ["ark"],
            "Ark trailer",
        ),
        (
            ["Harbour fire spreads fast", "Harbour fire spreads fast today", "Smoke from a fire"],
            ["fire"],
            "fire",
        ),
        (["Harbour fire spreads", "Harbour fire spreads today"], ["fire"], None),
        (
            ["Update: Dr. J. Ames & AT&T pay $1,500.50 (again)"] * 3,
            ["ames"],
            "Dr. J. Ames & AT&T pay $1,500.50",
        ),
        (["Ferry sinks. Crew safe now"] * 3, ["ferry"], "Ferry sinks"),
        (["#ferry #harbour #news"] * 3, ["harbour"], "#harbour"),
        (["!", "", "\ud800"], ["fire"], None),
        (["fire " * 60] * 64, ["fire"], "fire " * 11 + "fire"),
    ],
)
def test_title_is_phrase_of_three_messages(texts, keywords, expected):
    title = select_title(texts, keywords)
    assert (title and title.text) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["No parcel delivered", "Still no parcel delivered", "Why is no parcel delivered"],
            "No parcel delivered",
        ),
        (
            ["No parcel delivered", "Never had a parcel delivered", "I haven't had the parcel delivered"],
            "parcel",
        ),
        (
            ["Parcel not delivered"] * 3 + ["Parcel delivered", "My parcel delivered"] * 3,
            "Parcel delivered",
        ),
    ],
)
def test_title_has_polarity_of_most_messages(texts, expected):
    assert select_title(texts, ["parcel"]).text.lower() == expected.lower()
