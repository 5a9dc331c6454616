"""Lease the GPUs of a shared Linux host, with no daemon.

with gpudibs.acquire(gpus=2, timeout=600) as lease:
    lease.popen(["torchrun", "train.py"]).wait()
"""

from . import _native
from ._default import acquire, acquire_async, devices, printable, status, try_acquire
from ._errors import (
    BadConfig,
    Busy,
    Cancelled,
    Crashed,
    CudaInitialized,
    Ended,
    Error,
    Impossible,
    Internal,
    InUse,
    InvalidArgument,
    InvalidRequest,
    Io,
    LedgerDamaged,
    LedgerTooNew,
    Limit,
    LockTimeout,
    NoDriver,
    NotFound,
    PermissionDenied,
    Stopped,
)
from ._isolated import isolated
from ._keys import Changes, Group, Keys
from ._lease import Lease
from ._options import diagnose
from ._pool import Pool
from ._records import (
    Device,
    DeviceProcess,
    DeviceStatus,
    Event,
    Finding,
    GpuHours,
    History,
    LeaseStatus,
    Released,
    Resource,
    ResourceStatus,
    Sizes,
    Status,
    StopNotice,
    Survivor,
)
from ._use import use

__version__: str = _native.decode(_native.version())

__all__ = [
    "BadConfig",
    "Busy",
    "Cancelled",
    "Changes",
    "Crashed",
    "CudaInitialized",
    "Device",
    "DeviceProcess",
    "DeviceStatus",
    "Ended",
    "Error",
    "Event",
    "Finding",
    "GpuHours",
    "Group",
    "History",
    "Impossible",
    "InUse",
    "Internal",
    "InvalidArgument",
    "InvalidRequest",
    "Io",
    "Keys",
    "Lease",
    "LeaseStatus",
    "LedgerDamaged",
    "LedgerTooNew",
    "Limit",
    "LockTimeout",
    "NoDriver",
    "NotFound",
    "PermissionDenied",
    "Pool",
    "Released",
    "Resource",
    "ResourceStatus",
    "Sizes",
    "Status",
    "StopNotice",
    "Stopped",
    "Survivor",
    "acquire",
    "acquire_async",
    "devices",
    "diagnose",
    "isolated",
    "printable",
    "status",
    "try_acquire",
    "use",
]

# Tracebacks then say gpudibs.Busy, the name to catch.
for _kind in (Error, *Error.__subclasses__()):
    _kind.__module__ = __name__
