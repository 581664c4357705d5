"""Tests of language codes, and of the language of each message in `Features`."""

import msgspec
import numpy as np
import pytest

from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from stream_trtd.text.features import Features
from stream_trtd.text.tokenization.language_codes import decode_language_code, encode_language_tag

EXTRACTOR = FeatureExtractor(ClusterSettings(embedding="none"))
TEXTS = {
    "en": "The bridge to 東京 is closed for repairs",
    "es": "El puente está cerrado por las obras",
    "de": "Die Brücke ist für den Verkehr gesperrt",
    "ru": "Мост закрыт https://example.org/a-very-long-address-of-a-page",
    "uk": "Міст закрито на ремонт",
    "zh": "苹果发布iPhone新款手机",
    "ja": "東京の橋が閉鎖",
    "ar": "إغلاق الجسر",
    "fa": "پل بسته شد",
    "ko": "다리 폐쇄",
    "th": "ปิดสะพาน",
}


def get_tags(features):
    return list(map(decode_language_code, features.languages))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["pt", "PT-br", "pt_PT", "por"], "pt"),
        (["zza"], "zza"),
        (["iw", "he"], "he"),
        ([None, "", "und", "zxx", "qme", "english", "e", "éé", "12"], ""),
    ],
)
def test_language_code_packs_primary_subtag(tags, expected):
    assert {decode_language_code(np.int16(encode_language_tag(tag))) for tag in tags} == {expected}


def test_detects_language_from_text():
    assert get_tags(EXTRACTOR.extract_features(list(TEXTS.values()))) == list(TEXTS)


def test_record_tag_overrides_detection():
    codes = np.array([encode_language_tag("gl"), encode_language_tag("und")], np.int16)
    assert get_tags(EXTRACTOR.extract_features([TEXTS["es"]] * 2, languages=codes)) == ["gl", "es"]


def test_languages_survive_slicing_concatenation_and_storage():
    features = EXTRACTOR.extract_features(list(TEXTS.values()))
    stored = Features.concatenate([features.take_rows(np.array([3, 1])), features]).to_stored()
    assert get_tags(Features.from_stored(stored)) == ["ru", "es", *TEXTS]
    assert set(get_tags(Features.from_stored(msgspec.structs.replace(stored, languages=b"")))) == {""}
