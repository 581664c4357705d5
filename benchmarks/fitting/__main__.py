"""Fit the match, merge and parent networks.

python -m benchmarks.fitting collect DIRECTORY   add a round of examples, made with the current weights
python -m benchmarks.fitting fit DIRECTORY       write the weights that fit all the rounds
python -m benchmarks.fitting validate DIRECTORY  score each stream with weights fitted without its corpus

Alternate `collect` and `fit`, so that the examples include the errors that fitted networks make.
"""

import argparse
import json
import pickle
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.fitting.corpora import CORPORA, generate_runs
from benchmarks.fitting.examples import collect_examples
from benchmarks.fitting.training import train_network
from benchmarks.runs import LIVE_BATCH_SIZE, override_hyperparameters, score_stream
from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd.clustering.networks.features import MatchFeatures, PairFeatures
from stream_trtd.clustering.networks.network import WEIGHTS_PATH, Networks

_FEATURE_NAMES = {"match": MatchFeatures._fields, "pair": PairFeatures._fields}
_NETWORKS = {"match": ("match", 0.6, 1e-4), "merge": ("pair", 0.3, 1e-3), "parent": ("pair", 4, 2e-3)}
"""For each network: the kind of its examples, the weight of the broad corpora, and the weight decay."""
_DERIVED_WEIGHT = 0.5
_MIN_EXAMPLES = 500
"""A run with fewer examples weighs less."""


def collect_round(directory):
    seed = len(list(directory.glob("*.pickle")))
    examples = {
        (corpus, name): collect_examples(stream, **options)
        for corpus in CORPORA
        for name, stream, options in generate_runs(corpus, seed)
    }
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{seed}.pickle").write_bytes(pickle.dumps(examples))


def fit_networks(directory, left_out_corpus=None, seed=0):
    blocks = defaultdict(list)
    for path in sorted(directory.glob("*.pickle")):
        for (corpus, run_name), examples_by_kind in pickle.loads(path.read_bytes()).items():
            for name, (kind, broad_weight, _) in _NETWORKS.items():
                if corpus != left_out_corpus and kind in examples_by_kind:
                    block = examples_by_kind[kind].copy()
                    block[:, -1] *= min(len(block) / _MIN_EXAMPLES, 1) / block[:, -1].sum()
                    # The first messages of a broad story, amid chatter, are a narrow one.
                    is_broad = CORPORA[corpus].is_broad and "unfiltered" not in run_name
                    block[:, -1] *= broad_weight if is_broad else 1
                    block[:, -1] *= _DERIVED_WEIGHT if run_name.startswith("derived") else 1
                    blocks[name].append(block)
    return Networks(
        **{
            name: train_network(np.concatenate(blocks[name]), _FEATURE_NAMES[kind], weight_decay, seed)
            for name, (kind, _, weight_decay) in _NETWORKS.items()
        }
    )


def write_weights(directory):
    sections = []
    for name, network in fit_networks(directory)._asdict().items():
        row_names = (*_FEATURE_NAMES[_NETWORKS[name][0]], "bias")
        rows = zip(row_names, network.astype(float).round(4).tolist(), strict=True)
        lines = ",\n".join(f'    "{row_name}": {json.dumps(row)}' for row_name, row in rows)
        sections.append(f'  "{name}": {{\n{lines}\n  }}')
    WEIGHTS_PATH.write_text("{\n" + ",\n".join(sections) + "\n}\n")


def print_left_out_scores(directory):
    def generate_rows():
        for corpus_name, corpus in CORPORA.items():
            hyperparameters = override_hyperparameters(networks=fit_networks(directory, corpus_name))
            for name in corpus.streams:
                scores = score_stream(
                    read_stream(name), batch_size=LIVE_BATCH_SIZE, hyperparameters=hyperparameters
                )
                yield [name, f"{scores['bcubed_f1']:.3f}", f"{scores['by_parent']['bcubed_f1']:.3f}"]

    print_table(["stream, left out", "B-cubed F1", "by parent"], generate_rows())


COMMANDS = {"collect": collect_round, "fit": write_weights, "validate": print_left_out_scores}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("directory", type=Path)
    arguments = parser.parse_args()
    COMMANDS[arguments.command](arguments.directory)
