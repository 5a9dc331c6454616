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
        order, path = os.environ.get("ORDER"), os.environ.get("CONFIG")
        if order and path:
            sys.exit("give ORDER or CONFIG, not both; a config can set the order")
        config = f"order = {order or 'fair'!r}"
        if path:
            config = Path(path).expanduser().read_text(encoding="utf-8-sig")
        starts = replay(read(Path(workload).expanduser()), config)
    except (OSError, ValueError) as error:
        sys.exit(f"replay: {error}")
    for start in starts:
        print(Decimal(start) / 1000)


main()
