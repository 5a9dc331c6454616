"""The manual's PyTorch recipes. They are skipped where PyTorch is not installed."""

import importlib.util
import os
import signal
import sys
from pathlib import Path

from host import (
    MIB,
    Failed,
    Skipped,
    bare,
    entry_for,
    expect_equal,
    gpus,
    idle_gpu,
    report_of,
    running,
    state_of,
    status,
    wait_until,
)


def probe(*arguments: str) -> list[str]:
    if not importlib.util.find_spec("torch"):
        raise Skipped(f"{sys.executable} has no PyTorch")
    return [sys.executable, str(Path(__file__).with_name("torch_probe.py")), *arguments]


def pytorch_without_a_lease_is_unmanaged_and_is_waited_for() -> str:
    gpu, program = idle_gpu(), probe("hold", str(2048 * MIB))
    with running(*program, CUDA_VISIBLE_DEVICES=gpu["uuid"]) as stranger:
        report_of(stranger)
        if (state := state_of(gpu)) != "unmanaged":
            raise Failed(f"with 2 GiB in use, GPU {gpu['index']} is {state}")
        job = ["gpudibs", "run", "-q", "--devices", gpu["uuid"], "--", *probe("hold")]
        with running(*job) as waiter:
            wait_until("the request", lambda: status()["leases"])
            [lease] = status()["leases"]
            if lease["state"] != "waiting":
                raise Failed(f"the request is {lease['state']}")
            stranger.stdin.close()
            report_of(waiter)
    return lease["reason"]


def use_gives_pytorch_the_leased_gpu() -> str:
    idle_gpu()
    with running(*probe("use")) as notebook:
        visible = report_of(notebook)["visible"]
        leased = [uuid for lease in status()["leases"] for uuid in lease["devices"]]
        expect_equal(bare(leased), visible, "the GPUs after use()")
    return "imported before the lease, and started after it"


def use_is_refused_once_cuda_has_started() -> str:
    gpu = idle_gpu()
    with running(*probe("use-late"), CUDA_VISIBLE_DEVICES=gpu["uuid"]) as notebook:
        report_of(notebook)
        if leases := status()["leases"]:
            raise Failed(f"it was given lease {leases[0]['id']}")
    return "with CudaInitialized"


def full_shares_stay_within_their_bookings() -> str:
    gpu = idle_gpu(with_memory_figure=True)
    share = ["--devices", gpu["uuid"], "--gpu-mem", "25%"]
    job = ["gpudibs", "run", "-q", *share, "--", *probe("share")]
    with running(*job) as first, running(*job) as second:
        report_of(first), report_of(second)
        if (state := state_of(gpu)) != "shared":
            raise Failed(f"with two shares, GPU {gpu['index']} is {state}")
        used = entry_for(gpu, gpus())["memory_used"] - gpu["memory_used"]
    booked = gpu["memory_total"] // 2
    figures = f"{used // MIB} MiB used of {booked // MIB} MiB booked by two"
    if not booked * 0.9 < used <= booked:
        raise Failed(figures)
    return figures


def worker_keeps_the_lease_when_torchrun_is_killed() -> str:
    gpu, worker = idle_gpu(), probe("hold")[1:]
    torchrun = 'echo $$; exec "$0" -m torch.distributed.run --nproc-per-node=gpu --master-port=$GPUDIBS_PORTS "$@"'
    job = ["gpudibs", "run", "-q", "--devices", gpu["uuid"], "--ports", "1", "--"]
    with running(*job, "sh", "-c", torchrun, sys.executable, *worker) as run:
        launcher, report = report_of(run), report_of(run)
        expect_equal(bare([gpu["uuid"]]), report["visible"], "the worker's GPUs")
        os.kill(launcher, signal.SIGKILL)
        wait_until("an orphan", lambda: status()["leases"][0]["state"] == "orphaned")
        survivors = [one["pid"] for one in status()["leases"][0]["survivors"]]
        if report["pid"] not in survivors or state_of(gpu) != "held":
            raise Failed(f"the lease is kept by {survivors}, not by {report['pid']}")
        run.stdin.close()
        wait_until("the lease to end", lambda: not status()["leases"])
    return "until the worker ends"


CHECKS = [
    pytorch_without_a_lease_is_unmanaged_and_is_waited_for,
    use_gives_pytorch_the_leased_gpu,
    use_is_refused_once_cuda_has_started,
    full_shares_stay_within_their_bookings,
    worker_keeps_the_lease_when_torchrun_is_killed,
]
