"""A workload for one host of eight GPUs, and its CSV file."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass
from pathlib import Path

GPUS = 8
COLUMNS = ("submit_s", "user", "gpus", "duration_s")
# A thousand years, which keeps the simulated clock from overflow.
LATEST_S = 1000 * 365 * 86_400


@dataclass(frozen=True)
class Job:
    """Times are in milliseconds."""

    submit: int
    user: str
    gpus: int
    duration: int
    limit: int | None = None

    @property
    def length(self) -> int:
        return min(self.duration, self.limit or self.duration)


def read(path: Path) -> list[Job]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    top, names, separator = find_header(path, lines)
    rows = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True)
    jobs = []
    for row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells):
            continue
        try:
            if any(cells[len(names) :]):
                raise ValueError("it has more cells than the header")
            named = dict(zip(names, cells))
            if separator == ";":
                refuse_thousands(named, ".")
            refuse_thousands(named, ",")
            jobs.append(job(named))
        except ValueError as error:
            raise ValueError(f"{path}, line {top + rows.line_num}: {error}") from None
    return jobs


def find_header(path: Path, lines: list[str]) -> tuple[int, list[str], str]:
    """Its line number, its names and its separator. A title may stand above it."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            names = [re.sub("[ -]", "_", cell.strip().lower()) for cell in cells]
            if set(COLUMNS) <= set(names):
                if twice := [it for it in names if it and names.count(it) > 1]:
                    raise ValueError(f"{path} has two columns called {twice[0]!r}")
                return number, names, separator
    raise ValueError(f"{path} has no header with the columns {', '.join(COLUMNS)}")


def job(cells: dict[str, str]) -> Job:
    if missing := [name for name in COLUMNS if not cells.get(name)]:
        raise ValueError(f"{missing[0]} is empty")
    gpus = number(cells, "gpus")
    if gpus not in range(1, GPUS + 1):
        raise ValueError(
            f"gpus is {gpus:g}, and must be a whole number from 1 to {GPUS}"
        )

    def millis(name: str) -> int:
        return round(number(cells, name) * 1000)

    limit = millis("limit_s") if cells.get("limit_s") else None
    if limit == 0:
        raise ValueError("limit_s is 0; leave it empty for no limit")
    return Job(
        millis("submit_s"), cells["user"], int(gpus), millis("duration_s"), limit
    )


def refuse_thousands(cells: dict[str, str], mark: str) -> None:
    for name, text in cells.items():
        if name.endswith("_s") and re.fullmatch(
            rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}", text
        ):
            raise ValueError(f"{name} is {text!r}, where {mark!r} could mark thousands")


def number(cells: dict[str, str], name: str) -> float:
    text = cells[name]
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"{name} is {text!r}, which is not a number") from None
    if not 0 <= value <= LATEST_S:
        raise ValueError(f"{name} is {text!r}, which is not from 0 to {LATEST_S}")
    return value
