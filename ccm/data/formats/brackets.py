"""CoNLL-2012's columns of brackets: spans as in `(PER*`, `*`, `*)`, and mentions as in `(1|(2)`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from ccm.data.schemes import is_tag, spans
from ccm.errors import DataError

_SPAN_CELL = re.compile(r"((?:\([^()*\s]+)*)\*?(\)*)")
_MENTION = re.compile(r"(\(?)([0-9]{1,18})(\)?)")
_EMPTY = (None, "-")


def is_span_cell(cell: str) -> bool:
    return cell == "-" or bool(cell and _SPAN_CELL.fullmatch(cell))


def is_mention_cell(cell: str) -> bool:
    parts = map(_MENTION.fullmatch, cell.split("|"))
    return cell == "-" or all(part and (part[1] or part[3]) for part in parts)


def spell(cells: Sequence[str | None]) -> bool:
    """Whether a sentence's cells are surely brackets, and not labels such as `)`."""
    is_marked = any(cell and ("*" in cell or cell[0] == "(") for cell in cells)
    return is_marked and all(cell is None or is_span_cell(cell) for cell in cells)


def tags(cells: Sequence[str | None]) -> list[str | None]:
    """BIO tags for the outermost spans. A sentence of nothing but `-` or `_` has no gold tags."""
    if all(cell in _EMPTY for cell in cells):
        return [None] * len(cells)
    found: list[str | None] = []
    opened: list[str] = []
    for position, cell in enumerate(cells, 1):
        parts = _SPAN_CELL.fullmatch(cell or "*") if cell != "-" else None
        starts, ends = (parts[1].split("(")[1:], len(parts[2])) if parts else ([], 0)
        prefix = "I-" if opened else "B-"
        opened += starts
        found.append(prefix + opened[0] if opened else "O")
        if ends > len(opened):
            raise DataError(f"token {position} of the sentence closes a bracket that is not open")
        del opened[len(opened) - ends :]
    if opened:
        raise DataError(f"the bracket `({opened[0]}` is not closed in this sentence")
    return found


def cells_of(labels: list[str]) -> list[str]:
    """The brackets for span tags. Other labels stay as they are."""
    if not all(map(is_tag, labels)):
        return labels
    cells = ["*"] * len(labels)
    for start, stop, kind in spans(labels):
        cells[start] = f"({kind}*"
        cells[stop - 1] = f"({kind})" if stop - start == 1 else "*)"
    return cells


def mentions(cells: Sequence[str | None]) -> list[list[int]]:
    """Each mention's first and last token, counted from 0, and its entity's number."""
    found: list[list[int]] = []
    opened: dict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(cells):
        for starts, entity, ends in _MENTION.findall(cell or ""):
            if starts:
                opened[entity].append(position)
            if ends and not opened[entity]:
                raise DataError(f"`{entity})` closes a mention that is not open in this sentence")
            if ends:
                found.append([opened[entity].pop(), position, int(entity)])
    if unclosed := [entity for entity, starts in opened.items() if starts]:
        raise DataError(f"the mention `({unclosed[0]}` is not closed in this sentence")
    return sorted(found)
