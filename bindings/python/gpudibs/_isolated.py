"""Holds GPUs for one call, by making it in a process of its own."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast, overload

from ._default import default_pool
from ._errors import Crashed, Stopped
from ._keys import Duration, Keys
from ._lease import Lease
from ._news import SLICE_S
from ._records import StopNotice
from ._request import Settings, seconds, to_settings

if TYPE_CHECKING:
    from subprocess import Popen

    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])

# Ctrl-C reaches the call too, and its `finally` blocks get this long.
_INTERRUPT_GRACE_S = 1


class RemoteTraceback(Exception):
    """The cause of an exception from another process, with its traceback as the message."""


@overload
def isolated(
    function: F, /, *, timeout: Duration | None = None, **keys: Unpack[Keys]
) -> F: ...
@overload
def isolated(
    *, timeout: Duration | None = None, **keys: Unpack[Keys]
) -> Callable[[F], F]: ...
def isolated(
    function: F | None = None,
    /,
    *,
    timeout: Duration | None = None,
    **keys: Unpack[Keys],
) -> F | Callable[[F], F]:
    """Makes each call of a function wait for a lease, and run under it in a new process.

    The call gives the function's result or raises its exception. It raises Busy after
    waiting for `timeout`, Stopped if the lease was stopped, and Crashed if the process
    died. The function, its arguments and its result travel by cloudpickle.
    """
    _require_cloudpickle()
    settings, limit = to_settings(keys), seconds("timeout", timeout)

    def decorate(function: F) -> F:
        _require_plain_function(function)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            # The wrapper has the function's name, so only it can be pickled by reference.
            return _run((wrapper, args, kwargs), settings, limit)

        return cast(F, wrapper)

    return decorate if function is None else decorate(function)


def _require_cloudpickle() -> None:
    from importlib.util import find_spec

    if not find_spec("cloudpickle"):
        raise ImportError(
            "gpudibs.isolated needs cloudpickle; run `pip install cloudpickle`"
        )


def _require_plain_function(function: object) -> None:
    import inspect

    if not callable(function):
        raise TypeError(
            f"isolated takes a function and keywords, such as gpus=2: got {function!r}"
        )
    if (
        inspect.iscoroutinefunction(function)
        or inspect.isgeneratorfunction(function)
        or inspect.isasyncgenfunction(function)
    ):
        raise TypeError(
            f"{function!r} is async or a generator, so its work would outlast the call; "
            "isolate a plain function that runs it to the end"
        )


def _run(call: object, settings: Settings, timeout: float) -> Any:
    import pickle
    from tempfile import TemporaryFile

    from ._child import Codec

    codec = Codec()
    with TemporaryFile() as request:
        # Before the wait, so that what cannot be pickled fails at once.
        codec.write_request(call, request)
        with default_pool()._acquire(settings, timeout) as lease:
            while True:
                request.seek(0)
                with TemporaryFile() as outcome:
                    status, notice = _attempt(lease, request, outcome)
                    outcome.seek(0)
                    try:
                        data, traceback = pickle.load(outcome)
                    except (EOFError, pickle.UnpicklingError):
                        data = traceback = None
                has_returned = data is not None and traceback is None
                if has_returned or not (notice and notice.requeue):
                    break
                lease.requeue()
                lease.wait()
    if has_returned:
        return codec.loads(data)
    cause = RemoteTraceback(f"\n{traceback.rstrip()}") if traceback else None
    if notice:
        raise Stopped(f"lease {lease.id} was stopped: {notice.cause}") from cause
    if not traceback:
        raise Crashed(f"the call's process {_describe(status)} before it gave a result")
    failure = Crashed("the call raised an exception that cannot be pickled")
    with suppress(Exception):
        failure = codec.loads(data)
    raise failure from cause


def _attempt(
    lease: Lease, request: IO[bytes], outcome: IO[bytes]
) -> tuple[int, StopNotice | None]:
    """Runs the call until all of its processes are gone. Gives the keeper's status."""
    import subprocess

    from . import _child

    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()
    fds = [request.fileno(), outcome.fileno()]
    flags = ["-O"] * sys.flags.optimize + [f"-W{each}" for each in sys.warnoptions]
    command = [sys.executable, *flags, _child.__file__, *map(str, [os.getpid(), *fds])]
    notice = None
    # Not multiprocessing, which refuses to start a process from a daemonic worker.
    with lease.popen(command, pass_fds=fds, stdin=subprocess.PIPE) as keeper:
        try:
            # Not sooner: a failure in `popen` kills only the keeper, not what it started.
            with suppress(BrokenPipeError):
                os.write(cast("IO[bytes]", keeper.stdin).fileno(), _child.START)
            while keeper.poll() is None and not notice:
                notice = lease._sleep_until_stop(SLICE_S)
            if notice:
                keeper.send_signal(_child.STOP)
                _wait(keeper, notice.seconds_left())
        except KeyboardInterrupt:
            _wait(keeper, _INTERRUPT_GRACE_S)
            raise
        finally:
            keeper.send_signal(_child.KILL)
            keeper.wait()
    return keeper.returncode, notice


def _wait(process: Popen[bytes], timeout: float) -> None:
    from subprocess import TimeoutExpired

    with suppress(TimeoutExpired):
        process.wait(timeout)


def _describe(status: int) -> str:
    import signal

    from ._child import SIGNALLED

    with suppress(ValueError):
        number = -status if status < 0 else status - SIGNALLED
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with status {status}"
