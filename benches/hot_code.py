"""Rewrites src/cli/hot-code.ld from a profile of the release build. It needs perf and nm."""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from harness import GPUDIBS, PROJECT

SCRIPT = PROJECT / "src/cli/hot-code.ld"
HEAD = """\
/* Puts the functions that `run` calls side by side, so that it maps fewer pages of the program.
   `make hot-code` writes this file. A stale list costs only speed. */
SECTIONS {
.text.hot : {
"""
TAIL = "}\n} INSERT BEFORE .text;\n"
# Sampling needs this many passes to meet the shortest functions.
PASSES = [["run"] * 8, ["handover"] * 2]
CROWDED_BYTES = 2048


def pattern(symbol: str) -> str:
    """Without the parts of a mangled name that change from build to build."""
    if symbol.startswith("_R"):
        stem = symbol.partition(".")[0]
        return re.sub(r"(Cs|B)[0-9A-Za-z]*?_", r"\1*_", stem) + "*"
    return re.sub(r"17h[0-9a-f]{16}E.*", "17h*", symbol)


def output_of(*command: str) -> list[list[str]]:
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line.split() for line in lines]


def sampled(benchmarks: list[str]) -> set[str]:
    with tempfile.TemporaryDirectory() as scratch:
        data = f"{scratch}/perf.data"
        record = [
            "perf",
            "record",
            "-qN",
            "-e",
            "cpu-clock:u",
            "-c",
            "20000",
            "-o",
            data,
        ]
        # Under perf they miss their targets.
        subprocess.run(
            [*record, sys.executable, Path(__file__).parent, *benchmarks],
            stdout=subprocess.DEVNULL,
            check=False,
        )
        samples = output_of(
            "perf", "script", "--no-demangle", "-F", "ip,sym,dso", "-i", data
        )
    return {
        words[1] for words in samples if words[-1] == f"({Path(GPUDIBS).resolve()})"
    }


def main() -> None:
    symbols = (words for words in output_of("nm", "-S", GPUDIBS) if len(words) == 4)
    sizes = {name: int(size, 16) for _, size, kind, name in symbols if kind in "tT"}
    stages = [sampled(benchmarks) & sizes.keys() for benchmarks in PASSES]
    if not all(stages):
        sys.exit(f"perf took no samples in {GPUDIBS}")

    # A generic function's pattern also matches its unused instances. Those with many go last.
    unused: Counter[str] = Counter()
    for name in sizes.keys() - set().union(*stages):
        unused[pattern(name)] += sizes[name]
    ranked = sorted(
        (unused[pattern(name)] > CROWDED_BYTES, stage, pattern(name))
        for stage, names in enumerate(stages)
        for name in names
    )
    patterns = dict.fromkeys(name for *_, name in ranked)
    lines = (f"*(.text.*{name})\n" for name in patterns)
    SCRIPT.write_text("".join([HEAD, *lines, TAIL]))


if __name__ == "__main__":
    main()
