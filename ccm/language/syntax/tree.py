"""The syntax tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ccm.language.source import Span


@dataclass(frozen=True)
class Node:
    """One rule of the grammar, by its name there. An optional part that is absent is None.

    The leaves are `name`, `literal` and `operator`; their one part is a plain Python value.
    """

    kind: str
    parts: tuple[Any, ...]
    span: Span

    @property
    def value(self) -> Any:
        """The first part, which is all that a leaf has."""
        return self.parts[0]

    def children(self) -> Iterator[Node]:
        """The parts that are nodes."""
        return (part for part in self.parts if isinstance(part, Node))
