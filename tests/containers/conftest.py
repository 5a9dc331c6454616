import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import engines
import pytest
from host import Host

Engine = tuple[str, dict[str, str]]


@pytest.fixture(scope="session")
def root() -> Iterator[Path]:
    if os.geteuid() != 0:
        pytest.skip("the engines need root")
    with tempfile.TemporaryDirectory(prefix="dibs-") as name:
        try:
            engines.isolate(Path(name))
        except PermissionError as error:
            pytest.skip(str(error))
        # Another user may not be able to enter the build directory.
        shutil.copy(os.environ["TEST_CLI"], name)
        yield Path(name)
        subprocess.run(["umount", "--lazy", name], check=True)


def uuids_of(machine: str, env: dict[str, str]) -> list[str]:
    command = ["gpudibs", "devices", "--json", "--simulate", machine]
    gpus = json.loads(subprocess.check_output(command, env=env))["devices"]
    return [it["uuid"] for gpu in gpus for it in [gpu, *gpu.get("mig", [])]]


@pytest.fixture(scope="session", params=["docker", "podman"])
def engine(request: pytest.FixtureRequest, root: Path) -> Iterator[Engine]:
    program = request.param
    for needed in (program, "busybox", *(["dockerd"] if program == "docker" else [])):
        if not shutil.which(needed):
            pytest.skip(f"{needed} is not installed")
    home = root / program
    home.mkdir()
    env = {
        "PATH": f"{root}:{os.environ['PATH']}",
        "HOME": str(home),
        "GPUDIBS_SIMULATE": "dgx-h100",
        "GPUDIBS_DIR": str(home),
    }
    uuids = {
        uuid for machine in ("dgx-h100", "a100-mig") for uuid in uuids_of(machine, env)
    }
    with getattr(engines, program)(home, env, sorted(uuids)) as env:
        yield program, env


@pytest.fixture
def host(engine: Engine, root: Path) -> Iterator[Host]:
    host = Host(*engine, Path(tempfile.mkdtemp(dir=root)))
    yield host
    host.clear()
