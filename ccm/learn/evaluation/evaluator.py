"""The gold of some examples, and the metrics of answers to them."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from ccm.data.sets import Instance
from ccm.data.tallies import Tally
from ccm.errors import DataError, show, suggestion
from ccm.ground.build import read_values
from ccm.ground.context import Context, Predictor
from ccm.ground.pairs import pair_arrays
from ccm.ground.problem import Problem
from ccm.inference import batch, costs, pipeline, solving
from ccm.inference.outcome import Outcome
from ccm.inference.request import Request
from ccm.language.check.pairs import why_not_pairs
from ccm.language.check.program import Var
from ccm.learn.evaluation import measures
from ccm.learn.evaluation.measures import Columns
from ccm.learn.examples import gold_labels, in_chunks, no_gold, unnamed
from ccm.learn.gold import read_gold, unknown_gold
from ccm.learn.tagging import gold_schemes, taggings
from ccm.learn.trained import Trained, with_defaults
from ccm.result import Result

CHUNK = 256
_CHUNK_ENTRIES = 500_000


class Evaluator:
    """The gold of some examples, and the metrics that suit it."""

    def __init__(
        self,
        context: Context,
        examples: Sequence[Instance],
        metrics: Sequence[str] | None = None,
        ignore: Collection[Any] = (),
        name: str = "examples",
        needs_gold: bool = True,
    ) -> None:
        self.context, self.examples, self.name = context, examples, name
        self.gold: dict[str, list[Any]] = {v.name: [] for v in context.program.variables}
        self.violations: Counter[str] = Counter()
        """For each rule, the groundings that the gold violates."""
        self.breaking: Counter[str] = Counter()
        """For each rule, the examples in which it does."""
        annotated = with_all_labels(context, examples)
        if schemes := gold_schemes(context, annotated):
            self.examples = [with_defaults(example, schemes) for example in examples]
            annotated = [with_defaults(example, schemes) for example in annotated]
        self._annotated = annotated
        self.schemes = {
            variable: schemes.get(tagging.scheme.name)
            for tagging in taggings(context.program)
            for variable in tagging.variables
        }
        has_values = any(e.get(variable) is not None for e in examples for variable in self.gold)
        read = read_gold if needs_gold or has_values or context.program.gold else unknown_gold
        for gold in in_chunks(lambda chunk, _: read(context, chunk), annotated, name):
            for variable in context.program.variables:
                self.gold[variable.name] += gold.values(variable)
            for rule, counts in gold.violations().items():
                self.violations[rule] += int(counts.sum())
                self.breaking[rule] += int(np.count_nonzero(counts))
        self.chosen = measures.choose(context.program, self.gold, metrics)
        self.ignore = self._labels([ignore] if isinstance(ignore, str | int) else ignore)
        if needs_gold and not self.chosen and (name != "examples" or not context.program.gold):
            raise no_gold(context.program, examples, name)

    def chunk_size(self) -> int:
        """How many examples to solve together. Large ones go in fewer, which bounds the memory."""
        variables, size = self.context.program.variables, min(CHUNK, len(self.examples))
        entries = sum(len(measures.leaves(self.gold[v.name][:size], v)) for v in variables)
        return max(1, min(CHUNK, _CHUNK_ENTRIES * size // (entries or 1)))

    def prefer(self, metrics: Sequence[str], ignore: Collection[Any]) -> None:
        """Put these metrics first and ignore these labels, as far as the gold has them."""
        known = {variable.name: variable for variable, _ in self.chosen}
        named = [(str(each).rpartition("=")[0].strip(), each) for each in metrics]
        first = [
            pair
            for name, each in named
            if name in known or name not in self.gold
            for pair in measures.choose(self.context.program, self.gold, [each])
            if name in ("", pair[0].name)
        ]
        self.chosen = list(dict.fromkeys([*first, *self.chosen]))
        for variable in known.values() if ignore else ():
            labels = measures.leaves(self.gold[variable.name], variable)
            self.ignore += [x for x in ignore if x in labels and x not in self.ignore]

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
        found: dict[str, dict[str, float]] = {}
        for variable, metric in self.chosen:
            found.setdefault(variable.name, {})[metric] = self.tally(variable, metric, answers).f1
        return found

    def tally(self, variable: Var, metric: str, answers: Sequence[dict[str, Any]]) -> Tally:
        """The counts behind one of them."""
        predicted: Columns = {name: [each.get(name) for each in answers] for name in self.gold}
        sides: tuple[Columns, Columns] = self.gold, predicted
        if metric in measures.CLUSTER_F1S and not why_not_pairs(variable):
            sides = self._clusters(variable, self.gold), self._clusters(variable, predicted)
        program, scheme = self.context.program, self.schemes.get(variable)
        return measures.tally(program, variable, metric, *sides, self.ignore, scheme)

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

    for results in in_chunks(solve, examples, name, CHUNK):
        yield from results


def best_answers(
    problem: Problem, context: Context, instances: Sequence[Instance], request: Request
) -> Outcome:
    """The outcome of a problem that was ground from these instances."""
    is_dense = problem.lazy or not costs.suits_the_decoders(problem)
    if not is_dense or solving.reason_for_arrays(context, request):
        return pipeline.solve(problem, request.solver, request.seconds)
    # The core may never ground such rules: it takes transitivity for `clusters`.
    results = list(solving.Stream(context, request, len(instances)).results(instances))
    if error := next((result.error for result in results if result.error), None):
        raise DataError(error)
    outcome, sign = Outcome(problem), -1 if problem.program.minimize else 1
    choice = np.zeros_like(outcome.choice)
    for _, ids, values in read_values(problem.variables, [r.values for r in results], "answers"):
        choice[ids] = problem.domains.option_of(ids, values.astype(np.int64))
    objective = np.array(
        [-math.inf if r.objective is None else sign * r.objective for r in results]
    )
    is_proved = [result.status in ("optimal", "infeasible") for result in results]
    outcome.record(
        "core", outcome.is_open, choice, objective, np.where(is_proved, objective, np.inf)
    )
    return outcome


def with_all_labels(context: Context, examples: Sequence[Instance]) -> list[Instance]:
    """The examples with the saved sets, to which the labels that training never saw are added."""
    saved = context.trained.sets if isinstance(context.trained, Trained) else {}
    is_saved = {name: members for name, members in saved.items() if isinstance(members, list)}
    bare = [{k: v for k, v in e.items() if v is not saved.get(k)} for e in examples]
    sets = dict(saved)
    for name, labels in gold_labels(context.program, bare).items():
        if name in is_saved:
            sets[name] = [*saved[name], *unnamed(labels, saved[name])]
    return [with_defaults(example, sets) for example in bare]
