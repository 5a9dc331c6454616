"""From the end of a holder to the start of the waiter's command."""

import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from harness import Bench, Process, kill, run
from table import Row, compare

# Ends the holder, and tells when.
Ending = Callable[[Process], int]


def let_exit(holder: Process) -> int:
    holder.stdin.close()
    return holder.read_numbers()[0]


def kill_tree(holder: Process) -> int:
    pids = holder.tree()
    ended = time.monotonic_ns()
    kill(pids)
    return ended


def handover(bench: Bench, under: list[str], end: Ending) -> list[int]:
    with bench.hold(under) as holder, bench.queue(under) as waiter:
        ended = end(holder)
        started = waiter.read_numbers()[0]
    if started < ended:
        raise RuntimeError(f"{under} let the waiter start beside the holder")
    return [started - ended]


def start_spooler(bench: Bench, tsp: str) -> list[str]:
    """A task-spooler server with one slot, that only this benchmark knows of."""
    bench.env.update(TS_SOCKET=str(bench.dir / "tsp.socket"), TMPDIR=str(bench.dir))
    subprocess.run([tsp, "-S", "1"], env=bench.env, check=True)
    bench.callback(subprocess.run, [tsp, "-K"], env=bench.env, check=True)
    # In the foreground and with the caller's streams, as `run` is.
    return [tsp, "-f", "-n"]


def measure(bench: Bench) -> Iterator[Row]:
    tsp = shutil.which("tsp")
    spooler = start_spooler(bench, tsp) if tsp else None
    for cause, end in [("exits", let_exit), ("tree gets kill -9", kill_tree)]:
        what = f"Holder {cause}, until the waiter's command runs"
        beside = partial(compare, what, partial(handover, bench, run(gpus=8), end))
        flock = partial(handover, bench, bench.flock, end)
        yield beside("flock", flock, rounds=150).at_most(2.5)
        if spooler:
            spooled = partial(handover, bench, spooler, end)
            # A daemon with its queue in memory is a point of reference, not a target.
            row = beside("task-spooler", spooled, rounds=150).at_most(1)
            yield replace(row, target="", holds=True)
        else:
            missing = "not measured: task-spooler (`tsp`) is not installed"
            yield Row(what, "", missing, ratio="", target="", holds=True)
