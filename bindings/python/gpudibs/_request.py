"""Converts Python values to the text that the library parses."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from ctypes import byref, c_int64, c_size_t
from datetime import date, datetime, time, timedelta
from functools import cache

from . import _native as c
from ._errors import InvalidRequest
from ._keys import Duration
from ._records import KeyInfo

Settings = list[tuple[str, str]]

FOREVER = float("inf")


@cache
def _known_keys() -> dict[str, KeyInfo]:
    return {key.name: key for key in map(KeyInfo._read, c.each(c.key_count, c.key))}


def to_settings(keys: Mapping[str, object]) -> Settings:
    """Each key and value to set. The library refuses an unknown key, and suggests another."""
    settings: Settings = []
    for keyword, value in keys.items():
        name = keyword.replace("_", "-")
        info = _known_keys().get(name)
        if info is None:
            settings.append((name, str(value)))
        elif value is not None:
            settings += [(name, text) for text in _texts(keyword, info, value)]
    return settings


def _texts(keyword: str, info: KeyInfo, value: object) -> list[str]:
    if isinstance(value, (str, bool)):
        return [as_text(keyword, value)]
    if info.value_name == "SIZE" and hasattr(value, "__index__"):
        return [f"{c.in_range(keyword, value.__index__(), 64)}B"]
    if info.name == "gang" and not value:
        # It would otherwise be a plain request, for one GPU.
        raise InvalidRequest("gang has no groups; add one, or leave it out")
    if info.repeatable and isinstance(value, Mapping):
        entry = _group if info.name == "gang" else _count
        return [entry(name, each) for name, each in value.items()]
    if info.repeatable:
        return _parts(keyword, value)
    if info.value_name == "LIST":
        return [listed(keyword, value)]
    return [as_text(keyword, value)]


def listed(keyword: str, value: object) -> str:
    """One value or several, with commas between them."""
    return ",".join(_parts(keyword, value))


def _parts(keyword: str, value: object) -> list[str]:
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return [as_text(keyword, value)]
    return [as_text(keyword, part) for part in value]


def _count(name: object, count: object) -> str:
    return f"{as_text('resource', name)}={as_text('resource', count)}"


def _group(name: object, keys: object) -> str:
    if not (isinstance(name, str) and isinstance(keys, Mapping)):
        raise TypeError(
            f"gang has {name!r}: {keys!r}; write it like {{'worker': {{'members': 4}}}}"
        )
    settings = [
        f"{key}={text}"
        for key, text in to_settings(keys)
        if key != "members" or keys[key] is not None
    ]
    # The library would read what follows either mark as another setting.
    if ":" in name or any("," in setting for setting in settings):
        raise InvalidRequest(
            f"gang group {name!r} has ':' in its name or ',' in a value; remove it"
        )
    return f"{name}:{','.join(settings)}"


def as_text(keyword: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and 0 < value < 1e-4:
        # str would write an exponent, which the library does not read.
        return f"{value:.12f}"
    if isinstance(value, float) or hasattr(value, "__index__"):
        return str(value)
    if isinstance(value, timedelta):
        return f"{-(-value // timedelta(milliseconds=1))}ms"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"{keyword} cannot be a {type(value).__name__}: got {value!r}")


def fill(request: int, settings: Settings) -> None:
    for name, value in settings:
        c.request_set(request, c.encode(name), c.encode(value))


def to_changes(changes: Mapping[str, object]) -> Settings:
    """The library's key for `term` is `for`, which cannot be a keyword."""
    return [
        ("for" if key == "term" else key.replace("_", "-"), as_text(key, value))
        for key, value in changes.items()
        if value is not None
    ]


def update(pool: c.Pointer, lease: str, changes: Settings) -> int:
    keys = c.text_array([key for key, _ in changes])
    values = c.text_array([value for _, value in changes])
    found = c_size_t()
    c.pool_update(pool, c.encode(lease), keys, values, len(changes), byref(found))
    return found.value


def seconds(what: str, duration: Duration | None) -> float:
    """None is for ever."""
    if duration is None:
        return FOREVER
    if isinstance(duration, str):
        millis = c_int64()
        c.parse_duration(c.encode(duration), byref(millis))
        return millis.value / 1000
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not hasattr(length, "__float__"):
        raise TypeError(f"{what} is {duration!r}; give seconds, a timedelta or text")
    if not length >= 0:
        raise InvalidRequest(f"{what} is {duration!r}; give 0 or more seconds")
    return length


def seconds_back(since: Duration | date | None) -> float:
    """A date without a zone is local time."""
    if isinstance(since, str) and re.search(
        r"[-:/]|^\s*((19|20)\d\d|\d+ ?M)\s*$", since
    ):
        raise InvalidRequest(
            f"since is {since!r}, which is ambiguous; give a date or datetime object, "
            "or a duration such as '30min' or '30d'"
        )
    if not isinstance(since, date):
        return seconds("since", since)
    start = since if isinstance(since, datetime) else datetime.combine(since, time())
    return max(
        datetime.now().astimezone() - start.astimezone(), timedelta()
    ).total_seconds()
