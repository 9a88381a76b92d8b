"""The pieces of the gallery's pictures, as SVG that needs no style sheet from its page."""

from itertools import accumulate, pairwise
from typing import NamedTuple

from ccm.render.markup import Html, tag

CHARACTER, GAP, LINE, LEVEL, MARGIN = 8, 16, 24, 22, 12
STYLE = (
    "text{font:13px Menlo,Consolas,monospace;text-anchor:middle;fill:#212529}"
    ".left{text-anchor:start}.name{text-anchor:start;fill:#868e96}.small{font-size:11px}"
    ".off{fill:#adb5bd;text-decoration:line-through}path{fill:none;stroke:#1971c2}"
)
FILLS = ("#d0ebff", "#ffe8cc", "#d3f9d8", "#f3d9fa", "#fff3bf", "#c5f6fa", "#ffdeeb")
PLAIN, MARKED = "#f1f3f5", "#ffc078"


class Panel(NamedTuple):
    width: int
    height: int
    shapes: list


def spelt(value):
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def width_of(*texts):
    return CHARACTER * max(len(spelt(each)) for each in texts) + GAP


def text(value, x, y, style=None):
    return tag("text", spelt(value), x=x, y=y, class_=style)


def box(x, y, width, height, fill):
    return tag("rect", x=x, y=y, width=width, height=height, rx=3, fill=fill)


def fills(labels):
    """A colour for each kind of label. `B-X` and `I-X` are of one kind."""
    kinds = [spelt(label).rpartition("-")[2] for label in labels]
    known = [kind for kind in dict.fromkeys(kinds) if kind not in ("", "O", "no")]
    return [FILLS[known.index(kind) % len(FILLS)] if kind in known else PLAIN for kind in kinds]


def levels(stretches):
    """Each stretch stands one higher than the shorter ones that it overlaps."""
    found = {}
    for left, right in sorted(stretches, key=lambda ends: ends[1] - ends[0]):
        below = (level for (a, b), level in found.items() if a < right and left < b)
        found[left, right] = 1 + max(below, default=0)
    return found


def sentence(words, rows=(), arcs=(), spans=(), dropped=()):
    """Words, with arcs (from, to, label) above, and labels and spans (first, last, label) below."""
    widths = [width_of(word, *(row[k] for row in rows)) for k, word in enumerate(words)]
    for first, last, label in [*spans, *arcs]:
        if abs(last - first) <= 1:
            for k in (first, last):
                widths[k] = max(widths[k], width_of(label))
    edges = [0, *accumulate(widths)]
    centres = [edge + width // 2 for edge, width in zip(edges, widths)]
    heights = levels({(min(a, b), max(a, b)) for a, b, _ in arcs})
    y = LEVEL * max(heights.values(), default=0) + (10 if arcs else 0)
    shapes = [
        arrow(centres[a], centres[b], y, LEVEL * heights[min(a, b), max(a, b)] - 6, label)
        for a, b, label in arcs
    ]
    for k, word in enumerate(words):
        shapes.append(text(word, centres[k], y + 15, "off" if k in dropped else None))
    for row in rows:
        y += LINE
        for k, fill in enumerate(fills(row)):
            shapes += [box(edges[k] + 2, y, widths[k] - 4, 20, fill)]
            shapes += [text(row[k], centres[k], y + 15)]
    depths = levels({(first, last + 1) for first, last, _ in spans})
    for (first, last, label), fill in zip(spans, fills([span[2] or "span" for span in spans])):
        left, right, top = edges[first], edges[last + 1], y + LINE * depths[first, last + 1]
        shapes += [box(left + 2, top, right - left - 4, 20, fill)]
        shapes += [text(label, (left + right) // 2, top + 15)]
    return Panel(edges[-1], y + LINE * (1 + max(depths.values(), default=0)), shapes)


def arrow(start, end, y, rise, label):
    start += 6 if start < end else -6
    path = tag("path", d=f"M{start},{y}v{-rise}H{end}V{y}m-3,-5l3,5l3,-5")
    return [path, label and text(label, (start + end) // 2, y - rise - 3, "small")]


def alignment(upper, lower, links):
    """Two lines of words, joined by links (upper position, lower position)."""
    shapes, centres = [], []
    for words, y in ((upper, 15), (lower, 75)):
        edges = [0, *accumulate(map(width_of, words))]
        centres.append([(left + right) // 2 for left, right in pairwise(edges)])
        shapes += [text(word, x, y) for word, x in zip(words, centres[-1])]
    shapes += [tag("path", d=f"M{centres[0][a]},22L{centres[1][b]},61") for a, b in links]
    return Panel(max(sum(map(width_of, words)) for words in (upper, lower)), 82, shapes)


def listing(names, values):
    """A line for each name, with its value."""
    left, width = width_of("", *names), width_of("", *values)
    shapes = []
    for k, (name, value, fill) in enumerate(zip(names, values, fills(values))):
        y = LINE * k
        shapes += [text(name, 0, y + 15, "left"), box(left, y, width, 20, fill)]
        shapes += [text(value, left + width // 2, y + 15)]
    return Panel(left + width, LINE * len(names), shapes)


def grid(rows, colours, block):
    """Square cells, with a gap after each `block` of them."""
    shapes = []
    for r, row in enumerate(rows):
        for c, value in enumerate(row):
            x, y = (LINE * k + 5 * (k // block) for k in (c, r))
            shapes += [box(x, y, 22, 22, colours.get((r, c), PLAIN)), text(value, x + 11, y + 16)]
    side = LINE * len(rows) + 5 * (len(rows) // block - 1)
    return Panel(side, side, shapes)


def picture(panels):
    """The panels one below the other, each beside its name."""
    left, y, groups = MARGIN + width_of("", *panels), MARGIN, []
    for name, panel in panels.items():
        groups += [text(name, MARGIN, y + 15, "name")]
        groups += [tag("g", panel.shapes, transform=f"translate({left},{y})")]
        y += panel.height + MARGIN
    width = left + max(panel.width for panel in panels.values()) + MARGIN
    parts = tag("style", Html(STYLE)), box(0, 0, width, y, "white"), groups
    return f"{tag('svg', parts, xmlns='http://www.w3.org/2000/svg', width=width, height=y)}\n"
