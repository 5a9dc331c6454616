"""What a container is given: its image, its GPUs and its variables."""

import threading
from collections.abc import Iterator

import pytest
from engines import DEADLINE
from host import Host
from registry import Registry

RUN = "gpudibs ENGINE run"


def inside(
    host: Host, keys: str, options: str = ""
) -> tuple[dict[str, str], list[str]]:
    """A container's variables, and the UUIDs of the GPUs that the engine gave it."""
    script = "env; echo DEV=$(echo /dev/*)"
    done = host.run(f"{RUN} {keys} -- --name job {options} my-image sh -c '{script}'")
    env = dict(line.split("=", 1) for line in done.stdout.splitlines())
    if host.program == "podman":
        nodes = [path.removeprefix("/dev/") for path in env["DEV"].split()]
        return env, [node for node in nodes if node.startswith(("GPU-", "MIG-"))]
    requests = host.inspect()["HostConfig"]["DeviceRequests"] or []
    assert all(request["Count"] == 0 for request in requests)
    return env, sorted(uuid for request in requests for uuid in request["DeviceIDs"])


@pytest.mark.parametrize(
    ("keys", "count", "prefix"),
    [
        ("--devices 5,2", 2, "GPU-"),
        ("-g 0", 0, ""),
        ("--simulate a100-mig --mig 1g.20gb", 1, "MIG-"),
    ],
)
def test_container_gets_just_the_leased_gpus(
    host: Host, keys: str, count: int, prefix: str
) -> None:
    env, uuids = inside(host, keys)
    assert len(uuids) == count
    assert all(uuid.startswith(prefix) for uuid in uuids)
    assert ",".join(uuids) == ",".join(sorted(env["GPUDIBS_UUIDS"].split(",")))
    assert not {"CUDA_VISIBLE_DEVICES", "GPUDIBS_DIR"} & set(env)
    by_hook = env["GPUDIBS_UUIDS"] if host.program == "docker" else ""
    assert env["NVIDIA_VISIBLE_DEVICES"] == (by_hook or "void")


def test_container_learns_its_sizes_but_not_the_hosts_numbering(host: Host) -> None:
    host.env["CUDA_VISIBLE_DEVICES"] = "4,5"
    options = "-e MASTER_PORT=1" + " --env-host" * (host.program == "podman")
    env, uuids = inside(host, "--gpu-mem 25% --ports 1", options)
    assert len(uuids) == 1
    assert 0 < float(env["GPUDIBS_GPU_MEM_FRACTION"]) <= 0.25
    assert (env["MASTER_PORT"], env["PET_MASTER_PORT"]) == ("1", env["GPUDIBS_PORTS"])
    assert "CUDA_VISIBLE_DEVICES" not in env


def test_container_starts_with_no_signal_blocked(host: Host) -> None:
    done = host.run(f"{RUN} -- my-image grep SigBlk /proc/self/status")
    assert int(done.stdout.split()[1], 16) == 0


@pytest.fixture
def registry(host: Host) -> Iterator[Registry]:
    with Registry() as registry:
        threading.Thread(target=registry.serve_forever).start()
        yield registry
        registry.may_answer.set()
        registry.shutdown()


def from_registry(host: Host, image: str) -> str:
    options = "--tls-verify=false" if host.program == "podman" else ""
    return f"{RUN} -- {options} {image} echo pulled"


def test_image_is_pulled_before_the_lease(host: Host, registry: Registry) -> None:
    process = host.start(from_registry(host, f"{registry.name}/far"))
    assert registry.asked.wait(DEADLINE)
    assert host.leases() == []
    registry.may_answer.set()
    out, err = process.communicate(timeout=DEADLINE)
    assert (process.returncode, out) == (0, "pulled\n"), err


def test_mistyped_image_fails_without_waiting(host: Host, registry: Registry) -> None:
    registry.may_answer.set()
    host.run("gpudibs acquire -g 8 --for 1h --name first")
    assert (
        "Error"
        in host.run(from_registry(host, f"{registry.name}/typo"), status=125).stderr
    )
    host.run("gpudibs release first")
