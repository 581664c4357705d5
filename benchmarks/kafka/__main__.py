"""Throughput, latency, traffic and alerts of the daemon, with a real broker on the same machine.

python -m benchmarks.kafka [CASE ...] [--size 0.2] [--client NAME]
"""

import argparse
import inspect

from benchmarks.kafka.alerts import SPEEDUP, measure_alerts
from benchmarks.kafka.counting_proxy import CountingProxy
from benchmarks.kafka.harness import CLIENTS, BenchmarkHarness
from benchmarks.kafka.latency import measure_idle_cpu, measure_latency
from benchmarks.kafka.recovery import measure_recovery
from benchmarks.kafka.throughput import measure_scaling, measure_throughput
from benchmarks.kafka.traffic import INSTANCE_COUNTS, RATES, WINDOWS, measure_traffic
from tests.support.broker.node import Broker

CASES = {
    "throughput": measure_throughput,
    "latency": measure_latency,
    "idle": measure_idle_cpu,
    "scaling": measure_scaling,
    "recovery": measure_recovery,
    "traffic": measure_traffic,
    "alerts": measure_alerts,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.kafka", description=__doc__.partition("\n")[0])
parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
parser.add_argument("--size", type=float, default=1.0, help="scale factor for message counts and durations")
parser.add_argument("--client", choices=CLIENTS, help="Kafka client library; by default both")
parser.add_argument("--rates", type=int, nargs="+", default=RATES, help="traffic: messages per second")
parser.add_argument("--windows", choices=WINDOWS, nargs="+", default=WINDOWS, help="traffic: initial window")
parser.add_argument("--instances", type=int, nargs="+", default=INSTANCE_COUNTS, help="traffic: daemon count")
parser.add_argument("--speedup", type=float, default=SPEEDUP, help="alerts: 1 is real time, 25 minutes")
arguments = parser.parse_args()
if unknown := set(arguments.cases) - set(CASES):
    parser.error(f"unknown case: {', '.join(unknown)}")
case_arguments = {
    "traffic": (arguments.rates, arguments.windows, arguments.instances),
    "alerts": (arguments.speedup,),
}

broker = Broker()
proxy = CountingProxy(broker)
with broker, BenchmarkHarness(broker, proxy, arguments.size, arguments.client) as harness:
    for name in arguments.cases or CASES:
        print(f"## {name}\n\n{inspect.getdoc(CASES[name])}\n", flush=True)
        CASES[name](harness, *case_arguments.get(name, ()))
