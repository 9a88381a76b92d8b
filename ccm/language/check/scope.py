"""Which names are visible, and what they stand for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ccm.errors import ModelError, suggestion
from ccm.language.check.program import Declaration, Expr
from ccm.language.source import Span
from ccm.language.syntax.tree import Node
from ccm.limits import Limits

_HYPHENATED = re.compile(r"\b\w+(?:-(?!\d)\w+)+")


@dataclass(frozen=True, eq=False)
class Label(Declaration):
    pass


@dataclass(frozen=True, eq=False)
class Def(Declaration):
    """A macro: its body is checked anew at each use, in the scope where it was written."""

    parameters: tuple[Node, ...]
    body: Node
    scope: Scope


@dataclass(frozen=True)
class Scope:
    limits: Limits
    declared: Mapping[str, Declaration] = field(default_factory=dict)
    bound: Mapping[str, Expr] = field(default_factory=dict)
    warnings: dict[Span, str] = field(default_factory=dict)
    """What is legal but doubtful. All scopes of a model add to the same dict."""

    def declare(self, declaration: Declaration) -> Scope:
        if earlier := self.declared.get(declaration.name):
            raise ModelError(
                f"`{declaration.name}` is already {_described(earlier)}", declaration.span
            )
        return replace(self, declared={**self.declared, declaration.name: declaration})

    def bind(self, name: Node, meaning: Expr) -> Scope:
        if name.value in self.bound:
            raise ModelError(f"`{name.value}` is already bound here; pick another name", name.span)
        if earlier := self.declared.get(name.value):
            raise ModelError(
                f"`{name.value}` is already {_described(earlier)}; pick another name", name.span
            )
        return replace(self, bound={**self.bound, name.value: meaning})

    def __contains__(self, name: str) -> bool:
        return name in self.bound or name in self.declared

    def unknown(self, name: Node, others: Iterable[str] = ()) -> ModelError:
        hint = suggestion(name.value, [*others, *self.declared, *self.bound])
        hint = hint or _quoting(name.span)
        return ModelError(f"`{name.value}` is not declared{hint}", name.span)


def target_names(target: Node) -> Iterator[Node]:
    """The names that a binder's target, or a tuple of targets, binds."""
    if target.kind == "name":
        yield target
    else:
        for part in target.parts:
            yield from target_names(part)


def _quoting(span: Span) -> str:
    """Without quotes, a tag such as B-PER reads as a subtraction."""
    text = span.source.text
    for word in _HYPHENATED.finditer(text, text.rfind("\n", 0, span.start) + 1):
        if word.start() <= span.start < word.end():
            return f'; if `{word[0]}` is a label, write "{word[0]}"'
    return "; declare it first, or quote a label"


def _described(declaration: Declaration) -> str:
    what = "a label" if isinstance(declaration, Label) else "declared"
    path = declaration.span.source.path
    return f"{what}, on line {declaration.span.line}" + (f" of {path}" if path else "")
