"""Turns a class with one line per field into a reader of the C record with those fields."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_size_t, c_void_p
from typing import Any, ClassVar, TypeVar

from ._native import decode, decode_optional

R = TypeVar("R", bound="Record")


class Field:
    """The C members behind one attribute, and how their values become its value."""

    def __init__(self, convert: Callable[..., Any], *members: Any) -> None:
        self.convert = convert
        self.members = members


def text() -> Any:
    return Field(decode_optional, c_char_p)


def number(member: Any) -> Any:
    return Field(lambda value: value, member)


def known(member: Any) -> Any:
    """A number for which -1 means unknown."""
    return Field(lambda value: None if value == -1 else value, member)


def numbers(member: Any) -> Any:
    return _list(int, member)


def texts() -> Any:
    return _list(decode, c_char_p)


def record(kind: type[Record]) -> Any:
    return Field(lambda address: address and kind._read(address), c_void_p)


def records(kind: type[Record]) -> Any:
    return _list(kind._read, c_void_p)


def _list(read: Callable[[Any], Any], item: Any) -> Field:
    return Field(lambda items, n: tuple(map(read, items[:n])), POINTER(item), c_size_t)


class Value:
    """An immutable result. Not a dataclass, because importing those doubles import time."""

    def __init__(self, **fields: Any) -> None:
        # One by one, so that the records of a long history share their keys.
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is read-only")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(frozenset(vars(self).items()))

    def __repr__(self) -> str:
        shown = (f"{k}={v!r}" for k, v in vars(self).items() if k[0] != "_")
        return f"{type(self).__name__}({', '.join(shown)})"


class Record(Value):
    """A copy of a C record. Subclasses list their fields in the header's order."""

    _fields: ClassVar[dict[str, Field]]
    _struct: ClassVar[type[ctypes.Structure]]

    def __init_subclass__(cls) -> None:
        cls._fields = {k: v for k, v in vars(cls).items() if isinstance(v, Field)}
        members = [
            (f"{name}_{at}", member)
            for name, field in cls._fields.items()
            for at, member in enumerate(field.members)
        ]
        cls._struct = type(cls.__name__, (ctypes.Structure,), {"_fields_": members})

    @classmethod
    def _read(cls: type[R], address: int) -> R:  # noqa: PYI019 (Self needs Python 3.11)
        struct = cls._struct.from_address(address)
        values = {}
        for name, field in cls._fields.items():
            parts = (getattr(struct, f"{name}_{n}") for n in range(len(field.members)))
            values[name] = field.convert(*parts)
        return cls(**values)
