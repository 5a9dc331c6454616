"""A long queue of `gpudibs run`: what it costs while it waits, and how fast it drains.

SCALE_SIZES="10 50" tries other lengths than 100 and 1,000.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path

from harness import DEADLINE_S, GPUDIBS, PROJECT, RELEASE, Bench, run
from table import Comparison, Row

IDLE_LIMIT = 0.02
# A waiter's timer slows as the queue grows. This watches about three of its periods.
WATCH_S_PER_JOB = 0.045
LEAST_WATCH_S = 4.5

MIXED_IDLE_LIMIT = 0.03
ORDERS = ["fair", "fifo", "best-effort"]
SHARE = "-g 8 --gpu-mem 600M"
SIZES = ["-g 8", SHARE, "--gang w:members=4,gpus=2", "-g 2", "--gpu-mem 20G"]
# Each queue's config, and its requests in turn. It waits behind a holder of one GPU.
MIXES = {
    "shares": ("", [SHARE]),
    "shares that hold a small one back": ("", [*[SHARE] * 199, "--gpu-mem 20G"]),
    "whole GPUs, shares and gangs under quotas": (
        "max-gpus-per-user = 8\nqueues.a.quota = 4\nqueues.b.quota = 4",
        [f"{keys} --queue {queue}" for keys in SIZES for queue in "ab"],
    ),
}


@dataclass(frozen=True)
class Trial:
    jobs: int
    idle_cores: float
    ns_per_job: float
    out_of_order: int
    failures: int


class Waiter:
    """A queued job. It writes to files, since a thousand would need too many pipes."""

    def __init__(
        self, bench: Bench, number: int, command: list[str], stdin: int
    ) -> None:
        self._stdout = bench.dir / f"{number}.out"
        self._stderr = bench.dir / f"{number}.err"
        with self._stdout.open("wb") as stdout, self._stderr.open("wb") as stderr:
            self.child = subprocess.Popen(
                command,
                env=bench.env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
            )

    def end(self) -> None:
        self.child.kill()
        self.child.wait()

    def wait_until_queued(self, state: Path, leases: int) -> None:
        """Counts FIFOs, as `status` would be a transaction of its own."""
        deadline = time.monotonic() + DEADLINE_S
        while sum(name.endswith(".owner") for name in os.listdir(state)) < leases:
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"a job did not queue: {self._stderr.read_text()}")
            time.sleep(0.001)

    def started_at(self) -> int | None:
        """Waits for its end. None if it failed, or met a lock timeout."""
        failed = self.child.wait(DEADLINE_S) != 0
        if failed or "has been locked" in self._stderr.read_text():
            return None
        return int(self._stdout.read_text())


def cpu_ns(pid: int) -> int:
    """Of a process and its descendants. The ticks in /proc would round this away."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    # What clock_getcpuclockid(3) gives, which Python does not wrap.
    clock = ~pid << 3 | 2
    return time.clock_gettime_ns(clock) + sum(cpu_ns(int(one)) for one in children)


def idle_cores(waiters: list[Waiter]) -> float:
    def sample() -> tuple[int, int]:
        return time.monotonic_ns(), sum(cpu_ns(one.child.pid) for one in waiters)

    # Lets the last to arrive finish saying what it waits for.
    time.sleep(1)
    start, used_before = sample()
    time.sleep(max(LEAST_WATCH_S, WATCH_S_PER_JOB * len(waiters)))
    end, used = sample()
    return (used - used_before) / (end - start)


def enqueue(bench: Bench, guards: ExitStack, commands: list[list[str]]) -> list[Waiter]:
    """Their standard input stays open until the guards end."""
    stdin, writer = os.pipe()
    guards.callback(os.close, stdin)
    guards.callback(os.close, writer)
    waiters = []
    for number, command in enumerate(commands):
        waiter = Waiter(bench, number, command, stdin)
        guards.callback(waiter.end)
        waiters.append(waiter)
        waiter.wait_until_queued(Path(bench.env["GPUDIBS_DIR"]), number + 2)
    return waiters


def trial(bench: Bench, jobs: int) -> Trial:
    with bench.hold(run(gpus=8)) as holder, ExitStack() as guards:
        waiters = enqueue(bench, guards, [[*run(gpus=8), bench.stamp]] * jobs)
        idle = idle_cores(waiters)
        holder.stdin.close()
        opened = holder.read_numbers()[0]
        starts = [at for one in waiters if (at := one.started_at()) is not None]
    return Trial(
        jobs,
        idle,
        ns_per_job=(max(starts) - opened) / len(starts),
        out_of_order=sum(b < a for a, b in pairwise([opened, *starts])),
        failures=jobs - len(starts),
    )


def mixed_idle_cores(jobs: int, config: str, requests: list[str]) -> float:
    """In a pool of its own. The few requests that can start go on running."""
    with Bench() as bench:
        state = Path(bench.env["GPUDIBS_DIR"])
        state.mkdir()
        (state / "config.toml").write_text(config)
        commands = [[GPUDIBS, "run", *keys.split(), "--", "cat"] for keys in requests]
        with bench.hold(run(gpus=1)), ExitStack() as guards:
            waiters = enqueue(bench, guards, list(islice(cycle(commands), jobs)))
            return idle_cores(waiters)


def cpu_ns_per_job(bench: Bench, waiting: int) -> int:
    env = {
        **bench.env,
        "GPUDIBS_LIBRARY": str(RELEASE / "libgpudibs.so"),
        "PYTHONPATH": str(PROJECT / "bindings" / "python"),
    }
    command = [sys.executable, str(PROJECT / "benches" / "long_queue.py"), str(waiting)]
    return int(subprocess.check_output(command, env=env))


def measure(bench: Bench) -> Iterator[Row]:
    sizes = os.environ.get("SCALE_SIZES", "100 1000").split()
    short, long = (trial(bench, int(size)) for size in sizes)
    yield Row(
        f"CPU of {long.jobs:,} waiting `run`s together",
        f"{long.idle_cores:.2%} of a core",
        f"{short.idle_cores:.2%} ({short.jobs:,} waiting)",
        ratio="",
        target=f"under {IDLE_LIMIT:.0%}",
        holds=long.idle_cores < IDLE_LIMIT,
    )
    for name, (config, requests) in MIXES.items():
        cores = [
            mixed_idle_cores(long.jobs, f'order = "{order}"\n{config}', requests)
            for order in ORDERS
        ]
        yield Row(
            f"The same for {name}, in each order",
            ", ".join(f"{one:.2%}" for one in cores),
            baseline="",
            ratio="",
            target=f"under {MIXED_IDLE_LIMIT:.0%}",
            holds=max(cores) < MIXED_IDLE_LIMIT,
        )
    for one in short, long:
        yield Row(
            f"Draining {one.jobs:,} queued `run`s",
            f"{one.out_of_order} out of order, {one.failures} failed or timed out",
            baseline="",
            ratio="",
            target="none",
            holds=one.out_of_order == one.failures == 0,
        )
    yield Comparison(
        f"Mean time per job while {long.jobs:,} drain",
        f"{short.jobs:,} queued",
        long.ns_per_job,
        short.ns_per_job,
    ).at_most(5)
    yield Comparison(
        "CPU per job of one Python scheduler with 2,000 waiting",
        "100 waiting",
        cpu_ns_per_job(bench, 2000),
        cpu_ns_per_job(bench, 100),
    ).at_most(20)
