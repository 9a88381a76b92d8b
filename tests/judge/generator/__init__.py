"""Random valid models, each with data on which it has at most about 300 assignments."""

import random

from hypothesis import strategies as st

from judge.generator import graphs, logic, sequences, softness
from judge.generator.draft import Draft

FAMILIES = (
    logic.formulas,
    logic.formulas,
    logic.arithmetic,
    logic.arithmetic,
    logic.strings,
    logic.keyed,
    logic.pointers,
    sequences.chain,
    sequences.chain,
    sequences.patterned,
    sequences.predicted,
    graphs.tree,
    graphs.circuit,
    graphs.pairs,
    graphs.edges,
)
BY_REMAINDER = {5: graphs.clusters, 7: logic.ranks}
"""By the seed modulo 16. A longer `FAMILIES` would change the models of seeds that tests pin."""
WITH_SOFTNESS = (3, 8, 13)
"""Likewise, the seeds whose models get penalties per unit and priorities."""


def case(seed, family=None):
    """A model's text and its data, the same for the same seed."""
    draft = _draft(seed, family)
    size = draft.size if draft.chance(0.85) else draft.rng.randrange(draft.size)
    return draft.text, draft.data(size)


def overconstrained(seed):
    """Likewise, with more hard rules, which often cannot all hold."""
    draft = _draft(seed, None)
    for _ in draft.times(2, 3, 4):
        name = f" {draft.fresh('must')}" if draft.chance(0.7) else ""
        draft.write(f"constraint{name}: {draft.random_rule()[0]}")
    return draft.text, draft.data(draft.size)


def cases():
    """A Hypothesis strategy for `case`."""
    return st.integers(0, 2**32).map(case)


def batch(seed, n, family=None):
    """A model's text and n instances, which go through all its sizes, from empty to largest."""
    draft = _draft(seed, family)
    sizes = draft.rng.sample(range(draft.size + 1), draft.size + 1)
    return draft.text, [draft.data(sizes[k % len(sizes)], variant=k) for k in range(n)]


def _draft(seed, family):
    draft = Draft(random.Random(seed))
    (family or BY_REMAINDER.get(seed % 16) or draft.rng.choice(FAMILIES))(draft)
    if family is None and seed % 16 in WITH_SOFTNESS:
        softness.add_to(draft)
    return draft
