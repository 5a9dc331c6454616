"""Runs the benchmarks named on the command line, or all of them.

A benchmark is a file bench_NAME.py whose `measure(bench)` yields rows of the table.
"""

import importlib
import os
import sys
from pathlib import Path

from harness import MACHINE, Bench, scratch_parent


def main() -> int:
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    known = [file.stem.removeprefix("bench_") for file in files]
    # On a real host NVML's cost outweighs all the rest.
    known.sort(key=lambda name: name != "latency")
    chosen = sys.argv[1:] or known
    if unknown := [name for name in chosen if name not in known]:
        sys.exit(f"no benchmark is called {unknown[0]}; choose from {', '.join(known)}")

    print(
        f"Medians on a simulated {MACHINE} in {scratch_parent()}, "
        f"with {os.cpu_count()} CPUs at load {os.getloadavg()[0]:.1f}.\n"
    )
    print("| Measure | gpudibs | Baseline | Ratio | Target | Result |")
    print("|---|---|---|---|---|---|")
    all_hold = True
    for name in chosen:
        with Bench() as bench:
            for row in importlib.import_module(f"bench_{name}").measure(bench):
                print(row, flush=True)
                all_hold &= row.holds or row.is_aim
    return 0 if all_hold else 1


sys.exit(main())
