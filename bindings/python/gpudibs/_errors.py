"""One exception for each status of the C library."""

from __future__ import annotations

from typing import ClassVar


class Error(Exception):
    """Any failure of gpudibs. The message says what happened and what to do next."""

    status: ClassVar[int | None] = None
    """The C library's number for this kind of failure."""


class InvalidArgument(Error, ValueError):
    """Text is not UTF-8, or a number is out of range."""

    status = 2


class Busy(Error):
    """The request could fit, but did not in time. The message names who is in the way."""

    status = 3


class Impossible(Error):
    """The request can never fit."""

    status = 4


class InvalidRequest(Error, ValueError):
    """A key or value is wrong, or the call makes no sense in the lease's state."""

    status = 5


class NoDriver(Error):
    """NVML is missing, the driver is not loaded, or the two do not match."""

    status = 6


class Cancelled(Error):
    """The wait was cancelled with `Lease.cancel`."""

    status = 7


class Ended(Error):
    """The lease has ended."""

    status = 8


class NotFound(Error):
    """No such lease or process."""

    status = 9


class PermissionDenied(Error):
    """The caller may not do this, or may not use the state directory."""

    status = 10


class InUse(Error):
    """A live process stands in the way."""

    status = 11


class BadConfig(Error):
    """`config.toml` is wrong."""

    status = 12


class LedgerDamaged(Error):
    """The ledger is unreadable while leases are still alive."""

    status = 13


class LedgerTooNew(Error):
    """A later version of gpudibs wrote the ledger."""

    status = 14


class LockTimeout(Error):
    """Another process would not let go of the pool's lock."""

    status = 15


class Limit(Error):
    """A documented limit was reached."""

    status = 16


class Io(Error):
    """The operating system refused."""

    status = 17


class Internal(Error):
    """A bug in gpudibs."""

    status = 18


class CudaInitialized(Error):
    """`use` came too late: CUDA has already read `CUDA_VISIBLE_DEVICES`."""


class Stopped(Error):
    """The lease of an `isolated` call was asked to stop, and the call gave no result."""


class Crashed(Error):
    """The process of an `isolated` call ended with no result or exception to pass on."""


BY_STATUS = {kind.status: kind for kind in Error.__subclasses__()}
