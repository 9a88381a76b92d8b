"""The steps that the encoder takes, recorded as it takes them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ccm.constraints import GlobalConstraint
from ccm.ground.blocks import Block
from ccm.ground.evaluate.nodes import Node
from ccm.ground.problem import Problem
from ccm.ilp.encode.encoder import Encoder
from ccm.ilp.encode.linear import Linear
from ccm.ilp.program import encoded

_MOST_ROWS = 6
_HOW = {
    "literal": "write its row",
    "any": "one part is enough, so add up the parts",
    "all": "require each part on its own",
    "unless": "require one part unless another holds",
    "branches": "require each branch unless its condition fails",
    "definition": "require each direction",
    "rewritten": "rewrite it",
    "table": "add up the combinations of values that satisfy it",
    "relation": "compare its two sides as sums",
}


@dataclass(frozen=True)
class _Step:
    text: str
    first_group: int


class _Recorder(Encoder):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem, stands_alone=True)
        self.steps: list[_Step] = []

    def note(self, step: str, node: Node, wanted: bool, relaxation: Linear | None) -> None:
        unless = "" if relaxation is None else f" unless {self._applies(relaxation)}"
        alike = f" (and {node.size - 1} more like it)" * (node.size > 1)
        demand = f"must be {str(wanted).lower()}{unless}{alike}"
        self._record(f"`{self.wording.formula(node, 0)}` {demand}: {_HOW[step]}")

    def add(self, block: Block) -> None:
        if block.size and not block.is_hard:
            term = self.wording.formula(block.node, 0)
            self._record(f"`{term}` counts in the objective: write its value as a sum")
        super().add(block)

    def add_global(self, constraint: GlobalConstraint) -> None:
        self._record("a global constraint has rows of its own")
        super().add_global(constraint)

    def _applies(self, relaxation: Linear) -> str:
        if relaxation.high[0] <= 1:
            return f"`{self.wording.joined('or', relaxation, [0])}`"
        return f"`{self.wording.sum(relaxation, 0)} >= 1`"

    def _record(self, text: str) -> None:
        self.steps.append(_Step(text, len(self.builder.row_groups)))


def steps(problem: Problem) -> Iterator[str]:
    """Numbered lines, each step with the first rows that it gave."""
    recorder = _Recorder(problem)
    listing, taken = encoded(recorder), recorder.steps
    ends = [*(step.first_group for step in taken[1:]), len(recorder.builder.row_groups)]
    for number, (step, end) in enumerate(zip(taken, ends), 1):
        yield f"{number}. {step.text}"
        rows = range(*listing.group.searchsorted([step.first_group, end]))
        yield from (f"       {listing.row(row)}" for row in rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            yield f"       and {len(rows) - _MOST_ROWS} more rows"
