"""Line breaking: nested groups of words, fitted into a width."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

WIDTH = 100
INDENT = 4
_LAST_ALIGNED_COLUMN = 60
OPENERS = ("(", "[", "{")


class Wrap(Enum):
    """When a gap becomes a line break."""

    NEVER = auto()
    RELUCTANTLY = auto()
    """When that saves what follows from being broken itself."""
    AS_NEEDED = auto()
    """When what follows does not fit on the line."""
    TOGETHER = auto()
    """When its group does not fit on one line."""


@dataclass(frozen=True)
class Gap:
    """What stands between two tokens. A break there is `indent` past the group's margin."""

    space: str = " "
    wrap: Wrap = Wrap.NEVER
    indent: int = INDENT
    forced: bool = False
    trailing_comment: str = ""
    own_line_comments: tuple[str, ...] = ()

    @property
    def is_glue(self) -> bool:
        """Whether the line never breaks here."""
        return self.wrap is Wrap.NEVER and not self.forced


@dataclass(frozen=True)
class Group:
    """Words and groups, with a gap between each two."""

    items: tuple[Group | str, ...]
    gaps: tuple[Gap, ...]
    aligned: bool = False
    """Its margin is the column where it starts."""
    flush: bool = False
    """If it starts at the margin, its lines are indented one step less."""

    @cached_property
    def width(self) -> float:
        """Its length on one line; infinite if it has to break."""
        spaces = sum(math.inf if gap.forced else len(gap.space) for gap in self.gaps)
        return spaces + sum(map(_width, self.items))


def lay_out(group: Group) -> str:
    """The group as lines of text."""
    page = _Page()
    page.write(group, margin=0, tail=0)
    return "\n".join(page.lines)


def _width(item: Group | str) -> float:
    return len(item) if isinstance(item, str) else item.width


def _head(group: Group, position: int, tail: int) -> int:
    """The length from an item up to the first place where a line may end.

    `tail` is the length of what has to stay on the line after the group.
    """
    item, after = group.items[position], _tail_after(group, position, tail)
    return len(item) + after if isinstance(item, str) else _head(item, 0, after)


def _tail_after(group: Group, position: int, tail: int) -> int:
    if position == len(group.gaps):
        return tail
    gap = group.gaps[position]
    return len(gap.space) + _head(group, position + 1, tail) if gap.is_glue else 0


def _stretch(group: Group, position: int, tail: int) -> float:
    """The length from an item up to the next place where the group itself may break."""
    width = _width(group.items[position])
    if position == len(group.gaps):
        return width + tail
    gap = group.gaps[position]
    return width + (len(gap.space) + _stretch(group, position + 1, tail) if gap.is_glue else 0)


class _Page:
    def __init__(self) -> None:
        self.lines = [""]

    @property
    def column(self) -> int:
        return len(self.lines[-1])

    def write(self, group: Group | str, margin: int, tail: int) -> None:
        if isinstance(group, str):
            self.lines[-1] += group
            return
        fits = self.column + group.width + tail <= WIDTH
        outdent = INDENT if group.flush and self.column == margin else 0
        if group.aligned:
            margin = self.aligned_margin(margin)
        item_margin = margin
        for position, item in enumerate(group.items):
            if position:
                gap = group.gaps[position - 1]
                indent = margin + gap.indent - outdent
                if not fits and self.breaks_before(group, position, tail, indent):
                    self.new_line(gap, indent)
                    item_margin = indent
                else:
                    self.lines[-1] += gap.space
            self.write(item, item_margin, _tail_after(group, position, tail))
            if item in OPENERS:
                hanging = group.gaps[position].forced
                margin = item_margin = margin + INDENT if hanging else self.aligned_margin(margin)

    def aligned_margin(self, margin: int) -> int:
        return self.column if self.column <= _LAST_ALIGNED_COLUMN else margin + INDENT

    def breaks_before(self, group: Group, position: int, tail: int, indent: int) -> bool:
        gap = group.gaps[position - 1]
        if gap.forced or gap.wrap is Wrap.TOGETHER:
            return True
        start, needed = self.column + len(gap.space), _stretch(group, position, tail)
        if gap.wrap is Wrap.NEVER or start + needed <= WIDTH or start <= indent:
            return False
        if gap.wrap is Wrap.AS_NEEDED:
            return True
        return indent + needed <= WIDTH or start + _head(group, position, tail) > WIDTH

    def new_line(self, gap: Gap, indent: int) -> None:
        if gap.trailing_comment:
            self.lines[-1] += "  " + gap.trailing_comment
        # Comments before a closing bracket stay with the bracket's contents.
        comment_indent = indent - min(gap.indent, 0)
        self.lines += [" " * comment_indent + comment for comment in gap.own_line_comments]
        self.lines.append(" " * indent)
