"""A PySpark job that reports the GPUs it is given: job.py TASKS CONTEXTS."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

from pyspark import SparkContext, TaskContext

HERE = Path.cwd()


def report(name, resources, **more):
    facts = {
        "who": name.split("-")[0],
        "gpus": sorted(resources["gpu"].addresses),
        "pid": os.getpid(),
        "pool": os.environ.get("GPUDIBS_DIR"),
        "mask": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }
    draft = HERE / f"{name}.draft"
    draft.write_text(json.dumps(facts | more))
    draft.rename(draft.with_suffix(".report"))


def wait_to_finish():
    while not (HERE / "finish").exists():
        time.sleep(0.2)


def task(number):
    stubborn = None
    if "STUBBORN" in os.environ:
        command = ["sh", "-c", "trap '' TERM; exec sleep 600"]
        stubborn = subprocess.Popen(command, start_new_session=True).pid
    report(f"task-{number}", TaskContext.get().resources(), stubborn=stubborn)
    wait_to_finish()


tasks, contexts = map(int, sys.argv[1:])
for number in range(contexts):
    with SparkContext() as context:
        if context.resources:
            report(f"driver-{number}", context.resources)
        if tasks:
            context.parallelize(range(tasks), tasks).foreach(task)
wait_to_finish()
