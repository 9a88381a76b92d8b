"""What grounding needs of a model."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Protocol

from ccm.data.sets import Instance
from ccm.errors import CCMWarning
from ccm.language.check.program import Program

_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)


class Predictor(Protocol):
    @property
    def names(self) -> set[str]:
        """The keys that it adds to an instance."""

    def complete(self, context: Context, instances: Sequence[Instance]) -> list[Instance]:
        """The instances with the learned sets, tables and penalties that they lack."""

    def without(self, names: Collection[str | None]) -> Predictor:
        """Less what was learned for the statements with these names."""


@dataclass(frozen=True, eq=False)
class Context:
    """What grounding needs of a model, and remembers between chunks."""

    program: Program
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    trained: Predictor | None = None
    bound: Instance = field(default_factory=dict)
    """The data from `Model.bind`. It lies under `common`, as that lies under an instance."""
    keys: frozenset[str] | None = None
    """If the model is strict, the only keys that its data may have."""
    warned: set[object] = field(default_factory=set)
    caches: dict[str, Any] = field(default_factory=dict, init=False)

    def warn_once(self, key: object, message: str) -> None:
        if key in self.warned:
            return
        self.warned.update((key, message))
        if (heard := _heard.get()) is not None:
            heard.append(message)
        else:
            warnings.warn(message, CCMWarning, stacklevel=2)


@contextlib.contextmanager
def diverted_warnings() -> Iterator[list[str]]:
    """Collects the warnings of this thread, which a worker must not print itself."""
    heard: list[str] = []
    token = _heard.set(heard)
    try:
        yield heard
    finally:
        _heard.reset(token)
