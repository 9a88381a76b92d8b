"""Which rules help: the answers without each rule in turn, beside those with all of them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ccm.data.ragged import Array
from ccm.data.tallies import Tally
from ccm.errors import counted
from ccm.ground.problem import Problem
from ccm.inference import pipeline
from ccm.inference.evaluation import evaluate
from ccm.inference.outcome import Outcome, tolerance
from ccm.language.check.program import Constraint, Var
from ccm.learn import problems
from ccm.learn.broken_gold import is_most, likely_cause
from ccm.learn.evaluation.evaluator import Evaluator
from ccm.learn.evaluation.measures import beside_gold

_RESAMPLES = 1000
_FEWEST_CHANGES = 4
"""With fewer changed examples, only a tiny corpus gives an interval that leaves out 0."""
_Values = dict[str, Any]


class Ablation:
    """Gathers, chunk by chunk, the answers that change without each rule.

    It measures each variable's main metric, or with `every_metric` all of the evaluator's.
    """

    def __init__(
        self, evaluator: Evaluator, solver: str, seconds: float, every_metric: bool
    ) -> None:
        self._evaluator, self._solver, self._seconds = evaluator, solver, seconds
        main = dict(reversed(evaluator.chosen))
        self._metrics = [(v, m) for v, m in evaluator.chosen if every_metric or main[v] == m]
        self._rules = {rule.title: rule for rule in evaluator.context.program.constraints}
        self._changed: dict[str, dict[int, _Values]] = {title: {} for title in self._rules}
        self._unproved = dict.fromkeys(self._rules, 0)
        self._examples = 0

    def add(self, problem: Problem, best: Outcome) -> None:
        """Solve the next chunk without each rule."""
        for title, changed in self._changed.items():
            less = problems.without(problem, title)
            less, is_proved = pipeline.narrowed(less, self._solver, self._seconds)
            found, usual = (
                pipeline.solve(less, self._solver, self._seconds),
                evaluate(less, best.choice),
            )
            self._unproved[title] += int((~(is_proved & found.is_proved)).sum())
            # An answer that is still among the best stays, so that no tie counts as a change.
            worth = np.where(best.objective > -math.inf, usual.objective, -math.inf)
            if len(better := (found.objective > worth + tolerance(worth)).nonzero()[0].tolist()):
                answers = less.decode(found.choice)
                changed.update((self._examples + number, answers[number]) for number in better)
        self._examples += problem.instances

    def summary(self, answers: Sequence[_Values]) -> dict[str, dict[str, Any]]:
        """By rule, as the report has it. `answers` are those with all rules."""
        usual = [self._evaluator.tally(*each, answers) for each in self._metrics]
        draws = [_resampled(tally, len(answers)) for tally in usual]
        report = {}
        for title, changed in self._changed.items():
            others = [changed.get(number, own) for number, own in enumerate(answers)]
            metrics: dict[str, dict[str, Any]] = {}
            for (variable, metric), tally, drawn in zip(self._metrics, usual, draws):
                other = self._evaluator.tally(variable, metric, others) if changed else tally
                gains = drawn - (_resampled(other, len(answers)) if changed else drawn)
                metrics.setdefault(variable.name, {})[metric] = {
                    "with": tally.f1,
                    "without": other.f1,
                    "gain": tally.f1 - other.f1,
                    "interval": np.quantile(gains, [0.025, 0.975]).tolist(),
                }
            marks = [
                (with_rule == gold, without == gold)
                for number, own in changed.items()
                for variable in self._evaluator.context.program.variables
                for gold, with_rule, without in self._beside(variable, number, answers[number], own)
            ]
            found = {
                "gold_violations": self._evaluator.violations[title],
                "gold_examples": self._evaluator.breaking[title],
                "changed_examples": len(changed),
                "mended": marks.count((True, False)),
                "spoiled": marks.count((False, True)),
                "unproved": self._unproved[title],
                "metrics": metrics,
            }
            report[title] = found | {"advice": self._advice(self._rules[title], metrics)}
        return report

    def _beside(self, variable: Var, number: int, *answers: _Values) -> list[tuple[Any, ...]]:
        gold = self._evaluator.gold[variable.name][number]
        return beside_gold(variable, gold, *(each.get(variable.name) for each in answers))

    def _advice(self, rule: Constraint, metrics: dict[str, dict[str, Any]]) -> str | None:
        evaluator, breaking = self._evaluator, self._evaluator.breaking[rule.title]
        intervals = [each["interval"] for own in metrics.values() for each in own.values()]
        if len(self._changed[rule.title]) < _FEWEST_CHANGES:
            intervals = []
        helps, hurts = any(low > 0 for low, _ in intervals), any(high < 0 for _, high in intervals)
        if breaking and not rule.is_soft:
            fact = f"the gold breaks it in {breaking:,} of {counted(self._examples, 'example')}"
            if is_most(breaking, self._examples):
                program = evaluator.context.program
                return f"{fact}; {likely_cause(program, evaluator.examples, rule.title)}"
            if rule.globals:
                action = "keep it, since it helps" if helps else "check the gold, or remove it"
                return f"{fact}, but `{rule.globals[0].operator}` can only be hard; {action}"
            action = "soften it" if rule.name else "name it and soften it"
            return f"{fact}; {action} with `penalty learned`"
        if hurts and not helps:
            is_fixed = rule.penalty is not None and not rule.learned and rule.priority is None
            return f"it makes the answers worse; {'lower its penalty or ' * is_fixed}remove it"
        return None


def _resampled(tally: Tally, size: int) -> Array:
    """The metric in each bootstrap sample. The samples are always the same, so results pair up."""
    random = np.random.default_rng(0)
    counts = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES)
    )
    return np.array([tally.total(weights)[2] for weights in counts])
