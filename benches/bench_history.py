"""Peak resident memory of reading a full history."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness import GPUDIBS, Bench, run
from table import Row

FILE_BYTES = 16 << 20
LIMIT_MIB = 32


def fill(bench: Bench) -> None:
    """Repeats the lines of one real job until both files are full."""
    subprocess.run([*run(gpus=1), "true"], env=bench.env, check=True)
    state = Path(bench.env["GPUDIBS_DIR"])
    job = (state / "history.jsonl").read_text()
    lease = json.loads(job.splitlines()[0])["lease"]
    count = FILE_BYTES // len(job)
    for first, name in [(0, "history.1.jsonl"), (count, "history.jsonl")]:
        with open(state / name, "w") as file:
            file.writelines(
                job.replace(lease, f"1{number:0{len(lease) - 1}}")
                for number in range(first, first + count)
            )


def peak_mib(bench: Bench, *flags: str) -> float:
    """Samples VmHWM, since the peak that wait4 gives includes this interpreter's."""
    command = [GPUDIBS, "history", *flags]
    kib = 0
    with subprocess.Popen(command, env=bench.env, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None:
            for line in Path(f"/proc/{child.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    kib = int(line.split()[1])
            time.sleep(0.001)
    if child.returncode != 0 or kib == 0:
        raise RuntimeError(f"{command} could not be measured")
    return kib / 1024


def measure(bench: Bench) -> Iterator[Row]:
    fill(bench)
    for flags in [["--summary"], ["--json"], []]:
        peak = peak_mib(bench, *flags)
        yield Row(
            f"Peak memory of `{' '.join(['history', *flags])}`, 32 MiB of history",
            f"{peak:.1f} MiB",
            baseline="",
            ratio="",
            target=f"at most {LIMIT_MIB} MiB",
            holds=peak <= LIMIT_MIB,
        )
