"""Random data in the shapes that a model declares."""

import math
import random

from ccm.language.check.program import Input, Meso, Named, Score, Weight
from ccm.language.check.types import BOOL
from judge import forms, mesos
from judge.instance import Instance

ENTRIES = {
    "bool": (True, True, False),
    "int": (-2, -1, 0, 1, 2, 3),
    "real": (-1.5, -0.25, 0.0, 0.1, 0.2, 1 / 3, 0.7, math.sqrt(2)),
    "low": ("-inf", -math.inf, -1.25, 0.0, 0.5, 2.0),
    "high": (math.inf, math.inf, -0.5, 0.0, 1.0, 2.5),
    "str": ("B-x", "ax", "I-y", "O", "a", ""),
}


def make_data(text, sets, kinds, size, seed):
    """One instance. A declaration's data does not change when statements are added after it."""
    data = {name: make(random.Random(f"{seed} sets"), size) for name, make in sets.items()}
    instance = Instance(text, data)
    keyed = random.Random(f"{seed} form").random() < 0.6
    for name, declared in instance.program.declarations.items():
        rng = random.Random(f"{seed} {name}")
        if isinstance(declared, Weight):
            data[name] = rng.choice([2, 2, 0.25, 0, -1])
        elif isinstance(declared, Input) and name not in data:
            if declared.default is None or rng.random() < 0.8:
                data[name] = _input(instance, declared, kinds[name], rng, keyed)
        elif isinstance(declared, Score):
            data[name] = _score(instance, declared, rng, keyed)
        elif isinstance(declared, Meso):
            data[name] = _meso(instance, declared, rng, keyed)
    for rule in instance.program.constraints:
        if rule.learned:
            data[rule.name] = random.Random(f"{seed} {rule.name}").choice([-0.5, 0, 0.75, 2])
    if random.Random(f"{seed} read off").random() < 0.5:
        _leave_out_set(instance, data)
    return data


def _array(instance, declared, entry, keyed):
    entries = instance.entries(declared)
    return forms.nest(
        instance.axes(declared), lambda key: entry(entries[key]) if key in entries else None, keyed
    )


def _input(instance, declared, kind, rng, keyed):
    choices = instance.value(declared.values, {}) if declared.values else ENTRIES[kind]

    def entry(_env):
        missing = declared.default and declared.index.binders and rng.random() < 0.3
        return None if missing else rng.choice(choices)

    return _array(instance, declared, entry, keyed)


def _score(instance, score, rng, keyed):
    axes = [instance.value(axis.values, {}) for axis in score.axes]
    if [axis.values.type.member for axis in score.axes] == [BOOL] and rng.random() < 0.6:
        axes = []
    forbidden = rng.choice([0, 0, 0.1])
    digits = rng.choice([0, 2, 2, 6])  # Whole numbers make ties.
    # A table of nothing but nulls would not show whether it has a Boolean's axis.
    may_miss = score.default and axes

    def entry(_key):
        if may_miss and rng.random() < 0.15:
            return None
        if rng.random() < forbidden:
            return rng.choice(["-inf", -math.inf])
        return round(rng.uniform(-3, 3), digits)

    return _array(instance, score, lambda _env: forms.nest(axes, entry, keyed), keyed)


def _meso(instance, meso, rng, keyed):
    cells = instance.cells()

    def prediction(members):
        assignment = {cell: rng.choice(values) for cell, values in cells.items()}
        values = [
            member and instance.value(member.expr, member.env | assignment) for member in members
        ]
        bare = len(meso.members) == 1 and meso.members[0].type.is_value
        return [values[0] if bare else values, rng.choice([0.1, 0.25, 0.25, 0.4, 0.4, 0.7])]

    def predictions(env):
        members = mesos.members(instance, meso, env)
        return [prediction(members) for _ in range(rng.randint(1, 4))] if any(members) else []

    return _array(instance, meso, predictions, keyed)


def _leave_out_set(instance, data):
    """Drops the set that indexes the first array, if it can be read off that array."""
    for name, declared in instance.program.declarations.items():
        if isinstance(declared, Input | Score | Meso) and name in data and declared.index.binders:
            first = declared.index.binders[0].set
            if not (isinstance(first, Named) and first.declaration.name in data):
                return
            rows = data[name]
            if data[first.declaration.name] == (
                list(rows) if isinstance(rows, dict) else len(rows)
            ):
                del data[first.declaration.name]
            return
