"""The best objective and bound of the instance in hand, for whoever shows them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Listener = Callable[[float, float], object]
"""Takes an objective and a bound, both as if maximised, and infinite where there is none yet. A
solver's thread may call it.
"""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
listener = _listener.get


@contextlib.contextmanager
def reported_to(taker: Listener | None) -> Iterator[None]:
    """For the solves of this thread, while the context lasts."""
    token = _listener.set(taker)
    try:
        yield
    finally:
        _listener.reset(token)
