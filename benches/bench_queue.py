"""How long jobs wait under each order, with the real policy on a simulated clock.

WORKLOADS names a folder of CSV files to use in place of the seeded workloads. Those
called scenario-* are shown one by one, and the rest as geometric means.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from harness import Bench
from replay import generate, replay
from replay.metrics import Metrics
from replay.workload import Job, read
from table import Row

SEEDS = range(12)
OTHER_ORDERS = ("fifo", "best-effort")
MEASURES = {
    "mean_wait": "Mean wait, hours",
    "light_wait": "Light users' mean wait, hours",
    "worst_turn": "Worst turn of an 8-GPU job, hours",
    "worst_wait": "Worst wait of any job, hours",
    "idle": "Idle GPU-hours while a job would fit",
    "makespan": "Hours until all have ended",
}


def half_declare(jobs: list[Job]) -> list[Job]:
    """Every other job gets a time limit of 1, 1.5, 2, 2.5 or 3 times its run time."""
    return [
        replace(job, limit=max(1, job.duration * (2 + row // 2 % 5) // 2))
        if row % 2
        else job
        for row, job in enumerate(jobs)
    ]


def mean(results: list[Metrics], measure: str) -> float | None:
    """A figure under a second counts as one, since a zero would hide all the others."""
    figures = [it for one in results if (it := getattr(one, measure)) is not None]
    return geometric_mean(max(it, 1 / 3600) for it in figures) if figures else None


def rows(label: str, workloads: list[list[Job]]) -> Iterator[Row]:
    def run(order: str, these: list[list[Job]]) -> list[Metrics]:
        return [Metrics.of(it, replay(it, f"order = {order!r}")) for it in these]

    fair = run("fair", workloads)
    others = {order: run(order, workloads) for order in OTHER_ORDERS}
    others["fair, half with limits"] = run("fair", [*map(half_declare, workloads)])
    for measure, words in MEASURES.items():
        ours, fifo = mean(fair, measure), mean(others["fifo"], measure)
        if ours is None or fifo is None:
            continue
        baselines = (
            f"{mean(it, measure):,.1f} ({name})" for name, it in others.items()
        )
        ratio = f"{ours / fifo:.2f}x fifo" if fifo >= 0.05 else ""
        yield Row(
            f"{label}: {words}",
            f"{ours:,.1f} (fair)",
            "; ".join(baselines),
            ratio,
            "",
            True,
        )


def measure(_: Bench) -> Iterator[Row]:
    if not (folder := os.environ.get("WORKLOADS")):
        yield from rows(
            f"{len(SEEDS)} seeded workloads", [*map(generate.workload, SEEDS)]
        )
        return
    try:
        files = sorted(Path(folder).expanduser().iterdir())
        found = {it.stem: read(it) for it in files if it.suffix.lower() == ".csv"}
    except (OSError, ValueError) as error:
        sys.exit(f"WORKLOADS: {error}")
    found = {name: jobs for name, jobs in found.items() if jobs}
    if not found:
        sys.exit(f"WORKLOADS: {folder} has no CSV file with a job in it")
    scenarios = [name for name in found if name.startswith("scenario-")]
    if traces := [jobs for name, jobs in found.items() if name not in scenarios]:
        yield from rows(f"{len(traces)} workloads", traces)
    for name in scenarios:
        yield from rows(name, [found[name]])
