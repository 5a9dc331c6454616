"""The types of a request's keywords."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Literal, TypedDict, Union

Duration = Union[float, timedelta, str]
"""Seconds, a timedelta, or text such as "1h30m"."""
Size = Union[int, str]
"""Text such as "40G", or bytes from 1 MiB up."""
Devices = Union[int, str, Iterable[Union[int, str]]]
"""Indices or UUIDs, or text such as "0,2-3"."""
Resources = Union[Mapping[str, int], str, Sequence[str]]
"""A count for each name, or text such as "fpga=2"."""


class _Needs(TypedDict, total=False):
    gpus: int | Literal["all"] | None
    model: str | None
    min_gpu_mem: Size | None
    gpu_mem: Size | None
    mig: str | None
    nvlink: bool | None
    cpus: float | str | None
    host_mem: Size | None
    disk: Size | None
    ports: int | None
    resource: Resources | None


class Group(_Needs, total=False):
    """One group of a gang: how many members it has, and what each of them needs."""

    members: int | None


Gang = Union[Mapping[str, Group], str, Sequence[str]]
"""A group for each name, or text such as "worker:members=4,gpus=1"."""


class Keys(_Needs, total=False):
    """The keywords of a request. None is the same as leaving one out."""

    devices: Devices | None
    prefer: Devices | None
    ignore_unmanaged: bool | None
    within: str | None
    name: str | None
    restart_window: Duration | None
    note: str | None
    user: str | None
    app: str | None
    gang: Gang | None
    claim_within: Duration | None
    group: str | None
    queue: str | None
    priority: int | None
    preemptible: bool | None
    requeue: bool | None
    grace: Duration | None
    time_limit: Duration | None
    export_uuids: bool | None
