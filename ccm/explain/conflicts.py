"""A minimal set of ground rules that cannot hold together.

Start from no rules, and add those that the last candidate broke until no candidate is left. That
unsatisfiable core is small even when the model has millions of groundings. QuickXplain (Junker
2004) then minimises it, by whole statements first and by single groundings after.
"""

from __future__ import annotations

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ccm.data.ragged import Array
from ccm.errors import SolverError
from ccm.explain.case import Case
from ccm.explain.findings import GroundRule, spell
from ccm.explain.requirements import Requirements, requirements_of
from ccm.ground.blocks import Block, Origin
from ccm.ground.evaluate.domains import Assignment
from ccm.inference import pipeline

_PATIENT_ROUNDS = 6
_FEW_ROWS = 2_000
_FEW_OPTIONS = 20_000

Member = tuple[Requirements, int]
"""One ground rule: a row of some requirements."""


def find_conflict(case: Case, deadline: float) -> tuple[list[GroundRule], bool]:
    """The conflict of an infeasible case, and whether there was time to prove it minimal."""
    search = _Search(case, deadline)
    core = search.grow()
    if not core:
        return [], False
    statements: dict[Origin, list[Member]] = defaultdict(list)
    for member in core:
        statements[member[0].origin].append(member)
    core = search.thin([], list(statements.values()))
    core = search.thin([], [[member] for member in core])
    if search.solve(core)[0] in ("optimal", "feasible"):
        raise SolverError("the solver contradicts itself on whether these rules can hold")
    rules = [requirements.describe(case, row) for requirements, row in core]
    return sorted(rules, key=_reading_order), not search.ran_out


def _reading_order(rule: GroundRule) -> tuple[object, ...]:
    pieces = re.split("([0-9]+)", f"{rule.title} {rule.text} {spell(rule.bindings)}")
    naturally = [int(piece) if k % 2 else piece for k, piece in enumerate(pieces)]
    return rule.line is None, rule.path or "", rule.line or 0, naturally


class _Search:
    def __init__(self, case: Case, deadline: float) -> None:
        self.case = case
        self.deadline = deadline
        self.ran_out = False
        self.taken: dict[int, Requirements] = {}
        self.witnesses: list[set[Member]] = []
        """What each assignment seen so far breaks. Members that avoid one of these can hold."""

    def grow(self) -> list[Member]:
        """Members that cannot hold together; none if the time runs out."""
        candidates = [self.case.problem.domains.any_assignment]
        suspects: dict[int, Array] = {}
        while True:
            self._take_in(candidates[-1], suspects, len(candidates) > _PATIENT_ROUNDS)
            core = [(each, row) for each in self.taken.values() for row in range(each.size)]
            status, candidate = self.solve(core)
            if candidate is None:
                self.witnesses = list(map(self._broken_by, candidates))
                return core if status == "infeasible" else []
            candidates.append(candidate)

    def _take_in(self, candidate: Assignment, suspects: dict[int, Array], hurry: bool) -> None:
        """Add the rows that the candidate breaks to `suspects`, by their requirements' number.

        In a `hurry`, a small statement is added whole.
        """
        is_answer = True
        for number, requirements in enumerate(requirements_of(self.case)):
            if len(rows := requirements.broken(candidate)):
                # Along a chain of implications, each round would find just one more link.
                rows = (
                    np.arange(requirements.size)
                    if hurry and requirements.size <= _FEW_ROWS
                    else rows
                )
                suspects[number] = np.union1d(suspects.get(number, rows), rows)
                self.taken[number], is_answer = requirements.around(suspects[number]), False
        if is_answer:
            raise SolverError("the solver found no answer, although there is one")

    def thin(self, kept: list[Member], groups: Sequence[list[Member]]) -> list[Member]:
        """QuickXplain: the members of a minimal choice of groups that conflicts with `kept`.

        `kept` must be satisfiable, and conflict with all the groups together.
        """
        if len(groups) == 1:
            return groups[0]
        left, right = groups[: len(groups) // 2], groups[len(groups) // 2 :]
        with_left = [*kept, *chain(*left)]
        if self._conflicts(with_left):
            return self.thin(kept, left)
        from_right = self.thin(with_left, right)
        if self._conflicts(kept + from_right):
            return from_right
        return self.thin(kept + from_right, left) + from_right

    def solve(self, members: Sequence[Member]) -> tuple[str, Assignment | None]:
        """Look for any assignment under these members alone."""
        if (seconds := self.deadline - time.monotonic()) <= 0:
            return "unknown", None
        rows: dict[Requirements, list[int]] = defaultdict(list)
        for requirements, row in members:
            rows[requirements].append(row)
        posted = [requirements.posted(np.sort(own)) for requirements, own in rows.items()]
        problem = replace(
            self.case.problem,
            materialised=[each for each in posted if isinstance(each, Block)],
            global_constraints=[each for each in posted if not isinstance(each, Block)],
            lazy=[],
            ranked=(),
            folded=None,
        )
        # Most of a core's rows are needed, so finding them lazily again would waste many rounds.
        is_small = problem.domains.size.sum() <= _FEW_OPTIONS
        outcome = pipeline.solve(problem, "highs" if is_small else "auto", seconds)
        (status,) = outcome.statuses()
        is_found = status in ("optimal", "feasible")
        return status, Assignment(problem.domains, outcome.choice) if is_found else None

    def _conflicts(self, members: list[Member]) -> bool:
        if any(broken.isdisjoint(members) for broken in self.witnesses):
            return False
        status, witness = self.solve(members)
        if witness:
            self.witnesses.append(self._broken_by(witness))
        self.ran_out |= status == "unknown"
        return status == "infeasible"

    def _broken_by(self, assignment: Assignment) -> set[Member]:
        taken = self.taken.values()
        return {(each, row) for each in taken for row in each.broken(assignment).tolist()}
