"""The value of an expression.

An environment, `env`, maps each binder to its current member and each cell, a pair of a variable
and a tuple of indices, to its value.
"""

import re

from ccm.language.check.program import (
    Aggregate,
    Bound,
    Call,
    Entry,
    External,
    Global,
    Input,
    Literal,
    Meso,
    Named,
    Score,
)
from ccm.language.check.types import REAL
from judge import forms, structures
from judge.operators import OPERATORS

_OVER_VALUES = {"sum": "+", "set": "members"}


class Interpreter:
    """Evaluates the expressions of one program on one instance's data."""

    def __init__(self, program, data, functions=None):
        self.program = program
        self.data = data
        self.functions = functions or {}
        self._sets = {}
        self._entries = {}
        self._constants = {}

    def value(self, expr, env):
        kind = type(expr)
        if kind is Bound:
            return env[expr.binder]
        if kind is Literal:
            return expr.value
        if not expr.is_constant:
            return _EVALUATORS[kind](self, expr, env)
        # Each assignment asks for the same constants again. The text tells 1 from true and 1.0.
        key = expr, repr([env.get(used) for used in expr.uses])
        if key not in self._constants:
            self._constants[key] = _EVALUATORS[kind](self, expr, env)
        return self._constants[key]

    def option(self, expr, env, absent):
        """The value of an expression that the model may leave out."""
        return absent if expr is None else self.value(expr, env)

    def groundings(self, loop, env, depth=0):
        """`env`, extended in each way that the loop allows."""
        if depth == len(loop.binders):
            yield env
            return
        binder = loop.binders[depth]
        for member in self.value(binder.set, env):
            inner = {**env, binder: member}
            if all(self.value(condition, inner) for condition in loop.filters[depth]):
                yield from self.groundings(loop, inner, depth + 1)

    def guarded(self, aggregate, env):
        """The groundings of an aggregate where its whole `where` holds."""
        for inner in self.groundings(aggregate.loop, env):
            if self.option(aggregate.guard, inner, True):
                yield inner

    def axes(self, declaration):
        return [self.value(binder.set, {}) for binder in declaration.index.binders]

    def entries(self, declaration):
        """Each tuple of indices where an array has an entry, with the environment there."""
        if declaration not in self._entries:
            self._entries[declaration] = {
                tuple(env[binder] for binder in declaration.index.binders): env
                for env in self.groundings(declaration.index, {})
            }
        return self._entries[declaration]

    def given(self, declaration, key):
        """What the data holds for an array at a tuple of indices, or None."""
        return forms.look_up(self.data.get(declaration.name), self.axes(declaration), key)

    def members(self, declared):
        if declared not in self._sets:
            self._sets[declared] = self._read_set(declared)
        return self._sets[declared]

    def _read_set(self, declared):
        if declared.definition:
            return self.value(declared.definition, {})
        if declared.name not in self.data:
            return self._read_off(declared)
        given = self.data[declared.name]
        return list(range(given) if isinstance(given, int) else map(forms.from_json, given))

    def _read_off(self, declared):
        for array in self.program.declarations.values():
            if not (isinstance(array, Input | Score | Meso) and array.name in self.data):
                continue
            for depth, binder in enumerate(array.index.binders):
                if isinstance(binder.set, Named) and binder.set.declaration is declared:
                    rows = forms.level(self.data[array.name], depth)
                    if rows and isinstance(rows[0], dict):
                        return list(dict.fromkeys(key for row in rows for key in row))
                    return list(range(len(rows[0]) if rows else 0))
        raise LookupError(f"the data does not give {declared.name}")

    def _entry(self, expr, env):
        array, key = expr.declaration, tuple([self.value(index, env) for index in expr.indices])
        if key not in self.entries(array):
            if array.outside is None:
                raise LookupError(f"{array.name} has no entry at {key}")
            return array.outside.value
        if not isinstance(array, Input):
            return env[array, key]
        given = self.given(array, key)
        if given is not None:
            return forms.number(given) if array.type == REAL else forms.from_json(given)
        if array.default is None:
            raise LookupError(f"the data does not give {array.name} at {key}")
        return self.value(array.default, {})

    def _call(self, expr, env):
        operator, arguments = expr.operator, expr.arguments
        if operator == "if":
            condition, then, otherwise = arguments
            return self.value(then if self.value(condition, env) else otherwise, env)
        if operator == "and":
            return all(self.value(argument, env) for argument in arguments)
        if operator == "or":
            return any(self.value(argument, env) for argument in arguments)
        return OPERATORS[operator](*[self.value(argument, env) for argument in arguments])

    def _external(self, expr, env):
        arguments = [self.value(argument, env) for argument in expr.arguments]
        return self.functions[expr.declaration.name](*arguments)

    def _aggregate(self, expr, env):
        values = (self.value(expr.body, inner) for inner in self.guarded(expr, env))
        if expr.operator == "forall":
            return all(values)
        if expr.operator == "exists":
            return any(values)
        return OPERATORS[_OVER_VALUES.get(expr.operator, expr.operator)](*values)

    def _global(self, expr, env):
        if expr.operator == "clusters":
            pairs = {key: env[expr.variable, key] for key in self.entries(expr.variable)}
            return structures.is_clustering({k if k[1:] else k[0]: v for k, v in pairs.items()})
        array = {key[0]: env[expr.variable, key] for key in self.entries(expr.variable)}
        if expr.operator == "pattern":
            return structures.matches_pattern(array, self._pattern_text(expr))
        return {
            "tree": structures.is_tree,
            "projective": structures.is_projective,
            "circuit": structures.is_circuit,
        }[expr.operator](array)

    def _pattern_text(self, expr):
        """The program keeps only an automaton, so this reads the string, or its `def`, again."""
        written = re.fullmatch(r"[^,]*,\s*(.*?)\s*\)", expr.span.text)[1]
        while written in self.program.declarations:
            written = self.program.declarations[written].body.span.text
        return written[1:-1]


_EVALUATORS = {
    Call: Interpreter._call,
    Entry: Interpreter._entry,
    Named: lambda interpreter, expr, _env: interpreter.members(expr.declaration),
    Aggregate: Interpreter._aggregate,
    External: Interpreter._external,
    Global: Interpreter._global,
}
