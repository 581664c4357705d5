"""Small pretrained models, written in the layouts that `embedding` accepts."""

import json

import numpy as np
from safetensors.numpy import save_file

WORDS = ["[UNK]", "harbour", "fire", "budget", "vote", "feuer", "abstimmung"]


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def write_static_model(directory, **tensors):
    """Write a model2vec model in which each German word has the vector of its English translation."""
    vocabulary = {word: token_id for token_id, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }
    write_json(directory / "tokenizer.json", tokenizer)
    table = np.eye(5, 64, dtype=np.float32)
    save_file(tensors or {"embeddings": table[[0, 1, 2, 3, 4, 2, 4]]}, directory / "model.safetensors")
    return str(directory)


def write_modules(directory, *paths):
    """Write a Sentence Transformers modules.json. Each of `paths` is a name such as `1_Pooling`."""
    modules = [
        {"path": path, "type": f"sentence_transformers.models.{path.partition('_')[2]}"} for path in paths
    ]
    write_json(directory / "modules.json", modules)
