import pytest

from stream_trtd.text.links import MAX_LINK_LENGTH, MAX_LINKS_PER_MESSAGE, find_links, normalize_links


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See https://News.Example/A?id=7&utm_source=x&fbclid=1#top.", ["https://news.example/A?id=7"]),
        ("(https://a.example/b), https://a.example/b?utm_medium=c!", ["https://a.example/b"]),
        ("https://a.example/wiki/Fire_(film).", ["https://a.example/wiki/Fire_(film)"]),
        ("https://a.example/?p=1&amp;q=2", ["https://a.example/?p=1&q=2"]),
        ("https://x.com/a/status/1?s=20&t=abc", ["https://x.com/a/status/1"]),
        ("https://a.example/search?s=20&reference=3", ["https://a.example/search?s=20&reference=3"]),
        ("https://a.example/#/story/3", ["https://a.example/#/story/3"]),
        ("新闻https://a.example/b，很好", ["https://a.example/b"]),
        ("cut off http://t.co/ab… or http://t.c...", []),
        ("https://user:secret@a.example/b", []),
        ("no link at all", []),
    ],
)
def test_finds_normalized_links_in_text(text, expected):
    assert find_links([text]) == [tuple(expected)]


def test_keeps_only_bounded_http_links():
    rejected = ["javascript:alert(1)", "at://did:plc:x", None, "https://a.example/" + "b" * MAX_LINK_LENGTH]
    urls = [f"https://a.example/{number}" for number in range(9)]
    assert normalize_links([*rejected, *urls]) == tuple(urls[:MAX_LINKS_PER_MESSAGE])
