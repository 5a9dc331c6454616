"""A lease, and the programs that run under it."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any, NoReturn, Union

from . import _native as c
from ._errors import BY_STATUS, Busy, Ended, Error, InvalidRequest, NotFound
from ._keys import Changes, Devices, Duration
from ._mask import Mask
from ._news import OWNED, SLICE_S, NewsFeed, Subscriber
from ._records import Device, EnvVar, LeaseStatus, Sizes, StopNotice
from ._request import listed, seconds, to_changes, update

if TYPE_CHECKING:
    from subprocess import Popen

    from typing_extensions import Self, Unpack

Argument = Union[str, "os.PathLike[str]"]


class Lease(Subscriber):
    """A request in the pool, waiting or granted. Leaving a `with` block releases it.

    Dropping the last reference does not: it then lasts until the process ends.
    What it was granted can still be read after the release.
    """

    def __init__(self, feed: NewsFeed) -> None:
        super().__init__(feed)
        # The library writes straight into this, so that no interrupt can lose a lease.
        self._handle = c.Pointer()
        # Set if `use` has shown its GPUs to this process.
        self._mask: Mask | None = None
        self._has_hold_timer = False

    @property
    def id(self) -> str:
        """The same from submission to the end, and never used again."""
        return c.decode(c.lease_id(self._handle))

    @property
    def attempt(self) -> int:
        """Counts from 1. It is 0 before the grant."""
        return int(c.lease_attempt(self._handle))

    @property
    def within(self) -> str | None:
        """The id of the outer lease whose GPUs it was granted."""
        return c.decode_optional(c.lease_within(self._handle))

    @property
    def app(self) -> str | None:
        """Its application once granted. One is generated for a gang that names none."""
        return c.decode_optional(c.lease_app(self._handle))

    @property
    def devices(self) -> list[Device]:
        """What was granted, in the order of the mask in `env`."""
        found = c.each(c.lease_device_count, c.lease_device, self._handle)
        devices = list(map(Device._read, found))
        if self._mask:
            ordinals = {uuid: n for n, uuid in enumerate(self._mask.cuda_uuids)}
            return [
                Device(**vars(d) | {"ordinal": ordinals.get(d.uuid)}) for d in devices
            ]
        return devices

    @property
    def indices(self) -> list[int]:
        """The devices as nvidia-smi numbers them."""
        return [device.index for device in self.devices]

    @property
    def ordinals(self) -> list[int]:
        """The devices as CUDA numbers them in this process, for `cuda:N`."""
        ordinals = [device.ordinal for device in self.devices]
        if None in ordinals:
            raise InvalidRequest(
                f"this process's CUDA numbers for lease {self.id} are unknown: "
                "CUDA_VISIBLE_DEVICES hides a device, or CUDA may count in another "
                "order. Call gpudibs.use(), or start the job with Lease.popen()."
            )
        return [ordinal for ordinal in ordinals if ordinal is not None]

    @property
    def uuids(self) -> list[str]:
        """The devices as every process knows them."""
        return [device.uuid for device in self.devices]

    @property
    def env(self) -> dict[str, str]:
        """The variables to add for a program that runs under the lease."""
        found = c.each(c.lease_env_count, c.lease_env, self._handle)
        return {each.name: each.value for each in map(EnvVar._read, found)}

    @property
    def sizes(self) -> Sizes:
        """What the payload may use besides whole devices: the booking less its overhead."""
        if found := c.lease_sizes(self._handle):
            return Sizes._read(found)
        raise InvalidRequest(f"lease {self.id} has not been granted")

    @property
    def gpu_mem_fraction(self) -> float | None:
        """The payload's share of each device, as PyTorch takes it. None without a share."""
        return float(c.lease_gpu_mem_fraction(self._handle)) or None

    def info(self) -> LeaseStatus:
        """The lease as the ledger has it now, with the reason if it waits."""
        free = c.lease_info_free
        info = c.fetch(c.lease_info, (self._handle,), LeaseStatus._read, free)
        self._update_mask()
        return info

    def wait(self, timeout: Duration | None = None) -> bool:
        """Waits for the grant. False means that time ran out and it keeps its place."""
        left = seconds("timeout", timeout)
        deadline = monotonic() + left
        while c.lease_wait(self._handle, int(min(left, SLICE_S) * 1000 + 0.999)):
            left = deadline - monotonic()
            if left <= 0:
                return False
        return True

    async def wait_async(self, timeout: Duration | None = None) -> bool:
        """`wait` for asyncio. Cancelling the task leaves the request in its place."""
        from ._asyncio import wait_until

        return await wait_until(self, lambda: self.wait(0), seconds("timeout", timeout))

    def stop_notice(self) -> StopNotice | None:
        """Why and by when to stop, or None if nobody asks. Raises Ended if it is over."""
        info = self.info()
        if info.state == "ended":
            raise Ended(f"lease {self.id} has ended")
        return info.stop

    def wait_for_stop(self, timeout: Duration | None = None) -> StopNotice | None:
        """Waits until `stop_notice` has an answer. None means that time ran out."""
        return self._wait_until(self.stop_notice, seconds("timeout", timeout))

    async def wait_for_stop_async(
        self, timeout: Duration | None = None
    ) -> StopNotice | None:
        """`wait_for_stop` for asyncio, with no thread."""
        from ._asyncio import wait_until

        return await wait_until(self, self.stop_notice, seconds("timeout", timeout))

    def requeue(self) -> None:
        """Gives the resources back and queues for the next attempt. Follow it with `wait`.

        It keeps its id and arrival, and may be granted other devices.
        """
        if self._mask:
            raise InvalidRequest(
                f"lease {self.id} is this process's mask, which CUDA reads only once, so "
                "it cannot move to other GPUs. Use gpudibs.acquire() for work that requeues."
            )
        c.lease_requeue(self._handle)

    def cancel(self) -> None:
        """Withdraws a waiting request, from any thread. `wait` then raises Cancelled."""
        status = c.lease_cancel(self._handle)
        self._notify()
        if status:
            raise BY_STATUS.get(status, Error)(
                f"the ledger could not be told that lease {self.id} is cancelled; "
                "the pool's next call tries again"
            )

    def update(self, **changes: Unpack[Changes]) -> None:
        """Changes the lease, waiting or granted. It keeps its place."""
        update(self._feed.handle, self.id, to_changes(changes))

    def release_devices(self, devices: Devices) -> None:
        """Gives back these of its GPUs, by nvidia-smi's index or by UUID.

        Its processes must be done with them. Raises InUse if an inner lease has one.
        """
        release_devices(self._feed, self.id, devices)

    def release(self) -> None:
        """Ends the lease, at once or with its attached processes and inner leases.

        Releasing again, or in a forked child, does nothing. The lease of `use` first
        hides its GPUs from this process.
        """
        self._give_up(c.lease_release)

    def detach(self) -> None:
        """Gives up ownership. The lease lasts while other processes keep it."""
        self._give_up(c.lease_detach)

    def hold_for(self, duration: Duration) -> None:
        """Keeps the lease that long even with no process left, unless it is released."""
        millis = min(seconds("duration", duration) * 1000, 2**63)
        c.lease_hold_for(self._handle, round(millis))
        self._has_hold_timer = True

    def attach(self, *pids: int) -> None:
        """Makes running processes keep the lease, even past its release."""
        c.lease_attach(self._handle, *c.pid_array(pids))

    def keep_fd(self) -> int:
        """A descriptor that keeps the lease if its owner dies. Do not close it."""
        return c.fetch_fd(c.lease_keep_fd, self._handle)

    def popen(
        self,
        args: Argument | Sequence[Argument],
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        **options: Any,
    ) -> Popen[Any]:
        """`subprocess.Popen` on the lease's GPUs.

        The child keeps the lease until it ends, even if this process releases it or dies.
        """
        from subprocess import Popen

        pass_fds = [*pass_fds, self.keep_fd()]
        child = Popen(args, env=self._added_to(env), pass_fds=pass_fds, **options)
        try:
            # By id, which also works in a forked child of the owner.
            pids = c.pid_array([child.pid])
            c.pool_attach(self._feed.handle, c.encode(self.id), *pids)
        except BaseException as failure:
            if not (isinstance(failure, NotFound) and child.poll() is not None):
                with child:
                    child.kill()
                raise
        return child

    def exec(
        self, args: Sequence[Argument], *, env: Mapping[str, str] | None = None
    ) -> NoReturn:
        """Replaces this process with a program found on PATH, which keeps the lease."""
        import signal
        import threading

        if isinstance(args, str) or not args:
            raise InvalidRequest(f"args is {args!r}; list a program and its arguments")
        keep_fd = self.keep_fd()
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        # Python ignores these, and the program would inherit that.
        may_set = threading.current_thread() is threading.main_thread()
        ignored = (signal.SIGPIPE, signal.SIGXFSZ) if may_set else ()
        handlers = {each: signal.signal(each, signal.SIG_DFL) for each in ignored}
        try:
            os.set_inheritable(keep_fd, True)
            os.execvpe(args[0], list(args), self._added_to(env))
        finally:
            os.set_inheritable(keep_fd, False)
            for each, handler in handlers.items():
                signal.signal(each, handler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.release()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        self.release()

    def __repr__(self) -> str:
        return f"<gpudibs.Lease {self.id} indices={self.indices}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a Lease stays in its process; send its env, indices or id, "
            "and attach the other process"
        )

    def __del__(self, free: Callable[..., None] = c.lease_free) -> None:
        # Freeing releases, and at exit Python collects even what OWNED refers to.
        if self._given_up:
            free(self._handle)

    def _added_to(self, env: Mapping[str, str] | None) -> dict[str, str]:
        return {**(os.environ if env is None else env), **self.env}

    def _give_up(self, call: Callable[..., int]) -> None:
        # Set first, so that the watcher of `use` does not take the end for another's doing.
        # The library gives up ownership even if the call fails.
        self._given_up = True
        try:
            is_still_visible = self._mask and self._mask.hide()
        finally:
            try:
                call(self._handle)
            finally:
                OWNED.pop(self._handle.value, None)
                self._feed.unread.pop(self, None)
                self._notify()
        if is_still_visible:
            _warn_of_cuda()

    def _abandon(self, call: Callable[..., int] = c.lease_release) -> None:
        """Gives the lease up while handling another failure, which this must not hide."""
        try:
            self._give_up(call)
        except Error:
            pass

    def _sleep_until_stop(self, timeout: float) -> StopNotice | None:
        """`wait_for_stop` in one native call, which no signal ends and which takes no news."""
        is_pending = c.lease_wait_for_stop(self._handle, int(timeout * 1000))
        return None if is_pending else self.stop_notice()

    def _catch_up(self) -> None:
        c.lease_wait_for_stop(self._handle, 0)
        self._update_mask()

    def _update_mask(self) -> None:
        if self._mask:
            self._mask.show(lambda: (self.env, self.uuids))

    def _time_out(self) -> None:
        """Raises Busy, naming who is in the way, unless the grant has just come."""
        info = self.info()
        if not self.wait(0):
            lines = [f"timed out: {info.reason}", *info.obstacles]
            raise Busy("\n  ".join(lines))


def release_devices(feed: NewsFeed, lease: str, devices: Devices) -> None:
    """Also brings this process's own leases up to date, since `lease` may be one."""
    c.pool_release_devices(
        feed.handle, c.encode(lease), c.encode(listed("devices", devices))
    )
    for owned in list(OWNED.values()):
        with suppress(Error):
            owned._catch_up()


def _warn_of_cuda() -> None:
    warnings.warn(
        "CUDA has started in this process, so it still reaches the GPUs that were given "
        "up and keeps memory on them. Do not use them; end the process to free them fully.",
        RuntimeWarning,
        stacklevel=4,
    )
