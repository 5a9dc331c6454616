"""Installs the package each way that users do, and runs a job far from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gpudibs
from conftest import TARGET
from support import PROJECT

MAIN_JOB = """
import importlib.metadata, pathlib, subprocess, sys, gpudibs
package = pathlib.Path(gpudibs.__file__).parent
assert sys.prefix in str(package) and (package / "py.typed").exists()
assert importlib.metadata.version("gpudibs") == gpudibs.__version__
assert all("extra ==" in it for it in importlib.metadata.requires("gpudibs"))
with gpudibs.acquire(gpus=2, timeout=600) as lease:
    lease.popen(["printenv", "CUDA_VISIBLE_DEVICES"]).wait()
    subprocess.run(["gpudibs", "run", "--", "printenv", "CUDA_VISIBLE_DEVICES"], check=True)
"""


def run(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def oldest_python():
    """Python 3.9 where this machine has it."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    for python in [*pyenv.glob("versions/3.9.*/bin/python"), shutil.which("python3.9")]:
        if python and subprocess.call([python, "-c", "import ensurepip"]) == 0:
            return python
    return sys.executable


@pytest.fixture(autouse=True)
def as_a_user(monkeypatch):
    monkeypatch.delenv("GPUDIBS_LIBRARY")
    monkeypatch.delenv("PYTHONPATH")
    # Every install then reuses the dependencies that the other tests built.
    monkeypatch.setenv("CARGO_TARGET_DIR", str(TARGET))
    monkeypatch.setenv("GPUDIBS_BUILD_PROFILE", "dev")


def checkout(scratch):
    return PROJECT


def git_url(scratch):
    """A repository of the files as they are now, committed or not."""
    git = ["git", f"--git-dir={scratch / 'gpudibs.git'}", f"--work-tree={PROJECT}"]
    run("git", "init", "--quiet", "--bare", scratch / "gpudibs.git")
    run(*git, "add", "--all", cwd=PROJECT)
    run(
        *git,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-qm.",
    )
    return f"git+file://{scratch / 'gpudibs.git'}"


def sdist(scratch):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", scratch, PROJECT)
    return scratch / f"gpudibs-{gpudibs.__version__}.tar.gz"


def wheel(scratch):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, PROJECT)
    (built,) = scratch.glob(f"gpudibs-{gpudibs.__version__}-py3-none-linux_*.whl")
    return built


@pytest.mark.parametrize("source", [checkout, wheel, sdist, git_url])
def test_pip_installs_the_library_and_the_command(source, tmp_path):
    bin_dir = tmp_path / "venv" / "bin"
    run(oldest_python(), "-m", "venv", bin_dir.parent)
    run(bin_dir / "pip", "install", "--no-cache-dir", source(tmp_path), cwd=tmp_path)

    env = {**os.environ, "PATH": f"{bin_dir}:/usr/bin:/bin"}
    assert run(bin_dir / "python", "-c", MAIN_JOB, cwd=tmp_path, env=env) == "0,1\n2\n"
    assert (bin_dir / "gpudibs").read_bytes().startswith(b"\x7fELF")
    assert "discovery script" in run(bin_dir / "gpudibs-spark-discover", "--help")
