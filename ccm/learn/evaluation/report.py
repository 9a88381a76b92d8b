"""Evaluation against gold: metrics and violations, without the constraints and with them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ccm.data.options import require_flag
from ccm.data.ragged import Array
from ccm.data.schemes import openings
from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError
from ccm.ground.build import start_template
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.ground.pairs import entries
from ccm.ground.problem import Problem
from ccm.inference import batch, pipeline
from ccm.inference import stages as staged
from ccm.inference.outcome import Outcome
from ccm.inference.request import Request
from ccm.learn import problems
from ccm.learn.evaluation import decisions
from ccm.learn.evaluation.ablation import Ablation
from ccm.learn.evaluation.evaluator import Evaluator, best_answers, with_all_labels
from ccm.learn.evaluation.mesos import MesoAnalysis
from ccm.learn.evaluation.reliability import Reliability
from ccm.learn.examples import in_chunks, read_examples
from ccm.learn.gold import Gold, ground_rules, read_gold, violations
from ccm.learn.learned import learned_tables
from ccm.learn.tagging import taggings
from ccm.learn.task import Listener, Progress
from ccm.result import Result

Judge = Callable[[Sequence[Instance], Sequence[Result]], float]
"""A metric of whole answers, from the examples and their results."""


@dataclass(frozen=True)
class Report:
    """Results side by side: the innermost keys are `unconstrained`, `constrained` and `gold`.

    With `stages` there is also `pipeline`.
    """

    examples: int
    metrics: dict[str, dict[str, dict[str, float]]]
    """By variable and metric, between 0 and 1. An example with no answer counts as wrong.

    Where mesos shrink domains, `oracle` and `saboteur` are the best and the worst values in them.
    They disregard constraints, and are only a guide for span F1.
    """
    violations: dict[str, dict[str, int]]
    """By rule, its violated groundings. The `gold` formulas count as one rule."""
    statuses: dict[str, int]
    """How many examples ended in each status, with the constraints."""
    base_accuracy: dict[str, float] = field(default_factory=dict)
    """By meso, the share of its first predictions that are wholly right."""
    search_space: dict[str, float] = field(default_factory=dict)
    """The mean log10 of an example's number of assignments, as `declared` and as `shrunk`."""
    calibration: dict[str, Any] = field(default_factory=dict)
    """How well the answers' probabilities tell whether they are right.

    Each of `variables`, and whole `answers`, has a `count`, mean `probability`, `accuracy`, `brier`
    score, `ece` and its ten `bins`. Its `coverage` has the `accuracy` and the `threshold` of each
    share that stays when the least sure are left out. `examples` counts those that were taken,
    `sampled` the inexact ones, and `left_out` the others that have an answer.
    """
    ablation: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By rule, what changes without it, with nothing retrained.

    The gold breaks it in `gold_examples`, `gold_violations` times. Without it, `changed_examples`
    have a better objective, and `unproved` no proved optimum. `mended` and `spoiled` count the
    decisions that are right only with it, and only without it. Each of `metrics` has `with`,
    `without`, `gain` and its 95% `interval`. `advice` is a sentence, or None.
    """

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON has it, without the fields that do not apply."""
        optional = ("base_accuracy", "search_space", "calibration", "ablation")
        return {key: value for key, value in asdict(self).items() if value or key not in optional}


class _Solved(NamedTuple):
    problem: Problem
    rules: Problem
    """The problem with the `gold` formulas as rules too."""
    unconstrained: Outcome
    constrained: Outcome
    in_stages: Outcome | None
    gold: Gold | None
    grounder: Grounder


class _Answers:
    """The answers with the constraints, or those without, and the rules that they violate."""

    def __init__(self) -> None:
        self.answers: list[dict[str, Any]] = []
        self.objectives: list[float] = []
        self.violations: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()

    def add(self, rules: Problem, outcome: Outcome) -> None:
        solved: Array = outcome.objective > -math.inf
        self.answers += [v if ok else {} for v, ok in zip(rules.decode(outcome.choice), solved)]
        for rule, counts in violations(rules, outcome.choice).items():
            self.violations[rule] += np.sum(counts[solved])
        self.statuses.update(outcome.statuses())
        self.objectives += (outcome.objective * (-1 if rules.program.minimize else 1)).tolist()

    def results(self) -> list[Result]:
        return [
            Result("feasible", objective, values=values)
            if math.isfinite(objective)
            else Result("unknown")
            for objective, values in zip(self.objectives, self.answers)
        ]


def evaluate(
    context: Context,
    examples: Iterable[Instance],
    common: Instance | None = None,
    metrics: Sequence[str] | None = None,
    ignore: Collection[Any] = (),
    solver: str = "auto",
    time_limit: float | None = None,
    progress: Listener | None = None,
    *,
    ablate: bool = False,
    calibration: bool | None = None,
    stages: staged.Order | None = None,
    judges: Mapping[tuple[str, str], Judge] | None = None,
    usual: tuple[Sequence[str], Collection[Any]] = ((), ()),
) -> Report:
    """Solve the examples without and with the constraints, and compare both with the gold.

    `ccm.measure` describes most arguments. `judges` has further metrics, each under its subject
    and name. `usual` has metrics to put first and labels to ignore, where the gold has them.
    """
    request = Request(None, solver, time_limit)
    seconds, program = request.seconds, context.program
    if require_flag("ablate", ablate) and not program.constraints:
        raise ModelError("the model has no constraint to ablate")
    calibration = None if calibration is None else require_flag("calibration", calibration)
    order = staged.read_stages(program, stages)
    listed = read_examples(context, examples, common)
    _require_training(context, listed)
    judges = {**(judges or {}), **decisions.judges(program, listed)}
    evaluator = Evaluator(context, listed, metrics, ignore, needs_gold=not judges)
    evaluator.prefer(*usual)
    if judges and not evaluator.chosen:
        if ablate:
            raise DataError("an ablation needs gold values of the variables")
        calibration = False

    def solve(chunk: Sequence[Instance], _: int) -> _Solved:
        instances = batch.prepare(context, chunk, None)
        template = start_template(Grounder(context, instances))
        template.add([*program.terms, *program.constraints])
        problem = template.problem()
        unconstrained = constrained = best_answers(problem, context, instances, request)
        if program.constraints:
            unconstrained = pipeline.solve(problems.unconstrained(problem), solver, seconds)
        in_stages = staged.solve(problem, order, solver, seconds) if order else None
        rules = problems.with_rules(problem, ground_rules(template.grounder, program.gold))
        gold = None
        if program.mesos:
            # One by one, so that an unseen label changes the sets of its own example alone.
            gold = read_gold(context, [with_all_labels(context, [e])[0] for e in chunk])
        return _Solved(
            problem, rules, unconstrained, constrained, in_stages, gold, template.grounder
        )

    sides = {"unconstrained": _Answers(), "constrained": _Answers()}
    sides |= {"pipeline": _Answers()} if order else {}
    answers, analysis = sides["constrained"].answers, MesoAnalysis(program)
    reliability = Reliability(evaluator, bool(calibration), seconds)
    ablation = Ablation(evaluator, solver, seconds, every_metric=bool(metrics))
    for problem, rules, free, best, in_stages, gold, grounder in in_chunks(
        solve, evaluator.examples, size=evaluator.chunk_size()
    ):
        sides["unconstrained"].add(rules, free)
        sides["constrained"].add(rules, best)
        if in_stages:
            sides["pipeline"].add(rules, in_stages)
        if gold:
            is_solved = (best.objective > -math.inf)[rules.domains.instance]
            analysis.add(rules, np.where(is_solved, best.choice, free.choice), gold, grounder)
        with batch.as_errors():
            if calibration is not False:
                reliability.add(problem, best, answers)
            if ablate:
                ablation.add(problem, best)
        if progress:
            progress(Progress("evaluating", len(answers), len(listed)))
    _compare_schemes(evaluator, sides["unconstrained"].answers)
    found: dict[str, dict[str, dict[str, float]]] = {}
    results = {name: side.results() for name, side in sides.items() if judges}
    for (subject, metric), judge in judges.items():
        figures = {name: judge(listed, own) for name, own in results.items()}
        found.setdefault(subject, {})[metric] = figures
    every = {name: side.answers for name, side in sides.items()} | analysis.answers
    for variable, measured in _metrics(evaluator, every).items():
        found.setdefault(variable, {}).update(measured)
    return Report(
        len(listed),
        found,
        _violations(evaluator, sides),
        dict(sides["constrained"].statuses),
        analysis.base_accuracy,
        analysis.search_space,
        {} if calibration is False else reliability.summary(),
        ablation.summary(answers) if ablate else {},
    )


def _require_training(context: Context, examples: Sequence[Instance]) -> None:
    """Or the first complaint would be about some set that training collects."""
    for table in () if context.trained else learned_tables(context.program):
        if all(example.get(table.name) is None for example in examples):
            message = f"`{table.name}` is learned, but the model is not trained and the data has no"
            raise DataError(f"{message} `{table.name}`; train it first", table.span)


def _compare_schemes(evaluator: Evaluator, answers: list[dict[str, Any]]) -> None:
    """Scores that come with the data may be for BIO where the gold is in IOB1, or the reverse."""
    for tagging in taggings(evaluator.context.program):
        for variable in tagging.variables:
            scheme = evaluator.schemes[variable]
            found = openings(entries(each.get(variable.name, [])) for each in answers)
            if scheme in ("BIO", "IOB1") and found.total() > 5 * (found[scheme] + 1):
                other = found.most_common(1)[0][0]
                message = (
                    f"`{variable.name}` is decoded as {scheme}, but its scores start spans as "
                    f'{other} does; give `"{tagging.scheme.name}": "{other}"` if they are meant so'
                )
                evaluator.context.warn_once(message, message)


def _metrics(
    evaluator: Evaluator, answers: dict[str, list[dict[str, Any]]]
) -> dict[str, dict[str, dict[str, float]]]:
    measured = {name: evaluator.measure(own) for name, own in answers.items()}
    return {
        variable: {m: {name: found[variable][m] for name, found in measured.items()} for m in own}
        for variable, own in measured["constrained"].items()
    }


def _violations(evaluator: Evaluator, sides: dict[str, _Answers]) -> dict[str, dict[str, int]]:
    program = evaluator.context.program
    counts = {name: side.violations for name, side in sides.items()}
    counts["gold"] = evaluator.violations
    return {
        rule.title: {name: int(found[rule.title]) for name, found in counts.items()}
        for rule in (*program.constraints, *program.gold)
    }
