"""Kills a process that outstays its grace because its watcher thread cannot run.

Native code may hold the GIL for ever, and Ctrl-Z stops every thread. So the thread sends
heartbeats to another process, which reads the ledger only while they are missing.
"""

from __future__ import annotations

import os
import select
import signal
import sys
from contextlib import suppress

from ._errors import Error
from ._lease import Lease
from ._pool import Pool
from ._processes import all_pids, descendants, send

HEARTBEAT_S = 1
_SILENCE_S = 3
# A process may fork during a scan. The bound is for a pool that replaces its workers.
_MOST_SCANS = 5
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); "
    "from gpudibs._watchdog import main; main(*sys.argv[2:])"
)


class Watchdog:
    """The watched process's end. The watchdog exits when this is closed."""

    def __init__(self, lease: Lease) -> None:
        import subprocess

        packages = os.path.dirname(os.path.dirname(__file__))
        arguments = [packages, str(os.getpid()), lease.id, keep_fifo(lease)]
        heard, self._fd = os.pipe()
        try:
            os.set_blocking(self._fd, False)
            subprocess.run(
                [sys.executable, "-I", "-S", "-c", _PROGRAM, *arguments],
                # The watchdog needs the pool, but `kill_children` must not find it.
                env={**os.environ, **lease.env, "GPUDIBS_LEASE": ""},
                stdin=heard,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                check=False,
            )
        except BaseException:
            self.close()
            raise
        finally:
            os.close(heard)

    def beat(self) -> None:
        with suppress(OSError):
            os.write(self._fd, b".")

    def close(self) -> None:
        os.close(self._fd)


def keep_fifo(lease: Lease) -> str:
    return os.readlink(f"/proc/self/fd/{lease.keep_fd()}")


def kill_children(parent: int, lease: str, fifo: str) -> None:
    """Kills what was started with the lease's mask, as by `nohup ... &`, or forked with it."""

    def has_mask(pid: int) -> bool:
        with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as environ:
            return f"GPUDIBS_LEASE={lease}".encode() in environ.read().split(b"\0")
        return False

    def has_fifo(pid: int) -> bool:
        with suppress(OSError):
            for entry in list(os.scandir(f"/proc/{pid}/fd")):
                with suppress(OSError):
                    if os.readlink(entry) == fifo:
                        return True
        return False

    killed: set[int] = set()
    for _ in range(_MOST_SCANS):
        # Only descendants count for the FIFO, since the oldest waiter has it open too.
        found = {*filter(has_mask, all_pids()), *filter(has_fifo, descendants(parent))}
        if found <= killed:
            return
        send(sorted(found - killed), signal.SIGKILL)
        killed |= found


def main(pid: str, lease: str, fifo: str) -> None:
    # As a child, it would hold up the watched process's `os.wait`.
    if os.fork():
        os._exit(0)
    while True:
        if _is_readable(_SILENCE_S):
            if not os.read(0, 4096):
                return
        # The pipe is still open after the look, so the pid has not been used again.
        elif _is_overdue(lease) and not _is_readable(0):
            kill_children(int(pid), lease, fifo)
            send([int(pid)], signal.SIGKILL)
            sys.exit(f"gpudibs: killed pid {pid}: the grace of lease {lease} is over")


def _is_readable(timeout: float) -> bool:
    return bool(select.select([0], [], [], timeout)[0])


def _is_overdue(lease: str) -> bool:
    with suppress(Error):
        for each in Pool(keep_driver=False).status().leases:
            if each.id == lease and each.stop:
                return each.stop.seconds_left() == 0
    return False
