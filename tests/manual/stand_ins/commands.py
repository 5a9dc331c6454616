#!/usr/bin/env python3
"""Plays the command that it is called as, and refuses what the real one would."""

import argparse
import csv
import json
import os
import subprocess
import sys

from job import PROGRAM, ROOT, ask, record, require, use_gpus, visible_uuids

PRIVATE = "TEST_PRIVATE" in os.environ


def parser(*flags, **options):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in flags:
        parser.add_argument(f"--{flag}", action="store_true")
    for name, default in options.items():
        parser.add_argument("--" + name.replace("_", "-"), default=default)
    return parser


def cargo(arguments):
    if "--example" in arguments:
        program = f"{os.environ['TEST_BUILT']}/examples/{arguments[-1]}"
        os.execv(program, [program])
    require(arguments[0] == "run" and "--" in arguments, "mark this block as not run")
    os.execvp("gpudibs", ["gpudibs", *arguments[arguments.index("--") + 1 :]])


def make(arguments):
    """Installs what was built for the tests. Any other goal only has to exist."""
    if {"install", "install-built", "uninstall"} & set(arguments):
        is_ours = any(word.startswith(f"PREFIX={ROOT}") for word in arguments)
        require(PRIVATE or is_ours, "this would change the host")
        arguments = [
            "install-built" if word == "install" else word for word in arguments
        ]
        arguments.append(f"BUILT={os.environ['TEST_BUILT']}")
    else:
        arguments.append("--dry-run")
    env = {"PATH": os.environ["TEST_PATH"], "HOME": os.environ["HOME"]}
    done = subprocess.run(
        ["make", "-sC", os.environ["TEST_PROJECT"], *arguments], env=env, check=False
    )
    require(done.returncode == 0, "it failed")


def sudo(arguments):
    require(PRIVATE, "this would change the host")
    os.execvp(arguments[0], arguments)


def torchrun(arguments):
    port = os.environ.get("PET_MASTER_PORT", "29500")
    options = parser("standalone", nproc_per_node="1", master_port=port)
    options.add_argument("script", nargs=argparse.REMAINDER)
    given, gpus = options.parse_args(arguments), len(visible_uuids())
    require(given.nproc_per_node in ("gpu", str(gpus)), f"it has {gpus} GPUs")
    require(given.master_port.isdigit(), "the port is no number")
    record(port=int(given.master_port))
    for _ in range(gpus):
        subprocess.run(["python", *given.script], check=True)


def vllm(arguments):
    given, words = parser(gpu_memory_utilization="0.9").parse_known_args(arguments)
    require(words == ["serve", os.environ["MODEL"]], "it needs a model")
    share = os.environ.get("GPUDIBS_GPU_MEM_FRACTION", "1")
    require(0 < float(given.gpu_memory_utilization) <= float(share), "beyond its share")
    use_gpus()


def container_machine(gpus):
    """The GPUs that `--gpus` names, numbered from 0."""
    devices = ask("devices")["devices"]
    if gpus != "all":
        fields = next(csv.reader([gpus]))
        require(
            len(fields) == 1 and fields[0].startswith("device="), f"bad --gpus {gpus}"
        )
        uuids = fields[0].removeprefix("device=").split(",")
        devices = [gpu for gpu in devices if gpu["uuid"] in uuids]
        require(len(devices) == len(uuids), f"unknown devices in {gpus}")
    rows = [[gpu["links"][other["index"]] for other in devices] for gpu in devices]
    devices = [
        {**gpu, "index": at, "links": rows[at]} for at, gpu in enumerate(devices)
    ]
    path = ROOT / f"container-{os.getpid()}.json"
    path.write_text(json.dumps({"devices": devices}))
    return path


def docker(arguments):
    options = parser("rm", "init", gpus=None, user=None, group_add=None)
    for flag in ("-e", "-v"):
        options.add_argument(flag, action="append", default=[])
    options.add_argument("image")
    options.add_argument("command", nargs=argparse.REMAINDER)
    require(arguments[0] == "run", "only `run` is played")
    given = options.parse_args(arguments[1:])

    env = {
        name: value
        for name, value in os.environ.items()
        if name in given.e or not name.startswith(("GPUDIBS_", "CUDA_"))
    }
    env["GPUDIBS_SIMULATE"] = str(container_machine(given.gpus))
    pool = env.setdefault("GPUDIBS_DIR", "/var/lib/gpudibs")
    if f"{pool}:{pool}" not in given.v:
        env["GPUDIBS_DIR"] = str(ROOT / "second-pool")
    os.execvpe(given.command[0], given.command, env)


globals()[PROGRAM](sys.argv[1:])
