"""Replays workloads through the real policy, on a simulated clock."""

import subprocess
from functools import cache

from harness import PROJECT, RELEASE

from .workload import Job


@cache
def engine() -> str:
    build = ["cargo", "build", "--locked", "--quiet", "--profile", "soak"]
    which = ["--no-default-features", "--features", "replay", "--bin", "replay"]
    subprocess.run([*build, *which], cwd=PROJECT, check=True)
    return str(RELEASE.with_name("soak") / "replay")


def replay(jobs: list[Job], config: str) -> list[int]:
    """When each job starts, in milliseconds, under the text of a config.toml."""
    users: dict[str, int] = {}
    lines = []
    for job in jobs:
        user = users.setdefault(job.user, len(users) + 1)
        fields = [job.submit, user, job.gpus, job.duration, job.limit]
        lines.append(" ".join(str(it) for it in fields if it is not None) + "\n")
    done = subprocess.run(
        [engine(), config],
        input="".join(lines),
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise ValueError(done.stderr.partition("\n")[0])
    return [int(line) for line in done.stdout.split()]
