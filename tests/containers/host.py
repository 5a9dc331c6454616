"""One test's pool, and its view of an engine."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen
from typing import Any

from engines import DEADLINE, wait_for


class Host:
    def __init__(self, program: str, env: dict[str, str], root: Path) -> None:
        self.program, self.root = program, root
        self.env = {**env, "GPUDIBS_DIR": str(root / "pool")}
        self.started: list[Popen[str]] = []
        (root / "pool").mkdir()
        for shared in (root, root / "pool"):
            shared.chmod(0o777)

    def start(self, line: str, **options: Any) -> Popen[str]:
        """ENGINE in the line stands for the engine's name."""
        words = shlex.split(line.replace("ENGINE", self.program))
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, **options}
        process = Popen(
            words,
            env=self.env,
            cwd=self.root,
            text=True,
            start_new_session=True,
            **streams,
        )
        self.started.append(process)
        return process

    def run(
        self, line: str, status: int | None = 0, stdin: str = ""
    ) -> CompletedProcess[str]:
        process = self.start(line)
        out, err = process.communicate(stdin, DEADLINE)
        assert status in (None, process.returncode), (process.returncode, out, err)
        return CompletedProcess(line, process.returncode, out, err)

    def train(self, keys: str = "", options: str = "", prefix: str = "") -> Popen[str]:
        """A container named `job`, in the foreground, that runs and is attached."""
        arguments = f"--name job {options} my-image python"
        process = self.start(f"{prefix} gpudibs ENGINE run {keys} -- {arguments}")
        assert process.stdout and process.stdout.readline() == "training\n"
        self.wait_attached()
        return process

    def wait_attached(self) -> None:
        pid = self.inspect()["State"]["Pid"]
        wait_for("the attachment", lambda: pid in self.attached())

    def inspect(self) -> Any:
        return json.loads(self.run("ENGINE container inspect job").stdout)[0]

    def containers(self) -> list[str]:
        return self.run("ENGINE ps --all --quiet --no-trunc").stdout.split()

    def leases(self) -> list[Any]:
        return list(json.loads(self.run("gpudibs status --json").stdout)["leases"])

    def attached(self) -> dict[int, str]:
        return {
            it["pid"]: it["name"]
            for lease in self.leases()
            for it in lease["survivors"]
        }

    def keepers(self) -> list[int]:
        return [
            pid for pid, name in self.attached().items() if name == "gpudibs-keeper"
        ]

    def history(self) -> list[Any]:
        lines = self.run("gpudibs history --json").stdout.splitlines()
        return [json.loads(line) for line in lines]

    def finish_job(self) -> None:
        # The container may end before `exec` has returned.
        self.run("ENGINE exec job touch /tmp/done", status=None)

    def wait_no_lease(self) -> None:
        wait_for("the lease to end", lambda: not self.leases())

    def clear(self) -> None:
        for process in self.started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        for container in self.containers():
            for verb in ("kill", "rm --force"):
                self.run(f"ENGINE {verb} {container}", status=None)
        wait_for("the containers to go", lambda: not self.containers())
        self.wait_no_lease()


def children(process: Popen[str], name: str) -> list[int]:
    command = ["pgrep", "--parent", str(process.pid), "--exact", name]
    found = subprocess.run(command, capture_output=True, text=True, check=False)
    return [int(pid) for pid in found.stdout.split()]
