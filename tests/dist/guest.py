"""A Debian under QEMU, with no network device. What it writes to its disk is thrown away."""

import base64
import re
import subprocess
import threading
import time
from pathlib import Path

from artefacts import PROJECT

# Only a hang takes this long, even under emulation on a loaded machine.
DEADLINE = 900
# The board, and its serial port.
MACHINES = {
    "x86_64": (["-machine", "q35"], "ttyS0"),
    "aarch64": (["-machine", "virt", "-cpu", "neoverse-n1"], "ttyAMA0"),
}


class Guest:
    def __init__(self, arch: str, archive: Path) -> None:
        """Boots it, and unpacks the tar archive in /mnt."""
        self.arch = arch
        image = PROJECT / "build/guest" / arch
        machine, console = MACHINES[arch]
        options = (
            f"root=/dev/nvme0n1 rw rootwait quiet panic=-1 console={console} "
            "init=/lib/systemd/systemd systemd.unit=console-shell.service "
            "systemd.show_status=0 systemd.setenv=GPUDIBS_SIMULATE=dgx-h100 "
            # Simulated GPUs would otherwise have a pool of their own.
            "systemd.setenv=GPUDIBS_DIR=/var/lib/gpudibs "
            # These are slow under emulation.
            "mitigations=off cryptomgr.notests init_on_alloc=0"
        )
        command = [f"qemu-system-{arch}", *machine, "-m", "2G", "-snapshot"]
        command += ["-nodefaults", "-nic", "none", "-no-reboot"]
        command += ["-display", "none", "-serial", "stdio", "-device", "nvme,serial=0"]
        command += ["-kernel", str(image / "kernel"), "-append", options]
        for number, disk in enumerate([image / "root.img", archive], start=1):
            command += ["-drive", f"file={disk},format=raw,if=none,id=disk{number}"]
            command += ["-device", f"nvme-ns,drive=disk{number},nsid={number}"]
        self._qemu = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._answer()
        self.run("tar -xf /dev/nvme0n2 -C /mnt")

    def attempt(self, script: str) -> tuple[int, str]:
        """Runs it as root under `bash -e`, and gives its status and both streams."""
        self._qemu.stdin.write(base64.b64encode(script.encode()) + b"\n")
        return self._answer()

    def run(self, script: str) -> str:
        status, output = self.attempt(script)
        assert status == 0, f"{script}\ngave {status}:\n{output}"
        return output

    def wait_for(self, script: str) -> None:
        start = time.monotonic()
        while (result := self.attempt(script))[0] != 0:
            assert time.monotonic() - start < DEADLINE, (
                f"{script}\nstill gives {result}"
            )
            time.sleep(0.5)

    def _answer(self) -> tuple[int, str]:
        watchdog = threading.Timer(DEADLINE, self._qemu.kill)
        watchdog.start()
        try:
            console = b""
            for line in self._qemu.stdout:
                if found := re.search(rb"ANSWER (\d+) (\S*)", line):
                    return int(found[1]), base64.b64decode(found[2]).decode()
                console += line
            raise AssertionError(f"the guest has stopped:\n{console.decode()}")
        finally:
            watchdog.cancel()

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.communicate()
