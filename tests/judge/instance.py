"""One model with one instance's data: which assignments it allows, and what each is worth."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import product

from ccm.language.check.program import Aggregate, Call, Global
from ccm.language.check.statements import check_program
from ccm.language.check.types import BOOL
from ccm.language.source import Source
from ccm.limits import Limits
from judge import forms, mesos
from judge.interpreter import Interpreter
from judge.operators import add, times


@dataclass(frozen=True)
class Solution:
    """An assignment in the form of a result. `objective` is given whether or not it is feasible."""

    values: dict
    objective: float
    violations: dict
    feasible: bool
    costs: Counter = field(default_factory=Counter, compare=False)
    """At each priority. That of relaxed rules is inf."""


@lru_cache(maxsize=4)
def _checked(text):
    return check_program([Source(text)], Limits())


class Instance(Interpreter):
    """An assignment is a dict from each cell to its value."""

    def __init__(self, text, data, functions=None):
        super().__init__(_checked(text), data, functions)

    def cells(self):
        """Each cell, with its declared set."""
        return {
            (variable, key): self.value(variable.values, {})
            for variable in self.program.variables
            for key in self.entries(variable)
        }

    def assignments(self):
        cells = self.cells()
        return (dict(zip(cells, values)) for values in product(*cells.values()))

    def allows(self, assignment):
        return self.obeys_rules(assignment) and self.gain(assignment) > -math.inf

    def gain(self, assignment):
        return self._gain(assignment, self._violations(assignment))

    def solution(self, assignment, obeys_rules=False):
        """`obeys_rules` says that the caller has found so already."""
        violations = list(self._violations(assignment))
        gain = self._gain(assignment, violations)
        return Solution(
            values={each.name: self._array(each, assignment) for each in self.program.variables},
            objective=float(-gain if self.program.minimize else gain),
            violations=dict(Counter(rule.name for rule, _ in violations if rule.name)),
            feasible=gain > -math.inf and (obeys_rules or self.obeys_rules(assignment)),
            costs=self._costs(violations),
        )

    def relaxed_solution(self, assignment):
        """With the hard rules that it breaks counted; None if it breaks what is never relaxed."""
        soft = list(self._violations(assignment))
        broken = [rule for rule, env in soft if self._penalty(rule, env) == math.inf]
        soft = [(rule, env) for rule, env in soft if self._penalty(rule, env) < math.inf]
        for rule in (each for each in self.program.constraints if not each.is_soft):
            is_conjunction = isinstance(rule.formula, Call) and rule.formula.operator == "and"
            parts = rule.formula.arguments if is_conjunction else [rule.formula]
            if not all(self.value(p, assignment) for p in parts if isinstance(p, Global)):
                return None
            broken += [rule for _ in self._broken(rule.formula, assignment)]
        gain = self._gain(assignment, soft)
        if gain == -math.inf or not self._is_in_domains(assignment):
            return None
        named = [*(rule.name for rule, _ in soft if rule.name), *(rule.title for rule in broken)]
        return replace(
            self.solution(assignment, obeys_rules=True),
            objective=float(-gain if self.program.minimize else gain),
            violations=dict(Counter(named)),
            costs=Counter({**self._costs(soft), math.inf: len(broken)}),
        )

    def _costs(self, violations):
        costs = Counter()
        for rule, env in violations:
            if rule.priority is not None:
                costs[rule.priority] += self._cost(rule, env)
        return costs

    def _penalty(self, rule, env):
        given = self.data.get(rule.name) if rule.learned else None
        written = rule.penalty or rule.default
        return forms.number(self.value(written, env) if given is None else given)

    def _cost(self, rule, env):
        """Of a violated grounding."""
        if rule.clauses[0].distance is None:
            return self._penalty(rule, env)
        comparison = rule.formula
        while isinstance(comparison, Aggregate) or comparison.operator == "or":
            comparison = comparison.children[-1]
        left, right = (self.value(side, env) for side in comparison.arguments)
        return times(self._penalty(rule, env), abs(left - right))

    def _array(self, variable, assignment):
        return forms.nest(
            self.axes(variable), lambda key: forms.to_json(assignment.get((variable, key)))
        )

    @cached_property
    def _domains(self):
        return mesos.domains(self)

    @cached_property
    def _rewards(self):
        return list(mesos.rewards(self))

    @cached_property
    def _log_odds(self):
        return set(filter(self._is_log_odds, self.program.scores))

    def obeys_rules(self, assignment):
        hard = [rule.formula for rule in self.program.constraints if not rule.is_soft]
        return self._is_in_domains(assignment) and all(self.value(f, assignment) for f in hard)

    def _is_in_domains(self, assignment):
        return all(assignment[cell] in values for cell, values in self._domains.items())

    def _gain(self, assignment, violations):
        """The objective with higher as better, so negated under `minimize`."""
        sign = -1 if self.program.minimize else 1
        terms = [sign * self.value(term, assignment) for term in self.program.terms]
        scores = [
            self._score(score, key, env)
            for score in self.program.scores
            for key, at in self.entries(score).items()
            for env in self.groundings(score.repeat, at | assignment)
        ]
        rewards = [
            amount
            for run, values, amount in self._rewards
            if mesos.match(self, run, values, assignment)
        ]
        costs = [(rule, self._cost(rule, env)) for rule, env in violations]
        penalties = [-cost for rule, cost in costs if rule.priority is None or cost == math.inf]
        return add(*terms, *scores, *rewards, *penalties)

    def _score(self, score, key, env):
        axes = [self.value(axis.values, {}) for axis in score.axes]
        selected = [self.value(axis.expr, env) for axis in score.axes]
        if not all(value in axis for value, axis in zip(selected, axes)):
            return 0
        entry = self.given(score, key)
        if score not in self._log_odds:
            entry = forms.look_up(entry, axes, selected)
        elif not selected[0]:
            return 0
        entry = self.value(score.default, {}) if entry is None else forms.number(entry)
        return entry if entry == -math.inf else times(self.option(score.weight, env, 1), entry)

    def _is_log_odds(self, score):
        """Whether the data leaves out the axis of a score on one Boolean."""
        if [axis.values.type.member for axis in score.axes] != [BOOL]:
            return False
        entries = forms.level(self.data.get(score.name), len(score.index.binders))
        return not any(isinstance(entry, list | tuple | dict) for entry in entries)

    def _violations(self, assignment):
        """Each soft constraint with the environment of each grounding that it breaks."""
        for rule in self.program.constraints:
            if rule.is_soft:
                yield from ((rule, env) for env in self._broken(rule.formula, assignment))

    def _broken(self, formula, env):
        if isinstance(formula, Aggregate) and formula.operator == "forall":
            for inner in self.guarded(formula, env):
                yield from self._broken(formula.body, inner)
        elif not self.value(formula, env):
            yield env
