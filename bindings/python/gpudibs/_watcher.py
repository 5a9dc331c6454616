"""The thread that follows the lease of `use`, tells the user of a stop, and may exit."""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress
from threading import Thread
from typing import Any, Literal

from ._default import printable
from ._errors import Ended, Error
from ._lease import Lease
from ._records import StopNotice
from ._watchdog import HEARTBEAT_S, Watchdog, keep_fifo, kill_children

OnStop = Literal["exit", "warn"]

# How long a handler of TERM may run, once the grace is over.
_HANDLER_S = 1
_CAUSES = {
    "idle": "is idle, and somebody waits for its GPUs",
    "time-limit": "has reached its time limit",
}


def say(*lines: str) -> None:
    """Writes to `sys.stderr`, which a notebook shows in a cell."""
    with suppress(AttributeError, OSError, ValueError):
        sys.stderr.write("gpudibs: " + "\n  ".join(map(printable, lines)) + "\n")
        sys.stderr.flush()


class Watcher:
    def __init__(self, lease: Lease, on_stop: OnStop | None) -> None:
        self.on_stop = on_stop
        self._lease = lease
        self._notice: StopNotice | None = None
        self._watchdog: Watchdog | None = None
        self._needs_watchdog = True
        # Before `use` returns, since the thread may never get the GIL.
        self._tend_watchdog()
        Thread(target=self._run, name="gpudibs", daemon=True).start()

    def close_watchdog(self) -> None:
        watchdog, self._watchdog = self._watchdog, None
        if watchdog:
            watchdog.close()

    def _exits(self) -> bool:
        if self.on_stop:
            return self.on_stop == "exit"
        return self._notice is not None and self._notice.cause == "idle"

    def _run(self) -> None:
        # Signals are for the program's own threads.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            while not self._lease._given_up:
                try:
                    self._step()
                except Ended:
                    return self._follow_end()
                except Error:
                    time.sleep(HEARTBEAT_S)
        finally:
            self.close_watchdog()

    def _step(self) -> None:
        lease, notice = self._lease, self._notice
        if not notice:
            self._notice = lease._sleep_until_stop(HEARTBEAT_S)
        else:
            # The native wait now returns at once.
            time.sleep(min(notice.seconds_left() or HEARTBEAT_S, HEARTBEAT_S))
        lease._catch_up()
        self._tend_watchdog()
        if self._notice and not notice:
            self._tell()
        if self._notice and self._exits() and not self._notice.seconds_left():
            self._exit()

    def _tend_watchdog(self) -> None:
        if not self._exits():
            self.close_watchdog()
            self._needs_watchdog = True
        elif self._needs_watchdog:
            self._needs_watchdog = False
            # Without one, the thread still ends any process in which it can run.
            with suppress(OSError):
                self._watchdog = Watchdog(self._lease)
        elif self._watchdog:
            self._watchdog.beat()

    def _follow_end(self) -> None:
        if not self._lease._given_up and self._lease._mask:
            self._lease._mask.hide()
            self._tell(has_ended=True)

    def _tell(self, has_ended: bool = False) -> None:
        """Says it now and before a notebook's next cell, since the last may be out of sight."""
        say(self._news(has_ended))
        shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()

        def repeat(*_: object) -> None:
            shell.events.unregister("pre_run_cell", repeat)
            if not self._lease._given_up:
                say(self._news(has_ended))

        if shell:
            shell.events.register("pre_run_cell", repeat)

    def _news(self, has_ended: bool) -> str:
        lease, notice = f"lease {self._lease.id}", self._notice
        if has_ended or not notice:
            return f"{lease} has ended, so its GPUs may be somebody else's. Stop using them."
        cause = _CAUSES.get(notice.cause, f"was {notice.cause}")
        if self._exits():
            left = round(notice.seconds_left())
            return (
                f"{lease} {cause}. This process ends within {left}s, so save your work."
            )
        return (
            f"{lease} {cause}. Save your work, and end this process to free the GPUs."
        )

    def _exit(self) -> None:
        lease = self._lease
        fifo = keep_fifo(lease)
        say(f"ending this process: the grace of lease {lease.id} is over")
        with suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()
        kill_children(os.getpid(), lease.id, fifo)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(_HANDLER_S)
        kill_children(os.getpid(), lease.id, fifo)
        # Process 1 of a container cannot kill itself.
        os._exit(128 + signal.SIGKILL)
