"""Start or stop a broker on 127.0.0.1:9092 for development, or only fetch its jars."""

import argparse
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

from tests.support.broker.jars import CACHE_DIRECTORY, MissingToolError, fetch_jars
from tests.support.broker.node import HOST, Broker

PORT = 9092
BROKER_DIRECTORY = CACHE_DIRECTORY / "node"
PID_FILE = BROKER_DIRECTORY / "pid"


def get_broker_pid():
    """Return the broker's pid, or None if it has exited or another program has reused the pid."""
    if not PID_FILE.exists():
        return None
    pid = PID_FILE.read_text()
    command = subprocess.run(["ps", "-ww", "-o", "args=", "-p", pid], capture_output=True, text=True).stdout
    return int(pid) if str(BROKER_DIRECTORY) in command else None


def start_broker():
    if not get_broker_pid():
        try:
            socket.create_server((HOST, PORT)).close()
        except OSError as error:
            sys.exit(f"cannot listen on {HOST}:{PORT}: {os.strerror(error.errno)}")
        BROKER_DIRECTORY.mkdir(parents=True, exist_ok=True)
        # Auto-create topics, as a broker does by default.
        broker = Broker({"auto.create.topics.enable": "true"}, port=PORT, directory=BROKER_DIRECTORY)
        PID_FILE.write_text(str(broker.start(detached=True).process.pid))
    print(f"Kafka is up on {HOST}:{PORT}, with its data and log in {BROKER_DIRECTORY}")


def stop_broker():
    if pid := get_broker_pid():
        os.kill(pid, signal.SIGKILL)
        while get_broker_pid():
            time.sleep(0.05)
    shutil.rmtree(BROKER_DIRECTORY, ignore_errors=True)
    print("Kafka is down, and its data is removed")


if __name__ == "__main__":
    actions = {"up": start_broker, "down": stop_broker, "fetch": fetch_jars}
    parser = argparse.ArgumentParser(prog="python -m tests.support.broker", description=__doc__)
    parser.add_argument("action", choices=actions)
    try:
        actions[parser.parse_args().action]()
    except MissingToolError as missing:
        sys.exit(str(missing))
