"""gpudibs against nvidia-smi and CUDA."""

import glob
import json
import os
import re
import signal
import statistics
import tempfile
import time

from host import (
    MIB,
    PROBE,
    Failed,
    bare,
    entry_for,
    expect_equal,
    free_gpus,
    gpus,
    idle_gpu,
    json_of,
    output_of,
    report_of,
    running,
    state_of,
    status,
    wait_until,
)


def list_matches_nvidia_smi() -> str:
    theirs = re.findall(r"\(UUID: (\S+)\)", output_of("nvidia-smi", "-L"))
    reachable = [gpu for gpu in gpus() if "unreachable" not in gpu]
    ours = [
        device["uuid"] for gpu in reachable for device in [gpu, *gpu.get("mig", [])]
    ]
    expect_equal(ours, theirs, "UUIDs in order")
    return f"{len(ours)} devices"


def links_match_nvidia_smi() -> str:
    ours = [gpu["links"] for gpu in gpus()]
    table = re.sub(r"\x1b\[\d*m", "", output_of("nvidia-smi", "topo", "-m"))
    rows = [line.split() for line in table.splitlines() if re.match(r"GPU\d", line)]
    expect_equal(ours, [row[1 : len(ours) + 1] for row in rows], "the link matrix")
    return f"{len(ours)} rows"


def doctor_finds_cuda_on_each_leased_gpu() -> str:
    findings = json.loads(output_of("gpudibs", "doctor", "--cuda", "--json"))
    ours = [it for it in findings if it["check"] in ("timings", "cuda")]
    return "; ".join(finding["message"] for finding in ours)


def running_job_has_no_driver_open() -> str:
    idle_gpu()
    with running("gpudibs", "run", "--", "sh", "-c", "echo {}; read line") as job:
        report_of(job)
        held = [os.readlink(fd) for fd in glob.glob(f"/proc/{job.pid}/fd/*")]
    if devices := [path for path in held if path.startswith("/dev/nvidia")]:
        raise Failed(f"run still has {devices} open")
    return "no /dev/nvidia* among the descriptors of run"


def masks_are_read_as_cuda_reads_them() -> str:
    whole = [
        gpu["uuid"] for gpu in gpus() if "mig" not in gpu and "unreachable" not in gpu
    ]
    masks = [
        None,
        "",
        "-1",
        "NoDevFiles",
        "0",
        "+0",
        "0,0",
        "0,99",
        "99,0",
        "2,1",
        "0,2,-1,1",
    ]
    masks += ["0,1,1", "2, +3", "GPU-", ",".join(reversed(whole))]
    for uuid in whole[-1:]:
        masks += [uuid, uuid[:12], f"{uuid},0", f"0,{uuid}", f"{uuid},{uuid}"]
    for gpu in gpus():
        for mig in gpu.get("mig", [])[:1]:
            older = f"MIG-{gpu['uuid']}/{mig['gpu_instance']}/{mig['compute_instance']}"
            masks += [mig["uuid"], older]
    differences = []
    for mask in masks:
        environment = {} if mask is None else {"CUDA_VISIBLE_DEVICES": mask}
        seen = [
            it
            for it in status(**environment)["devices"]
            if it.get("ordinal") is not None
        ]
        ours = bare([it["uuid"] for it in sorted(seen, key=lambda it: it["ordinal"])])
        theirs = json_of(*PROBE, "list", **environment)["visible"]
        if ours != theirs:
            differences.append(f"{mask!r}: gpudibs has {ours}, but CUDA has {theirs}")
    if differences:
        raise Failed("; ".join(differences))
    return f"{len(masks)} masks"


def cuda_gets_the_leased_gpus() -> str:
    idle_gpu()
    free = [gpu["uuid"] for gpu in free_gpus()]
    for devices in [*free, ",".join(free)]:
        for form in [], ["--export-uuids"]:
            report = json_of(
                "gpudibs", "run", "--devices", devices, *form, "--", *PROBE, "list"
            )
            expect_equal(
                bare(report["leased"]), report["visible"], f"--devices {devices} {form}"
            )
    return f"{len(free)} GPUs, by index and by UUID"


def process_without_a_lease_is_unmanaged() -> str:
    gpu = idle_gpu()
    with running(
        *PROBE, "hold", str(1536 * MIB), CUDA_VISIBLE_DEVICES=gpu["uuid"]
    ) as stranger:
        report_of(stranger)
        if (state := state_of(gpu)) != "unmanaged":
            raise Failed(f"with 1.5 GiB in use, GPU {gpu['index']} is {state}")
    wait_until("the GPU to be free again", lambda: state_of(gpu) == "free")
    return f"GPU {gpu['index']}"


def waiter_gets_the_memory_of_a_killed_holder() -> str:
    gpu = idle_gpu(with_memory_figure=True)
    # Over half, so that the waiter fails if it starts while the holder's memory lingers.
    size = str(gpu["memory_total"] * 6 // 10)
    job = [
        "gpudibs",
        "run",
        "--quiet",
        "--devices",
        gpu["uuid"],
        "--",
        *PROBE,
        "hold",
        size,
    ]
    with running(*job) as holder:
        report_of(holder)
        with running(*job) as waiter:
            wait_until("the waiter to queue", lambda: len(status()["leases"]) == 2)
            killed = time.monotonic()
            os.killpg(holder.pid, signal.SIGKILL)
            report_of(waiter)
            return f"{time.monotonic() - killed:.2f} s from kill -9 to the waiter's allocation"


def forked_child_can_lease_and_use_cuda() -> str:
    library = os.environ["GPUDIBS_LIBRARY"]
    json_of(*PROBE, "fork", library, CUDA_VISIBLE_DEVICES=idle_gpu()["uuid"])
    return "parent, child, then parent again"


def time_to_start() -> str:
    idle_gpu()
    seconds = []
    with tempfile.TemporaryDirectory() as pool:
        for _ in range(10):
            start = time.monotonic()
            output_of("gpudibs", "run", "--", "true", GPUDIBS_DIR=pool)
            seconds.append(time.monotonic() - start)
    first, later = seconds[0] * 1000, statistics.median(seconds[1:]) * 1000
    return f"`run -- true` takes {first:.0f} ms in a new pool, then {later:.0f} ms"


def size_of_an_idle_context() -> str:
    gpu = idle_gpu(with_memory_figure=True)
    with running(*PROBE, "hold", "0", CUDA_VISIBLE_DEVICES=gpu["uuid"]) as idler:
        report_of(idler)
        grown = entry_for(gpu, gpus())["memory_used"] - gpu["memory_used"]
    if grown <= 0:
        raise Failed("the memory in use did not grow with a CUDA context")
    return f"{grown // MIB} MiB"


CHECKS = [
    doctor_finds_cuda_on_each_leased_gpu,
    running_job_has_no_driver_open,
    list_matches_nvidia_smi,
    links_match_nvidia_smi,
    masks_are_read_as_cuda_reads_them,
    cuda_gets_the_leased_gpus,
    size_of_an_idle_context,
    time_to_start,
    process_without_a_lease_is_unmanaged,
    forked_child_can_lease_and_use_cuda,
    waiter_gets_the_memory_of_a_killed_holder,
]
