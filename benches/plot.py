"""Draws docs/queue.svg from the table of orders in docs/benchmarks.md."""

import re
from pathlib import Path
from textwrap import fill

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[1] / "docs"


def table() -> list[list[str]]:
    page = (DOCS / "benchmarks.md").read_text().replace("`", "")
    (lines,) = re.findall(r"(?ms)^\| Order \|.*?\n\n", page)
    return [line.strip("| ").split(" | ") for line in lines.strip().splitlines()]


def main() -> None:
    headings, _, *rows = table()
    # The salt and the missing date keep the file the same from run to run.
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "queue"})
    figure, charts = pyplot.subplots(
        1, len(headings) - 1, figsize=(11, 2.8), sharey=True, layout="constrained"
    )
    orders = [fill(row[0], 22) for row in rows]
    colours = ["#1f6feb" if it.startswith("fair") else "#8c959f" for it in orders]
    for column, chart in enumerate(charts, 1):
        labels = [row[column] for row in rows]
        values = [float(re.sub(r"[^\d.]", "", label)) for label in labels]
        chart.bar_label(chart.barh(orders, values, color=colours), labels, padding=3)
        chart.set_title(fill(headings[column], 24), loc="left", fontsize=11)
        chart.set(xticks=[], xlim=(0, 1.35 * max(values)))
        chart.spines[["top", "right", "bottom"]].set_visible(False)
    charts[0].invert_yaxis()
    figure.savefig(DOCS / "queue.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
