"""Baseline clusterers: River's TextClust, and a nearest-centroid loop over static or MiniLM vectors.

python -m benchmarks.peers PEER STREAM [MESSAGES]
"""

import html
import json
import re
import sys
import time
import unicodedata
from collections import Counter, deque
from functools import partial
from importlib.metadata import distribution
from typing import NamedTuple

import numpy as np
import Stemmer
from safetensors.numpy import load_file
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.streams import read_stream
from stream_trtd.evaluation import compute_scores
from stream_trtd.text.embedding.model_loader import load_model
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer
from stream_trtd.text.tokenization.tokenizer import Tokenizer

MINILM = "Xenova/all-MiniLM-L6-v2"
_WINDOW_SIZE, _NEIGHBOUR_WINDOW_SIZE = 3600, 2368
_MENTION_OR_URL = re.compile(r"@\w+|https?://\S*")
_HAN = "\u4e00-\u9fff"
_HAN_PAIR_OR_WORD = re.compile(rf"(?=([{_HAN}]{{2}}))|([^\W_{_HAN}]{{2,}})")
_STOP_WORDS = {*ENGLISH_STOP_WORDS, "amp", "rt", "via"}
_stem_word = Stemmer.Stemmer("english").stemWord


class PeerRun(NamedTuple):
    labels: list[int]
    """The cluster of each message, or -1 if it is unassigned."""
    cpu_seconds: float
    wall_seconds: float


def time_labelling(generate_labels):
    cpu, wall = time.process_time(), time.perf_counter()
    with threadpool_limits(1):
        labels = list(generate_labels())
    return PeerRun(labels, time.process_time() - cpu, time.perf_counter() - wall)


def cluster_with_river(texts):
    """Learn and then label each text with TextClust. Timing excludes tokenization, which favours River."""
    from river.cluster import TextClust  # Imported lazily: the other peers do not need River.

    bags = [dict(Counter(extract_terms(text))) for text in texts]
    model = TextClust(auto_r=True, radius=0.9, fading_factor=0.001)

    def generate_labels():
        for bag in bags:
            model.learn_one(bag)
            label = model.predict_one(bag) if bag else None
            yield -1 if label is None else label

    return time_labelling(generate_labels)


def extract_terms(text):
    """Return English stems and Han bigrams, on which TextClust scores better than with River's tokenizers."""
    normalized_text = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    matches = _HAN_PAIR_OR_WORD.findall(_MENTION_OR_URL.sub(" ", normalized_text))
    return [pair or _stem_word(word) for pair, word in matches if word not in _STOP_WORDS]


def load_static_embedder():
    """Return a function that embeds texts as WordLlama does, by pooling the vectors of all subword tokens."""
    directory = distribution("wordllama").locate_file("wordllama")
    tokenizer = SubwordTokenizer(directory / "tokenizers" / "l2_supercat_tokenizer_config.json")
    table = load_file(directory / "weights" / "l2_supercat_256.safetensors")["embedding.weight"].astype("f")
    return lambda texts: np.array(
        [
            table[ids].sum(0)
            for ids in tokenizer.encode_texts([text.lower() for text in texts], add_special_tokens=False)
        ]
    )


def load_minilm_embedder():
    return load_model(MINILM).model.embed_texts


def cluster_vectors(texts, embedder, assign_vectors, min_cosine):
    """Cluster with `assign_vectors`. Timing excludes model loading; embedding is in batches of 500 texts."""
    embed, clean_texts = embedder(), Tokenizer().clean_for_encoder

    def generate_vectors():
        for start in range(0, len(texts), 500):
            yield from normalize(embed(clean_texts(texts[start : start + 500])).astype(np.float32))

    return time_labelling(lambda: assign_vectors(generate_vectors(), min_cosine))


def cluster_raw_texts(texts):
    """The static peer at its fastest: it removes only links and mentions, with none of our cleaning."""
    embed = load_static_embedder()

    def generate_vectors():
        yield from normalize(embed([_MENTION_OR_URL.sub("", text) for text in texts]))

    return time_labelling(lambda: _assign_nearest_centroids(generate_vectors(), 0.3))


def _assign_nearest_centroids(vectors, min_cosine):
    """Assign each vector to the nearest centroid in a window of 3,600 vectors, or else create a cluster."""
    window, ids, sizes, free_rows, directions = deque(), [], [], [], None
    for index, vector in enumerate(vectors):
        if directions is None:
            totals, directions = np.zeros((2, _WINDOW_SIZE + 1, len(vector)), np.float32)
        cosines = directions[: len(ids)] @ vector
        if not ids or cosines[row := int(cosines.argmax())] < min_cosine:
            if not free_rows:
                free_rows.append(len(ids))
                ids.append(index)
                sizes.append(0)
            ids[row := free_rows.pop()] = index
        yield ids[row]
        window.append((row, vector))
        changes = [(row, vector, 1)] + ([(*window.popleft(), -1)] if len(window) > _WINDOW_SIZE else [])
        for row, changed_vector, sign in changes:
            sizes[row] += sign
            totals[row] = totals[row] + sign * changed_vector if sizes[row] else 0
            directions[row] = totals[row] / (np.linalg.norm(totals[row]) or 1)
            if not sizes[row]:
                free_rows.append(row)


def _assign_nearest_neighbours(vectors, min_cosine):
    """First-story detection: a vector joins the cluster of its nearest recent vector, or else starts one."""
    recent_vectors, recent_ids = None, np.zeros(_NEIGHBOUR_WINDOW_SIZE, int)
    for index, vector in enumerate(vectors):
        if recent_vectors is None:
            recent_vectors = np.zeros((_NEIGHBOUR_WINDOW_SIZE, len(vector)), np.float32)
        cosines = recent_vectors @ vector
        cluster_id = int(recent_ids[cosines.argmax()]) if cosines.max() > min_cosine else index
        recent_vectors[index % _NEIGHBOUR_WINDOW_SIZE], recent_ids[index % _NEIGHBOUR_WINDOW_SIZE] = (
            vector,
            cluster_id,
        )
        yield cluster_id


def _build_peer(embedder, assign_vectors, min_cosine):
    return partial(cluster_vectors, embedder=embedder, assign_vectors=assign_vectors, min_cosine=min_cosine)


PEERS = {
    "static peer": _build_peer(load_static_embedder, _assign_nearest_centroids, 0.3),
    "MiniLM peer": _build_peer(load_minilm_embedder, _assign_nearest_centroids, 0.4),
    "neighbour peer": _build_peer(load_minilm_embedder, _assign_nearest_neighbours, 0.45),
    "River TextClust": cluster_with_river,
}


def main(peer, name, limit=None):
    [cluster_texts] = [
        cluster_texts for title, cluster_texts in PEERS.items() if title.lower().startswith(peer.lower())
    ]
    stream = read_stream(name)[: limit and int(limit)]
    run = cluster_texts([message["text"] for message in stream])
    scores = compute_scores([message["label"] for message in stream], np.array(run.labels))
    print(json.dumps(scores | {"messages": len(stream), "cpu": run.cpu_seconds, "wall": run.wall_seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
