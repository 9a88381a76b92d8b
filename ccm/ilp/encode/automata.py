"""`pattern` as one unit of flow through its automaton, unrolled over the positions.

There is a column for each position, state and kind of label. What enters a state leaves it at
the next position, and the columns of a kind of label add up to those labels' indicators.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ccm.data import ragged
from ccm.ground.shapes import Regular
from ccm.ilp.encode.builder import Site

if TYPE_CHECKING:
    from ccm.ilp.encode.encoder import Encoder


def pattern(encoder: Encoder, shape: Regular) -> None:
    builder, domains, size = encoder.builder, shape.domains, len(shape.ids)
    if not shape.accepts[0]:
        empty = (shape.covered & (shape.lengths == 0)).nonzero()[0]
        builder.impossible(Site.unbound(shape.origin, empty))
    moves = shape.moves[:-1]
    states, letters = moves.shape
    domains.limits.require("max_cells", size * moves.size, "this pattern", shape.origin.span)
    rank = ragged.spans(0, shape.lengths)
    is_first, is_last = rank == 0, rank == shape.lengths[shape.instance] - 1
    usable = np.broadcast_to(moves >= 0, (size, states, letters)).copy()
    usable[is_first, 1:] = False
    usable[is_last] &= shape.accepts[moves]
    node, state, letter = usable.nonzero()
    site = Site.unbound(shape.origin, shape.instance)

    def describe(k: int) -> str:
        labels = [*shape.automaton.labels, "another label"]
        return (
            f"{encoder.columns.name(shape.ids[node[k]])} is {labels[letter[k]]} in state {state[k]}"
        )

    flow = builder.add_columns(site.take(node), describe)
    owners = ragged.owners(domains.size[shape.ids])
    kinds = shape.letters(domains.options(shape.ids).astype(shape.array.dtype), domains.symbols)
    labelled = encoder.columns.all_indicators(shape.ids).sum_into(
        owners * letters + kinds, size * letters
    )
    by_letter = flow.sum_into(node * letters + letter, size * letters)
    builder.zero(by_letter - labelled, site.take(np.arange(size).repeat(letters)))
    leaving, arriving = (~is_first[node]).nonzero()[0], (~is_last[node]).nonzero()[0]
    outflow = flow.take(leaving).sum_into((node * states + state)[leaving], size * states)
    targets = (node + 1) * states + moves[state, letter]
    inflow = flow.take(arriving).sum_into(targets[arriving], size * states)
    builder.zero(outflow - inflow, site.take(np.arange(size).repeat(states)))
