"""The program that runs one call of an `isolated` function.

It forks once it is attached. The child makes the call, and the parent stays as the keeper:
a subreaper that runs none of the user's code, so it can always end what the call started.
This file is run by its path, and does not import the package.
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
# What the keeper waits for on its standard input, before it forks.
START = b"."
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
    from _processes import descendants, send  # type: ignore[import-not-found]

    send(descendants(os.getpid()), *numbers)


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


class Codec:
    """Pickles one call and its outcome with cloudpickle, but for two things.

    Code keeps its file's name, for tracebacks and `inspect`. And a class that was sent by
    value returns by reference: cloudpickle would replace the caller's methods with copies
    that no longer see its globals.
    """

    def __init__(self) -> None:
        self._classes: list[type] = []

    def write_request(self, call: object, request: IO[bytes]) -> None:
        # Source that is in no file, as a notebook's is, has no modification time.
        sources = linecache.cache.copy().items()
        cells = {name: it for name, it in sources if len(it) > 1 and it[1] is None}
        pickle.dump((sys.path, sys.argv, cells), request)
        # The list is full by the time that its turn comes.
        self._pickler(request, copied=self._classes).dump((call, self._classes))

    def read_request(self, request: IO[bytes]) -> Any:
        sys.path[:], sys.argv[:], cells = pickle.load(request)
        linecache.cache.update(cells)
        call, self._classes = pickle.load(request)
        return call

    def dumps(self, value: object) -> bytes:
        self._pickler(data := io.BytesIO(), copied=[]).dump(value)
        return data.getvalue()

    def loads(self, data: bytes) -> Any:
        class Unpickler(pickle.Unpickler):
            persistent_load = self._classes.__getitem__

        return Unpickler(io.BytesIO(data)).load()

    def _pickler(self, file: IO[bytes], copied: list[type]) -> Any:
        import cloudpickle  # type: ignore[import-untyped]

        numbers = {id(each): number for number, each in enumerate(self._classes)}

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            def persistent_id(self, part: object) -> int | None:
                return numbers.get(id(part))

            def reducer_override(self, part: object) -> Any:
                if isinstance(part, CodeType):
                    return marshal.loads, (marshal.dumps(part),)
                reduced = super().reducer_override(part)
                if isinstance(part, type) and reduced is not NotImplemented:
                    copied.append(part)
                return reduced

        # The script has this name in a worker that multiprocessing spawned.
        if (main := sys.modules.get("__mp_main__")) and main.__name__ != "__main__":
            cloudpickle.register_pickle_by_value(main)
        return Pickler(file)


class _WithoutInit:
    """Pickles an exception whose `__init__` does not take its own `args`."""

    def __init__(self, failure: BaseException) -> None:
        self.failure = failure

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self.failure)
        return kind.__new__, (kind, *self.failure.args), vars(self.failure)


def _pickled(failure: BaseException, codec: Codec) -> bytes | None:
    for form in (failure, _WithoutInit(failure)):
        with suppress(Exception):
            data = codec.dumps(form)
            if repr(codec.loads(data).args) == repr(failure.args):
                return data
    with suppress(Exception):
        return codec.dumps(failure)
    return None


def _call(request: IO[bytes]) -> tuple[bytes | None, str | None]:
    """The pickled result and None, or the pickled exception and its traceback."""
    codec = Codec()
    try:
        with request:
            function, args, kwargs = codec.read_request(request)
        return codec.dumps(function.__wrapped__(*args, **kwargs)), None
    except BaseException as failure:  # noqa: BLE001 - the caller raises it
        import traceback

        return _pickled(failure, codec), traceback.format_exc()


def _main(caller: int, request_fd: int, outcome_fd: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _signal_at_death_of(caller, KILL)
    if os.read(0, 1) != START:
        os._exit(1)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    keeper = os.getpid()
    if worker := os.fork():
        os.close(request_fd)
        # By this name `gpudibs evict --kill` knows to leave the stop to the caller.
        with suppress(OSError), open("/proc/self/comm", "w") as name:
            name.write("gpudibs-keeper")
        # For `_processes`. PYTHONSAFEPATH leaves this directory out.
        sys.path.insert(0, os.path.dirname(__file__))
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
