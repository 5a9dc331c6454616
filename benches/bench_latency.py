"""From asking to running, and the hand-over, on a stand-in NVML that is as slow as a real one."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness import GPUDIBS, MACHINE, Bench, Process, run
from table import Row, compare

# Public reports give 0.3 to 0.5 s for a start and a stop together, and do not divide it.
LATENCY_US = {"start": 150_000, "stop": 150_000, "process_list": 4500}
RESLOCK = str(Path(sys.executable).with_name("reslock"))
RESLOCK_POLL_S = 0.25
ROUNDS = 15


def stamp_in(process: Process) -> int:
    """reslock prints its own lines on the command's output."""
    while not (line := process.read_line()).strip().isdigit():
        pass
    return int(line)


def start(bench: Bench, under: list[str]) -> list[int]:
    asked = time.monotonic_ns()
    with Process([*under, bench.stamp], bench.env) as job:
        return [stamp_in(job) - asked]


def handover(bench: Bench, under: list[str], status: list[str]) -> list[int]:
    with Process([*under, bench.stamp, "hold"], bench.env) as holder:
        stamp_in(holder)
        with Process([*under, bench.stamp], bench.env) as waiter:
            while not is_queued(bench, status):
                time.sleep(0.05)
            # At a random point of the poll of one that polls.
            time.sleep(RESLOCK_POLL_S * (1 + random.random()))
            holder.stdin.close()
            ended = stamp_in(holder)
            return [stamp_in(waiter) - ended]


def is_queued(bench: Bench, status: list[str]) -> bool:
    printed = subprocess.check_output(status, env=bench.env)
    return b'"waiting"' in printed or b"Queue" in printed


def measure(bench: Bench) -> Iterator[Row]:
    bench.use_stand_in(MACHINE, LATENCY_US)
    bench.env["RESLOCK_DIR"] = str(bench.dir / "reslock")
    # reslock's own detection needs CUDA or nvidia-smi.
    listed = subprocess.check_output([GPUDIBS, "devices", "--json"], env=bench.env)
    for gpu in json.loads(listed)["devices"]:
        capacity = [f"gpu_{gpu['uuid']}_vram_mb", str(gpu["memory_total"] >> 20)]
        subprocess.check_output([RESLOCK, "set", *capacity], env=bench.env)

    def reslock(gpus: int) -> list[str]:
        return [RESLOCK, "run", "--vram-mb-each=70G", f"--num-gpus={gpus}", "--"]

    bare = partial(start, bench, [bench.compile("bare_nvml", "-ldl")])
    measures = {
        "From asking for a GPU to running, at NVML's real cost": (
            partial(start, bench, run(gpus=1)),
            partial(start, bench, reslock(gpus=1)),
        ),
        "From a holder's exit to the waiter's command, at NVML's real cost": (
            partial(
                handover,
                bench,
                [*run(gpus=1)[:-1], "--devices=0", "--"],
                [GPUDIBS, "--json"],
            ),
            partial(handover, bench, reslock(gpus=8), [RESLOCK, "status"]),
        ),
    }
    for what, (ours, theirs) in measures.items():
        yield compare(what, ours, "NVML's start and stop", bare, ROUNDS).at_most(1.15)
        row = compare(what, ours, "reslock", theirs, ROUNDS).faster_by(1)
        yield replace(row, is_aim=True)
