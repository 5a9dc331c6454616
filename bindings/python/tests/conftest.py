import os
import subprocess
import sys

import pytest

from support import PROJECT, Program

# The package under test is the source tree, on a debug build of the library.
TARGET = PROJECT / os.environ.get("CARGO_TARGET_DIR", "target")
subprocess.run(["cargo", "build", "--locked", "--quiet"], cwd=PROJECT, check=True)
os.environ["GPUDIBS_LIBRARY"] = str(TARGET / "debug" / "libgpudibs.so")
os.environ["PYTHONPATH"] = str(PROJECT / "bindings" / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])


@pytest.fixture(autouse=True)
def state_dir(tmp_path, monkeypatch):
    """A pool of eight GPUs for this test alone."""
    for name in list(os.environ):
        if name.startswith(("GPUDIBS_", "CUDA_")) and name != "GPUDIBS_LIBRARY":
            monkeypatch.delenv(name)
    monkeypatch.setenv("GPUDIBS_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("GPUDIBS_SIMULATE", "dgx-h100")
    return tmp_path / "state"


@pytest.fixture
def start(tmp_path):
    """Starts Python on some source. Whatever is left is ended after the test."""
    programs = []

    def start(source, **options):
        programs.append(
            Program(tmp_path / f"program{len(programs)}.py", source, **options)
        )
        return programs[-1]

    yield start
    for program in programs:
        program.close()


@pytest.fixture
def cli():
    return str(TARGET / "debug" / "gpudibs")


# The two calls of the CUDA driver that matter here. 3 is CUDA_ERROR_NOT_INITIALIZED.
STAND_IN_CUDA = """
static int started;
int cuInit(unsigned flags) { started = 1; return (int)flags; }
int cuDeviceGetCount(int *count) { *count = 8; return started ? 0 : 3; }
"""


@pytest.fixture
def cuda(tmp_path):
    library = tmp_path / "libcuda.so.1"
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-"]
    subprocess.run(
        ["cc", *flags, "-o", library], input=STAND_IN_CUDA.encode(), check=True
    )
    return f"__import__('ctypes').CDLL({str(library)!r})"
