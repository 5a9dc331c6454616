"""Leases GPUs for this process itself."""

from __future__ import annotations

import atexit
import os
import sys
import warnings
from contextlib import suppress
from threading import RLock, Thread, current_thread
from time import monotonic
from typing import TYPE_CHECKING, get_args

from ._default import default_pool
from ._errors import CudaInitialized, Error, InvalidRequest
from ._keys import Duration, Keys
from ._lease import Lease
from ._mask import Mask, cuda_is_initialized
from ._request import Settings, seconds, to_settings, update
from ._watcher import OnStop, Watcher, say

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The keys that a held lease can change.
_CHANGEABLE = ("note", "priority", "time-limit")
# A wait is explained after the first of these, and then ever less often.
_FIRST_LOOK_S, _LONGEST_LOOK_S = 0.5, 30


class _CurrentUse:
    def __init__(self) -> None:
        self.watcher: Watcher | None = None
        self.forget()

    def forget(self) -> None:
        if self.watcher:
            self.watcher.close_watchdog()
        self.watcher = None
        self.lock = RLock()
        self.request: Settings = []
        self.changeable: dict[str, str] = {}
        self.lease: Lease | None = None
        self.granted_uuids: list[str] = []
        self.thread: Thread | None = None


_current = _CurrentUse()
os.register_at_fork(after_in_child=_current.forget)


@atexit.register
def _record_clean_exit() -> None:
    """Makes the history show the lease's end as a release, and not as a crash.

    Releasing here would free the GPUs while this process, or a fork of it, still uses them.
    A lease with a hold timer ends as a release too, but only once its processes are gone.
    """
    lease = _current.lease
    if lease and not lease._has_hold_timer:
        with suppress(Error):
            lease.hold_for(0)


def use(
    *,
    timeout: Duration | None = None,
    on_stop: OnStop | None = None,
    **keys: Unpack[Keys],
) -> Lease:
    """Takes a lease until the process ends, and hides every other GPU from the process.

    Repeating the request gives the same lease, as does a call that asks for nothing.
    Either may change `note`, `priority`, `time_limit` or `on_stop`; what it leaves out
    stays as it is. The first call must come before CUDA is initialised, and raises
    CudaInitialized otherwise.

    A wait, and a request to stop, are explained on stderr. With `on_stop="exit"` the
    process ends when the grace is over, and with "warn" it goes on. The default is to
    exit if `idle_timeout` is given, or if the lease is stopped for being idle.
    """
    if on_stop not in (None, *get_args(OnStop)):
        raise InvalidRequest(f"on_stop is {on_stop!r}; give 'exit' or 'warn'")
    settings, limit = to_settings(keys), seconds("timeout", timeout)
    changeable = {k: v for k, v in settings if k in _CHANGEABLE}
    request = sorted(
        (pair for pair in settings if pair[0] not in _CHANGEABLE), key=lambda p: p[0]
    )
    with _current.lock:
        lease, watcher = _current.lease, _current.watcher
        if lease and watcher and not lease._given_up and lease.info().state != "ended":
            _repeat(lease, request, changeable)
            watcher.on_stop = on_stop or watcher.on_stop
            return lease
        request = request or [("gpus", "1")]
        lease = _take(settings, request, limit)
        try:
            _current.watcher = Watcher(lease, on_stop or _implied(lease, request))
        except BaseException:
            lease._abandon()
            raise
        _current.request, _current.changeable = request, changeable
        _current.lease, _current.granted_uuids = lease, lease.uuids
        _current.thread = current_thread()
    # A process that multiprocessing forked ends without running atexit.
    if multiprocessing := sys.modules.get("multiprocessing.util"):
        multiprocessing.Finalize(None, _record_clean_exit, exitpriority=0)
    if sum(uuid.startswith("MIG-") for uuid in lease.uuids) > 1:
        warnings.warn(
            "CUDA may show a process only one MIG instance, however many its mask names; "
            "call use() for one in each process",
            RuntimeWarning,
            stacklevel=2,
        )
    return lease


def _implied(lease: Lease, request: Settings) -> OnStop | None:
    """An `idle_timeout` implies "exit", unless the library has read it as off."""
    has_timeout = "idle-timeout" in dict(request) and lease.info().idle_timeout_ms
    return "exit" if has_timeout else None


def _repeat(lease: Lease, request: Settings, changeable: dict[str, str]) -> None:
    if current_thread() is not _current.thread:
        warnings.warn(
            f"another thread has called use(), and all threads share its lease {lease.id} "
            "and the same GPUs. To give each call GPUs of its own, decorate the function "
            "with @gpudibs.isolated(gpus=1).",
            RuntimeWarning,
            stacklevel=3,
        )
    if request and request != _current.request:
        raise InvalidRequest(
            f"this process already uses lease {lease.id}, from a different "
            "request. Repeat that one, or end it first with gpudibs.use().release()."
        )
    if request and lease.uuids != _current.granted_uuids:
        warnings.warn(
            f"lease {lease.id} has given GPUs back, and keeps only {lease.indices}",
            RuntimeWarning,
            stacklevel=3,
        )
    if changes := sorted(changeable.items() - _current.changeable.items()):
        update(lease._feed.handle, lease.id, changes)
        _current.changeable |= changeable


def _take(settings: Settings, request: Settings, timeout: float) -> Lease:
    """Acquires a lease and shows its GPUs."""
    earlier = _current.lease and _current.lease._mask
    if earlier:
        earlier.hide()
    fixed = None
    if cuda_is_initialized():
        fixed = earlier.cuda_uuids if earlier else None
        if fixed != _current.granted_uuids or request != _current.request:
            raise _too_late()
        # Only the same GPUs will do, on which this process's own context is unmanaged use.
        if fixed:
            settings = [pair for pair in settings if pair[0] != "devices"]
            settings += [("devices", ",".join(fixed)), ("ignore-unmanaged", "true")]
    lease = default_pool()._acquire(settings, timeout, _wait_aloud)
    try:
        # Another thread may have started CUDA during the wait.
        if fixed is None and cuda_is_initialized():
            raise _too_late()
        lease._mask = Mask(fixed or lease.uuids)
        lease._update_mask()
    except BaseException:
        lease._abandon()
        raise
    return lease


def _wait_aloud(lease: Lease, timeout: float) -> bool:
    """`Lease.wait`, which says what is in the way whenever the reason changes."""
    deadline, pause, said = monotonic() + timeout, _FIRST_LOOK_S, None
    while not lease.wait(max(0, min(pause, deadline - monotonic()))):
        if monotonic() >= deadline:
            return False
        pause = min(2 * pause, _LONGEST_LOOK_S)
        # Trouble with a report must not cost the request its place.
        with suppress(Error):
            info = lease.info()
            if info.reason and info.reason != said:
                said = info.reason
                say(f"queued: {said}", *info.obstacles)
    if said:
        gpus = ",".join(map(str, lease.indices))
        say(f"granted lease {lease.id}" + (gpus and f" on GPU {gpus}"))
    return True


def _too_late() -> CudaInitialized:
    return CudaInitialized(
        "CUDA is already initialised in this process, so it would ignore a new "
        "CUDA_VISIBLE_DEVICES. Restart and call gpudibs.use() before anything touches "
        "a GPU, or call gpudibs.acquire() and keep to its ordinals, or run the work "
        "with @gpudibs.isolated."
    )
