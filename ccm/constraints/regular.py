"""`pattern`, the regular constraint: an automaton accepts the labels in index order.

The rows send one unit of flow through the automaton, unrolled over the positions. With f[i, q, c]
for "at position i, in state q, it reads a label of column c":

    Σ_q f[i, q, c]      =  Σ { x[i, v] for the labels v of column c }
    Σ_c f[i + 1, q, c]  =  Σ { f[i, p, c] for the moves from p on c to q }

Their LP relaxation is exact, so they serve as the cuts too.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ccm.constraints.base import GlobalConstraint, Signature
from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.errors import show

if TYPE_CHECKING:
    from ccm.data.values import Symbols
    from ccm.ground.blocks import Origin
    from ccm.ground.evaluate.domains import Assignment, Domains
    from ccm.ground.variables import VariableArray
    from ccm.ilp.encode.encoder import Encoder
    from ccm.language.check.patterns import Automaton
    from ccm.language.source import Span


def column_of(automaton: Automaton, value: Any) -> int:
    """The automaton's column for a value. The last is for all that the pattern does not name."""
    label = value if isinstance(value, str) else show(value)
    return automaton.columns.get(label, len(automaton.labels))


@dataclass(frozen=True, eq=False)
class Regular(GlobalConstraint):
    """A value means its column in the automaton."""

    signature = Signature(
        usage='pattern(tag, "O* (B I*)+")',
        meaning="The labels, in index order, match the regular expression.",
        takes_pattern=True,
    )

    automaton: Automaton
    covered: Array
    """A mask of the instances that it binds. One with no variables must match the empty string."""

    @classmethod
    def over(
        cls,
        array: VariableArray,
        domains: Domains,
        origin: Origin,
        span: Span,
        automaton: Automaton | None,
    ) -> Self:
        assert automaton
        covered = np.ones(array.index.layout.instances, bool)
        return cls(origin, array, domains, array.ids, automaton, covered)

    @cached_property
    def moves(self) -> Array:
        """The next state, of shape (states + 1, columns). State -1, the last row, has rejected."""
        moves = self.automaton.moves
        return np.array([*moves, [-1] * len(moves[0])])

    @cached_property
    def accepts(self) -> Array:
        """Whether each state is final, of shape (states + 1,)."""
        return np.array([*self.automaton.accepts, False])

    def only(self, wanted: Array) -> Self:
        return replace(super().only(wanted), covered=self.covered & wanted)

    def letters(self, values: Array, symbols: Symbols) -> Array:
        """The automaton's column for each value."""
        return symbols.map(lambda value: column_of(self.automaton, value), values)

    def meanings_of(self, nodes: Array, values: Array) -> Array:
        return self.letters(values, self.domains.symbols)

    def parameters(self) -> tuple[Array, Array]:
        text = repr((self.automaton.moves, self.automaton.accepts)).encode()
        digest = np.frombuffer(hashlib.blake2b(text, digest_size=8).digest(), np.int64)
        instances = self.covered.nonzero()[0]
        return instances, digest.repeat(len(instances))

    def broken(self, assignment: Assignment) -> Array:
        letters = self.letters(self.values(assignment), assignment.symbols)
        first, state = ragged.starts(self.lengths), np.zeros(len(self.lengths), np.intp)
        for step in range(self.lengths.max(initial=0)):
            running = (self.lengths > step).nonzero()[0]
            state[running] = self.moves[state[running], letters[first[running] + step]]
        return self.covered & ~self.accepts[state]

    def violations(self, nodes: Array, chosen: Array, known: Array) -> Array:
        """Reads the known prefix. A rejected label is counted and skipped."""
        state, count = np.zeros((2, len(chosen)), np.intp)
        for letters in chosen.T[np.logical_and.accumulate(known)]:
            following = self.moves[state, letters]
            count += following < 0
            state = np.where(following < 0, state, following)
        return count + ~self.accepts[state] if known.all() else count

    def add_rows(self, encoder: Encoder) -> None:
        builder, size, moves = encoder.builder, len(self.ids), self.moves[:-1]
        if not self.accepts[0]:
            empty = (self.covered & (self.lengths == 0)).nonzero()[0]
            builder.impossible(encoder.site(self.origin, empty))
        states, letters = moves.shape
        limits = self.domains.limits
        limits.require("max_cells", size * moves.size, "this pattern", self.origin.span)
        rank = ragged.spans(0, self.lengths)
        is_first, is_last = rank == 0, rank == self.lengths[self.instance] - 1
        usable = np.broadcast_to(moves >= 0, (size, states, letters)).copy()
        usable[is_first, 1:] = False
        usable[is_last] &= self.accepts[moves]
        node, state, letter = usable.nonzero()
        site = encoder.site(self.origin, self.instance)

        def describe(k: int) -> str:
            label = [*self.automaton.labels, "another label"][letter[k]]
            return f"{encoder.columns.name(self.ids[node[k]])} is {label} in state {state[k]}"

        flow = builder.add_columns(site.take(node), describe)
        slots = ragged.owners(self.domains.size[self.ids]) * letters + self.meanings()
        labelled = encoder.columns.all_indicators(self.ids).sum_into(slots, size * letters)
        by_letter = flow.sum_into(node * letters + letter, size * letters)
        builder.zero(by_letter - labelled, site.take(np.arange(size).repeat(letters)))
        leaving, arriving = (~is_first[node]).nonzero()[0], (~is_last[node]).nonzero()[0]
        outflow = flow.take(leaving).sum_into((node * states + state)[leaving], size * states)
        targets = (node + 1) * states + moves[state, letter]
        inflow = flow.take(arriving).sum_into(targets[arriving], size * states)
        builder.zero(outflow - inflow, site.take(np.arange(size).repeat(states)))

    def add_cuts(self, encoder: Encoder, assignment: Assignment) -> None:
        self.add_rows(encoder)
