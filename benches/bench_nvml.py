"""How many calls one acquire makes to the stand-in NVML, in a new process."""

import subprocess
from collections.abc import Iterator

from harness import Bench, run
from table import Row


def measure(bench: Bench) -> Iterator[Row]:
    for machine in ["dgx-h100", "dgx-1", "a100-mig"]:
        log = bench.use_stand_in(machine, {}) / "calls"
        counts = []
        for _ in range(2):
            log.write_text("")
            subprocess.run([*run(gpus=1), "true"], env=bench.env, check=True)
            counts.append(log.read_text().splitlines())
        first, later = counts
        lists = sum("RunningProcesses" in call for call in later)
        # MIG instances come and go, so each request lists them.
        has_target = "mig" not in machine
        yield Row(
            f"NVML calls per acquire on {machine}",
            f"{len(later)}, with {lists} process lists",
            f"{len(first)} (the pool's first)",
            f"{len(later) / len(first):.2f}x",
            "at most 24, with 4 lists" if has_target else "",
            not has_target or (len(later) <= 24 and lists <= 4),
        )
