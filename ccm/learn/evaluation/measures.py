"""The metrics of an evaluation by name, and which of them fit a variable."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ccm import metrics
from ccm.data.schemes import is_tag
from ccm.errors import DataError, suggestion
from ccm.language.check.program import Named, Program, Var

Columns = Mapping[str, list[Any]]
"""For each variable, its values in each example."""

_SHARES: dict[str, Callable[..., float]] = {
    "accuracy": metrics.accuracy,
    "instance_accuracy": metrics.instance_accuracy,
    "uas": metrics.uas,
}
_F1S: dict[str, Callable[..., metrics.Score]] = {
    "span_f1": metrics.span_f1,
    "muc": metrics.muc,
    "b_cubed": metrics.b_cubed,
}
_LABEL_F1S = {"micro_f1": metrics.micro_f1, "macro_f1": metrics.macro_f1}
NAMES = (*_SHARES, "las", *_F1S, *_LABEL_F1S)


def choose(
    program: Program, gold: Columns, wanted: Sequence[str] | None = None
) -> list[tuple[Var, str]]:
    """Pairs of a variable that has gold values and a metric, each variable's main one first.

    `wanted` has names such as `accuracy`, for all variables, or `tag=span_f1`, for one.
    """
    variables = {variable.name: variable for variable in program.variables}
    asked: dict[str, list[str]] = {name: [] for name in variables}
    for entry in [wanted] if isinstance(wanted, str) else wanted or ():
        name, _, metric = (part.strip() for part in str(entry).rpartition("="))
        if metric not in NAMES:
            hint = suggestion(metric, NAMES) or f"; the metrics are {', '.join(NAMES)}"
            raise DataError(f"there is no metric `{metric}`{hint}")
        if name and name not in variables:
            raise DataError(f"there is no variable `{name}`{suggestion(name, variables)}")
        if name and not set(leaves(gold[name], variables[name])) - {None}:
            raise DataError(f"`{name}` has no gold value, so it has no `{metric}`")
        for each in [name] if name else variables:
            asked[each].append(metric)
    return [
        (variable, metric)
        for name, variable in variables.items()
        if (labels := set(leaves(gold[name], variable)) - {None})
        for metric in dict.fromkeys(asked[name] or _fitting(program, variable, labels))
    ]


def leaves(tables: list[Any], variable: Var) -> list[Any]:
    """The entries of a variable in all these examples."""
    for _ in variable.index.binders:
        tables = [item for t in tables for item in (t.values() if isinstance(t, dict) else t)]
    return tables


def _fitting(program: Program, variable: Var, labels: set[Any]) -> list[str]:
    depth = len(variable.index.binders)
    if not depth:
        return ["accuracy", "macro_f1"] if variable.type.kind == "str" else ["accuracy"]
    if variable in _trees(program):
        return ["uas", "instance_accuracy"]
    if all(isinstance(label, bool) for label in labels):
        return ["micro_f1", *(["macro_f1"] if depth == 1 else []), "instance_accuracy"]
    if depth == 1 and all(map(is_tag, labels)) and any(label[0] in "BI" for label in labels):
        return ["span_f1", "accuracy", "instance_accuracy"]
    if _head_of(program, variable):
        return ["las", "accuracy"]
    return ["accuracy", "macro_f1", "instance_accuracy"]


def _trees(program: Program) -> Iterator[Var]:
    global_constraints = (each for rule in program.constraints for each in rule.globals)
    return (each.variable for each in global_constraints if each.operator == "tree")


def _head_of(program: Program, variable: Var) -> Var | None:
    """The tree over the same index, whose arcs the variable labels."""

    def index(array: Var) -> list[object]:
        sets = (binder.set for binder in array.index.binders)
        return [each.declaration if isinstance(each, Named) else each.span.text for each in sets]

    heads = (head for head in _trees(program) if head is not variable)
    return next((head for head in heads if index(head) == index(variable)), None)


def measure(
    program: Program,
    variable: Var,
    metric: str,
    gold: Columns,
    predicted: Columns,
    ignore: Collection[Any] = (),
) -> float:
    """A metric of one variable, between 0 and 1. `ignore` has the negative labels of F1."""
    pair = gold[variable.name], predicted[variable.name]
    if metric in _SHARES:
        return _SHARES[metric](*pair)
    if metric in _F1S:
        return _F1S[metric](*pair).f1
    if metric in _LABEL_F1S:
        # The labels of Booleans are their positions, which `ignore` does not name.
        return _LABEL_F1S[metric](*pair, () if variable.type.kind == "bool" else ignore).f1
    if (head := _head_of(program, variable)) is None:
        raise DataError(f"`las` needs a `tree` over the same index as `{variable.name}`")
    return metrics.las(gold[head.name], predicted[head.name], *pair)
