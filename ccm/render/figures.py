"""Pictures of plain values: tags as spans, heads as arcs, anything else as a table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

from ccm.errors import show
from ccm.render.markup import Html, cells, join, table, tag

_CHUNK_TAG = re.compile(r"([BILUES])(?:[-_](.+))?|O", re.DOTALL)
_MOST_ENTRIES = 200
_CHARACTER, _GAP, _LEVEL = 8, 22, 18

Chunk = tuple[int, int, str | None]
"""The start, end and kind of a stretch of words. Outside all chunks, the kind is None."""
Arc = tuple[int, int | None]
"""The positions of a dependent and its head; None is a root."""


def label(value: object) -> str:
    """A value for a cell, where a string needs no quotes."""
    return value if isinstance(value, str) else show(value)


def summary(fields: Mapping[str, Any]) -> Html:
    """The status, and the other short fields of a result's JSON form."""
    status = fields["status"]
    notes = [f"{name} {fields[name]:.10g}" for name in ("objective", "bound") if name in fields]
    notes += [f"{name} broken {count}×" for name, count in fields.get("violations", {}).items()]
    error = tag("pre", fields["error"]) if "error" in fields else None
    badge = tag("span", status, class_=f"status {status}")
    return join(tag("p", badge, " ", ", ".join(notes)), error)


def values_figure(name: str, values: Any) -> Html:
    """A variable's values, when nothing else is known of it."""
    picture = None
    if isinstance(values, list) and 0 < len(values) <= _MOST_ENTRIES:
        if are_chunk_tags(values):
            return join(tag("h4", name), spans(values, values))
        if is_named_as_heads(name) and all(type(value) is int for value in values):
            # Words count from 1 under the root 0, unless a head of -1 shows that they start at 0.
            first = 0 if min(values) < 0 else 1
            index = range(first, first + len(values))
            picture = arcs(list(map(str, index)), pointers(index, values))
    return join(tag("h4", name), picture, _nested(values))


def _nested(values: Any) -> Html:
    if not isinstance(values, list | dict):
        return join("" if values is None else label(values))
    entries = list(values.items() if isinstance(values, dict) else enumerate(values))
    shown, hidden = entries[:_MOST_ENTRIES], len(entries) - _MOST_ENTRIES
    more = tag("p", f"and {hidden:,} more", class_="quiet") if hidden > 0 else None
    # A list does not say where its index starts, so only keys are shown.
    keys = [label(key) for key, _ in shown] if isinstance(values, dict) else []
    if not any(isinstance(value, list | dict) for _, value in shown):
        return join(table(keys, [cells(*(_nested(value) for _, value in shown))]), more)
    inner = shown[0][1]
    header = list(map(label, inner))[:_MOST_ENTRIES] if isinstance(inner, dict) else []
    rows = [
        join(tag("th", label(key)) if keys else None, cells(*map(_nested, _members(row))))
        for key, row in shown
    ]
    return join(table([""] * bool(keys and header) + header, rows), more)


def _members(row: Any) -> list[Any]:
    members = row.values() if isinstance(row, dict) else row if isinstance(row, list) else [row]
    return list(members)[:_MOST_ENTRIES]


def is_named_as_heads(name: str) -> bool:
    """Whether a variable's name suggests that it holds the heads of a tree."""
    return name.lower() in ("head", "heads", "parent", "parents")


def are_chunk_tags(values: Sequence[Any]) -> bool:
    """Whether they are in BIO or a scheme like it."""
    return all(isinstance(value, str) and _CHUNK_TAG.fullmatch(value) for value in values)


def spans(words: Sequence[str], *sequences: Sequence[str]) -> list[Html]:
    """For each sequence of tags, the words with each chunk or each run of one label marked."""
    chunked = [list(_chunks(tags)) for tags in sequences]
    kinds = sorted({kind for chunks in chunked for _, _, kind in chunks if kind is not None})
    # Steps of the golden angle keep any number of hues apart.
    hues = {kind: (210 + 137 * k) % 360 for k, kind in enumerate(kinds)}
    return [_marked(words, chunks, hues) for chunks in chunked]


def _marked(words: Sequence[str], chunks: Sequence[Chunk], hues: Mapping[str, int]) -> Html:
    pieces: list[object] = []
    for start, end, kind in chunks:
        text = " ".join(words[start:end])
        if kind is not None:
            colour = f"background:hsla({hues[kind]},75%,55%,.3)"
            text = tag("span", text, kind and tag("small", kind), class_="span", style=colour)
        pieces += [text, " "]
    return tag("p", pieces, class_="spans")


def _chunks(tags: Sequence[str]) -> Iterator[Chunk]:
    if are_chunk_tags(tags):
        parts = [(each[0], None if each == "O" else each[2:]) for each in tags]
    else:
        parts = [("I", None if each == "O" else each) for each in tags]
    start = 0
    for end, (prefix, kind) in enumerate(parts, 1):
        ends = end == len(parts) or prefix in "LUES"
        if ends or parts[end][0] in "BUS" or parts[end][1] != kind:
            yield start, end, kind
            start = end


def pointers(index: Sequence[Any], heads: Sequence[Any]) -> list[Arc]:
    """The arcs of a head array. A value that is no index is a root."""
    position = {member: k for k, member in enumerate(index)}
    return [(k, position.get(head)) for k, head in enumerate(heads) if position.get(head) != k]


def arcs(words: Sequence[str], chosen: Sequence[Arc], rejected: Sequence[Arc] = ()) -> Html:
    """The words in a line, with arrows from heads: the chosen above, and the rejected below."""
    widths = [_CHARACTER * max(len(word), 2) + _GAP for word in words]
    centres = [end - width // 2 for end, width in zip(accumulate(widths), widths)]
    above, below = _levels(chosen), _levels(rejected)
    line = _LEVEL * max(above.values(), default=0) + 22
    height = line + _LEVEL * max(below.values(), default=0) + 14
    texts = [tag("text", word, x=x, y=line) for word, x in zip(words, centres)]
    upper = [_arrow(arc, centres, line - 16, -_LEVEL * level) for arc, level in above.items()]
    lower = [_arrow(arc, centres, line + 8, _LEVEL * level) for arc, level in below.items()]
    drawing = texts, upper, tag("g", lower, class_="rejected")
    return tag("div", tag("svg", drawing, width=sum(widths), height=height), class_="scroll")


def _levels(given: Sequence[Arc]) -> dict[Arc, int]:
    """Each arc stands higher than the shorter ones that it overlaps, and roots highest."""
    levels: dict[Arc, int] = {}
    placed: list[tuple[int, int, int]] = []
    links = [(child, head) for child, head in given if head is not None]
    for arc in sorted(links, key=lambda arc: abs(arc[0] - arc[1])):
        left, right = sorted(arc)
        levels[arc] = 1 + max((h for a, b, h in placed if a < right and left < b), default=0)
        placed.append((left, right, levels[arc]))
    top = max(levels.values(), default=0) + 1
    return levels | {arc: top for arc in given if arc[1] is None}


def _arrow(arc: Arc, centres: Sequence[int], y: int, rise: int) -> Html:
    child, head = arc
    x, up = centres[child], 6 if rise > 0 else -6
    if head is None:
        path = f"M{x},{y + rise}V{y}"
    else:
        turn = 6 if child > head else -6
        start, top = centres[head] + turn, y + rise
        path = f"M{start},{y}V{top - up}q0,{up} {turn},{up}H{x - turn}q{turn},0 {turn},{-up}V{y}"
    tip = f"M{x},{y}l-3.5,{up}h7z"
    return join(tag("path", d=path, class_="arc"), tag("path", d=tip, class_="tip"))
