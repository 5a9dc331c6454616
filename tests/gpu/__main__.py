"""Checks gpudibs against a real driver, CUDA and PyTorch. Usage: python tests/gpu BUILD_DIRECTORY

It uses a pool of its own, which knows nothing of other leases, so run it on an idle host.
"""

import os
import sys
import tempfile
from pathlib import Path

import driver_checks
import torch_checks
from host import Failed, Skipped, free_gpus


def run_checks() -> int:
    try:
        if not free_gpus():
            raise Failed("no GPU is free and out of MIG mode")
    except Failed as error:
        sys.exit(f"These checks need an idle NVIDIA GPU and its driver.\n{error}")
    failures = 0
    for check in driver_checks.CHECKS + torch_checks.CHECKS:
        try:
            verdict, detail = "ok", check()
        except Skipped as why:
            verdict, detail = "SKIPPED", why
        except Failed as why:
            verdict, detail = "FAILED", why
            failures += 1
        except (LookupError, ValueError) as surprise:
            verdict, detail = "FAILED", f"an answer of the wrong shape: {surprise!r}"
            failures += 1
        print(f"{verdict:8}{check.__name__.replace('_', ' ')}: {detail}", flush=True)
    return failures


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name in list(os.environ):
        if name.startswith("GPUDIBS_") or name == "CUDA_VISIBLE_DEVICES":
            del os.environ[name]
    build = Path(sys.argv[1]).resolve()
    for name in ["gpudibs", "libgpudibs.so"]:
        if not (build / name).exists():
            sys.exit(
                f"{build / name} is missing. Run `make build` where there is Rust, and copy it here."
            )
    os.environ["PATH"] = f"{build}{os.pathsep}{os.environ['PATH']}"
    os.environ["GPUDIBS_LIBRARY"] = str(build / "libgpudibs.so")
    os.environ["PYTHONPATH"] = str(
        Path(__file__).resolve().parents[2] / "bindings/python"
    )
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
    with tempfile.TemporaryDirectory() as pool:
        os.environ["GPUDIBS_DIR"] = pool
        sys.exit(1 if run_checks() else 0)


if __name__ == "__main__":
    main()
