"""Waits on an event loop, through the pool's descriptor."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from ._errors import Error
from ._news import NewsFeed, Subscriber
from ._request import FOREVER

T = TypeVar("T")

# A loop allows one reader for each descriptor, so its waiters on one pool share a reader.
_WAITERS: dict[
    tuple[asyncio.AbstractEventLoop, NewsFeed], set[asyncio.Future[None]]
] = {}


async def wait_until(lease: Subscriber, check: Callable[[], T], timeout: float) -> T:
    """Calls `check` after each piece of news, until its result is true or time runs out."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while True:
        is_last = loop.time() >= deadline
        result = await _check_or_await_news(loop, lease, check, deadline)
        if result or is_last:
            return result


async def _check_or_await_news(
    loop: asyncio.AbstractEventLoop,
    lease: Subscriber,
    check: Callable[[], T],
    deadline: float,
) -> T:
    """Returns a true result at once, and a false one after news or the deadline."""
    feed, news = lease._feed, loop.create_future()
    timer = None

    def listener() -> None:
        # The loop may have closed since another thread found this listener.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(_wake, news)

    # Added before the check, since another thread's loop may dispatch the news.
    lease._listeners.append(listener)
    try:
        if not (result := check()) and loop.time() < deadline:
            if deadline != FOREVER:
                timer = loop.call_at(deadline, _wake, news)
            _listen(loop, feed, news)
            await news
        return result
    finally:
        lease._listeners.remove(listener)
        if timer:
            timer.cancel()
        _stop_listening(loop, feed, news)


def _wake(news: asyncio.Future[None]) -> None:
    if not news.done():
        news.set_result(None)


def _listen(
    loop: asyncio.AbstractEventLoop, feed: NewsFeed, news: asyncio.Future[None]
) -> None:
    if (loop, feed) not in _WAITERS:
        loop.add_reader(feed.fileno(), _dispatch, loop, feed)
    _WAITERS.setdefault((loop, feed), set()).add(news)
    _dispatch(loop, feed)


def _stop_listening(
    loop: asyncio.AbstractEventLoop, feed: NewsFeed, news: asyncio.Future[None]
) -> None:
    waiters = _WAITERS.get((loop, feed))
    if waiters is not None:
        waiters.discard(news)
        if not waiters:
            del _WAITERS[loop, feed]
            loop.remove_reader(feed.fileno())


def _dispatch(loop: asyncio.AbstractEventLoop, feed: NewsFeed) -> None:
    try:
        feed.dispatch()
    except Error as failure:
        for news in _WAITERS[loop, feed]:
            if not news.done():
                news.set_exception(failure)
