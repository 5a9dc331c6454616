"""Private Docker and Podman engines, with stand-ins for NVIDIA's part of each."""

import ctypes
import io
import json
import os
import shutil
import subprocess
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
# Only a hang takes this long, even on a loaded machine.
DEADLINE = 120
NOBODY = 65534
IMAGE = "my-image"
# The image's `python`. It runs until /tmp/done exists, and exits with 7 on TERM.
PYTHON = b"""#!/bin/sh
trap 'echo saving; exit 7' TERM
trap 'echo interrupted; exit 8' INT
echo training
until test -e /tmp/done; do sleep 0.1; done
"""


def wait_for(what: str, probe: Callable[[], T]) -> T:
    give_up = time.monotonic() + DEADLINE
    while not (found := probe()):
        assert time.monotonic() < give_up, f"timed out waiting for {what}"
        time.sleep(0.05)
    return found


def isolate(root: Path) -> None:
    """Gives this process only loopback, and empty copies of what engines write to."""
    new_mounts, new_network = 0x00020000, 0x40000000
    if ctypes.CDLL(None, use_errno=True).unshare(new_mounts | new_network):
        raise OSError(ctypes.get_errno(), "cannot make namespaces")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for place in (root, "/run", "/var/lib", "/etc/docker", "/etc/cni"):
        if os.path.isdir(place):
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", place], check=True)


def layer() -> bytes:
    """The one layer of the image."""
    busybox = Path(shutil.which("busybox") or "").read_bytes()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as tar:

        def add(name: str, data: bytes = b"", **fields: object) -> None:
            entry = tarfile.TarInfo(name)
            for field, value in {"mode": 0o777, "size": len(data), **fields}.items():
                setattr(entry, field, value)
            tar.addfile(entry, io.BytesIO(data))

        for directory in ("bin", "tmp"):
            add(directory, type=tarfile.DIRTYPE)
        add("bin/busybox", busybox)
        add("bin/python", PYTHON)
        for name in ("cat", "echo", "env", "grep", "sh", "sleep", "touch", "true"):
            add(f"bin/{name}", type=tarfile.SYMTYPE, linkname="busybox")
    return content.getvalue()


def import_image(program: str, env: dict[str, str]) -> None:
    like_cuda = "--change=ENV NVIDIA_VISIBLE_DEVICES=all"
    command = [program, "import", like_cuda, "--change=ENV PATH=/bin", "-", IMAGE]
    subprocess.run(command, input=layer(), env=env, check=True, capture_output=True)


@contextmanager
def docker(
    root: Path, env: dict[str, str], _uuids: list[str]
) -> Iterator[dict[str, str]]:
    """Docker takes --gpus if it finds NVIDIA's hook, so it is given one that does nothing."""
    hook = root / "nvidia-container-runtime-hook"
    hook.write_text("#!/bin/sh\n")
    hook.chmod(0o755)
    (root / "daemon.json").write_text("{}")
    env = {**env, "DOCKER_HOST": f"unix://{root}/socket"}
    options = {
        "host": env["DOCKER_HOST"],
        "group": NOBODY,
        "config-file": root / "daemon.json",
        "data-root": root / "data",
        "exec-root": root / "exec",
        "pidfile": root / "pid",
        "bridge": "none",
        "iptables": "false",
        "ip-masq": "false",
        "log-level": "error",
    }
    command = ["dockerd", *(f"--{name}={value}" for name, value in options.items())]
    daemon = subprocess.Popen(command, env={**env, "PATH": f"{root}:{env['PATH']}"})

    def answers() -> bool:
        assert daemon.poll() is None, "dockerd has exited"
        asked = subprocess.run(
            ["docker", "ps"], env=env, capture_output=True, check=False
        )
        return asked.returncode == 0

    try:
        wait_for("dockerd", answers)
        import_image("docker", env)
        yield env
    finally:
        daemon.terminate()
        daemon.wait(DEADLINE)


@contextmanager
def podman(
    root: Path, env: dict[str, str], uuids: list[str]
) -> Iterator[dict[str, str]]:
    """In the CDI specification, each GPU is a copy of /dev/null named after its UUID."""
    null = {"type": "c", "major": 1, "minor": 3}
    devices = [
        {
            "name": uuid,
            "containerEdits": {"deviceNodes": [{"path": f"/dev/{uuid}", **null}]},
        }
        for uuid in uuids
    ]
    specification = {
        "cdiVersion": "0.5.0",
        "kind": "nvidia.com/gpu",
        "devices": devices,
    }
    Path("/run/cdi").mkdir(exist_ok=True)
    Path("/run/cdi/nvidia.json").write_text(json.dumps(specification))
    (root / "storage.conf").write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{root}/data"\nrunroot = "{root}/run"\n'
    )
    (root / "containers.conf").write_text(
        '[containers]\nnetns = "none"\nlog_driver = "k8s-file"\n'
        'default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]\n'
        f'[engine]\ntmp_dir = "{root}/tmp"\nevents_logger = "file"\n'
        'cgroup_manager = "cgroupfs"\nlock_type = "file"\n'
        # Unlike crun, it also works on hosts that mix both versions of cgroups.
        'runtime = "runc"\n'
    )
    env = {
        **env,
        "CONTAINERS_STORAGE_CONF": str(root / "storage.conf"),
        "CONTAINERS_CONF": str(root / "containers.conf"),
    }
    import_image("podman", env)
    yield env
