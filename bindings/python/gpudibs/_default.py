"""Shorthands for the pool that the environment names."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from . import _native as c
from ._keys import Duration, Keys
from ._lease import Lease
from ._pool import Pool
from ._records import DeviceStatus, Status

if TYPE_CHECKING:
    from typing_extensions import Unpack

_opened: tuple[dict[Any, Any], Pool] | None = None


def default_pool() -> Pool:
    """Opens a new pool whenever the environment has changed, since a pool reads it once."""
    global _opened
    # Comparing the dict behind os.environ saves decoding every variable.
    environment = getattr(os.environ, "_data", os.environ)
    opened = _opened
    if opened is None or opened[0] != environment:
        # Nobody can close this pool, so it must not keep NVML open.
        _opened = opened = (dict(environment), Pool(keep_driver=False))
    return opened[1]


def acquire(*, timeout: Duration | None = None, **keys: Unpack[Keys]) -> Lease:
    """Waits in the queue for a lease. Raises Busy after `timeout`; 0 tries once."""
    return default_pool().acquire(timeout=timeout, **keys)


def try_acquire(**keys: Unpack[Keys]) -> Lease | None:
    """A lease if there is room now, or else None."""
    return default_pool().try_acquire(**keys)


async def acquire_async(
    *, timeout: Duration | None = None, **keys: Unpack[Keys]
) -> Lease:
    """`acquire` for asyncio, with no thread. Cancelling it withdraws the request."""
    return await default_pool().acquire_async(timeout=timeout, **keys)


def devices() -> list[DeviceStatus]:
    """Every device as it is now. If none can be read, `status` warns why."""
    return default_pool().devices()


def status() -> Status:
    """Every device and lease as they are now."""
    return default_pool().status()


def printable(text: str) -> str:
    """Escapes what could make another user's text misbehave on a terminal."""
    return c.fetch_text(c.printable, c.encode(text))
