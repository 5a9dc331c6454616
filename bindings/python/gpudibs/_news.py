"""Passes a pool's news, such as a grant or a request to stop, to whoever waits for it."""

from __future__ import annotations

import os
from collections.abc import Callable
from ctypes import byref
from threading import Event, RLock
from time import monotonic
from typing import TypeVar

from . import _native as c

T = TypeVar("T")

# Python runs signal handlers only between native calls, so this bounds Ctrl-C's delay.
SLICE_S = 0.05

# Every lease that is not released or detached, by its handle. This reference keeps it from the
# garbage collector.
OWNED: dict[int | None, Subscriber] = {}


class Subscriber:
    """The part of a lease that receives news."""

    def __init__(self, feed: NewsFeed) -> None:
        self._feed = feed
        self._given_up = False
        self._listeners: list[Callable[[], object]] = []

    def _notify(self) -> bool:
        """Wakes whoever waits for this lease's news, and says whether anyone does."""
        listeners = self._listeners.copy()
        for listener in listeners:
            listener()
        return bool(listeners)

    def _catch_up(self) -> None:
        """Follows what others have changed. It reads the ledger only if they have."""

    def _wait_until(self, check: Callable[[], T], timeout: float) -> T:
        """Calls `check` after each piece of news, until its result is true or time runs out."""
        import select

        deadline = monotonic() + timeout
        news, poller = Event(), select.poll()
        poller.register(self._feed)
        # Added before the first check, since another thread may dispatch the news.
        self._listeners.append(news.set)
        try:
            while not (result := check()) and monotonic() < deadline:
                while not news.is_set() and (left := deadline - monotonic()) > 0:
                    if poller.poll(min(left, SLICE_S) * 1000):
                        self._feed.dispatch()
                news.clear()
            return result
        finally:
            self._listeners.remove(news.set)


class NewsFeed:
    """Owns a native pool. A `Pool` and its leases share one feed."""

    def __init__(self) -> None:
        self.handle = c.Pointer()
        # Leases whose news nobody was waiting for, in order, kept for `next`.
        self.unread: dict[Subscriber, None] = {}
        self._locks: dict[int, RLock] = {}

    def fileno(self) -> int:
        return c.fetch_fd(c.pool_fd, self.handle)

    def lock(self) -> RLock:
        """Keeps `next` from seeing a lease before `submit` has put it in OWNED.

        Each process has its own, since a fork may come while another thread holds it.
        """
        return self._locks.setdefault(os.getpid(), RLock())

    def next(self) -> Subscriber | None:
        with self.lock():
            for lease in self.unread.copy():
                self.unread.pop(lease, None)
                if not lease._given_up:
                    return lease
            return self._next_without_listener()

    def dispatch(self) -> None:
        """Takes all the news, and wakes the listeners."""
        with self.lock():
            while lease := self._next_without_listener():
                self.unread[lease] = None

    def _next_without_listener(self) -> Subscriber | None:
        found = c.Pointer()
        while True:
            c.pool_next(self.handle, byref(found))
            if not found:
                return None
            lease = OWNED.get(found.value)
            if lease and not lease._notify():
                return lease

    def __del__(self, free: Callable[..., None] = c.pool_free) -> None:
        free(getattr(self, "handle", None))
