"""Acquire + release from C, while seven other jobs hold a GPU each."""

import time
from collections.abc import Iterator

from filelock_pool import FilelockPool
from harness import Bench, Process, run
from table import Row, compare

BATCH = 20


def measure(bench: Bench) -> Iterator[Row]:
    baseline = FilelockPool(bench.dir)
    for _ in range(7):
        bench.enter_context(bench.hold(run(gpus=1)))
        baseline.acquire()

    client = Process([bench.acquirer], bench.env)
    bench.enter_context(client)

    def from_c() -> list[int]:
        client.stdin.write(b"%d\n" % BATCH)
        return client.read_numbers()

    def with_filelock() -> int:
        start = time.monotonic_ns()
        baseline.release(baseline.acquire())
        return time.monotonic_ns() - start

    yield compare(
        "Acquire + release from C with 7 other leases",
        from_c,
        "filelock and JSON",
        lambda: [with_filelock() for _ in range(BATCH)],
        rounds=100,
    ).faster_by(5)
