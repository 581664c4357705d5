"""Tests of feature extraction with each vector source."""

import numpy as np
import pytest

from stream_trtd import StreamClusterer
from stream_trtd.errors import SettingError
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.embedding.quantization import MAX_DIMENSIONS, QUANTIZED_NORM, quantize_vectors
from stream_trtd.text.feature_extractor import FeatureExtractor
from tests.support.command import generate_sample_rows, run_command
from tests.support.data import require_encoder, require_model
from tests.support.models import write_static_model

FIRE = ["Harbour fire spreads", "Crews fight harbour fire", "Harbour fire is out"]
VOTE = ["Budget vote today", "Budget vote is delayed", "Senate budget vote fails"]


def build_extractor(**settings):
    return FeatureExtractor(ClusterSettings(**settings))


def compute_cosine(vectors, first_row=0, second_row=1):
    return vectors[first_row].astype(float) @ vectors[second_row] / QUANTIZED_NORM**2


@pytest.mark.parametrize("embedding", ["builtin", require_encoder])
def test_embedding_assigns_message_without_shared_terms(embedding):
    clusterer = StreamClusterer(embedding=embedding() if callable(embedding) else embedding)
    fire, *_, vote = clusterer.learn(FIRE + VOTE)
    labels = clusterer.label(["Blaze burns at the port", "Senators reject spending ballot", "Nice hat"])
    assert [label.cluster_id for label in labels] == [fire.cluster_id, vote.cluster_id, None]


def test_matches_only_terms_without_embedding():
    clusterer = StreamClusterer(embedding="none")
    clusterer.learn(FIRE + VOTE)
    assert [label.name for label in clusterer.label(["Blaze burns at the port", "harbour"])] == [
        None,
        "harbour fire",
    ]


@pytest.mark.parametrize("embedding", ["builtin", "none"])
def test_unrelated_text_does_not_match_the_newest_cluster(embedding):
    clusterer = StreamClusterer(embedding=embedding)
    clusterer.learn(row["text"] for row in generate_sample_rows(600))
    assert clusterer.learn([*FIRE, "Harbour fire smoke", "Harbour fire closes docks"])[0].name
    assert [label.reason for label in clusterer.label(["banana pyjamas"])] == ["no_match"]


@pytest.mark.parametrize("embedding", ["builtin", "none"])
def test_vector_is_independent_of_batch(embedding):
    texts, batch_extractor = (
        [row["text"] for row in generate_sample_rows(200)] + ["", "😀"],
        build_extractor(embedding=embedding),
    )
    batch_vectors = batch_extractor.extract_features(texts).vectors
    single_extractor = build_extractor(embedding=embedding)
    assert [
        single_extractor.extract_features([text]).vectors[0].tolist() for text in texts[::-1]
    ] == batch_vectors[::-1].tolist()
    assert not batch_vectors[-2:].any()


@pytest.mark.parametrize(
    ("first_word", "second_word"), [("наводнение", "наступление"), ("地震", "台风"), ("40312", "21304")]
)
def test_out_of_vocabulary_words_are_nearly_orthogonal(first_word, second_word):
    vectors = build_extractor().extract_features([first_word, second_word, first_word]).vectors
    assert abs(compute_cosine(vectors)) < 0.2
    assert compute_cosine(vectors, 0, 2) > 0.95


def test_inflections_of_out_of_vocabulary_word_share_vector():
    assert compute_cosine(build_extractor().extract_features(["наводнение", "наводнениями"]).vectors) > 0.95


def test_out_of_vocabulary_han_words_with_shared_character_are_similar():
    assert 0.2 < compute_cosine(build_extractor().extract_features(["地震", "余震"]).vectors) < 0.6


def test_documented_multilingual_model_matches_translations():
    english = ["A strong earthquake destroyed houses in the city", "The team won the football final"]
    translations = [
        ("Un fuerte terremoto destruyó casas en la ciudad", "El equipo ganó la final de fútbol"),
        ("Сильное землетрясение разрушило дома в городе", "Команда выиграла футбольный финал"),
        ("强烈地震摧毁了城市的房屋", "球队赢得了足球决赛"),
    ]
    extractor = build_extractor(embedding=require_model("minishlab/potion-multilingual-128M"))
    for texts in translations:
        vectors = extractor.extract_features([*english, *texts]).vectors
        unrelated_cosine = max(compute_cosine(vectors, 0, 3), compute_cosine(vectors, 1, 2))
        assert min(compute_cosine(vectors, 0, 2), compute_cosine(vectors, 1, 3)) > unrelated_cosine + 0.25


def test_vector_excludes_stop_words():
    vectors = (
        build_extractor(stop_words=["Daily Bugle"]).extract_features(["fire - Daily Bugle", "fire"]).vectors
    )
    assert vectors[0].tolist() == vectors[1].tolist()


@pytest.mark.parametrize(
    "tensors",
    [
        {},
        {
            "embeddings": np.eye(5, 64, dtype=np.int8),
            "mapping": np.array([0, 1, 2, 3, 4, 2, 4]),
            "weights": np.ones(7, np.float32),
        },
    ],
    ids=["plain", "quantized"],
)
def test_custom_static_embedding_matches_across_languages(tmp_path, tensors):
    clusterer = StreamClusterer(embedding=write_static_model(tmp_path, **tensors))
    clusterer.learn(FIRE + VOTE)
    assert [label.name for label in clusterer.label(["Feuer", "Abstimmung"])] == [
        "harbour fire",
        "budget vote",
    ]


def test_fingerprint_depends_on_model_content_not_path(tmp_path):
    original_path, copy_path = (write_static_model(tmp_path / name) for name in ("first", "moved"))
    different_path = write_static_model(tmp_path / "other", embeddings=np.eye(7, 64, dtype=np.float32))
    sources = [{"embedding": name} for name in (original_path, different_path, "builtin", "none")] + [
        {"vector_field": "v"}
    ]
    assert len({build_extractor(**source).fingerprint for source in sources}) == len(sources)
    assert (
        build_extractor(embedding=original_path).fingerprint
        == build_extractor(embedding=copy_path).fingerprint
    )


@pytest.mark.parametrize("file_name", ["tokenizer.json", "model.safetensors"])
def test_corrupt_or_missing_model_file_raises_one_line_error(tmp_path, file_name):
    directory = write_static_model(tmp_path)
    for corrupt_file in (lambda path: path.write_text("{"), lambda path: path.unlink()):
        corrupt_file(tmp_path / file_name)
        with pytest.raises(SettingError, match=r"\Aembedding .* cannot be used: .+\Z"):
            build_extractor(embedding=directory)


def test_missing_model_prints_one_line_error(tmp_path):
    (tmp_path / "posts.txt").write_text("\n".join(FIRE))
    result = run_command("replay", tmp_path / "posts.txt", "--embedding", tmp_path / "no" / "model")
    [line] = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (2, b"")
    assert "no/model" in line


def test_dimension_reduction_preserves_cosines():
    rows = np.random.default_rng(0).normal(size=(3, 3072))
    rows[1] = rows[0] + rows[1]
    vectors = quantize_vectors(rows)
    assert vectors.shape == (3, MAX_DIMENSIONS)
    assert (compute_cosine(vectors), compute_cosine(vectors, 0, 2)) == pytest.approx((0.71, 0), abs=0.12)


def test_input_vectors_assign_messages_without_shared_terms():
    axes, clusterer = np.eye(3, 32), StreamClusterer()
    fire, *_, vote = clusterer.learn(FIRE + VOTE, vectors=axes[[0, 0, 0, 1, 1, 1]])
    labels = clusterer.label(["Nice hat"] * 3, vectors=axes)
    assert [label.cluster_id for label in labels] == [fire.cluster_id, vote.cluster_id, None]
