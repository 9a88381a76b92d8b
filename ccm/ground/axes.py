"""What `Result.to_frame` needs besides the values: each index's name and members."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ccm.data.sets import Instance
from ccm.ground.context import Context
from ccm.ground.recall import Recall, grounder_of, members_of
from ccm.language.check.pairs import drawn_from
from ccm.language.check.program import Binder, Call, Expr, Literal, Named, Set, Var
from ccm.language.check.types import STR
from ccm.result import Axis, Result


class Axes:
    """Those of a model's variables."""

    def __init__(self, context: Context) -> None:
        self.context, variables = context, context.program.variables
        self.sets = {v.name: [binder.set for binder in v.index.binders] for v in variables}
        self.columns = {variable.name: _columns(variable) for variable in variables}
        self._recall = Recall(context, (each for sets in self.sets.values() for each in sets))
        firsts = {name: list(map(_first, sets)) for name, sets in self.sets.items()}
        self.plain: dict[str, list[Axis]] | None = None
        """For an instance whose every index is a range or a set of strings, if the model's text
        shows where each range starts.
        """
        if all(first is not None for own in firsts.values() for first in own):
            self.plain = {
                name: list(map(Axis, self.columns[name], own))  # type: ignore[arg-type]
                for name, own in firsts.items()
            }

    def attach(self, result: Result, data: Instance, common: Instance | None = None) -> None:
        result._axes = _Listed(self, self._recall.keep(data, common))  # type: ignore[misc]  # noqa: SLF001


def axes_of(context: Context) -> Axes:
    if "axes" not in context.caches:
        context.caches["axes"] = Axes(context)
    return context.caches["axes"]


def _first(members: Expr) -> int | None:
    match members:
        case Named(declaration=Set(definition=Expr() as definition)):
            return _first(definition)
        case Named():
            return 0
        case Call(operator="range", arguments=(Literal(value=int(first)), _)):
            return first
    return 0 if members.type.member == STR else None


def _columns(variable: Var) -> list[tuple[str, ...]]:
    """For each index, a name for each part of its members. A name that repeats gets a number."""
    axes = list(map(_names, variable.index.binders))
    uses = Counter([variable.name, *(name for names in axes for name in names)])
    seen: Counter[str] = Counter()

    def distinct(name: str) -> str:
        seen[name] += 1
        return name if uses[name] == 1 else f"{name}_{seen[name]}"

    return [tuple(map(distinct, names)) for names in axes]


def _names(binder: Binder) -> list[str]:
    title = binder.set.declaration.name if isinstance(binder.set, Named) else "index"
    if isinstance(binder.target, tuple):
        return [name if isinstance(name, str) and name != "_" else title for name in binder.target]
    if not (width := len(binder.set.type.member.items)):
        return [binder.target or title]
    parts = (next(iter(drawn_from(binder.set, position)), None) for position in range(width))
    return [part.declaration.name if isinstance(part, Named) else title for part in parts]


class _Listed(Mapping[str, list[Axis]]):
    """For one instance, by the variable's name. It is pickled as a dict, without the model."""

    def __init__(self, axes: Axes, kept: Instance) -> None:
        self._of, self._kept = axes, kept

    def __iter__(self) -> Iterator[str]:
        return iter(self._of.sets)

    def __len__(self) -> int:
        return len(self._of.sets)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __getitem__(self, name: str) -> list[Axis]:
        grounder = grounder_of(self._of.context, self._kept)
        members = (members_of(each, grounder) for each in self._of.sets[name])
        return list(map(Axis, self._of.columns[name], members))
