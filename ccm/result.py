"""What solving and evaluating give back."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ccm.errors import CCMError, ModelError, suggestion


class Axis(NamedTuple):
    """One index of a variable."""

    columns: tuple[str, ...]
    """A name for each part of its members."""
    members: int | Sequence[Any]
    """Or the first of a range. Values in a dict show their own."""


class _Annotated:
    """Holds what is no field of a result, and so no part of its equality or its JSON."""

    __slots__ = ("_axes", "_pairings")
    _axes: Mapping[str, Sequence[Axis]] | None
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
        order of their first members. As in `values`, strings give a dict and others a list. If the
        model does not say which set the pairs come from, it is a dict over the members in them.
        """
        values, pairing = self[name], getattr(self, "_pairings", {}).get(name)
        if pairing is None:
            raise ModelError(f"`{name}` is no Boolean array over pairs of one set's members")
        return pairing.clusters(values)

    def to_frame(self, name: str) -> Any:
        """A variable's values as a pandas frame: a column for each index, and then the value."""
        columns = long_table(self, name)
        try:
            import pandas
        except ImportError:
            raise CCMError("`to_frame` needs pandas: pip install pandas") from None
        return pandas.DataFrame(columns)

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers send many results, and the default for slots takes 1.7 times as long."""
        notes = {name: getattr(self, name) for name in _Annotated.__slots__ if hasattr(self, name)}
        return Result, operator.attrgetter(*self.__slots__)(self), (None, notes)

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


def long_table(result: Result, name: str) -> dict[str, list[Any]]:
    """The columns of `Result.to_frame`. An entry that does not exist has no row."""
    rows: list[tuple[tuple[Any, ...], Any]] = [((), result[name])]
    if (known := getattr(result, "_axes", None)) is None:
        raise CCMError("this result does not come from a model, so its indices are not known")
    titles: list[str] = []
    for columns, members in known[name]:
        titles += columns
        outer, rows = rows, []
        for keys, part in outer:
            listed = itertools.count(members) if isinstance(members, int) else members
            items: Iterable[Any] = part.items() if isinstance(part, dict) else zip(listed, part)
            for key, item in items:
                if item is not None:
                    rows.append(((*keys, *key) if len(columns) > 1 else (*keys, key), item))
    table = {title: [keys[k] for keys, _ in rows] for k, title in enumerate(titles)}
    return table | {name: [value for _, value in rows]}


@dataclass(frozen=True, eq=False)
class ArrayResults(Mapping[str, np.ndarray]):
    """The answers for a batch, as arrays whose first axis is the batch.

    It maps each variable to the positions of its values in its set, with -1 where a place is masked
    or an instance has no answer. A Boolean variable has Booleans, which are false in those places.
    A position in a masked set counts only the members that are kept.
    """

    arrays: dict[str, np.ndarray]
    objective: np.ndarray
    """NaN where there is no answer."""
    status: np.ndarray
    """Strings, as in `Result`."""
    errors: dict[int, str]
    """By row, why its status is `error`."""

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise KeyError(f"there is no variable `{name}`{suggestion(name, self.arrays)}")
        return self.arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


@dataclass(frozen=True)
class Check:
    """Whether values keep the hard rules, and is true if so.

    `violations` counts the broken groundings of each rule, hard or soft.
    """

    feasible: bool
    violations: dict[str, int]

    def __bool__(self) -> bool:
        return self.feasible


@dataclass(frozen=True)
class Evaluation:
    """What given values are worth. `violations` counts the groundings of hard rules too."""

    objective: float
    feasible: bool
    violations: dict[str, int]
