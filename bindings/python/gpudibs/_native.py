"""The functions of gpudibs.h, without their prefix. Calls let other threads run."""

from __future__ import annotations

import ctypes
import operator
import os
from collections.abc import Callable, Iterable
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_uint32, c_uint64
from typing import Any, TypeVar

from ._errors import BY_STATUS, Error, InvalidArgument

T = TypeVar("T")
Pointer = ctypes.c_void_p

OK = 0
PENDING = 1
RELEASE_FORCE = 1

_BUNDLED = os.path.join(os.path.dirname(__file__), "libgpudibs.so")
_PATH = os.environ.get("GPUDIBS_LIBRARY") or _BUNDLED


def _unusable(cause: Exception) -> ImportError:
    return ImportError(
        f"cannot use the gpudibs library: {cause}. Install the package with pip, "
        "or set GPUDIBS_LIBRARY to a libgpudibs.so of the same version."
    )


try:
    _library = ctypes.CDLL(_PATH)
except OSError as cause:
    raise _unusable(cause) from None


def _plain(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    try:
        function = _library[f"gpudibs_{name}"]
    except AttributeError as cause:
        raise _unusable(cause) from None
    function.restype, function.argtypes = result, arguments
    return function


def _checked(name: str, *arguments: Any) -> Callable[..., int]:
    """A function that ends in `err`. It gives OK or PENDING, or raises."""
    function = _plain(name, c_int32, *arguments, Pointer)

    def call(*values: Any) -> int:
        error = Pointer()
        try:
            status: int = function(*values, byref(error))
            if status > PENDING:
                raise BY_STATUS.get(status, Error)(decode(error_message(error)))
            return status
        finally:
            if error:
                error_free(error)

    return call


def encode(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected text, such as a lease's id: got {text!r}")
    if "\0" in text:
        raise InvalidArgument(f"{text!r} has a NUL character; remove it")
    # The library refuses surrogates, in its own words.
    return text.encode("utf-8", "surrogatepass")


def decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def decode_optional(text: bytes | None) -> str | None:
    return None if text is None else decode(text)


def in_range(what: str, number: int, bits: int) -> int:
    """ctypes would silently wrap a number that does not fit."""
    if not 0 <= operator.index(number) < 1 << bits:
        raise InvalidArgument(f"{what} is {number}; give 0 to {(1 << bits) - 1}")
    return number


def pid_array(pids: Iterable[int]) -> tuple[ctypes.Array[c_int32], int]:
    checked = [in_range("a pid", pid, 31) for pid in pids]
    return (c_int32 * len(checked))(*checked), len(checked)


def text_array(texts: list[str]) -> ctypes.Array[c_char_p]:
    return (c_char_p * len(texts))(*map(encode, texts))


def each(count: Callable[..., int], item: Callable[..., Any], *of: Any) -> list[Any]:
    """A list that the library gives through a count and an index."""
    return [item(*of, at) for at in range(count(*of))]


version = _plain("version", c_char_p)
error_message = _plain("error_message", c_char_p, Pointer)
error_free = _plain("error_free", None, Pointer)
string_free = _plain("string_free", None, Pointer)
string_list_free = _plain("string_list_free", None, Pointer)
released_list_free = _plain("released_list_free", None, Pointer)
history_free = _plain("history_free", None, Pointer)
finding_list_free = _plain("finding_list_free", None, Pointer)
diagnose = _checked("diagnose", Pointer, Pointer)
parse_duration = _checked("parse_duration", c_char_p, Pointer)
printable = _checked("printable", c_char_p, Pointer)

key_count = _plain("key_count", c_size_t)
key = _plain("key", Pointer, c_size_t)
request_new = _plain("request_new", Pointer)
request_set = _checked("request_set", Pointer, c_char_p, c_char_p)
request_free = _plain("request_free", None, Pointer)

options_new = _plain("options_new", Pointer)
options_set = _checked("options_set", Pointer, c_char_p, c_char_p)
options_free = _plain("options_free", None, Pointer)

pool_open = _checked("pool_open", Pointer, Pointer)
pool_dir = _plain("pool_dir", c_char_p, Pointer)
pool_simulated = _plain("pool_simulated", c_char_p, Pointer)
pool_acquire = _checked("pool_acquire", Pointer, Pointer, c_int64, Pointer)
pool_submit = _checked("pool_submit", Pointer, Pointer, Pointer)
pool_adopt = _checked("pool_adopt", Pointer, c_char_p, Pointer)
pool_fd = _checked("pool_fd", Pointer, Pointer)
pool_next = _checked("pool_next", Pointer, Pointer)
pool_release = _checked("pool_release", Pointer, c_char_p, c_uint32, Pointer)
pool_attach = _checked("pool_attach", Pointer, c_char_p, Pointer, c_size_t)
pool_evict = _checked("pool_evict", Pointer, c_char_p, Pointer)
pool_suspend = _checked("pool_suspend", Pointer, c_char_p, Pointer)
pool_resume = _checked("pool_resume", Pointer, c_char_p, Pointer)
pool_update = _checked(
    "pool_update", Pointer, c_char_p, Pointer, Pointer, c_size_t, Pointer
)
pool_release_devices = _checked("pool_release_devices", Pointer, c_char_p, c_char_p)
pool_drain = _checked("pool_drain", Pointer, c_char_p, c_char_p)
pool_undrain = _checked("pool_undrain", Pointer, c_char_p)
pool_history = _checked("pool_history", Pointer, c_int64, Pointer)
pool_history_summary = _checked("pool_history_summary", Pointer, c_int64, Pointer)
pool_metrics = _checked("pool_metrics", Pointer, Pointer)
pool_snapshot = _checked("pool_snapshot", Pointer, Pointer)
pool_machine_json = _checked("pool_machine_json", Pointer, Pointer)
pool_config_warnings = _checked("pool_config_warnings", Pointer, Pointer)
pool_check_config = _checked("pool_check_config", Pointer)
pool_free = _plain("pool_free", None, Pointer)

lease_id = _plain("lease_id", c_char_p, Pointer)
lease_attempt = _plain("lease_attempt", c_uint32, Pointer)
lease_within = _plain("lease_within", c_char_p, Pointer)
lease_app = _plain("lease_app", c_char_p, Pointer)
lease_device_count = _plain("lease_device_count", c_size_t, Pointer)
lease_device = _plain("lease_device", Pointer, Pointer, c_size_t)
lease_env_count = _plain("lease_env_count", c_size_t, Pointer)
lease_env = _plain("lease_env", Pointer, Pointer, c_size_t)
lease_sizes = _plain("lease_sizes", Pointer, Pointer)
lease_gpu_mem_fraction = _plain("lease_gpu_mem_fraction", ctypes.c_double, Pointer)
lease_wait = _checked("lease_wait", Pointer, c_int64)
lease_wait_for_stop = _checked("lease_wait_for_stop", Pointer, c_int64)
lease_cancel = _plain("lease_cancel", c_int32, Pointer)
lease_info = _checked("lease_info", Pointer, Pointer)
lease_info_free = _plain("lease_info_free", None, Pointer)
lease_keep_fd = _checked("lease_keep_fd", Pointer, Pointer)
lease_attach = _checked("lease_attach", Pointer, Pointer, c_size_t)
lease_hold_for = _checked("lease_hold_for", Pointer, c_uint64)
lease_requeue = _checked("lease_requeue", Pointer)
lease_detach = _checked("lease_detach", Pointer)
lease_release = _checked("lease_release", Pointer)
lease_free = _plain("lease_free", None, Pointer)

snapshot_device_count = _plain("snapshot_device_count", c_size_t, Pointer)
snapshot_device = _plain("snapshot_device", Pointer, Pointer, c_size_t)
snapshot_lease_count = _plain("snapshot_lease_count", c_size_t, Pointer)
snapshot_lease = _plain("snapshot_lease", Pointer, Pointer, c_size_t)
snapshot_resource_count = _plain("snapshot_resource_count", c_size_t, Pointer)
snapshot_resource = _plain("snapshot_resource", Pointer, Pointer, c_size_t)
snapshot_warning_count = _plain("snapshot_warning_count", c_size_t, Pointer)
snapshot_warning = _plain("snapshot_warning", c_char_p, Pointer, c_size_t)
snapshot_dir = _plain("snapshot_dir", c_char_p, Pointer)
snapshot_simulated = _plain("snapshot_simulated", c_char_p, Pointer)
snapshot_json = _plain("snapshot_json", c_char_p, Pointer)
snapshot_free = _plain("snapshot_free", None, Pointer)


def fetch(
    call: Callable[..., int],
    arguments: tuple[Any, ...],
    read: Callable[[int], T],
    free: Callable[..., None],
) -> T:
    """Copies what a call gives through `out`, and frees the original."""
    out = Pointer()
    try:
        call(*arguments, byref(out))
        return read(out.value or 0)
    finally:
        free(out)


def fetch_text(call: Callable[..., int], *arguments: Any) -> str:
    return decode(fetch(call, arguments, ctypes.string_at, string_free))


def fetch_fd(call: Callable[..., int], handle: Pointer) -> int:
    out = ctypes.c_int()
    call(handle, byref(out))
    return out.value
