"""The program that runs one call of an `isolated` function.

It forks at once. The child makes the call, and the parent stays as the keeper: a
subreaper that runs none of the user's code, so it can always end what the call started.
This file is run by its path, and imports nothing from the package.
"""

from __future__ import annotations

import ctypes
import io
import linecache
import marshal
import os
import pickle
import signal
import sys
from contextlib import suppress
from types import CodeType
from typing import IO, Any, NoReturn

# What the caller sends to the keeper, which ignores the signals that a terminal sends.
STOP = signal.SIGRTMIN
KILL = signal.SIGRTMIN + 1
# The keeper's status is this plus the signal that killed the call, as in a shell.
SIGNALLED = 128

_SURVIVORS_GRACE_S = 2
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def _prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(value), 0, 0, 0):
        raise OSError(ctypes.get_errno(), "prctl failed")


def _signal_at_death_of(parent: int, number: int) -> None:
    _prctl(_PR_SET_PDEATHSIG, number)
    if os.getppid() != parent:
        os._exit(1)


def _signal_descendants(*numbers: int) -> None:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found += children.pop(pid, [])
        for number in numbers:
            with suppress(OSError):
                os.kill(pid, number)


def _keep(worker: int) -> NoReturn:
    """Exits with the worker's status, once no descendant is left."""
    code, is_stopping, is_killing = None, False, False
    while True:
        number = signal.sigwait({signal.SIGCHLD, signal.SIGALRM, STOP, KILL})
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == worker:
                    code = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            os._exit(SIGNALLED - code if code and code < 0 else code or 0)
        is_killing = is_killing or number in (KILL, signal.SIGALRM)
        if is_killing:
            _signal_descendants(signal.SIGKILL)
            # Again soon, for a process that was forked during the scan.
            signal.alarm(1)
        elif not is_stopping and (number == STOP or code is not None):
            is_stopping = True
            _signal_descendants(signal.SIGTERM, signal.SIGCONT)
            if number != STOP:
                signal.alarm(_SURVIVORS_GRACE_S)


def dumps(value: object) -> bytes:
    """Cloudpickle's, except that code keeps its file's name, for tracebacks and `inspect`."""
    import cloudpickle  # type: ignore[import-untyped]

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: object) -> Any:
            if isinstance(part, CodeType):
                return marshal.loads, (marshal.dumps(part),)
            return super().reducer_override(part)

    # The script has this name in a worker that multiprocessing spawned.
    if (main := sys.modules.get("__mp_main__")) and main.__name__ != "__main__":
        cloudpickle.register_pickle_by_value(main)
    Pickler(data := io.BytesIO()).dump(value)
    return data.getvalue()


def write_request(call: object, request: IO[bytes]) -> None:
    """Writes what `_call` reads."""
    # Source that is in no file, as a notebook's is, has no modification time.
    sources = linecache.cache.copy().items()
    cells = {name: it for name, it in sources if len(it) > 1 and it[1] is None}
    pickle.dump((sys.path, sys.argv, cells), request)
    request.write(dumps(call))


class _WithoutInit:
    """Pickles an exception whose `__init__` does not take its own `args`."""

    def __init__(self, failure: BaseException) -> None:
        self.failure = failure

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self.failure)
        return kind.__new__, (kind, *self.failure.args), vars(self.failure)


def _pickled(failure: BaseException) -> bytes | None:
    for form in (failure, _WithoutInit(failure)):
        with suppress(Exception):
            data = dumps(form)
            if repr(pickle.loads(data).args) == repr(failure.args):
                return data
    with suppress(Exception):
        return dumps(failure)
    return None


def _call(request: IO[bytes]) -> tuple[bytes | None, str | None]:
    """The pickled result and None, or the pickled exception and its traceback."""
    try:
        with request:
            sys.path[:], sys.argv[:], cells = pickle.load(request)
            linecache.cache.update(cells)
            function, args, kwargs = pickle.load(request)
        return dumps(function.__wrapped__(*args, **kwargs)), None
    except BaseException as failure:  # noqa: BLE001 - the caller raises it
        import traceback

        return _pickled(failure), traceback.format_exc()


def _main(caller: int, request_fd: int, outcome_fd: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _signal_at_death_of(caller, KILL)
    keeper = os.getpid()
    if worker := os.fork():
        os.close(request_fd)
        _keep(worker)
    _signal_at_death_of(keeper, signal.SIGKILL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    os.set_inheritable(outcome_fd, False)
    # A notebook reads the output through a pipe, and should show it as it comes.
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(line_buffering=True)
    with open(request_fd, "rb") as request, open(outcome_fd, "wb") as outcome:
        pickle.dump(_call(request), outcome)


if __name__ == "__main__":
    _main(*map(int, sys.argv[1:]))
