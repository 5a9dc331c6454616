"""Plays the reader's training code. It fails if another call is using one of its GPUs."""

from __future__ import annotations

import fcntl
import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

ROOT = Path(os.environ["TEST_ROOT"])


def train(lr: float, gpu: int | None = None, **facts: object) -> float:
    """Uses the GPU with the ordinal `gpu`, or else all that it sees."""
    gpus = [int(index) for index in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
    with ExitStack() as locks:
        for index in gpus if gpu is None else [gpus[gpu]]:
            lock = locks.enter_context(open(ROOT / f"gpu-{index}", "w"))
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        lease = os.environ["GPUDIBS_LEASE"]
        call = {"program": "train", "lr": lr, "gpus": gpus, "lease": lease, **facts}
        with open(ROOT / "calls.jsonl", "a") as log:
            log.write(json.dumps({**call, "pid": os.getpid()}) + "\n")
        time.sleep(float(os.environ.get("TEST_SECONDS", "0")))
        while (ROOT / "hold").exists():
            time.sleep(0.1)
    return lr
