"""Keeps the figures of docs/reference/performance.md, and the chart that is drawn from them.

The page has a table for each measure, between the lines `<!-- NAME -->` and `<!-- end -->`. The
text around the tables is written by hand. Targets stay out of the page."""

import re
from pathlib import Path

from tests.bench.chart import chart
from tests.bench.report import Row, require, summarise

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/performance.md"
HEADINGS = ("Work", "slabd", "Against", "Its figure", "Ratio", "Details")


def cells_of(row):
    ours = summarise(row.ours, row.unit)
    if not row.theirs:
        return row.name, ours, "", "", "", row.note
    ratio = f"{row.value:.{2 if row.value < 10 else 0}f}×"
    return row.name, ours, row.peer, summarise(row.theirs, row.unit), ratio, row.note


def table(rows):
    width = len(HEADINGS) if any(row.note for row in rows) else len(HEADINGS) - 1
    heading, *body = (
        f"| {' | '.join(cells[:width])} |" for cells in [HEADINGS, *map(cells_of, rows)]
    )
    return "\n".join([heading, "|---" * width + "|", *body])


def compared_rows(text):
    """The rows of the page's tables that have a peer, with the median of each side."""
    figure = r"([\d,.]+) (\S+)(?: ±\d+%)?"
    pattern = rf"^\| ([^|]+) \| {figure} \| ([^|]+) \| {figure} \|"
    for name, ours, unit, peer, theirs, _ in re.findall(pattern, text, re.MULTILINE):
        ours, theirs = (float(number.replace(",", "")) for number in (ours, theirs))
        yield Row(name, unit, [ours], peer, [theirs])


def update(measure, rows, caption):
    """Replaces one measure's table, and draws the chart again from the whole page."""
    before, start, rest = PAGE.read_text().partition(f"<!-- {measure} -->\n")
    _, end, after = rest.partition("<!-- end -->\n")
    require(end, f"{PAGE} has no lines <!-- {measure} --> and <!-- end --> to put a table between")
    text = f"{before}{start}\n{table(rows)}\n\n{caption}\n\n{end}{after}"
    PAGE.write_text(text)
    PAGE.with_suffix(".svg").write_text(chart(compared_rows(text)))
