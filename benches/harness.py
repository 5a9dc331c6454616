"""A pool for one benchmark, and the processes that it starts there."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

MACHINE = "dgx-h100"
PROJECT = Path(__file__).resolve().parent.parent
RELEASE = PROJECT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
GPUDIBS = str(RELEASE / "gpudibs")
DEADLINE_S = 60


def scratch_parent() -> Path:
    """A place on the default state directory's file system, outside that directory."""
    system = Path("/var/lib/gpudibs")
    device = (system if system.is_dir() else Path("/tmp")).stat().st_dev
    for candidate in map(Path, ["/tmp", "/var/tmp"]):
        if candidate.stat().st_dev == device:
            return candidate
    return system


class Process:
    """A child that is spoken to in lines. On exit it is told to end, by closing stdin."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(
            command, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0
        )
        assert self._child.stdin and self._child.stdout
        self.stdin, self._stdout = self._child.stdin, self._child.stdout

    def __enter__(self) -> "Process":  # noqa: PYI034 (Self needs Python 3.11)
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure and self._child.poll() is None:
            kill(self.tree())
        with self._child:
            self.stdin.close()

    def read_line(self) -> bytes:
        line = self._stdout.readline()
        if not line:
            _, said = self._child.communicate()
            raise RuntimeError(f"{self._child.args!r} ended early: {said.decode()}")
        return line

    def read_numbers(self) -> list[int]:
        return [int(word) for word in self.read_line().split()]

    def tree(self) -> list[int]:
        """Its pid and those of its descendants, parents first."""
        pids = [self._child.pid]
        for pid in pids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                pids.extend(map(int, children.read_text().split()))
        return pids

    def wait_until_asleep(self) -> None:
        """Returns once its whole tree has slept through 5 ms."""
        deadline = time.monotonic() + DEADLINE_S
        before = None
        while self._child.poll() is None and time.monotonic() < deadline:
            tree = [proc_status(pid) for pid in self.tree()]
            now = [status["voluntary_ctxt_switches"] for status in tree]
            if now == before and all(status["State"] == "S" for status in tree):
                return
            before = now
            time.sleep(0.005)
        raise RuntimeError(f"{self._child.args!r} did not come to wait")


def proc_status(pid: int) -> dict[str, str]:
    """The first word of each field."""
    lines = map(str.split, Path(f"/proc/{pid}/status").read_text().splitlines())
    return {words[0].rstrip(":"): words[1] for words in lines if len(words) > 1}


def kill(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class Bench(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        scratch = tempfile.TemporaryDirectory(
            prefix="dibs-bench-", dir=scratch_parent()
        )
        self.dir = Path(self.enter_context(scratch))
        self.env = {
            "PATH": "/usr/bin:/bin",
            "GPUDIBS_DIR": str(self.dir / "state"),
            "GPUDIBS_SIMULATE": MACHINE,
        }
        self.flock = ["/usr/bin/flock", str(self.dir / "flock")]

    def compile(self, name: str, *flags: str) -> str:
        """Builds benches/NAME.c. Not into the scratch directory, which may be noexec."""
        program = PROJECT / "build" / "benches" / name
        program.parent.mkdir(parents=True, exist_ok=True)
        compiler = shlex.split(os.environ.get("CC", "cc"))
        source = PROJECT / "benches" / f"{name}.c"
        options = ["-O2", "-Wall", "-Wextra", "-Werror", f"-I{PROJECT / 'include'}"]
        subprocess.run([*compiler, *options, source, "-o", program, *flags], check=True)
        return str(program)

    def use_stand_in(self, machine: str, latency_us: dict[str, int]) -> Path:
        """Has commands find that machine through the tests' NVML, and gives its directory."""
        directory = PROJECT / "build" / "benches" / "nvml" / machine
        # It is the same C library in any build, so this shares the tests' one.
        writer = ["cargo", "test", "--locked", "--quiet", "--bench", "stand_in", "--"]
        arguments = [str(directory), machine, json.dumps(latency_us)]
        subprocess.run([*writer, *arguments], cwd=PROJECT, check=True)
        self.callback(shutil.rmtree, directory)
        self.env.pop("GPUDIBS_SIMULATE", None)
        self.env["GPUDIBS_DIR"] = str(self.dir / machine)
        self.env["LD_LIBRARY_PATH"] = str(directory)
        return directory

    @cached_property
    def stamp(self) -> str:
        return self.compile("stamp")

    @cached_property
    def acquirer(self) -> str:
        (self.dir / "libgpudibs.so.0").symlink_to(RELEASE / "libgpudibs.so")
        linking = [f"-L{RELEASE}", "-lgpudibs", f"-Wl,-rpath,{self.dir}"]
        return self.compile("acquire", *linking)

    def hold(self, under: list[str]) -> Process:
        """Runs stamp.c under a locking command, and returns once it has started."""
        holder = Process([*under, self.stamp, "hold"], self.env)
        holder.read_numbers()
        return holder

    def queue(self, under: list[str]) -> Process:
        """The same for a command that has to wait, and returns once it does."""
        waiter = Process([*under, self.stamp], self.env)
        waiter.wait_until_asleep()
        return waiter


def run(gpus: int) -> list[str]:
    return [GPUDIBS, "run", "-g", str(gpus), "--"]
