"""What a meso's predictions mean: domains for variables, and rewards."""

from typing import NamedTuple

from ccm.language.check.program import Aggregate, Call, Entry, Var
from judge import forms
from judge.operators import equal


class Member(NamedTuple):
    """An expression after `on`, where it stands."""

    expr: object
    env: dict


class Prediction(NamedTuple):
    values: tuple
    confidence: float


def members(interpreter, meso, env):
    """The members at one index, with generators opened, and None for each that is left out."""
    opened = []
    for expr in meso.members:
        if isinstance(expr, Aggregate) and expr.operator == "list":
            opened += [Member(expr.body, at) for at in interpreter.groundings(expr.loop, env)]
        else:
            opened.append(Member(expr, env))
    return [None if _reads_no_entry(interpreter, *member) else member for member in opened]


def domains(interpreter):
    """The values left to each cell that some meso shrinks."""
    allowed = {}
    for meso, env, present, predictions in _indices(interpreter):
        keep = interpreter.option(meso.keep, env, [])
        for prediction in _top(predictions, meso.domains, meso.ties):
            for member, value in zip(present, prediction.values):
                if cell := _cell(interpreter, *member):
                    allowed.setdefault(cell, set()).update([value, *keep])
    return allowed


def rewards(interpreter):
    """Triples of members, the values that they must match, and the amount that this earns."""
    for meso, env, present, predictions in _indices(interpreter):
        top = _top(predictions, meso.constraints, meso.ties)
        if meso.parts is False:
            runs = [(0, *prediction) for prediction in top]
        else:
            runs = _runs(top, predictions, meso.parts)
        ignore = interpreter.option(meso.ignore, env, [])
        weight = interpreter.option(meso.weight, env, 1)
        for start, values, confidence in runs:
            if not all(value in ignore for value in values):
                yield present[start : start + len(values)], values, weight * confidence


def match(interpreter, run, values, assignment):
    found = [interpreter.value(expr, env | assignment) for expr, env in run]
    return all(map(equal, found, values))


def _indices(interpreter):
    """For each index of each meso, the members that are present and the sorted predictions."""
    for meso in interpreter.program.mesos:
        if meso.optional and interpreter.data.get(meso.name) is None:
            continue
        for key, env in interpreter.entries(meso).items():
            listed = members(interpreter, meso, env)
            predictions = []
            for given, confidence in interpreter.given(meso, key):
                values = forms.from_json(given)
                if not (isinstance(values, tuple) and len(values) == len(listed)):
                    values = (values,)
                kept = tuple(value for member, value in zip(listed, values) if member)
                predictions.append(Prediction(kept, confidence))
            predictions.sort(key=lambda prediction: -prediction.confidence)
            yield meso, env, [member for member in listed if member], predictions


def _top(predictions, k, ties):
    top = predictions[:k]
    if ties and top:
        return [each for each in predictions if each.confidence >= top[-1].confidence]
    return top


def _runs(top, predictions, lengths):
    """Each distinct run of the top predictions, with the confidence of all that agree on it."""
    distinct = dict.fromkeys(
        (start, end, values[start:end])
        for values, _ in top
        for start in range(len(values))
        for end in range(start + 1, len(values) + 1)
        if lengths is True or end - start in lengths
    )
    return [
        (start, run, sum(each.confidence for each in predictions if each.values[start:end] == run))
        for start, end, run in distinct
    ]


def _cell(interpreter, expr, env):
    """The cell that `expr` is, if it is a variable at a constant index."""
    if not (isinstance(expr, Entry) and isinstance(expr.declaration, Var)):
        return None
    if not all(index.is_constant for index in expr.indices):
        return None
    return expr.declaration, tuple(interpreter.value(index, env) for index in expr.indices)


def _reads_no_entry(interpreter, expr, env):
    if cell := _cell(interpreter, expr, env):
        return cell[1] not in interpreter.entries(cell[0])
    return any(_reads_no_entry(interpreter, *part) for part in _unskipped(interpreter, expr, env))


def _unskipped(interpreter, expr, env):
    """The parts of `expr` that no constant guard skips."""
    match expr:
        case Aggregate():
            for inner in interpreter.groundings(expr.loop, env):
                yield from ((part, inner) for part in (expr.guard, expr.body) if part)
        case Call(operator="if", arguments=(condition, then, otherwise)) if condition.is_constant:
            yield then if interpreter.value(condition, env) else otherwise, env
        case Call(operator="and" | "or"):
            for part in expr.arguments:
                if part.is_constant and interpreter.value(part, env) == (expr.operator == "or"):
                    return
                yield part, env
        case _:
            yield from ((part, env) for part in expr.children)
