"""How well answers' probabilities tell whether they are right: calibration, and coverage."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import LimitError
from ccm.ground.problem import Problem
from ccm.inference import costs, pipeline
from ccm.inference.marginals import expectations
from ccm.inference.outcome import Outcome
from ccm.inference.sampling import COLLAPSE
from ccm.inference.sums import Expectations, sum_out
from ccm.learn.evaluation.evaluator import Evaluator
from ccm.learn.evaluation.measures import beside_gold

_BINS = 10
_COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
_WORK_FOR_ALL, _WORK_FOR_A_CELL = 5e8, 500
"""What cheap marginals may cost, in the core's estimated nanoseconds."""


class Reliability:
    """Gathers, chunk by chunk, each decision's probability and whether it is right.

    It takes only the examples whose marginals are exact and cheap, unless `is_thorough`.
    """

    def __init__(self, evaluator: Evaluator, is_thorough: bool, seconds: float) -> None:
        self._evaluator, self._is_thorough, self._seconds = evaluator, is_thorough, seconds
        self._marks: dict[str, list[Array]] = {v.name: [] for v, _ in evaluator.chosen}
        """Rows of a probability, and 1 if that decision is right."""
        self._whole: list[tuple[float, bool]] = []
        self._counts = {"examples": 0, "sampled": 0, "left_out": 0}

    def add(self, problem: Problem, best: Outcome, answers: Sequence[dict[str, Any]]) -> None:
        """Count a chunk, whose answers are the last of `answers`."""
        is_solved = is_usable = best.objective > -math.inf
        found = self._marginals(problem) if self._marks and is_solved.any() else None
        if found:
            is_usable = is_solved & np.isfinite(found.log_z)
            for sample in found.samples:
                is_usable[sample.part.instance] &= sample.error <= COLLAPSE
            self._counts["examples"] += int(is_usable.sum())
            self._counts["sampled"] += int((is_usable & ~found.exact).sum())
            self._mark(problem, best, answers, found, is_usable.nonzero()[0].tolist())
        self._counts["left_out"] += int(is_solved.sum() - (is_usable.sum() if found else 0))

    def _marginals(self, problem: Problem) -> Expectations | None:
        if not self._is_thorough and (problem.lazy or not costs.suits_the_decoders(problem)):
            return None
        try:
            values = problem.domains.size.sum(dtype=float)
            problem.domains.limits.require("max_cells", values, "the table of marginals")
            problem = pipeline.narrowed(problem, seconds=self._seconds)[0]
            if self._is_thorough:
                return expectations(problem)
            share = _WORK_FOR_ALL / len(self._evaluator.examples)
            cells = (problem.cells + values) / problem.instances
            return sum_out(problem, most_work=share + _WORK_FOR_A_CELL * cells)
        except LimitError:
            if self._is_thorough:
                raise
            return None

    def _mark(
        self,
        problem: Problem,
        best: Outcome,
        answers: Sequence[dict[str, Any]],
        found: Expectations,
        usable: list[int],
    ) -> None:
        chances = found.options[ragged.starts(problem.domains.size) + best.choice]
        first = len(answers) - problem.instances
        known, right = np.zeros((2, problem.instances))
        for variable, array in problem.variables.items() if usable else ():
            if (name := variable.name) not in self._marks:
                continue
            tables, gold = array.nested(chances[array.ids].tolist()), self._evaluator.gold[name]
            for k in usable:
                rows = beside_gold(variable, gold[first + k], answers[first + k][name], tables[k])
                pairs = [(p, truth == guess) for truth, guess, p in rows if p is not None]
                self._marks[name].append(marks := np.array(pairs, float).reshape(-1, 2))
                known[k] += len(marks)
                right[k] += marks[:, 1].sum()
        # A whole answer can be judged only where no variable is latent.
        owners = problem.domains.instance[~problem.domains.is_outside]
        is_judged = (known > 0) & (known == np.bincount(owners, minlength=problem.instances))
        for k in compress(usable, is_judged[usable]):
            chance = math.exp(min(best.objective[k] - found.log_z[k], 0))
            self._whole.append((chance, right[k] == known[k]))

    def summary(self) -> dict[str, Any]:
        """As the report has it."""
        marks = {name: np.concatenate(own) for name, own in self._marks.items() if own}
        variables = {name: _figures(*own.T) for name, own in marks.items() if len(own)}
        whole = {"answers": _figures(*np.array(self._whole).T)} if self._whole else {}
        return {**self._counts, "variables": variables, **whole} if self._marks else {}


def _figures(chances: Array, right: Array) -> dict[str, Any]:
    chances = chances.clip(0, 1).round(12)  # Or rounding errors would order equal ones.
    bins = np.minimum((chances * _BINS).astype(np.intp), _BINS - 1)
    counts, claimed, found = (np.bincount(bins, each, _BINS) for each in (None, chances, right))
    return {
        "count": len(chances),
        "probability": float(chances.mean()),
        "accuracy": float(right.mean()),
        "ece": float(abs(claimed - found).sum() / len(chances)),
        "brier": float(((chances - right) ** 2).mean()),
        "bins": [
            {
                "range": [k / _BINS, (k + 1) / _BINS],
                "count": int(counts[k]),
                "probability": float(claimed[k] / counts[k]),
                "accuracy": float(found[k] / counts[k]),
            }
            for k in counts.nonzero()[0].tolist()
        ],
        "coverage": _coverage(chances, right),
    }


def _coverage(chances: Array, right: Array) -> list[dict[str, float]]:
    """The accuracy of the surest share. Decisions that are equally sure are left out evenly."""
    levels, groups = np.unique(-chances, return_inverse=True)
    kept, correct = (np.append(0, np.bincount(groups, each).cumsum()) for each in (None, right))
    return [
        {
            "coverage": share,
            "threshold": float(-levels[kept.searchsorted(size) - 1]),
            "accuracy": float(np.interp(size, kept, correct) / size),
        }
        for share in _COVERAGES
        if (size := round(share * len(chances), 6))
    ]
