import fcntl
import os
import select
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[3]
DEADLINE_S = 120

HOLD_ALL = """
    lease = gpudibs.acquire(gpus="all", note="holder")
    print(lease.id)
    sys.stdin.read()
"""


def until(condition):
    deadline = time.monotonic() + DEADLINE_S
    while not (answer := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return answer


def states():
    import gpudibs

    return [lease.state for lease in gpudibs.status().leases]


def is_running(pid):
    try:
        return (
            Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        )
    except OSError:
        return False


class Program:
    """A Python process that is spoken to in lines. It and its children end with stdin."""

    def __init__(self, path, source, **options):
        path.write_text("import os, sys, gpudibs\n" + textwrap.dedent(source))
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(
            [sys.executable, "-u", path], stdin=pipe, stdout=pipe, bufsize=0, **options
        )
        self.pid = self.process.pid

    def line(self):
        assert select.select([self.process.stdout], [], [], DEADLINE_S)[0], "no output"
        return self.process.stdout.readline().decode().strip()

    def tell(self):
        self.process.stdin.write(b"\n")

    def pause(self):
        """Sends STOP under the pool's lock, so that no thread is stopped while it holds that."""
        pool = os.open(os.environ["GPUDIBS_DIR"], os.O_RDONLY)
        try:
            fcntl.flock(pool, fcntl.LOCK_EX)
            self.process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self.pid, os.WSTOPPED)
        finally:
            os.close(pool)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        """Its remaining lines, once it has succeeded."""
        output, _ = self.process.communicate(timeout=DEADLINE_S)
        assert self.process.returncode == 0
        return output.decode().splitlines()

    def close(self):
        with self.process:
            self.process.kill()
