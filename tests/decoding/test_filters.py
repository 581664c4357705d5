import json

import pytest

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.errors import SettingError
from stream_trtd.settings.input import InputSettings
from tests.decoding.test_formats import make_commit

TAGS = ["en", "en-GB", "EN_us", "enm", "pt", "pt-BR", ["ja", "en"], "in", "qme", None, []]


def decode_records(records, **settings):
    return Decoder(InputSettings(**settings)).decode([json.dumps(record).encode() for record in records])


@pytest.mark.parametrize(
    ("languages", "expected"),
    [
        (("en",), ["en", "en-GB", "EN_us", ["ja", "en"]]),
        (("pt-br", "id"), ["pt-BR", "in"]),
        (("und",), ["qme", None, []]),
    ],
)
@pytest.mark.parametrize("field", ["lang", "meta.lang"])
def test_languages_match_by_subtag_prefix(languages, expected, field):
    records = [{"text": "a", "lang": tag, "meta": {"lang": tag}} for tag in TAGS]
    decoded = decode_records(records, language_field=field, languages=languages)
    assert [TAGS[row] for row in decoded.rows] == expected
    assert decoded.skips == [(row, "filtered") for row, tag in enumerate(TAGS) if tag not in expected]


def test_exclude_authors_matches_id_or_user_name():
    users = [{"id": 1, "screen_name": "Bot"}, {"id": 2, "screen_name": "b"}, {"id": 3, "screen_name": "c"}]
    records = [{"text": "a", "user": user} for user in users]
    decoded = decode_records(records, format="twitter-v1", exclude_authors=("@bot", "2"))
    assert decoded.messages.authors == ["3"]


def test_deletions_pass_filters_and_skips_stay_in_row_order():
    post = make_commit("create", "app.bsky.feed.post", text="a", langs=["de"])
    records = [post, make_commit("delete", "app.bsky.feed.post"), post]
    decoded = decode_records(records, format="bluesky", languages=("en",), exclude_authors=(post["did"],))
    assert decoded.skips == [(0, "filtered"), (1, "delete"), (2, "filtered")]
    assert [record.row for record in decoded.deletions] == [1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"languages": ("en",)}, "languages needs language_field"),
        ({"format": "text", "exclude_authors": ("a",)}, "exclude_authors needs author_field"),
        ({"format": "bluesky", "languages": ("english",)}, "language tags such as en"),
        ({"format": "bluesky", "author_field": "did"}, "only to the json format"),
    ],
)
def test_rejects_filter_that_cannot_apply(settings, message):
    with pytest.raises(SettingError, match=message):
        InputSettings(**settings)
