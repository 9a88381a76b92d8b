"""What solving and evaluating give back."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ccm.errors import ModelError, suggestion


class _Annotated:
    """Holds what is no field of a result, and so no part of its equality or its JSON."""

    __slots__ = ("_pairings",)
    _pairings: Mapping[str, Any]
    """Set only if the model has Boolean arrays over pairs: for each, which members it pairs."""


@dataclass(slots=True)
class Result(_Annotated):
    """The answer for one instance.

    `status` is `optimal` (proved), `feasible`, `infeasible` (proved), `relaxed` (if asked for),
    `unknown` or, in a batch, `error`. `values` is empty unless there is an answer;
    `result["tag"]` reads it. `bound` is the best objective that is still possible, and `method`
    names what settled the instance.
    """

    status: str
    objective: float | None = None
    values: dict[str, Any] = field(default_factory=dict)
    violations: dict[str, int] = field(default_factory=dict)
    bound: float | None = None
    method: str | None = None
    id: Any = None
    error: str | None = None

    def __getitem__(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if self.objective is None:
            raise KeyError(f"there are no values, since the status is {self.status}")
        raise KeyError(f"there is no variable `{name}`{suggestion(name, self.values)}")

    def clusters(self, name: str) -> Any:
        """Each member's cluster number, for a Boolean array over pairs of one set.

        Members share a cluster if a path of true entries joins them. Clusters count from 0, in the
        order of their first members. As in `values`, strings give a dict and others a list.
        """
        values, pairing = self[name], getattr(self, "_pairings", {}).get(name)
        if pairing is None:
            raise ModelError(f"`{name}` is no Boolean array over pairs of one set's members")
        return pairing.clusters(values)

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers send many results, and the default for slots takes 1.7 times as long."""
        fields, pairings = (
            operator.attrgetter(*self.__slots__)(self),
            getattr(self, "_pairings", None),
        )
        return Result, fields, pairings and (None, {"_pairings": pairings})

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, without the fields that do not apply."""
        fields: dict[str, Any] = {} if self.id is None else {"id": self.id}
        fields["status"] = self.status
        if self.objective is not None:
            fields["objective"] = self.objective
        if self.bound is not None and self.status != "optimal":
            fields["bound"] = self.bound
        if self.objective is not None:
            fields["values"], fields["violations"] = self.values, self.violations
        if self.error is not None:
            fields["error"] = self.error
        return fields

    def _repr_html_(self) -> str:
        from ccm.render import figures, markup

        variables = [figures.values_figure(name, values) for name, values in self.values.items()]
        return markup.fragment(figures.summary(self.to_dict()), variables)


@dataclass(frozen=True)
class Evaluation:
    """What given values are worth. `violations` counts the groundings of hard rules too."""

    objective: float
    feasible: bool
    violations: dict[str, int]
