"""Leases GPUs for this process itself."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
import warnings
from contextlib import suppress
from threading import RLock
from typing import TYPE_CHECKING

from ._default import default_pool
from ._errors import CudaInitialized, Error, InvalidRequest
from ._keys import Duration, Keys
from ._lease import Lease
from ._request import Settings, seconds, to_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CUDA_SUCCESS = 0


class _CurrentUse:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = RLock()
        self.request: Settings = []
        self.lease: Lease | None = None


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


def use(*, timeout: Duration | None = None, **keys: Unpack[Keys]) -> Lease:
    """Takes a lease until the process ends, and hides every other GPU from the process.

    Repeating the request gives the same lease. The first call must come before CUDA is
    initialised, and raises CudaInitialized otherwise.
    """
    request = sorted(to_settings(keys), key=lambda pair: pair[0]) or to_settings(
        {"gpus": 1}
    )
    limit = seconds("timeout", timeout)
    with _current.lock:
        lease = _current.lease
        if lease and not lease._given_up and lease.info().state != "ended":
            if request != _current.request:
                raise InvalidRequest(
                    f"this process already uses lease {lease.id}, from a different "
                    "request. Repeat that one, or restart the process."
                )
            return lease
        _require_cuda_uninitialized()
        lease = default_pool()._acquire(request, limit)
        try:
            # Another thread may have started CUDA during the wait.
            _require_cuda_uninitialized()
            os.environ.update(lease.env)
            _forget_device_count()
            lease._masks_process = True
            _current.request, _current.lease = request, lease
        except BaseException:
            lease._abandon()
            raise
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


def _forget_device_count() -> None:
    """PyTorch before 2.4 caches the count, even if it was read without starting CUDA."""
    count = getattr(sys.modules.get("torch.cuda"), "device_count", None)
    if count and hasattr(count, "cache_clear"):
        count.cache_clear()


def _require_cuda_uninitialized() -> None:
    """Asks the driver, which every framework goes through, without loading or starting it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return
    if driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == _CUDA_SUCCESS:
        raise CudaInitialized(
            "CUDA is already initialised in this process, so it would ignore a new "
            "CUDA_VISIBLE_DEVICES. Restart and call gpudibs.use() before anything touches "
            "a GPU, or call gpudibs.acquire() and keep to its ordinals."
        )
