"""Tests that noise with a syntax yields no terms, and that text which resembles it is kept."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.text.tokenization.display_text import to_display_text
from stream_trtd.text.tokenization.tokenizer import Tokenizer

TOKENIZER = Tokenizer()
HEADLINE = "The old Mill floods again"


def extract_words(text):
    return " ".join(TOKENIZER.tokenize([text]).words)


@pytest.mark.parametrize(
    "text",
    [
        '<a href="https://example.org/a?b=1&c=2" target=_blank>The old Mill</a> floods again',
        "<p><img alt='' width='30' /></p><P>The old <b>M</b>ill<br>floods again</P><img src=\"/cut",
        "<!-- ad slot --><style>p { color: red }</style><figcaption class='x'>The old Mill floods again",
        "&lt;p&gt;The old&amp;nbsp;Mill floods again&lt;/p&gt;\n\n&amp;amp;#x200B;",
        '## **The old** [Mill](/wiki/Mill_(building) "a title") _floods_ `again` ![](photo.png)',
        "[b]The old Mill[/b] [url=/thread/4]floods[/url] again",
        "The old Mill floods again :cry::water_wave: :+1: <a:sad_cat:90817263544536271> <@U02AB3>",
        "<https://example.org/x|The old Mill> floods again",
        "\x1b[1;31mThe old\x1b[0m Mill \x1b]8;;file:/log\x07floods\x1b]8;;\x07 again",
        r"\033[1mThe old Mill\x1b[0m floods \u001b[Kagain",
        r"b'The old Mi\x6cl floods\nagain\xe2\x80\x8b'",
        "The o\u200bld Mi\u2060ll flo\u00adods again",
        "The ᴏʟᴅ Mill ꜰʟᴏᴏᴅs 𝐚𝐠𝐚𝐢𝐧",
    ],
)
def test_markup_is_removed_from_terms_and_display_text(text):
    assert extract_words(text) == "old mill floods"
    assert to_display_text(text) == HEADLINE


@pytest.mark.parametrize(
    "contact",
    [
        "first.last+news@mail.example.org",
        "<josé_o'hara@example.org>",
        "mailto:desk@example.org",
        "desk [at] example [dot] org",
        "desk&#64;example.org",
        "+44 20 7946 0123",
        "+33 (0)1 99 00 12 34",
        "+15550100123",
        "(555) 010-0123 ext. 12",
        "1-800-555-0199",
        "555.010.0123",
        "555-0142",
        "020 7946 0123",
        "01.99.00.12.34",
        "5550100123",
        "０９０－５５５０－０１２３",
    ],
)
def test_contact_details_are_removed(contact):
    assert extract_words(f"{HEADLINE}:{contact}, sadly") == "old mill floods sadly"
    assert not any(character.isalnum() for character in to_display_text(contact))


@pytest.mark.parametrize(
    "text",
    [
        "Sort a List<String> if a<b and c>d",
        "std::vector::size at 10:30:45",
        "Q&A on R&D, x&notes",
        r"Cannot open C:\new\x64",
        "2 * 3 * 4 in snake_case_name",
        "Closed 2031-04-12 10:30 to 13.04.2031",
        "Seasons 2019-2020, 2021 2022 2023",
        "Between 500-1000 of 1 400 000 000 got $123456789 or 1,234,567,890",
        "Won 6-4 6-3 7-6 6-2 10-8",
        "Host 192.168.100.201 at 51.507351 -0.127758",
        "CVE-2031-1234567 and KB123456789",
        "Sooo [sic] good : yes",
    ],
)
def test_text_that_resembles_noise_is_unchanged(text):
    assert to_display_text(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GOOOOAAAL Cityyyy", "goal city"),
        ("sooo gooooood and coooolll, #sweeeet", "good cool sweet"),
        ("Gooolll", "gol"),
        ("Henry VIII, IEEE and AAA pay 1000", "henry viii ieee aaa pay 1000"),
        ("[ Removed by moderator ]", ""),
        (r"caf\u00e9 \ud83d\ude00 it\u2019s open", "café open"),
        ("cve-2031-0042 or OPS-1234", "cve-2031-0042 0042 ops-1234 1234"),
        ("GHSA-ab12-cd34-ef56", "ghsa-ab12-cd34-ef56 ef56"),
        ("Cheap watches #aa #bb #CcDd #ee #ff http://a.b/c", "cheap watches"),
        ("Cheap watches #aa #bb #cc #dd", "cheap watches aa bb cc dd"),
        ("#aa #bb #cc #dd #ee", "aa bb cc dd ee"),
        ("COVID-19 cases", "covid 19 cases"),
    ],
)
def test_extracts_expected_words(text, expected):
    assert extract_words(text) == expected


def test_identifiers_are_names_in_any_case_and_position():
    assert TOKENIZER.tokenize(["CVE-2031-0042 hits mh370"]).name_votes.tolist() == [1, 0, -1, 1]


def test_display_text_omits_retweet_marker_mentions_and_links():
    assert to_display_text("RT @al: It is NOT over,\n#Leeds @bo http://a.b/c\0") == "It is NOT over, #Leeds"


FRAGMENTS = [
    *"<>&;:@#$/\\.-+()[]*_'\" \n\x1b\u200b\ud83dの東ก1a",
    "http",
    "www",
    "amp",
    "x41",
    "<a ",
    "555",
    "b'",
]


@given(st.lists(st.lists(st.sampled_from(FRAGMENTS)).map("".join), max_size=4))
def test_cleaning_does_not_cross_text_boundaries(texts):
    batch = TOKENIZER.tokenize(texts)
    for row, text in enumerate(texts):
        assert batch.terms[batch.rows.get_row(row)].tolist() == TOKENIZER.tokenize([text]).terms.tolist()
        assert to_display_text(text).encode().count(b"\n") == 0
