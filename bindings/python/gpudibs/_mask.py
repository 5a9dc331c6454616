"""The variables with which `use` shows this process its GPUs, and later hides them."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Callable
from threading import RLock

_CUDA_SUCCESS = 0
# An unset mask would show every GPU. The library sees past an empty one beside empty
# UUIDs, to what _ALLOWED says that the process could have before.
_HIDDEN = {"CUDA_VISIBLE_DEVICES": "", "GPUDIBS_UUIDS": ""}
_ALLOWED = "GPUDIBS_OUTER_DEVICES"


def cuda_is_initialized() -> bool:
    """Asks the driver, which every framework goes through, without loading or starting it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == _CUDA_SUCCESS)


class Mask:
    """One lease's changes to `os.environ`. In a forked child it changes nothing."""

    def __init__(self, cuda_uuids: list[str]) -> None:
        # The devices in the order of CUDA's numbers, which never changes once it starts.
        self.cuda_uuids = cuda_uuids
        self._shown: dict[str, str] = {}
        self._replaced: dict[str, str | None] = {}
        self._is_hidden = False
        self._pid = os.getpid()
        self._lock = RLock()

    def show(self, read: Callable[[], tuple[dict[str, str], list[str]]]) -> None:
        """`read` gives the variables and UUIDs, under the lock so that none are stale."""
        if os.getpid() != self._pid:
            return
        with self._lock:
            env, uuids = read()
            if self._is_hidden or env == self._shown:
                return
            for name in env:
                self._replaced.setdefault(name, os.environ.get(name))
            self._shown = env
            self._set(env, uuids)

    def hide(self) -> bool:
        """Says whether CUDA still has the GPUs that were hidden just now."""
        if os.getpid() != self._pid:
            return False
        with self._lock:
            if self._is_hidden:
                return False
            self._is_hidden = True
            for name, before in self._replaced.items():
                is_ours = os.environ.get(name) == self._shown.get(name)
                if not is_ours or name in (*_HIDDEN, _ALLOWED):
                    continue
                if before is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = before
            self._set(_HIDDEN, [])
            return bool(self.cuda_uuids)

    def _set(self, env: dict[str, str], uuids: list[str]) -> None:
        if not cuda_is_initialized():
            self.cuda_uuids = uuids
        os.environ.update(env)
        _forget_device_count()


def _forget_device_count() -> None:
    """PyTorch before 2.4 caches the count, even if it was read without starting CUDA."""
    count = getattr(sys.modules.get("torch.cuda"), "device_count", None)
    if count and hasattr(count, "cache_clear"):
        count.cache_clear()
