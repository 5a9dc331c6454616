"""The Python package beside reslock, and beside filelock with a JSON file."""

import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from statistics import quantiles

from harness import GPUDIBS, PROJECT, RELEASE, Bench, Process, run
from table import Comparison, Row, compare

BASELINES = {"reslock": "reslock", "filelock": "filelock and JSON"}
CONTENDERS = 8
TIMED_IMPORT = (
    "import time; t = time.monotonic_ns(); import {}; print(time.monotonic_ns() - t)"
)
INTERRUPTED_WAIT = """
import signal, time, gpudibs
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    gpudibs.acquire()
except KeyboardInterrupt:
    print(time.monotonic_ns())
"""


def measure(bench: Bench) -> Iterator[Row]:
    env = {
        **bench.env,
        "GPUDIBS_LIBRARY": str(RELEASE / "libgpudibs.so"),
        "PYTHONPATH": str(PROJECT / "bindings" / "python"),
        "RESLOCK_DIR": str(bench.dir / "reslock"),
    }

    def start(allocator: str) -> Process:
        script = str(PROJECT / "benches" / "python_client.py")
        command = [sys.executable, script, allocator, str(bench.dir)]
        client = bench.enter_context(Process(command, env))
        cycle([client], 1)
        return client

    def time_import(module: str) -> list[int]:
        command = [sys.executable, "-c", TIMED_IMPORT.format(module)]
        return [int(subprocess.check_output(command, env=env))]

    clients = {
        allocator: [start(allocator) for _ in range(CONTENDERS)]
        for allocator in ["gpudibs", *BASELINES]
    }
    for allocator, name in BASELINES.items():
        yield compare(
            "Acquire + release from Python",
            partial(cycle, clients["gpudibs"][:1], 20),
            name,
            partial(cycle, clients[allocator][:1], 20),
            rounds=50,
        ).faster_by(5)

    # reslock's own p99 swings a hundredfold from run to run, so it is no baseline.
    times: dict[str, list[int]] = {"gpudibs": [], "filelock": []}
    for _ in range(3):
        for allocator, taken in times.items():
            taken += cycle(clients[allocator], 100)
    ours, theirs = (quantiles(taken, n=100)[98] for taken in times.values())
    what = f"p99 of that with {CONTENDERS} contending processes"
    yield Comparison(what, BASELINES["filelock"], ours, theirs).faster_by(20)

    yield compare(
        "`import gpudibs`",
        partial(time_import, "gpudibs"),
        "`import filelock`",
        partial(time_import, "filelock"),
        rounds=15,
    ).at_most(1)

    with bench.hold(run(gpus=8)):
        worst = max(time_ctrl_c(env) for _ in range(10))
    what = "Ctrl-C to the end of a Python wait, worst of 10"
    yield Comparison(what, "the limit", worst, 200e6).at_most(1)


def time_ctrl_c(env: dict[str, str]) -> int:
    command = [sys.executable, "-c", INTERRUPTED_WAIT]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as waiter:
        while b'"waiting"' not in subprocess.check_output(
            [GPUDIBS, "status", "--json"], env=env
        ):
            if waiter.poll() is not None:
                raise RuntimeError("the waiter ended early")
            time.sleep(0.01)
        sent = time.monotonic_ns()
        waiter.send_signal(signal.SIGINT)
        return int(waiter.communicate()[0]) - sent


def cycle(clients: list[Process], count: int) -> list[int]:
    """The times of `count` rounds in each client, all running at once."""
    for client in clients:
        client.stdin.write(b"%d\n" % count)
    return [ns for client in clients for ns in client.read_numbers()]
