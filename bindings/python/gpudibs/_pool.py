"""A host's GPUs and their state directory."""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import byref, c_size_t
from datetime import date
from typing import TYPE_CHECKING, Any, NoReturn, cast

from . import _native as c
from ._errors import Busy
from ._keys import Changes, Devices, Duration, Keys
from ._lease import Lease, release_devices
from ._news import OWNED, NewsFeed
from ._options import with_options
from ._records import DeviceStatus, History, Released, ReleasedList, Status, StringList
from ._request import (
    Settings,
    fill,
    listed,
    seconds,
    seconds_back,
    to_changes,
    to_settings,
    update,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Pool:
    """The host's GPUs. It needs no closing, and threads and forked children may share it.

    The environment is read now, and not again. `dir` and `simulate` stand in for
    GPUDIBS_DIR and GPUDIBS_SIMULATE. Leases are taken on behalf of the pid `owner`, if
    given. `command` names what this process supervises: status shows it, and others then
    need force to release its leases. NVML stays open while the pool lives, which keeps an
    admin from resetting a GPU; `keep_driver=False` closes it after each call instead.
    """

    def __init__(
        self,
        *,
        dir: str | os.PathLike[str] | None = None,
        simulate: str | os.PathLike[str] | None = None,
        lock_timeout: Duration | None = None,
        owner: int | None = None,
        command: str | None = None,
        keep_driver: bool | None = None,
    ) -> None:
        self._feed = NewsFeed()
        self._handle = self._feed.handle
        with_options(
            lambda options: c.pool_open(options, byref(self._handle)),
            dir=dir,
            simulate=simulate,
            lock_timeout=lock_timeout,
            owner=owner,
            command=command,
            keep_driver=keep_driver,
        )

    @property
    def dir(self) -> str:
        """The state directory."""
        return os.fsdecode(c.pool_dir(self._handle))

    @property
    def simulated(self) -> str | None:
        """The simulated machine, or None if the GPUs are real."""
        return c.decode_optional(c.pool_simulated(self._handle))

    def acquire(
        self, *, timeout: Duration | None = None, **keys: Unpack[Keys]
    ) -> Lease:
        """Waits in the queue for a lease. Raises Busy after `timeout`; 0 tries once."""
        return self._acquire(to_settings(keys), seconds("timeout", timeout))

    def try_acquire(self, **keys: Unpack[Keys]) -> Lease | None:
        """A lease if there is room now, or else None."""
        try:
            return self._acquire(to_settings(keys), 0)
        except Busy:
            return None

    async def acquire_async(
        self, *, timeout: Duration | None = None, **keys: Unpack[Keys]
    ) -> Lease:
        """`acquire` for asyncio, with no thread. Cancelling it withdraws the request."""
        settings, limit = to_settings(keys), seconds("timeout", timeout)
        if limit == 0:
            return self._acquire(settings, 0)
        lease = Lease(self._feed)
        try:
            if not await self._enqueue(lease, settings, c.pool_submit).wait_async(
                limit
            ):
                lease._time_out()
        except BaseException:
            lease._abandon()
            raise
        return lease

    def submit(self, **keys: Unpack[Keys]) -> Lease:
        """Queues a request without waiting. Follow it with `Lease.wait` or `next`."""
        with self._feed.lock():
            return self._enqueue(Lease(self._feed), to_settings(keys), c.pool_submit)

    def adopt(self, lease: str) -> Lease:
        """Becomes the owner of an orphaned or reserved lease, by its name or id.

        It never allocates or waits. `Lease.info` lists the processes that still run.
        """
        adopted = Lease(self._feed)
        with self._feed.lock():
            try:
                c.pool_adopt(self._handle, c.encode(lease), byref(adopted._handle))
                OWNED[adopted._handle.value] = adopted
            except BaseException:
                adopted._abandon(c.lease_detach)
                raise
        return adopted

    def fileno(self) -> int:
        """A descriptor that is readable when `next` may have news. Only poll it."""
        return self._feed.fileno()

    def next(self) -> Lease | None:
        """A lease that was granted, asked to stop, failed or ended. It does not wait.

        `Lease.wait(0)` raises for the last two, and `Lease.stop_notice` tells the first
        two apart. Call it until it gives None before every poll of the pool.
        """
        return cast("Lease | None", self._feed.next())

    def release(self, lease: str, *, force: bool = False) -> list[Released]:
        """Releases by id, name or app. `force` ends it though processes keep it."""
        arguments = (self._handle, c.encode(lease), c.RELEASE_FORCE if force else 0)
        read, free = ReleasedList._read, c.released_list_free
        return list(c.fetch(c.pool_release, arguments, read, free).items)

    def attach(self, lease: str, *pids: int) -> None:
        """`Lease.attach` by id, for a process that does not own the lease."""
        c.pool_attach(self._handle, c.encode(lease), *c.pid_array(pids))

    def update(self, lease: str, /, **changes: Unpack[Changes]) -> int:
        """Changes the leases with this id, name or app, which keep their places.

        If one cannot be changed, none is. Gives how many were found.
        """
        return update(self._handle, lease, to_changes(changes))

    def release_devices(self, lease: str, devices: Devices) -> None:
        """`Lease.release_devices` for the one lease with this id or name."""
        release_devices(self._feed, lease, devices)

    def evict(self, lease: str) -> int:
        """Asks the leases with this id, name or app to stop, each with its whole gang.

        They stay charged until their processes are gone. Gives how many were found.
        """
        return self._change(c.pool_evict, lease)

    def suspend(self, lease: str) -> int:
        """Parks leases, found as by `evict`. A holder needs `requeue`, and is asked to stop."""
        return self._change(c.pool_suspend, lease)

    def resume(self, lease: str) -> int:
        """Puts suspended leases, found as by `evict`, back in their old places."""
        return self._change(c.pool_resume, lease)

    def drain(self, devices: Devices, *, reason: str | None = None) -> None:
        """Grants nothing new on these devices until they are undrained. Holders stay."""
        why = None if reason is None else c.encode(reason)
        c.pool_drain(self._handle, c.encode(listed("devices", devices)), why)

    def undrain(self, devices: Devices) -> None:
        """Puts devices back in use."""
        c.pool_undrain(self._handle, c.encode(listed("devices", devices)))

    def history(self, since: Duration | date | None = None) -> History:
        """What happened in the last `since` or from that date on, or else all that is kept."""
        return self._history(c.pool_history, since)

    def history_summary(self, since: Duration | date | None = None) -> History:
        """The same with no events, which takes little memory."""
        return self._history(c.pool_history_summary, since)

    def _history(
        self, read: Callable[..., Any], since: Duration | date | None
    ) -> History:
        span = seconds_back(since) * 1000
        arguments = (self._handle, round(span) if span < 2**62 else -1)
        return c.fetch(read, arguments, History._read, c.history_free)

    def metrics(self) -> str:
        """The status in Prometheus's text format."""
        return c.fetch_text(c.pool_metrics, self._handle)

    def status(self) -> Status:
        """Every device and lease as they are now."""
        return c.fetch(c.pool_snapshot, (self._handle,), Status._read, c.snapshot_free)

    def devices(self) -> list[DeviceStatus]:
        """Every device as it is now. If none can be read, `status` warns why."""
        return list(self.status().devices)

    def machine_json(self) -> str:
        """The inventory as a machine file, which `simulate` can read."""
        return c.fetch_text(c.pool_machine_json, self._handle)

    def config_warnings(self) -> list[str]:
        """One for each unknown key in `config.toml`, as this pool last read it."""
        read, free = StringList._read, c.string_list_free
        return list(c.fetch(c.pool_config_warnings, (self._handle,), read, free).items)

    def check_config(self) -> None:
        """Reads `config.toml` now, and raises BadConfig if it is wrong."""
        c.pool_check_config(self._handle)

    def __repr__(self) -> str:
        return f"gpudibs.Pool(dir={self.dir!r}, simulate={self.simulated!r})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Pool stays in its process; open another with the same dir")

    def _change(self, call: Callable[..., int], lease: str) -> int:
        found = c_size_t()
        call(self._handle, c.encode(lease), byref(found))
        return found.value

    def _acquire(
        self,
        settings: Settings,
        timeout: float,
        wait: Callable[[Lease, float], bool] = Lease.wait,
    ) -> Lease:
        lease = Lease(self._feed)
        if timeout == 0:
            return self._enqueue(lease, settings, c.pool_acquire, 0)
        try:
            if not wait(self._enqueue(lease, settings, c.pool_submit), timeout):
                lease._time_out()
        except BaseException:
            lease._abandon()
            raise
        return lease

    def _enqueue(
        self, lease: Lease, settings: Settings, call: Callable[..., int], *extra: int
    ) -> Lease:
        """Puts a request in the ledger, through a call that does not wait."""
        request = c.request_new()
        try:
            try:
                fill(request, settings)
                call(self._handle, request, *extra, byref(lease._handle))
            finally:
                c.request_free(request)
            OWNED[lease._handle.value] = lease
        except BaseException:
            lease._abandon()
            raise
        return lease
