"""`make replay`: prints each job's start in seconds, in the order of the rows."""

import os
import sys
from decimal import Decimal
from pathlib import Path

from . import replay
from .workload import read


def main() -> None:
    if not (workload := os.environ.get("WORKLOAD")):
        sys.exit("name a CSV file, as in `make replay WORKLOAD=jobs.csv`")
    try:
        config = ""
        if order := os.environ.get("ORDER"):
            config += f"order = {order!r}\n"
        if path := os.environ.get("CONFIG"):
            config += Path(path).expanduser().read_text(encoding="utf-8-sig")
        starts = replay(read(Path(workload).expanduser()), config)
    except (OSError, ValueError) as error:
        sys.exit(f"replay: {error}")
    for start in starts:
        print(Decimal(start) / 1000)


main()
