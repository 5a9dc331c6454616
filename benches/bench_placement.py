"""The search for the best GPUs on idle hosts, alone and within a whole acquire."""

import json
import resource
import subprocess
from collections.abc import Iterator
from statistics import median

from harness import PROJECT, Bench, Process, run
from table import WARM_UP_ROUNDS, Row, Sampler, compare

# The work on 72 is bounded by the search's design, and has no time to meet.
LIMITS_US = {8: 100, 16: 10_000, 72: None}
ACQUIRES = 50


def build_search() -> str:
    """With rustc alone, since the search needs nothing else of the crate."""
    program = PROJECT / "build" / "benches" / "placement"
    program.parent.mkdir(parents=True, exist_ok=True)
    source = PROJECT / "benches" / "placement.rs"
    subprocess.run(["rustc", "--edition=2024", "-O", source, "-o", program], check=True)
    return str(program)


def switched_machine(gpus: int, has_links: bool = True) -> str:
    linked = range(gpus if has_links else 0)
    devices = [
        {
            "index": index,
            "uuid": f"GPU-{index:08x}",
            "name": "GPU",
            "links": ["X" if other == index else "NV18" for other in linked],
        }
        for index in range(gpus)
    ]
    return json.dumps({"devices": devices})


def acquire_us(bench: Bench, gpus: int, count: int) -> float:
    machine = bench.dir / f"{gpus}.json"
    machine.write_text(switched_machine(gpus))
    state = bench.dir / f"state-{gpus}"
    env = {**bench.env, "GPUDIBS_SIMULATE": str(machine), "GPUDIBS_DIR": str(state)}
    with Process([bench.acquirer, str(count)], env) as client:
        client.stdin.write(b"%d\n" % (WARM_UP_ROUNDS + ACQUIRES))
        return median(client.read_numbers()[WARM_UP_ROUNDS:]) / 1000


def run_on_half(bench: Bench, gpus: int, has_links: bool) -> Sampler:
    """Samples the CPU time of a `run` that takes half of the host."""
    name = f"half-of-{gpus}-{has_links}"
    machine = bench.dir / f"{name}.json"
    machine.write_text(switched_machine(gpus, has_links))
    state = bench.dir / name
    env = {**bench.env, "GPUDIBS_SIMULATE": str(machine), "GPUDIBS_DIR": str(state)}

    def cpu_ns() -> int:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return round((usage.ru_utime + usage.ru_stime) * 1e9)

    def sample() -> list[int]:
        before = cpu_ns()
        subprocess.run([*run(gpus // 2), "true"], env=env, check=True)
        return [cpu_ns() - before]

    return sample


def measure(bench: Bench) -> Iterator[Row]:
    search = build_search()
    for gpus, limit in LIMITS_US.items():
        count, nanos = map(int, subprocess.check_output([search, str(gpus)]).split())
        took, whole = nanos / 1000, acquire_us(bench, gpus, count)
        yield Row(
            f"Slowest placement on {gpus} GPUs, which is of {count}",
            f"{took:,.1f} µs",
            f"{whole:,.0f} µs (its whole acquire + release, reading a machine file)",
            f"{took / whole:.1%}",
            f"at most {limit:,} µs" if limit else "",
            limit is None or took <= limit,
        )

    # Four times the GPUs have 16 times the links. Each target is that growth and a quarter.
    for has_links, target in [(False, 5), (True, 20)]:
        kind = "with" if has_links else "without"
        yield compare(
            f"CPU time of `run -g 512` on 1,024 GPUs {kind} links",
            run_on_half(bench, 1024, has_links),
            "128 of 256",
            run_on_half(bench, 256, has_links),
            rounds=10,
        ).at_most(target)
