"""What grounding needs of a model."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ccm.data.sets import Instance
from ccm.errors import CCMWarning
from ccm.language.check.program import Program


class Predictor(Protocol):
    def complete(self, context: Context, instances: Sequence[Instance]) -> list[Instance]:
        """The instances with the learned sets, tables and penalties that they lack."""


@dataclass(frozen=True, eq=False)
class Context:
    """What grounding needs of a model, and remembers between chunks."""

    program: Program
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    trained: Predictor | None = None
    bound: Instance = field(default_factory=dict)
    """The data from `Model.bind`. It lies under `common`, as that lies under an instance."""
    warned: set[object] = field(default_factory=set)
    caches: dict[str, Any] = field(default_factory=dict, init=False)

    def warn_once(self, key: object, message: str) -> None:
        if key not in self.warned:
            self.warned.add(key)
            warnings.warn(message, CCMWarning, stacklevel=2)
