"""What `gpudibs run` adds to a command that does nothing."""

import os
import time
from collections.abc import Iterator

from harness import GPUDIBS, Bench
from table import Row, compare


def measure(bench: Bench) -> Iterator[Row]:
    def elapsed(command: list[str]) -> list[int]:
        # Not subprocess, whose own cost would bring the ratio nearer to 1.
        start = time.monotonic_ns()
        _, status = os.waitpid(os.posix_spawn(command[0], command, bench.env), 0)
        end = time.monotonic_ns()
        if status != 0:
            raise RuntimeError(f"{command} failed")
        return [end - start]

    yield compare(
        "`gpudibs run -- true`",
        lambda: elapsed([GPUDIBS, "run", "--", "true"]),
        "flock",
        lambda: elapsed([*bench.flock, "true"]),
        rounds=500,
    ).at_most(2.5)
