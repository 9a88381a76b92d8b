"""The deadline of the work in hand. Long loops call `check`, wherever they were called from."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator
from contextvars import ContextVar

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The deadline has passed."""


def check() -> None:
    """Raise `OutOfTime` if it has."""
    if time.monotonic() > _deadline.get():
        raise OutOfTime


def after(seconds: float | None) -> float:
    """The reading of `time.monotonic` at which a limit that starts now ends."""
    return math.inf if seconds is None else time.monotonic() + seconds


def left(deadline: float) -> float:
    """The seconds until then, or 0."""
    return max(deadline - time.monotonic(), 0.0)


@contextlib.contextmanager
def until(deadline: float) -> Iterator[None]:
    """A block that ends quietly at the first `check` after the deadline."""
    token = _deadline.set(deadline)
    try:
        yield
    except OutOfTime:
        pass
    finally:
        _deadline.reset(token)
