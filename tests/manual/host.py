"""Where one example runs: a directory like a built checkout, a pool, and a PATH of known programs."""

import contextlib
import json
import os
import select
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pages import PROJECT

HERE = Path(__file__).resolve().parent
BUILT = PROJECT / os.environ.get("TEST_BUILT", "target/debug")
JAR = PROJECT / "build/jvm/debug/gpudibs.jar"
# Only a hang takes this long, even on a loaded machine.
DEADLINE = 180

# An example can start nothing else, so a new one cannot reach the network or a real daemon.
TOOLS = shlex.split("""
    as awk bash c++ cat cc chmod cmake cp cut date dirname echo env false grep head id install java javac jq
    ld ln ls mkdir mktemp mv pkg-config printenv rm sed seq sh sleep sort stat tail tee touch tr true uname wc
""")
ROOT_TOOLS = shlex.split("""
    chattr chgrp chown groupadd ldconfig setpriv systemd-tmpfiles usermod
""")
COMMANDS = ("cargo", "docker", "make", "sudo", "torchrun", "vllm")
JOBS = shlex.split("evaluate.py serve train train.py trial urgent.py worker worker.py")
# Simulation covers only the GPUs.
CAPACITY = '[capacity]\ncpus = 64\nhost-mem = "512G"\ndisk = "2T"\n'

# Writes to the system's directories end in a tmpfs that goes with the namespace.
PRIVATE_SYSTEM = """
    mount -t tmpfs layers "$1"
    for name in etc opt usr var; do
        mkdir "$1/$name" "$1/$name.work"
        mount -t overlay overlay -o "lowerdir=/$name,upperdir=$1/$name,workdir=$1/$name.work" /$name
    done
    mount -t tmpfs run /run
    mkdir -p /etc/cron.d /etc/tmpfiles.d
    [ ! -e /var/lib/gpudibs ] || { echo "this host has a pool of its own"; exit; }
    install "$2" /usr/local/bin
    echo ready
    read -r _
"""


def wait_for(what, probe):
    start = time.monotonic()
    while not (found := probe()):
        assert time.monotonic() - start < DEADLINE, f"timed out waiting for {what}"
        time.sleep(0.05)
    return found


class Host:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self._entry = []
        self._processes = []
        self.env = {
            "PATH": str(root / "bin"),
            "HOME": str(self.home),
            "TMPDIR": str(root / "tmp"),
            "GPUDIBS_DIR": str(root / "pool"),
            "GPUDIBS_SIMULATE": "dgx-h100",
            "GPUDIBS_LIBRARY": str(BUILT / "libgpudibs.so"),
            "PYTHONPATH": f"{PROJECT}/bindings/python:{HERE}/stand_ins",
            "TEST_ROOT": str(root),
            "TEST_PROJECT": str(PROJECT),
            "TEST_BUILT": str(BUILT),
            "TEST_PATH": os.environ["PATH"],
            # What the examples leave to the reader.
            "MODEL": "a-model",
            "OWNER": "daemon",
            "USER": "nobody",
        }
        for name in ("bin", "home", "pool", "tmp"):
            (root / name).mkdir()
        (root / "pool/config.toml").write_text(CAPACITY)
        self._add_programs()
        self._add_checkout()

    def _add_programs(self):
        self._add_tools(TOOLS)
        self.link("../bin/gpudibs", BUILT / "gpudibs")
        self.link("../bin/gmake", shutil.which("make"))  # CMake's choice
        for name in ("python", "python3"):
            self.link(f"../bin/{name}", sys.executable)
        # With these beside bin/, that Python has this one's packages, such as cloudpickle.
        for name in ("pyvenv.cfg", "lib"):
            self.link(f"../{name}", Path(sys.prefix) / name)
        for name in COMMANDS:
            self.link(f"../bin/{name}", HERE / "stand_ins/commands.py")
        for name in JOBS:
            self.link(name, HERE / "stand_ins/job.py")

    def _add_tools(self, names):
        for name in names:
            if path := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
                self.link(f"../bin/{name}", path)

    def _add_checkout(self):
        for name in ("examples", "include", "machines"):
            self.link(name, PROJECT / name)
        for name in ("gpudibs", "libgpudibs.a", "libgpudibs.so"):
            self.link(f"target/release/{name}", BUILT / name)
        version = self.run(["gpudibs", "--version"]).split()[-1]
        self.link(f"dist/gpudibs-{version}.jar", JAR)

    def link(self, name, target):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).symlink_to(target)

    def write(self, name, text):
        # Never through one of the links into the project.
        (self.home / name).unlink(missing_ok=True)
        (self.home / name).write_text(text)

    def configure(self, text):
        self.run(
            ["sh", "-c", 'printf %s "$1" > "$GPUDIBS_DIR/config.toml"', "sh", text]
        )

    def become_private(self):
        """From now on the system's directories are copies, and the pool is /var/lib/gpudibs."""
        if self._entry:
            return
        if os.geteuid() != 0:
            assert "CI" not in os.environ, "CI must run as root"
            pytest.skip("needs root")
        (self.root / "layers").mkdir()
        script = [
            "sh",
            "-ec",
            PRIVATE_SYSTEM,
            "sh",
            self.root / "layers",
            BUILT / "gpudibs",
        ]
        holder = self.start(
            ["unshare", "--mount", "--net", *script], PATH=os.environ["PATH"]
        )
        answer = holder.stdout.readline()
        if "a pool of its own" in answer:
            pytest.skip(answer)
        assert answer == "ready\n", answer + holder.communicate()[1]
        self._entry = [
            shutil.which("nsenter"),
            f"-t{holder.pid}",
            "-m",
            "-n",
            f"-w{self.home}",
        ]
        self._add_tools(ROOT_TOOLS)
        self.env.update(GPUDIBS_DIR="/var/lib/gpudibs", TEST_PRIVATE="1")
        self.shell("mkdir -m 777 /var/lib/gpudibs")

    def start(self, command, **variables):
        process = subprocess.Popen(
            [*self._entry, *command],
            cwd=self.home,
            env={**self.env, "TEST_POOL": self.env["GPUDIBS_DIR"], **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def read_line(self, process):
        """The next line of its output, or what there is if it has ended or hangs."""
        line, output = b"", process.stdout.fileno()
        while not line.endswith(b"\n") and select.select([output], [], [], DEADLINE)[0]:
            if not (byte := os.read(output, 1)):
                break
            line += byte
        return line.decode()

    def attempt(self, command, **variables):
        """Waits for it, and for whatever it leaves running with its streams."""
        process = self.start(command, **variables)
        streams = process.communicate(timeout=DEADLINE)
        return subprocess.CompletedProcess(command, process.returncode, *streams)

    def run(self, command, **variables):
        result = self.attempt(command, **variables)
        said = result.stdout + result.stderr
        assert result.returncode == 0, f"{command} gave {result.returncode}:\n{said}"
        return result.stdout

    def shell(self, code, **variables):
        return self.run(bash(code), **variables)

    def leases(self):
        return json.loads(self.run(["gpudibs", "status", "--json"]))["leases"]

    def calls(self, program=None):
        """What the stand-ins have recorded."""
        log = self.root / "calls.jsonl"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [
            call
            for call in map(json.loads, lines)
            if program in (None, call["program"])
        ]

    def close(self):
        try:
            self.attempt(["gpudibs", "cancel", "--all"])
            # The keeper of an `acquire` has left the session, and ends with its lease.
            status = self.attempt(["gpudibs", "status", "--json"]).stdout or "{}"
            for lease in json.loads(status).get("leases", []):
                self.attempt(["gpudibs", "release", "--force", lease["id"]])
        finally:
            for process in self._processes:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()


def bash(code):
    return ["bash", "-euo", "pipefail", "-c", code]
