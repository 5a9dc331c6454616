"""Seeded workloads, with the skew of a research team's."""

import random
from dataclasses import replace
from math import log

from .workload import GPUS, Job

JOBS = 1000
LOAD = 0.7
USERS = 8
LONGEST_S = 86_400


def workload(seed: int) -> list[Job]:
    """Users submit in bursts, each with habits of their own. Run times have a long tail."""
    dice = random.Random(seed)
    activity = [1 / rank for rank in range(1, USERS + 1)]
    sizes = [
        [6 * dice.random(), dice.random(), dice.random(), dice.random()]
        for _ in activity
    ]
    typical_s = [dice.uniform(log(300), log(15_000)) for _ in activity]
    jobs: list[Job] = []
    clock = 0
    while len(jobs) < JOBS:
        [user] = dice.choices(range(USERS), activity)
        [gpus] = dice.choices([1, 2, 4, GPUS], sizes[user])
        clock += round(dice.expovariate(1) * 1000)
        for _ in range(min(round(dice.paretovariate(1.3)), 40)):
            seconds = min(dice.lognormvariate(typical_s[user], 1.8), LONGEST_S)
            jobs.append(Job(clock, f"u{user + 1}", gpus, 1000 * max(1, round(seconds))))
    jobs = jobs[:JOBS]
    span = sum(job.gpus * job.duration for job in jobs) / GPUS / LOAD
    return [replace(job, submit=round(job.submit * span / clock)) for job in jobs]
