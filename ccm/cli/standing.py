"""The best objective and bound of a long solve, shown on a terminal as they move."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ccm.inference import progress

_SECONDS_BEFORE_SHOWING = 0.5
_SECONDS_BETWEEN_LINES = 0.1
_ERASE_LINE = "\r\x1b[K"


class Standing:
    """`text` is empty until a result has been awaited for a while."""

    def __init__(self, minimize: bool) -> None:
        self.text = ""
        self._sign = -1.0 if minimize else 1.0
        self._has_own_line = False
        self._due = time.monotonic() + _SECONDS_BEFORE_SHOWING

    @contextmanager
    def followed(self, has_own_line: bool) -> Iterator[None]:
        """Without a line of its own, it is for a progress bar to show."""
        self._has_own_line = has_own_line
        with progress.reported_to(self._take if sys.stderr.isatty() else None):
            try:
                yield
            finally:
                self.clear()

    def clear(self) -> None:
        """A result has come."""
        if self.text:
            self._show("")
        self._due = time.monotonic() + _SECONDS_BEFORE_SHOWING

    def _take(self, objective: float, bound: float) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
        best = (
            f"objective {self._sign * objective:.8g}" if objective > -math.inf else "no answer yet"
        )
        self._show(
            best + (f", bound {self._sign * bound + 0.0:.8g}" if math.isfinite(bound) else "")
        )

    def _show(self, text: str) -> None:
        self.text = text
        if self._has_own_line:
            sys.stderr.write(_ERASE_LINE + text)
            sys.stderr.flush()
