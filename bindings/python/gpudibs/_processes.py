"""Finds and signals processes. `_child` loads this file alone, so it imports no sibling."""

from __future__ import annotations

import os
from contextlib import suppress


def all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def descendants(ancestor: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for pid in all_pids():
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            parent = int(stat.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(pid)
    found = children.pop(ancestor, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def send(pids: list[int], *signals: int) -> None:
    for pid in pids:
        for number in signals:
            with suppress(OSError):
                os.kill(pid, number)
