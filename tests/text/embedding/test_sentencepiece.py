"""The compiled tokenizers must give the token ids that the `tokenizers` library gives."""

import random
from importlib.metadata import distribution

from stream_trtd.text.embedding.sentencepiece import LatinBpeTokenizer, UnigramTokenizer
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer
from tests.support.models import write_json


def encode_words(tokenizer, words):
    rows = tokenizer.encode_words(words)
    return rows.split_values(rows.indices)


def generate_words(alphabet, count, max_length):
    rng = random.Random(0)
    return ["".join(rng.choices(alphabet, k=rng.randint(1, max_length))) for _ in range(count)]


def write_unigram_tokenizer(path, **components):
    rng = random.Random(1)
    pieces = dict.fromkeys(["▁", *"abé震", *generate_words("abé震", 60, 4), "▁a", "▁ab", "▁震"])
    model = {
        "type": "Unigram",
        "unk_id": 0,
        "vocab": [["<unk>", 0], *([p, -9 * rng.random()] for p in pieces)],
    }
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
    write_json(
        path, {"version": "1.0", "added_tokens": [], "pre_tokenizer": metaspace, "model": model} | components
    )
    return path


def test_bpe_matches_library_and_rejects_other_scripts():
    path = distribution("wordllama").locate_file("wordllama/tokenizers/l2_supercat_tokenizer_config.json")
    words = ["earthquake", "unbelievably", "são", "aaaaaaa", *generate_words("eetaoinsrlcdü2-", 2000, 14)]
    tokenizer = LatinBpeTokenizer(path)
    assert encode_words(tokenizer, words) == encode_words(SubwordTokenizer(path), words)
    assert encode_words(tokenizer, ["пожар", "a" * 600, "fire震"]) == [[], [], []]
    assert encode_words(tokenizer, []) == []


def test_unigram_matches_library(tmp_path):
    path = write_unigram_tokenizer(tmp_path / "tokenizer.json")
    words = ["abz", *generate_words("abé震", 500, 6)]
    token_ids, expected_ids = (
        encode_words(t, words) for t in (UnigramTokenizer.from_file(path), SubwordTokenizer(path))
    )
    # Permutations of one set of pieces have equal scores, and equal sums of vectors.
    assert list(map(sorted, token_ids)) == list(map(sorted, expected_ids))
    assert [bool(ids) for ids in token_ids] == [False] + [True] * 500


def test_unigram_with_accent_stripping_is_left_to_library(tmp_path):
    normalizer = {"type": "Sequence", "normalizers": [{"type": "NFKD"}, {"type": "StripAccents"}]}
    assert (
        UnigramTokenizer.from_file(write_unigram_tokenizer(tmp_path / "t.json", normalizer=normalizer))
        is None
    )
