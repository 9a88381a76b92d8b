"""The sizes that grounding may use."""

from __future__ import annotations

from ccm import clock
from ccm.language.source import Span
from ccm.limits import Limits

_COMFORTABLE = 4_000_000


class TooWide(Exception):
    """A nested grid is large, and fewer outer rows at a time would make it smaller."""


class Budget:
    """Counts the groundings of one statement against the limits, and watches the deadline."""

    def __init__(self, limits: Limits, title: str, span: Span | None) -> None:
        self.limits = limits
        self.title = title
        self.span = span
        self.spent = 0
        self.can_split = False

    def spend(self, groundings: int) -> None:
        self.spent += groundings
        self.limits.require("max_groundings", self.spent, self.title, self.span)
        clock.check()

    def hold(self, cells: float, advice: str = "") -> None:
        """Ask to have this many rows in memory at once."""
        if cells > _COMFORTABLE and self.can_split:
            raise TooWide
        self.limits.require("max_cells", cells, self.title, self.span, advice)
