"""The metrics of an evaluation by name, and which of them fit a variable."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import repeat
from typing import Any

from ccm.core.transitivity.rewriting import with_clusters
from ccm.data import tallies
from ccm.data.containers import frozen
from ccm.data.schemes import is_tag
from ccm.data.tallies import Tally
from ccm.errors import CCMWarning, DataError, show, suggestion
from ccm.ground.pairs import entries
from ccm.language import tags
from ccm.language.check.pairs import why_not_pairs
from ccm.language.check.program import Named, Program, Var
from ccm.learn.tagging import taggings

Columns = Mapping[str, list[Any]]
"""For each variable, its values in each example."""

_SHARES = {
    "accuracy": tallies.entries,
    "instance_accuracy": tallies.instances,
    "uas": tallies.entries,
}
_ATTACHMENTS: dict[str, dict[str, Any]] = {
    "las": {},
    "ud_las": {"subtypes": False},
    "las_no_punct": {"punctuation": False},
    "ud_las_no_punct": {"subtypes": False, "punctuation": False},
}
_SPAN_F1S = ("span_f1", "strict_span_f1")
CLUSTER_F1S = {"muc": tallies.links, "b_cubed": tallies.mentions}
_LABEL_F1S = ("micro_f1", "macro_f1")
NAMES = (*_SHARES, "uas_no_punct", *_ATTACHMENTS, *_SPAN_F1S, *CLUSTER_F1S, *_LABEL_F1S)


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


def beside_gold(variable: Var, gold: Any, *tables: Any) -> list[tuple[Any, ...]]:
    """For each entry of an example whose gold is known: that, and the entry in each other table."""
    rows = [(gold, *tables)]
    for _ in variable.index.binders:
        rows = [inner for row in rows if row[0] is not None for inner in _opened(*row)]
    if variable.type.items:  # An answer has lists for tuples.
        rows = [frozen(list(row)) for row in rows]
    return [row for row in rows if row[0] is not None]


def _opened(gold: Any, *tables: Any) -> Iterator[tuple[Any, ...]]:
    if isinstance(gold, dict):
        return zip(gold.values(), *(map((table or {}).get, gold) for table in tables))
    return zip(gold, *(table or repeat(None) for table in tables))


def _fitting(program: Program, variable: Var, labels: set[Any]) -> list[str]:
    depth = len(variable.index.binders)
    if not depth:
        return ["accuracy", "macro_f1"] if variable.type.kind == "str" else ["accuracy"]
    if variable in _under(program, "tree"):
        return ["uas", "instance_accuracy"]
    if all(isinstance(label, bool) for label in labels):
        usual = ["micro_f1", *(["macro_f1"] if depth == 1 else []), "instance_accuracy"]
        return [*usual, *(CLUSTER_F1S if _links_clusters(program, variable) else ())]
    if _is_tagged(program, variable):
        if tags.spell_spans(labels):
            return ["span_f1", "accuracy", "instance_accuracy", "strict_span_f1"]
        example = min(show(label) for label in labels if not is_tag(label))
        message = (
            f"`{variable.name}` has no span F1, since labels such as {example} are no span tags"
        )
        warnings.warn(message, CCMWarning, stacklevel=2)
    elif depth == 1 and _are_tags(labels):
        return ["span_f1", "accuracy", "instance_accuracy"]
    if _head_of(program, variable):
        return ["las", "accuracy", "ud_las", "las_no_punct", "uas_no_punct"]
    return ["accuracy", "macro_f1", "instance_accuracy"]


def _is_tagged(program: Program, variable: Var) -> bool:
    return any(variable in tagging.variables for tagging in taggings(program))


def _are_tags(labels: set[Any]) -> bool:
    """Letters such as B and M, or b and s, may be other things, so they must make up a scheme."""
    own = {label for label in labels if not tags.is_special(label)}
    if not all(map(is_tag, own)) or not any(tags.read(x).role in ("B", "I") for x in own):
        return False
    is_doubtful = any(len(label) == 1 and label not in "BIOLUES" for label in own)
    return not is_doubtful or (len(own) > 1 and not tags.scheme_of(own).doubt)


def _links_clusters(program: Program, variable: Var) -> bool:
    """Whether its pairs are transitive, or are annotated only through a `gold` formula."""
    if why_not_pairs(variable):
        return False
    is_implied = any(variable in rule.formula.uses for rule in program.gold)
    return is_implied or variable in _under(with_clusters(program), "clusters")


def _under(program: Program, operator: str) -> Iterator[Var]:
    global_constraints = (each for rule in program.constraints for each in rule.globals)
    return (each.variable for each in global_constraints if each.operator == operator)


def _head_of(program: Program, variable: Var) -> Var | None:
    """The tree over the same index, whose arcs the variable labels."""

    def index(array: Var) -> list[object]:
        sets = (binder.set for binder in array.index.binders)
        return [each.declaration if isinstance(each, Named) else each.span.text for each in sets]

    heads = (head for head in _under(program, "tree") if head is not variable)
    return next((head for head in heads if index(head) == index(variable)), None)


def _labels_of(program: Program, head: Var) -> Var | None:
    """The first array of labels over a tree's index."""
    labels = (v for v in program.variables if v.type.kind in ("str", "any"))
    return next((v for v in labels if _head_of(program, v) is head), None)


def tally(
    program: Program,
    variable: Var,
    metric: str,
    gold: Columns,
    predicted: Columns,
    ignore: Collection[Any] = (),
    scheme: str | None = None,
) -> Tally:
    """The counts whose `f1` is a metric of one variable.

    `ignore` has the negative labels of F1, and `scheme` is that of the predicted tags.
    """
    pair = gold[variable.name], predicted[variable.name]
    if metric in _SHARES:
        return _SHARES[metric](*pair)
    if metric in _SPAN_F1S:
        truth, guess = map(_without_strays, pair) if _is_tagged(program, variable) else pair
        return tallies.spans(truth, guess, None, metric != "span_f1", scheme)
    if metric in CLUSTER_F1S:
        return CLUSTER_F1S[metric](*pair)
    if metric in _LABEL_F1S:
        # The labels of Booleans are their positions, which `ignore` does not name.
        negatives = () if variable.type.kind == "bool" else ignore
        return tallies.classes(*pair, negatives, is_macro=metric == "macro_f1")
    head = variable if variable in _under(program, "tree") else _head_of(program, variable)
    relation = _labels_of(program, variable) if head is variable else variable
    if head is None or relation is None:
        raise DataError(
            f"`{metric}` needs a `tree` and its labels over the index of `{variable.name}`"
        )
    heads = gold[head.name], predicted[head.name]
    if metric == "uas_no_punct":
        return tallies.attachments(
            *heads, gold[relation.name], gold[relation.name], punctuation=False
        )
    relations = gold[relation.name], predicted[relation.name]
    return tallies.attachments(*heads, *relations, **_ATTACHMENTS[metric])


def _without_strays(sentences: list[Any]) -> list[Any]:
    """A label that is no span tag among others that are is outside every span, as for the rule."""
    labels = {label for own in sentences for label in entries(own or [])} - {None}
    are_tags = tags.spell_spans(labels) and not tags.are_plain(labels | {"O"})
    strays = {label: "O" for label in labels if are_tags and not is_tag(label)}
    return [own and [strays.get(label, label) for label in entries(own)] for own in sentences]
