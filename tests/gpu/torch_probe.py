"""A small PyTorch program. Each command prints one line of JSON, then waits for stdin to close.

hold BYTES  allocates that much on its first device
use         leases through the Python binding first
use-late    starts CUDA, and then tries to
share       keeps to GPUDIBS_GPU_MEM_FRACTION, and takes all that it then can
"""

import contextlib
import json
import os
import sys

import torch

import gpudibs

BLOCK = 64 << 20


def allocate(size: int) -> torch.Tensor:
    return torch.zeros(size, dtype=torch.uint8, device="cuda:0")


def fill_share() -> list[torch.Tensor]:
    fraction = float(os.environ["GPUDIBS_GPU_MEM_FRACTION"])
    torch.cuda.set_per_process_memory_fraction(fraction, 0)
    blocks = []
    try:
        while True:
            blocks.append(allocate(BLOCK))
    except torch.cuda.OutOfMemoryError:
        return blocks


def main(command: str, size: str = "1") -> None:
    if command == "use-late":
        allocate(1)
    if command.startswith("use"):
        with contextlib.suppress(gpudibs.CudaInitialized):
            gpudibs.use(gpus=1, timeout=60)
    blocks = fill_share() if command == "share" else [allocate(int(size))]
    devices = map(torch.cuda.get_device_properties, range(torch.cuda.device_count()))
    report = {
        "pid": os.getpid(),
        "visible": [str(device.uuid) for device in devices],
        "bytes": sum(block.numel() for block in blocks),
    }
    print(json.dumps(report), flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
