"""Where the time goes, and why instances left the core, for whoever asks."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class Record:
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """For each stage."""
    reasons: Counter[str] = field(default_factory=Counter)
    """How many instances took the array path, by the reason."""


_record: ContextVar[Record | None] = ContextVar("record", default=None)


@contextlib.contextmanager
def recording() -> Iterator[Record]:
    """What happens in this thread while the context lasts."""
    record = Record()
    token = _record.set(record)
    try:
        yield record
    finally:
        _record.reset(token)


def note(reason: str) -> None:
    """An instance takes the array path."""
    if (record := _record.get()) is not None:
        record.reasons[reason] += 1


class stage:
    def __init__(self, name: str) -> None:
        self.name = name

    def __enter__(self) -> None:
        self.began = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        if (record := _record.get()) is not None:
            record.seconds[self.name] += time.perf_counter() - self.began
