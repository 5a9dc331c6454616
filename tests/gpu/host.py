"""What the checks share: running programs, and asking gpudibs about the host."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PROBE = [sys.executable, str(Path(__file__).with_name("cuda_probe.py"))]
DEADLINE_SECONDS = 120
MIB = 1 << 20

Json = dict[str, Any]


class Failed(Exception):
    pass


class Skipped(Exception):
    pass


def output_of(*command: str, **environment: str) -> str:
    try:
        done = subprocess.run(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=DEADLINE_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from error
    if done.returncode != 0:
        raise Failed(
            f"{' '.join(command)}: exit {done.returncode}: {done.stderr.strip() or done.stdout}"
        )
    return done.stdout


def json_of(*command: str, **environment: str) -> Json:
    return json.loads(output_of(*command, **environment))


def expect_equal(ours: object, theirs: object, what: str) -> None:
    if ours != theirs:
        raise Failed(f"{what}: gpudibs has {ours}, but NVIDIA has {theirs}")


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failed(f"timed out waiting for {what}")
        time.sleep(0.1)


@contextlib.contextmanager
def running(*command: str, **environment: str) -> Iterator[subprocess.Popen[str]]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        env=os.environ | environment,
        stdin=pipe,
        stdout=pipe,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            # Not reaped yet, so the id is still its own.
            os.killpg(process.pid, signal.SIGKILL)


def report_of(probe: subprocess.Popen[str]) -> Json:
    ready, _, _ = select.select([probe.stdout], [], [], DEADLINE_SECONDS)
    line = probe.stdout.readline() if ready else ""
    if not line:
        raise Failed("the CUDA program did not get its memory")
    return json.loads(line)


def bare(uuids: list[str]) -> list[str]:
    return [uuid[len("GPU-") :] for uuid in uuids]


def gpus() -> list[Json]:
    return json_of("gpudibs", "devices", "--json")["devices"]


def status(**environment: str) -> Json:
    return json_of("gpudibs", "status", "--json", **environment)


def entry_for(gpu: Json, entries: list[Json]) -> Json:
    return next(entry for entry in entries if entry["uuid"] == gpu["uuid"])


def state_of(gpu: Json) -> str:
    return entry_for(gpu, status()["devices"])["state"]


def free_gpus() -> list[Json]:
    free = {
        device["uuid"] for device in status()["devices"] if device["state"] == "free"
    }
    return [gpu for gpu in gpus() if gpu["uuid"] in free and "mig" not in gpu]


def idle_gpu(*, with_memory_figure: bool = False) -> Json:
    wait_until("a free GPU that is not in MIG mode", free_gpus)
    gpu = min(free_gpus(), key=lambda gpu: gpu.get("memory_used", 0))
    if with_memory_figure and "memory_total" not in gpu:
        raise Skipped("this GPU has no memory figure")
    return gpu
