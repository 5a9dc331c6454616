"""A TaskManager leases its GPUs through the discovery script."""

import os
import re
import shutil
import signal
import sysconfig
from pathlib import Path
from subprocess import Popen

import pytest
from host import wait_for
from lab import Lab
from pages import PROJECT

FLINK = Path(sysconfig.get_path("purelib")) / "pyflink"
SCRIPT = PROJECT / "bindings/flink/gpudibs-flink-discover"
# What Flink's start script works out.
SIZES = """
    framework.heap.size framework.off-heap.size task.heap.size task.off-heap.size network.min
    network.max managed.size jvm-metaspace.size jvm-overhead.min jvm-overhead.max
"""
SETTINGS = {
    "jobmanager.rpc.address": "localhost",
    "taskmanager.host": "localhost",
    "taskmanager.bind-host": "localhost",
    "taskmanager.cpu.cores": "1",
    "taskmanager.numberOfTaskSlots": "1",
    **{f"taskmanager.memory.{name}": "64m" for name in SIZES.split()},
}


@pytest.fixture(autouse=True)
def install_script(lab: Lab) -> None:
    assert (lab.home / SCRIPT.name).read_text() == SCRIPT.read_text()
    (lab.home / "bin").mkdir()
    shutil.copy(SCRIPT, lab.home / "bin")


def start_task_manager(lab: Lab, under: str = "") -> Popen[str]:
    """It discovers its GPUs before it looks for a JobManager."""
    settings = " ".join(f"-D{name}={value}" for name, value in SETTINGS.items())
    return lab.start_logged(
        f"exec {under} java -XX:TieredStopAtLevel=1 -Dlog4j2.level=INFO -cp '{FLINK}/lib/*' "
        f"org.apache.flink.runtime.taskexecutor.TaskManagerRunner --configDir . {settings}",
        FLINK_HOME=str(lab.home),
        FLINK_PLUGINS_DIR=str(FLINK / "plugins"),
    )


def wait_for_log(lab: Lab, process: Popen[str], text: str, count: int = 1) -> str:
    """Gives the rest of the line in which the text appears for the `count`th time."""

    def lines() -> list[str]:
        assert process.poll() is None, lab.log()
        return re.findall(f"{text}(.*)\n", lab.log())[count - 1 :]

    return wait_for(text, lines)[0]


def discovered(lab: Lab, manager: Popen[str], count: int = 1) -> list[int]:
    line = wait_for_log(lab, manager, "Discover GPU resources: ", count)
    return sorted(map(int, re.findall(r"\d+", line)))


def test_task_managers_hold_their_own_gpus_until_they_end(lab: Lab) -> None:
    managers, told = [], []
    for count in (1, 2):
        managers.append(start_task_manager(lab))
        told.append(discovered(lab, managers[-1], count))
    assert [len(gpus) for gpus in told] == [2, 2]
    assert sorted(lab.holders().values()) == sorted(told)
    os.kill(managers[0].pid, signal.SIGKILL)
    wait_for("its lease to end", lambda: list(lab.holders().values()) == told[1:])


def test_task_manager_starts_without_gpus_if_they_stay_busy(lab: Lab) -> None:
    lab.shell("gpudibs acquire -g 7 --for 1h")
    manager = start_task_manager(lab)
    wait_for_log(lab, manager, "Failed to retrieve information of external resource")
    assert "Discovery script exit with 75" in lab.log()
    wait_for_log(lab, manager, "Connecting to ResourceManager")
    assert len(lab.leases()) == 1


def test_task_manager_under_a_lease_is_told_of_its_gpus(lab: Lab) -> None:
    under = "gpudibs run --devices 4,6 -- env -u CUDA_VISIBLE_DEVICES"
    assert discovered(lab, start_task_manager(lab, under)) == [4, 6]
