"""Evaluation against gold: metrics and violations, without the constraints and with them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from statistics import fmean
from typing import Any

import numpy as np

from ccm.data.ragged import Array
from ccm.data.schemes import openings
from ccm.data.sets import Instance
from ccm.errors import DataError, show, suggestion
from ccm.ground.build import start_template
from ccm.ground.context import Context, Predictor
from ccm.ground.expressions import Grounder
from ccm.ground.pairs import entries, pair_arrays
from ccm.ground.problem import Problem
from ccm.inference import batch, pipeline
from ccm.inference.outcome import Outcome
from ccm.inference.request import Request
from ccm.language.check.pairs import why_not_pairs
from ccm.language.check.program import Var
from ccm.learn import problems
from ccm.learn.evaluation import measures
from ccm.learn.evaluation.measures import Columns
from ccm.learn.evaluation.mesos import MesoAnalysis
from ccm.learn.examples import gold_labels, in_chunks, no_gold, read_examples, unnamed
from ccm.learn.gold import Gold, ground_rules, read_gold, violations
from ccm.learn.tagging import gold_schemes, taggings
from ccm.learn.task import Listener, Progress
from ccm.learn.trained import Trained, with_defaults
from ccm.result import Result

_CHUNK = 256
_Solved = tuple[Problem, list[Outcome], Gold | None, Grounder]


@dataclass(frozen=True)
class Report:
    """Results side by side: the innermost keys are `unconstrained`, `constrained` and `gold`."""

    examples: int
    metrics: dict[str, dict[str, dict[str, float]]]
    """By variable and metric, between 0 and 1. An example with no answer counts as wrong.

    Where mesos shrink domains, `oracle` and `saboteur` are the best and the worst values in them.
    """
    violations: dict[str, dict[str, int]]
    """By rule, its violated groundings. The `gold` formulas count as one rule."""
    statuses: dict[str, int]
    """How many examples ended in each status, with the constraints."""
    base_accuracy: dict[str, float] = field(default_factory=dict)
    """By meso, the share of its first predictions that are wholly right."""
    search_space: dict[str, float] = field(default_factory=dict)
    """The mean log10 of an example's number of assignments, as `declared` and as `shrunk`."""

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON has it. A model with no meso has no fields about them."""
        optional = ("base_accuracy", "search_space")
        return {key: value for key, value in asdict(self).items() if value or key not in optional}


class Evaluator:
    """The gold of some examples, and the metrics that suit it."""

    def __init__(
        self,
        context: Context,
        examples: Sequence[Instance],
        metrics: Sequence[str] | None = None,
        ignore: Collection[Any] = (),
        name: str = "examples",
    ) -> None:
        self.context, self.examples, self.name = context, examples, name
        self.gold: dict[str, list[Any]] = {v.name: [] for v in context.program.variables}
        self.violations: Counter[str] = Counter()
        annotated = _with_all_labels(context, examples)
        if schemes := gold_schemes(context, annotated):
            self.examples = [with_defaults(example, schemes) for example in examples]
            annotated = [with_defaults(example, schemes) for example in annotated]
        self._annotated = annotated
        self.schemes = {
            variable: schemes.get(tagging.scheme.name)
            for tagging in taggings(context.program)
            for variable in tagging.variables
        }
        for gold in in_chunks(lambda chunk, _: read_gold(context, chunk), annotated, name):
            for variable in context.program.variables:
                self.gold[variable.name] += gold.values(variable)
            for rule, violated in gold.soft_violations():
                self.violations[rule] += violated.sum()
            self.violations.update({rule: counts.sum() for rule, counts in gold.broken.items()})
        self.chosen = measures.choose(context.program, self.gold, metrics)
        self.ignore = self._labels([ignore] if isinstance(ignore, str | int) else ignore)
        if not self.chosen and (name != "examples" or not context.program.gold):
            raise no_gold(context.program, examples, name)

    def _labels(self, names: Collection[Any]) -> list[Any]:
        """The gold labels with these names. On the command line, `3` and `true` are strings."""
        variables = self.context.program.variables if names else ()
        known = {x for v in variables for x in measures.leaves(self.gold[v.name], v)} - {None}
        spelt = {label if isinstance(label, str) else show(label): label for label in known}
        for name in [name for name in names if name not in known and name not in spelt]:
            hint = suggestion(name, spelt)
            raise DataError(f"`ignore` has {show(name)}, which is no gold label{hint}")
        return [name if name in known else spelt[name] for name in names]

    def measure(self, answers: Sequence[dict[str, Any]]) -> dict[str, dict[str, float]]:
        """Each variable's metrics, from each example's values."""
        predicted: Columns = {name: [each.get(name) for each in answers] for name in self.gold}
        found: dict[str, dict[str, float]] = {}
        for variable, metric in self.chosen:
            sides: tuple[Columns, Columns] = self.gold, predicted
            if metric in measures.CLUSTER_F1S and not why_not_pairs(variable):
                sides = self._clusters(variable, self.gold), self._clusters(variable, predicted)
            scheme = self.schemes.get(variable)
            found.setdefault(variable.name, {})[metric] = measures.measure(
                self.context.program, variable, metric, *sides, self.ignore, scheme
            )
        return found

    def _clusters(self, variable: Var, links: Columns) -> Columns:
        """Each example's cluster numbers, from the links whose gold is known, if there are any."""
        name, found = variable.name, list[Any]()
        for example, gold, own in zip(self._annotated, self.gold[name], links[name]):
            # A lone mention has no link, and still counts.
            is_unknown = set(measures.leaves([gold], variable)) == {None} and len(gold) > 1
            if own is None or is_unknown:
                found.append(None)
                continue
            result = Result("optimal", values={name: _where_known(gold, own)})
            pair_arrays(self.context).attach(result, example)
            found.append(result.clusters(name))
        return {name: found}

    def score(self, trained: Predictor | None, time_limit: float | None = None) -> float:
        """The mean of each variable's main metric, with what was learned and the constraints."""
        context = replace(self.context, trained=trained)
        results = solve_examples(context, self.examples, self.name, time_limit)
        found = self.measure([result.values for result in results])
        return fmean(next(iter(own.values())) for own in found.values())


def _where_known(gold: Any, links: Any) -> Any:
    if isinstance(gold, dict):
        return {key: _where_known(part, links[key]) for key, part in gold.items()}
    if isinstance(gold, list):
        return list(map(_where_known, gold, links))
    return gold is not None and links


def solve_examples(
    context: Context, examples: Sequence[Instance], name: str, time_limit: float | None
) -> Iterator[Result]:
    """Each example's result. A fault is raised, with its place in the argument called `name`."""
    request = Request(time_limit=time_limit)

    def solve(chunk: Sequence[Instance], _: int) -> list[Result]:
        return batch.solve_chunk(context, chunk, request)[0]

    for results in in_chunks(solve, examples, name, _CHUNK):
        yield from results


def _with_all_labels(context: Context, examples: Sequence[Instance]) -> list[Instance]:
    """The examples with the saved sets, to which the labels that training never saw are added."""
    saved = context.trained.sets if isinstance(context.trained, Trained) else {}
    is_saved = {name: members for name, members in saved.items() if isinstance(members, list)}
    bare = [{k: v for k, v in e.items() if v is not saved.get(k)} for e in examples]
    sets = dict(saved)
    for name, labels in gold_labels(context.program, bare).items():
        if name in is_saved:
            sets[name] = [*saved[name], *unnamed(labels, saved[name])]
    return [with_defaults(example, sets) for example in bare]


class _Answers:
    """The answers with the constraints, or those without, and the rules that they violate."""

    def __init__(self) -> None:
        self.answers: list[dict[str, Any]] = []
        self.violations: Counter[str] = Counter()
        self.statuses: Counter[str] = Counter()

    def add(self, rules: Problem, outcome: Outcome) -> None:
        solved: Array = outcome.objective > -math.inf
        self.answers += [v if ok else {} for v, ok in zip(rules.decode(outcome.choice), solved)]
        for rule, counts in violations(rules, outcome.choice).items():
            self.violations[rule] += np.sum(counts[solved])
        self.statuses.update(outcome.statuses())


def evaluate(
    context: Context,
    examples: Iterable[Instance],
    common: Instance | None = None,
    metrics: Sequence[str] | None = None,
    ignore: Collection[Any] = (),
    solver: str = "auto",
    time_limit: float | None = None,
    progress: Listener | None = None,
) -> Report:
    """Solve the examples without and with the constraints, and compare both with the gold.

    `metrics` has names such as `accuracy` or `tag=span_f1`; `ignore` has F1's negative labels.
    """
    Request(common, solver, time_limit)  # Checks these arguments.
    seconds, program = math.inf if time_limit is None else time_limit, context.program
    evaluator = Evaluator(context, read_examples(context, examples, common), metrics, ignore)

    def solve(chunk: Sequence[Instance], _: int) -> _Solved:
        template = start_template(Grounder(context, batch.prepare(context, chunk, None)))
        template.add([*program.terms, *program.constraints])
        problem = template.problem()
        unconstrained = constrained = pipeline.solve(problem, solver, seconds)
        if program.constraints:
            unconstrained = pipeline.solve(problems.unconstrained(problem), solver, seconds)
        rules = problems.with_rules(problem, ground_rules(template.grounder, program.gold))
        if not program.mesos:
            return rules, [unconstrained, constrained], None, template.grounder
        # One by one, so that an unseen label changes the sets of its own example alone.
        labelled = [_with_all_labels(context, [example])[0] for example in chunk]
        return rules, [unconstrained, constrained], read_gold(context, labelled), template.grounder

    sides, size = {"unconstrained": _Answers(), "constrained": _Answers()}, len(evaluator.examples)
    analysis = MesoAnalysis(program)
    for rules, outcomes, gold, grounder in in_chunks(solve, evaluator.examples, size=_CHUNK):
        for side, outcome in zip(sides.values(), outcomes):
            side.add(rules, outcome)
        if gold:
            unconstrained, constrained = outcomes
            is_solved = (constrained.objective > -math.inf)[rules.domains.instance]
            analysis.add(
                rules, np.where(is_solved, constrained.choice, unconstrained.choice), gold, grounder
            )
        if progress:
            progress(Progress("evaluating", len(sides["constrained"].answers), size))
    _compare_schemes(evaluator, sides["unconstrained"].answers)
    return _report(evaluator, sides, analysis)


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


def _report(evaluator: Evaluator, sides: dict[str, _Answers], analysis: MesoAnalysis) -> Report:
    program = evaluator.context.program
    answers = {**{name: side.answers for name, side in sides.items()}, **analysis.answers}
    measured = {name: evaluator.measure(own) for name, own in answers.items()}
    metrics = {
        variable: {m: {name: found[variable][m] for name, found in measured.items()} for m in own}
        for variable, own in measured["constrained"].items()
    }
    counts = {name: side.violations for name, side in sides.items()}
    counts["gold"] = evaluator.violations
    rules = {
        rule.title: {name: int(found[rule.title]) for name, found in counts.items()}
        for rule in (*program.constraints, *program.gold)
    }
    size, statuses = len(evaluator.examples), dict(sides["constrained"].statuses)
    return Report(size, metrics, rules, statuses, analysis.base_accuracy, analysis.search_space)
