"""NMI of the daemon's labels and of `replay` output, for comparison."""

import json
import subprocess
from functools import cache

import numpy as np

from stream_trtd.evaluation import compute_scores
from tests.support.data import read_stream, require_stream_path
from tests.support.deployment.instance import COMMAND


def compute_label_nmi(messages, labels):
    cluster_id_by_message = {label["id"]: label["cluster_id"] for label in labels}
    cluster_ids = [cluster_id_by_message[str(message["id"])] for message in messages]
    stories = [message["label"] for message in messages]
    return compute_scores(
        stories, np.array([-1 if cluster_id is None else cluster_id for cluster_id in cluster_ids])
    )["nmi"]


@cache
def compute_replay_nmi(name):
    output = subprocess.run(
        [*COMMAND, "replay", require_stream_path(name)], capture_output=True, check=True
    ).stdout
    return compute_label_nmi(read_stream(name), [json.loads(line) for line in output.splitlines()])
