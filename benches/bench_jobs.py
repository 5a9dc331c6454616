"""What an array of tasks costs: against a smaller one, and against other queues."""

from __future__ import annotations

import json
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench_handover import start_spooler
from harness import DEADLINE_S, GPUDIBS, Bench, proc_status
from table import Comparison, Row, compare

TASKS = 1000
WIDTH = 8
ROUNDS = 7


def call(bench: Bench, *command: str) -> str:
    done = subprocess.run(command, env=bench.env, check=True, capture_output=True)
    return done.stdout.decode().strip()


def timed(work: Callable[[], object]) -> list[int]:
    start = time.monotonic_ns()
    work()
    return [time.monotonic_ns() - start]


def run_array(bench: Bench, tasks: int) -> None:
    job = call(bench, GPUDIBS, "submit", f"--array=1-{tasks}%{WIDTH}", "true")
    call(bench, GPUDIBS, "wait", job)


def time_for_each(bench: Bench, tasks: int) -> float:
    call(bench, GPUDIBS, "clean")
    return timed(partial(run_array, bench, tasks))[0] / tasks


def waiting_pids(bench: Bench) -> list[int]:
    leases = json.loads(call(bench, GPUDIBS, "status", "--json"))["leases"]
    return [lease["pid"] for lease in leases if lease["state"] == "waiting"]


def submit(bench: Bench, tasks: int, peaks_kib: list[int]) -> list[int]:
    """Submits behind a holder of every GPU, and notes the peak memory of the job's processes."""
    array = partial(call, bench, GPUDIBS, "submit", f"--array=1-{tasks}", "true")
    took = timed(array)
    deadline = time.monotonic() + DEADLINE_S
    while len(workers := waiting_pids(bench)) < 3 and time.monotonic() < deadline:
        time.sleep(0.002)
    pids = [int(proc_status(workers[0])["PPid"]), *workers]
    peaks_kib.append(sum(int(proc_status(pid)["VmHWM"]) for pid in pids))
    call(bench, GPUDIBS, "cancel", "--all")
    call(bench, GPUDIBS, "clean")
    return took


def spooler(bench: Bench) -> Callable[[], object] | None:
    if not (tsp := shutil.which("tsp")):
        return None
    start_spooler(bench, tsp)
    call(bench, tsp, "-S", str(WIDTH))
    script = f'for _ in $(seq {TASKS}); do "$0" true; done; "$0" -w; "$0" -C'
    return partial(call, bench, "sh", "-c", script, tsp)


def pueue(bench: Bench) -> Callable[[], object] | None:
    if not (client := shutil.which("pueue")):
        return None
    bench.env.update(HOME=str(bench.dir), XDG_RUNTIME_DIR=str(bench.dir))
    daemon = [Path(client).with_name("pueued")]
    server = bench.enter_context(subprocess.Popen(daemon, env=bench.env))
    bench.callback(server.terminate)
    widen = [client, "parallel", str(WIDTH)]
    for _ in range(100):
        tried = subprocess.run(widen, env=bench.env, check=False, capture_output=True)
        if tried.returncode == 0:
            break
        time.sleep(0.1)
    script = f'for _ in $(seq {TASKS}); do "$0" add true; done; "$0" wait; "$0" clean'
    return partial(call, bench, "sh", "-ec", script, client)


def against_other_queues(bench: Bench) -> Iterator[Row]:
    what = f"{TASKS:,} `true` tasks, {WIDTH} at a time"
    ours = partial(run_array, bench, TASKS)
    # pueue takes minutes, and loses by more than any noise.
    for name, start, limit, rounds in [
        ("task-spooler", spooler, 1.5, ROUNDS),
        ("pueue", pueue, 1, 1),
    ]:
        if theirs := start(bench):
            turns = [timed(ours) + timed(theirs) for _ in range(rounds)]
            yield Comparison(what, name, *map(median, zip(*turns))).at_most(limit)
        else:
            missing = f"not measured: {name} is not installed"
            yield Row(what, "", missing, ratio="", target="", holds=True)


def measure(bench: Bench) -> Iterator[Row]:
    bench.env["XDG_STATE_HOME"] = str(bench.dir / "home")
    few = [time_for_each(bench, 100) for _ in range(5)]
    many = time_for_each(bench, 10_000)
    yield compare(
        "`jobs`, with 10,000 finished tasks",
        partial(timed, partial(call, bench, GPUDIBS, "jobs")),
        "flock",
        partial(timed, partial(call, bench, *bench.flock, "true")),
        rounds=50,
    ).at_most(20)
    few += [time_for_each(bench, 100) for _ in range(5)]
    what = "Time for each task of an array of 10,000"
    yield Comparison(what, "100 tasks", many, median(few)).at_most(1.5)

    large: list[int] = []
    small: list[int] = []
    with bench.hold([GPUDIBS, "run", "-g", "all", "--"]):
        yield compare(
            "`submit` of 100,000 tasks",
            partial(submit, bench, 100_000, large),
            "100 tasks",
            partial(submit, bench, 100, small),
            rounds=20,
        ).at_most(2)
    ratio = median(large) / median(small)
    yield Row(
        "Memory of its dispatcher and waiting workers",
        f"{median(large) / 1024:.1f} MiB",
        f"{median(small) / 1024:.1f} MiB (100 tasks)",
        f"{ratio:.2f}x",
        "at most 2x",
        holds=ratio <= 2,
    )
    yield from against_other_queues(bench)
