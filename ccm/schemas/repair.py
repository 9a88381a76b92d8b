"""Repairing an answer to a schema, where a list counts as one field, and so does an object that
becomes null or stops being null.

Keeping a field earns a weight. Among repairs with equally few changes, small amounts then favour
changing later fields, fewer items of a list, and numbers by less.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from ccm.data.sets import Instance
from ccm.errors import closest
from ccm.explain.repair import Change, Reasons, Repair, nearest, rewarding, shown
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import variants
from ccm.language.check import operators
from ccm.language.check.program import Aggregate, Input, Literal, Loop, Program
from ccm.language.check.types import BOOL, INT, REAL
from ccm.schemas import classes
from ccm.schemas.fields import MISSING, Field
from ccm.schemas.form import Form, Parts, chosen_in


def repair(
    form: Form, context: Context, answer: Any, data: Instance | None, given: Values | None
) -> Repair:
    parts = form.finished(context, answer, data)
    known = {**context.bound, **parts.data}
    if isinstance(given, Mapping | None):
        given = {**dict.fromkeys(_unfillable(form, parts, known), False), **(given or {})}
    lists = tuple(each.name for each in form.variables if each.kind == "list")
    rewarded = variants.variant(context, "repair", partial(_with_whole_lists, lists))
    found = nearest(rewarded, parts.data | _rewards(form, parts), given)
    if found is None:
        reasons = Reasons(context, parts.data, _facts(form, parts.values, known))
        is_whole = len(parts.values) == len(form.variables)
        return reasons.failure(parts.values) if is_whole else Repair(None)
    idle = {each.name for each in form.idle(context, parts)} - (given or {}).keys()
    kept = {name: value for name, value in found.items() if name not in idle}
    repaired = form.joined(kept, known, parts.written)
    reasons = Reasons(context, parts.data, _facts(form, found, known), found)
    changes = _changes(form, parts, found, repaired, reasons, idle)
    return Repair(form.converted(repaired), tuple(changes), repaired)


def _unfillable(form: Form, parts: Parts, known: Instance) -> Iterator[str]:
    """The objects that must stay null, since they need text or a number that is not known."""
    for each in form.fields:
        is_needed = each.required and not each.nullable and each.default is MISSING
        is_lacking = not each.is_variable and is_needed and known.get(each.name) is None
        parent = form.named.get(each.parent or "")
        if is_lacking and parent and parent.is_variable and not parts.values.get(parent.name):
            yield parent.name


def _items_key(name: str) -> str:
    return f"<the items that {name} had>"


def _weight_key(name: str) -> str:
    return f"<the reward for keeping all of {name}>"


def _with_whole_lists(lists: tuple[str, ...], program: Program) -> Program:
    """With rewards for values, and one for each list that stays as it was."""
    inputs, terms = [], []
    for variable in (each for each in program.variables if each.name in lists):
        name, span, index = variable.name, variable.span, variable.index
        items = Input(_items_key(name), span, index, BOOL, None, None, Literal(span, BOOL, False))
        weight = Input(_weight_key(name), span, Loop(), REAL, None, None, Literal(span, INT, 0))
        is_same = operators.equivalence(variants.entry_of(variable), variants.entry_of(items), span)
        is_kept = Aggregate(span, BOOL, "forall", index, is_same)
        terms.append(operators.multiplication("*", variants.entry_of(weight), is_kept, span))
        inputs += [items, weight]
    return replace(variants.with_declarations(rewarding(program), inputs), terms=tuple(terms))


def _rewards(form: Form, parts: Parts) -> dict[str, Any]:
    count, values = len(form.variables), parts.values
    weights = {
        each: count + 1 + (count - number) / (2 * count)
        for number, each in enumerate(form.variables)
        if not each.parent or (values | parts.data).get(each.parent)
    }
    rewards: dict[str, Any] = {}
    for each in form.variables:
        old, weight = parts.written.get(each.name, MISSING), weights.get(each, 0.0)
        old = each.default if each not in weights and each.default is not MISSING else old
        weight *= each.name in values and each not in parts.wrong
        if each.kind == "list":
            items = old if isinstance(old, list) else []
            meant, step = [_meant(each, item) for item in items], 0.5 / len(each.labels)
            meant += chosen_in(each, old)[0]
            row: list[Any] = [[-step, 0.0] if x in meant else [0.0, -step] for x in each.labels]
            rewards[_items_key(each.name)] = values.get(each.name)
            rewards[_weight_key(each.name)] = weight
        elif each.kind == "object" and values.get(each.name):
            # Its fields lose their weights when it becomes null, and yet that is one change.
            inner = (other for other in weights if other.parent == each.name)
            row = [sum(weights[other] for other in inner if not _is_null(other, parts)), weight]
        else:
            row = _nearness(each, False if each.kind == "object" else old)
            if weight:
                row[each.labels.index(values[each.name])] += weight
        rewards[variants.reward_key(each.name)] = row
    return rewards


def _is_null(field: Field, parts: Parts) -> bool:
    if field.name not in parts.values or field in parts.wrong:
        return False
    value = parts.values[field.name]
    if field.kind == "list":
        return not chosen_in(field, value)[0]
    return not value if field.kind == "object" else field.option(value) is None


def _meant(field: Field, value: Any) -> Any:
    """The label of that value, or of the option that it seems to misspell."""
    if (label := field.find(value)) is not MISSING or value is MISSING:
        return label
    by_text = {str(option): label for option, label in zip(field.options, field.labels)}
    return by_text.get(closest(str(value), by_text) or "", MISSING)


def _nearness(field: Field, old: Any) -> list[float]:
    """From -1/2 to 0 for each option."""
    numbers = [option for option in field.options if type(option) in (int, float)]
    if type(old) in (int, float) and len(numbers) > 1 and old == old:
        low, high = min(numbers), max(numbers)
        old = min(max(old, low), high)
        distances = {number: abs(number - old) / (high - low) for number in numbers}
        return [-distances.get(option, 1) / 2 for option in field.options]
    meant = _meant(field, old)
    return [0.0 if label == meant else -0.5 * (meant is not MISSING) for label in field.labels]


def _facts(form: Form, values: Values, known: Instance) -> dict[str, tuple[str, Any]]:
    facts = {}
    for each in form.fields:
        value = (
            values.get(each.name, MISSING) if each.is_variable else known.get(each.name, MISSING)
        )
        if value is MISSING and not each.is_variable:
            value = None if each.nullable and each.default is MISSING else each.default
        if value is MISSING or (each.kind == "object" and value):
            continue
        if each.kind == "list":
            value = list(map(each.option, chosen_in(each, value)[0]))
        elif each.options and value is not None:
            value = None if each.kind == "object" else each.option(value)
        facts[each.name] = each.title, value
    return facts


def _changes(
    form: Form, parts: Parts, found: Values, repaired: Any, reasons: Reasons, idle: set[str]
) -> Iterator[Change]:
    old, covered = parts.values, set(idle)
    for each in form.variables:
        name, title = each.name, each.title
        if name in covered or (old.get(name, MISSING) == found[name] and each not in parts.wrong):
            continue
        inner = [f.name for f in form.variables if f.path[: len(each.path)] == each.path]
        covered.update(inner)
        new = _at(repaired, each.path)
        if name not in parts.written:
            yield Change(title, None, new, (), f"Set {title}, which is missing, to {shown(new)}.")
        elif each in parts.wrong:
            was = parts.written[name]
            text = f"Change {title} from {shown(was)} to {shown(new)}, since it must be "
            yield Change(title, was, new, (), f"{text}{each.wanted}.")
        else:
            undone = {**found, **{other: old[other] for other in inner if other in old}}
            was = classes.plain(parts.objects.get(name, parts.written[name]))
            yield reasons.change(title, was, new, undone)


def _at(answer: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        answer = answer and answer.get(key)
    return answer
