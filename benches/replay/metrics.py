"""How well a workload was served. Every figure is in hours or GPU-hours."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from .workload import GPUS, Job

HOUR = 3_600_000


@dataclass(frozen=True)
class Metrics:
    mean_wait: float
    # Of users with under half the average user's GPU time. None if there is none.
    light_wait: float | None
    # The longest time that a job of all GPUs was its user's oldest waiting one.
    worst_turn: float | None
    worst_wait: float
    # Free GPUs while a waiting job would fit.
    idle: float
    makespan: float

    @staticmethod
    def of(jobs: list[Job], starts: list[int]) -> Metrics:
        waits = [(start - job.submit) / HOUR for job, start in zip(jobs, starts)]
        used: Counter[str] = Counter()
        for job in jobs:
            used[job.user] += job.gpus * job.length
        half = fmean(used.values()) / 2
        light = [wait for job, wait in zip(jobs, waits) if used[job.user] < half]
        return Metrics(
            fmean(waits),
            fmean(light) if light else None,
            worst_turn(jobs, starts),
            max(waits),
            idle(jobs, starts),
            max(start + job.length for job, start in zip(jobs, starts)) / HOUR,
        )


def worst_turn(jobs: list[Job], starts: list[int]) -> float | None:
    latest_start: dict[str, int] = {}
    turns = []
    for job, start in sorted(zip(jobs, starts), key=lambda pair: pair[0].submit):
        began = max(job.submit, latest_start.get(job.user, 0))
        latest_start[job.user] = max(began, start)
        if job.gpus == GPUS:
            turns.append(max(0, start - began) / HOUR)
    return max(turns, default=None)


def idle(jobs: list[Job], starts: list[int]) -> float:
    """Fails if more GPUs were in use than there are."""
    # A time, a size, the change in waiters of that size, and the change in free GPUs.
    changes = []
    for job, start in zip(jobs, starts):
        changes.append((job.submit, job.gpus, 1, 0))
        changes.append((start, job.gpus, -1, -job.gpus))
        changes.append((start + job.length, job.gpus, 0, job.gpus))
    waiting = [0] * (GPUS + 1)
    free, total = GPUS, 0
    for (time, size, waiters, freed), (until, *_) in pairwise(sorted(changes)):
        waiting[size] += waiters
        free += freed
        if until > time and free < 0:
            raise ValueError(f"GPUs were overbooked at {time / 1000} s")
        if any(waiting[: free + 1]):
            total += free * (until - time)
    return total / HOUR
