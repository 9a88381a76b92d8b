"""How often mesos are right, and the best and worst answers within the domains they predict."""

from __future__ import annotations

from collections import Counter
from itertools import compress
from typing import Any

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.data.values import CODE, Kind
from ccm.ground.expressions import Grounder
from ccm.ground.mesos import MesoSite, meso_site
from ccm.ground.problem import Problem
from ccm.language.check.program import Meso, Program
from ccm.learn.gold import Gold
from ccm.learn.problems import reads_only


class MesoAnalysis:
    """Gathers the figures of a model with mesos, chunk by chunk."""

    def __init__(self, program: Program) -> None:
        self._mesos = program.mesos
        self._right: Counter[str] = Counter()
        self._known: Counter[str] = Counter()
        self._log_sizes = {"declared": 0.0, "shrunk": 0.0}
        self._examples = 0
        shrinks = any(meso.domains != 0 for meso in program.mesos)
        self.answers: dict[str, list[dict[str, Any]]] = (
            {"oracle": [], "saboteur": []} if shrinks else {}
        )
        """If mesos shrink domains: each example's best values in them, and its worst."""

    def add(self, problem: Problem, choice: Array, gold: Gold, solved: Grounder) -> None:
        """Count a chunk, given its answer, its gold, and the grounder of its problem."""
        for meso in self._mesos:
            is_right = _correctness(meso, gold, solved)
            self._right[meso.name] += sum(is_right)
            self._known[meso.name] += len(is_right)
        for answers, extreme in zip(self.answers.values(), _extremes(problem, choice, gold)):
            answers += problem.decode(extreme)
        for array in problem.variables.values():
            declared = ragged.full(ragged.pick(array.values.count, array.instance), len(array.ids))
            self._log_sizes["declared"] += float(np.log10(np.maximum(declared, 1)).sum())
            self._log_sizes["shrunk"] += float(np.log10(problem.domains.size[array.ids]).sum())
        self._examples += problem.instances

    @property
    def base_accuracy(self) -> dict[str, float]:
        """For each meso that has gold, the share of its first predictions that are wholly right."""
        return {name: self._right[name] / known for name, known in self._known.items() if known}

    @property
    def search_space(self) -> dict[str, float]:
        """The mean log10 of an example's number of assignments, where mesos shrink domains."""
        return {k: total / self._examples for k, total in self._log_sizes.items() if self.answers}


def _correctness(meso: Meso, gold: Gold, solved: Grounder) -> list[bool]:
    """For each index whose members are all observed, whether its first prediction is right."""
    grounder = gold.grounder
    site, asked = meso_site(grounder, meso), meso_site(solved, meso)
    # A gold label that training never saw can add members to a meso. Such an example is skipped.
    fits = _members(site, solved) == _members(asked, solved)
    fits &= [each.get(meso.name) is not None for each in solved.instances]  # It may be optional.
    known = fits[site.frame.instance]
    listed = compress(asked.read_predictions(solved.instances), fits[asked.frame.instance])
    predictions = [next(listed) if is_known else [] for is_known in known.tolist()]
    owner, rank = ragged.owners(site.widths), ragged.spans(0, site.widths)
    right = np.array(list(map(bool, predictions)), bool)
    for member in site.members:
        node, rows = grounder.node(member.expr, member.frame), owner[member.slots]
        values = grounder.symbols.unpack(node.values(gold.assignment))
        known[rows[~reads_only(node, gold.observed)]] = False
        for row, k, value in zip(rows.tolist(), rank[member.slots].tolist(), values):
            right[row] = right[row] and predictions[row][0].values[k] == value
    return right[known].tolist()


def _members(site: MesoSite, grounder: Grounder) -> Array:
    return np.bincount(site.frame.instance, site.widths, len(grounder.instances))


def _extremes(problem: Problem, choice: Array, gold: Gold) -> tuple[Array, Array]:
    """The answer with each variable made right, and made wrong, wherever its domain allows."""
    truth, size = _gold_options(problem, gold), problem.domains.size
    return np.where(truth >= 0, truth, choice), np.where(
        choice == truth, (choice + 1) % size, choice
    )


def _gold_options(problem: Problem, gold: Gold) -> Array:
    """For each of the problem's variables, the option that is its gold value, or -1.

    The gold was ground apart from the problem, so its values have other codes and are translated.
    """
    domains, options = problem.domains, np.full(len(problem.domains), -1)
    for variable, array in problem.variables.items():
        own = gold.grounder.variables[variable]
        if len(own.ids) == len(array.ids) and (seen := gold.observed[own.ids]).any():
            values = gold.grounder.symbols.unpack(gold.assignment.read(own.ids[seen], own.dtype))
            packed = domains.symbols.pack(values)
            if array.dtype == CODE:
                packed = domains.symbols.widen(packed, Kind.SYMBOL)
            options[array.ids[seen]] = domains.option_of(array.ids[seen], packed.astype(np.int64))
    return options
