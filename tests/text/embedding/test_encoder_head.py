import numpy as np
import pytest
from safetensors.numpy import save_file

from stream_trtd.text.embedding.encoder_head import EncoderHead
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer
from tests.support.models import write_json, write_modules, write_static_model

TOKEN_VECTORS = np.array([[[1, 0], [2, 6], [6, 3]]], np.float32)


def build_head(directory, pooling, *, is_in_graph=False):
    write_static_model(directory)
    write_json(directory / "1_Pooling" / "config.json", pooling)
    return EncoderHead(directory, SubwordTokenizer(directory / "tokenizer.json"), is_in_graph=is_in_graph)


def write_dense_layer(directory, **config):
    write_modules(directory, "0_Transformer", "1_Pooling", "2_Dense")
    write_json(directory / "2_Dense" / "config.json", config)
    tensors = {"linear.weight": np.array([[1.0, -1], [0.25, 0]]), "linear.bias": np.array([0.5, 0])}
    save_file(tensors, directory / "2_Dense" / "model.safetensors")


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({}, [3, 3]),
        ({"pooling_mode": "cls"}, [1, 0]),
        ({"pooling_mode": "lasttoken"}, [6, 3]),
        ({"pooling_mode": "weightedmean"}, [23 / 6, 21 / 6]),
        ({"pooling_mode": ["max", "mean_sqrt_len_tokens"]}, [6, 6, 27**0.5, 27**0.5]),
        ({"pooling_mode_lasttoken": True, "pooling_mode_mean_tokens": False}, [6, 3]),
        ({"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}, [1, 0, 3, 3]),
    ],
)
def test_applies_pooling_mode(tmp_path, pooling, expected):
    assert build_head(tmp_path, pooling).compute_embeddings(TOKEN_VECTORS)[0] == pytest.approx(expected)


def test_applies_dense_layer_unless_graph_contains_it(tmp_path):
    write_dense_layer(tmp_path, activation_function="torch.nn.modules.activation.Tanh")
    assert build_head(tmp_path, {}).compute_embeddings(TOKEN_VECTORS)[0] == pytest.approx(
        np.tanh([0.5, 0.75])
    )
    assert build_head(tmp_path, {}, is_in_graph=True).compute_embeddings(np.ones((1, 2))).tolist() == [[1, 1]]


def test_excludes_prompt_tokens_from_pooling(tmp_path):
    config = {"prompts": {"cluster": "vote "}, "default_prompt_name": "cluster"}
    write_json(tmp_path / "config_sentence_transformers.json", config)
    head = build_head(tmp_path, {"include_prompt": False})
    assert (head.prompt, head.compute_embeddings(TOKEN_VECTORS).tolist()) == ("vote ", [[4, 4.5]])


@pytest.mark.parametrize(
    ("write_config", "pooling", "message"),
    [
        (lambda _: None, {"pooling_mode": "attention"}, "pooling_mode 'attention'"),
        (lambda directory: write_modules(directory, "1_LSTM"), {}, "module LSTM"),
        (lambda directory: write_dense_layer(directory, use_residual=True), {}, "residual"),
        (lambda directory: write_dense_layer(directory, activation_function="torch.nn.Mish"), {}, "Mish"),
    ],
)
def test_rejects_unsupported_module(tmp_path, write_config, pooling, message):
    write_config(tmp_path)
    with pytest.raises(ValueError, match=message):
        build_head(tmp_path, pooling)
