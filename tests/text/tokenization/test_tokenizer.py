import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_trtd.errors import SettingError
from stream_trtd.settings.clustering import TermSettings
from stream_trtd.text.tokenization import tokenizer
from stream_trtd.text.tokenization.term_batch import StoredTerms, TermBatch
from stream_trtd.text.tokenization.tokenizer import MAX_TERMS, Tokenizer
from tests.support.terms import to_term_lists

TEXTS = st.lists(st.text(st.characters() | st.sampled_from(" #@&.:Aa\ud83d'-$\\nüのก")), max_size=8)


def extract_terms(text, **options):
    return to_term_lists(Tokenizer(TermSettings(**options)).tokenize([text]))[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @bob_1: The FIRES are spreading! http://t.co/aB3", ["fire", "spread"]),
        ("fire&amp;ice &lt;3 caf&eacute;", ["fire", "ice", "cafe"]),
        ("see:https://example.com/a?b=c (www.example.org/x) @amy@example.social", []),
        ("#PrayForBoston #nswfires", ["prayforboston", "pray", "boston", "nswfire"]),
        ("Boston's mayor won't go, didn’t say", ["boston", "mayor"]),
        ("ｆｕｌｌ ﬁre co\u00adoperation", ["full", "fire", "cooper"]),
        ("magnitude 7.5, 1,200 homes", ["magnitud", "7.5", "1,200", "home"]),
        ("fire fire FIRE fires", ["fire"]),
        ("#War in Ukraine", ["war", "ukrain"]),
        ("Fire! Fire! #Fire", ["fire"]),
        ("Men die", ["men", "die"]),
        ("storm bit.ly/3xYz news.example.com/a... and/or 3.5/10", ["storm", "3.5", "10"]),
        ("war bill state", ["war", "bill", "state"]),
        ("Das war ein schwerer Unfall mit dem Bus", ["schwer", "unfal", "bus"]),
        ("杭州纵火案5G", ["杭州", "州纵", "纵火", "火案", "5g"]),
        ("東京で地震がありました ニュース", ["東京", "地震", "ニュース"]),
        ("😀🔥 \ud83d ...", []),
        ("", []),
    ],
)
def test_extracts_expected_terms(text, expected):
    assert extract_terms(text) == expected


@pytest.mark.parametrize(
    ("first_text", "second_text"),
    [
        ("Vítimas incêndio", "vitimas incendio"),
        ("cafe\u0301", "CAFÉ"),
        ("서울에서 지진이", "서울 지진은"),
        ("Straße", "STRASSE"),
        ("الزِّلزال في دمشـــق", "الزلزال دمشق"),
        ("Метеорит в Челябинске", "метеорит челябинске"),
    ],
)
def test_spelling_variants_yield_same_terms(first_text, second_text):
    assert extract_terms(first_text) == extract_terms(second_text) != []


def test_segments_thai_consistently_across_sentences():
    earthquake = set(extract_terms("แผ่นดินไหว"))
    assert len(earthquake) > 1
    assert earthquake <= set(extract_terms("เกิดแผ่นดินไหวหนักที่ฟิลิปปินส์"))
    assert not earthquake & set(extract_terms("น้ำท่วมกรุงเทพ"))


def test_term_uses_majority_spelling():
    assert Tokenizer().tokenize(["explosions", "Explosion", "explosion!"]).words.tolist() == ["explosion"]


def test_stop_words_match_all_inflections_and_change_fingerprint():
    assert extract_terms("Reuters: markets rallying", stop_words=["REUTERS", "rally"]) == ["market"]
    assert (
        Tokenizer(TermSettings(["a1", "b2"])).fingerprint
        == Tokenizer(TermSettings(["B2", "a1"])).fingerprint
        != Tokenizer().fingerprint
    )


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Leeds floods - Daily Mail", {"stop_words": ["Daily Mail"]}, "leeds floods"),
        ("Mail strike hits daily life", {"stop_words": ["Daily Mail"]}, "mail strike hits daily life"),
        ("Leeds floods #DailyMail", {"stop_words": ["Daily Mail"]}, "leeds floods"),
        ("Sun storm | The Sun", {"stop_words": ["The Sun"]}, "sun storm"),
        ("Boston #BreakingNews news", {"stop_words": ["#breakingnews"]}, "boston news"),
        ("环球时报 时报", {"stop_words": ["环球时报"]}, "时报"),
        ("Retrasos de trenes", {"stop_words": ["tren"]}, "retrasos"),
        ("Срочные новости: пожар", {"stop_words": ["срочная новость"]}, "пожар"),
        ("WHO warns", {"stop_words": ["WHO"]}, "warns"),
        ("go is faster than r", {"keep_words": ["Go", "R"]}, "go faster r"),
        ("its cast loved it", {"keep_words": ["it"]}, "cast loved it"),
        ("who saw the who", {"keep_words": ["The Who"]}, "saw the who"),
        ("Daily Mail", {"stop_words": ["Daily Mail"], "keep_words": ["mail"]}, "mail"),
    ],
)
def test_stop_words_and_keep_words_match_whole_phrases(text, options, expected):
    assert Tokenizer(TermSettings(**options)).tokenize([text]).words.tolist() == expected.split()


def test_rejects_mention_in_keep_words():
    with pytest.raises(SettingError, match="@nasa"):
        Tokenizer(TermSettings(keep_words=["@nasa"]))


def test_fingerprint_depends_on_keep_words_and_library_versions(monkeypatch):
    fingerprints = [
        Tokenizer(TermSettings(**{name: ["go"]})).fingerprint for name in ("stop_words", "keep_words")
    ]
    fingerprints.append(Tokenizer().fingerprint)
    monkeypatch.setattr(tokenizer, "version", lambda name: "0.1")
    fingerprints.append(Tokenizer().fingerprint)
    monkeypatch.setattr(tokenizer.icu4py, "icu_version", "1.0")
    assert len({*fingerprints, Tokenizer().fingerprint}) == 5


def test_capitalization_adds_name_votes_only_in_sentence_case():
    batch = Tokenizer().tokenize(["Floods reach Leeds tonight", "Floods Reach The City", "#storm floods"])
    votes = dict(zip(batch.words, batch.name_votes.tolist(), strict=True))
    assert votes == {"floods": -1, "reach": -1, "leeds": 1, "tonight": -1, "city": 0, "storm": 1}


def test_word_batch_includes_english_function_words():
    texts = ["RT @al: Why didn't my card's PIN work? Acme http://a.b/c", "No hay trenes en Lugo"]
    _, (rows, spellings, _), _ = Tokenizer(TermSettings(["acme"])).tokenize_with_words(texts)
    sentences = [" ".join(spellings[word] for word in rows.get_row(row)) for row in range(2)]
    assert sentences == ["why not my card pin work", "trenes lugo"]


def test_encoder_text_excludes_links_mentions_and_stop_words():
    text = "RT @al: Fire &amp; smoke in #NewYork - Daily Mail http://a.b/c"
    assert Tokenizer(TermSettings(["daily mail"])).clean_for_encoder([text, ""]) == [
        "Fire & smoke in New York -",
        "",
    ]


def test_deserializes_format_1_terms():
    stored = msgspec.msgpack.encode({"lengths": b"\1", "items": bytes(4), "terms": ["a"], "words": ["a"]})
    batch = TermBatch.from_stored(msgspec.msgpack.decode(stored, type=StoredTerms))
    assert (to_term_lists(batch), batch.name_votes.tolist()) == ([["a"]], [0])


def test_truncates_oversized_message():
    assert extract_terms(" ".join(f"w{number}" for number in range(50_000))) == [
        f"w{n}" for n in range(MAX_TERMS)
    ]
    assert extract_terms("x" * 10_000_000) == []


@given(TEXTS, TEXTS)
def test_terms_are_independent_of_cache_and_batch(earlier_texts, texts):
    reused_tokenizer = Tokenizer()
    reused_tokenizer.tokenize(earlier_texts)
    assert to_term_lists(reused_tokenizer.tokenize(texts)) == [extract_terms(text) for text in texts]


def test_token_cache_resets_when_full(monkeypatch):
    monkeypatch.setattr(tokenizer, "_MAX_CACHE_SIZE", 50)
    reused_tokenizer = Tokenizer()
    for number in range(200):
        assert to_term_lists(reused_tokenizer.tokenize([f"fire w{number}"])) == [["fire", f"w{number}"]]
    assert len(reused_tokenizer._cache.get_arrays()[2]) < 50


@given(TEXTS, TEXTS)
def test_batches_concatenate_slice_and_serialize_losslessly(first_texts, second_texts):
    first, second = Tokenizer().tokenize(first_texts), Tokenizer().tokenize(second_texts)
    joined_batch = TermBatch.from_stored(TermBatch.concatenate([first, second]).to_stored())
    assert to_term_lists(joined_batch) == to_term_lists(first) + to_term_lists(second)
    assert to_term_lists(joined_batch.take_rows(range(len(first_texts), len(joined_batch)))) == to_term_lists(
        second
    )
