"""CPU time of each call of the Python API, after learning a base number of messages and ten times that.

python -m benchmarks.api_calls [--stream unfiltered] [--messages 7000]
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.streams import read_stream
from benchmarks.tables import print_table
from stream_trtd import StreamClusterer


def measure_calls(stream, path):
    """Return the milliseconds of each call, by its description, on a clusterer that has learned `stream`."""
    texts, times, ids = ([message[field] for message in stream] for field in ("text", "time", "id"))
    authors = [index // 5 for index in range(len(stream))]
    clusterer = StreamClusterer()
    clusterer.learn(texts[:-500], times[:-500], ids=ids[:-500], authors=authors[:-500])
    first, second, third = (cluster.id for cluster in clusterer.clusters()[:3])
    calls = {
        "`learn`, 500 texts": lambda: clusterer.learn(texts[-500:], times[-500:]),
        "`label`, 500 texts": lambda: clusterer.label(texts[-500:]),
        "`clusters`": clusterer.clusters,
        "`report`": clusterer.report,
        "`save`": lambda: clusterer.save(path),
        "`load`": lambda: StreamClusterer.load(path),
        "`forget`, one id": lambda: clusterer.forget([ids[-600]]),
        "`forget`, 100 authors": lambda: clusterer.forget(authors=authors[-1500:-1000:5]),
        "`pin`": lambda: clusterer.pin(first),
        "`create_cluster`": lambda: clusterer.create_cluster("example", texts[:100]),
        "`learn`, with two pins": lambda: clusterer.learn(texts[-500:], times[-1:] * 500),
        "`unpin`": lambda: clusterer.unpin(first),
        "`merge`": lambda: clusterer.merge(third, second),
        "`dissolve`": lambda: clusterer.dissolve(second),
    }
    milliseconds = {}
    for name, call in calls.items():
        start_time = time.process_time()
        call()
        milliseconds[name] = 1000 * (time.process_time() - start_time)
    return milliseconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stream", default="unfiltered")
    parser.add_argument("--messages", type=int, default=7000, help="message count of the smaller case")
    arguments = parser.parse_args()
    stream = read_stream(arguments.stream)
    with tempfile.TemporaryDirectory() as directory:
        # The first run compiles and loads the kernels.
        _, small, large = (
            measure_calls(stream[: factor * arguments.messages], Path(directory) / "state")
            for factor in (1, 1, 10)
        )
    rows = (
        [name, f"{small[name]:.0f}", f"{large[name]:.0f}", f"{large[name] / small[name]:.1f}"]
        for name in small
    )
    print_table(["call", "CPU ms", "10x CPU ms", "growth"], rows)
