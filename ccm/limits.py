"""The sizes past which ccm stops with a `LimitError`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ccm.errors import LimitError

if TYPE_CHECKING:
    from ccm.language.source import Span


@dataclass(frozen=True)
class Limits:
    """The greatest sizes allowed. Pass a raised one to `ccm.load`, `ccm.parse` or `ccm.read`."""

    max_source: int = 2_000_000
    """Characters in one model file."""
    max_expansion: int = 50_000
    """Operations in one expression once its `def`s are opened."""
    max_groundings: int = 200_000_000
    """Combinations of bound values that one statement goes through, less those that joins skip."""
    max_cells: int = 25_000_000
    """Entries of one range, table or tabulated function."""
    max_states: int = 10_000
    """States of a `pattern`'s automaton."""
    max_line: int = 250_000_000
    """Characters in one line of data, or in a JSON document or a table, which are held whole."""

    def require(
        self, limit: str, size: float, what: str, span: Span | None = None, advice: str = ""
    ) -> None:
        """Raise if `size` is past the named limit; `what` says whose size it is."""
        allowed = getattr(self, limit)
        if size > allowed:
            raise LimitError(
                f"{what} is too large: {size:,.0f} is past the limit {limit} = {allowed:,}{advice}",
                span,
            )
