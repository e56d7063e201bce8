"""Draws the rows whose peer is another program as an SVG chart of how far ahead slabd is."""

import math
from html import escape

WIDTH, LEFT, RIGHT, LINE, TOP = 860, 400, 60, 22, 34
LEAST, MOST = 0.25, 256
OTHER_PROGRAMS = ("nginx", "Tiled", "zstd", "readcon", "ase", "NumPy")


def x_of(ratio):
    share = math.log(min(max(ratio, LEAST), MOST) / LEAST) / math.log(MOST / LEAST)
    return round(LEFT + share * (WIDTH - LEFT - RIGHT), 1)


def bar(row, y):
    is_rate = row.unit.endswith("/s")  # of a time or a size, less is better
    lead = row.value if is_rate else 1 / row.value
    start, end = sorted((x_of(1), x_of(lead)))
    width, colour = max(end - start, 1), "#2b7a9b" if lead >= 1 else "#c4622d"
    return (
        f'<text x="{LEFT - 10}" y="{y + 15}" text-anchor="end">{escape(row.name)}'
        f' <tspan fill="#777">· {escape(row.peer)}</tspan></text>'
        f'<rect x="{start}" y="{y + 4}" width="{width:.1f}" height="14" fill="{colour}"/>'
        f'<text x="{end + 5}" y="{y + 15}">{lead:.{2 if lead < 10 else 0}f}×</text>'
    )


def chart(rows):
    rows = [row for row in rows if row.theirs and row.peer.startswith(OTHER_PROGRAMS)]
    height = TOP + LINE * len(rows) + 8
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
        ' font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{LEFT - 30}" y="20" text-anchor="end" font-weight="bold">'
        "slabd against its peer: right of 1× is better</text>",
    ]
    for tick in (0.25, 1, 4, 16, 64, 256):
        x, shade = x_of(tick), "#444" if tick == 1 else "#ddd"
        parts.append(f'<path d="M{x} {TOP - 6}V{height - 6}" stroke="{shade}"/>')
        parts.append(f'<text x="{x}" y="20" text-anchor="middle">{tick:g}×</text>')
    parts += [bar(row, TOP + LINE * n) for n, row in enumerate(rows)]
    return "\n".join([*parts, "</svg>\n"])
