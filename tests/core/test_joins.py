"""Joins in the core: the same groundings and faults as the cross product, at a look-up's cost."""

import itertools
import random

import numpy as np
import pytest

import ccm
from ccm.core.engine import Engine
from ccm.language.lowering import expressions
from ccm.model import context_of

HEAD = """
set N  set Listed  set Words  set Mixed  set P: (N, N)  set Q: (Words, Listed)  set T: (N, N, N)
input k[N]: int outside 2
input holes[N]: int
input real[N]: real
input flag[N]: bool
input word[N]: str
input size_of[Words]: int
"""

# For each set: how a binder is written, and what can be read of it, by type.
INTEGER = ["{0}", "{0}", "k[{0}]", "k[{0} - 1]", "real[{0}]", "flag[{0}]", "{0} % 3"]
BINDERS = [
    ("{0} in N", INTEGER, ["word[{0}]"]),
    ("{0} in N", ["{0}", "holes[{0}]", "real[{0} - 1]"], []),
    ("{0} in Listed", ["{0}", "k[{0}]"], []),
    ("{0} in Words", ["size_of[{0}]"], ["{0}", "upper({0})"]),
    ("{0} in Mixed", ["{0}"], ["{0}"]),
    ("({0}, {0}2) in P", [*INTEGER, "{0}2", "{0}2", "{0}2 - {0}"], ["word[{0}2]"]),
    ("({0}, {0}2) in P", ["{0}", "{0}2"], []),
    ("({0}, {0}2) in Q", ["{0}2"], ["{0}"]),
]


def instance(rng):
    n, words = rng.randint(6, 9), list("abcdef")
    listed = rng.sample([*range(-2, n), 2**40], 6)
    near = [0, 0, 0.5, 5e-10, -5e-10, 3e-9] if rng.random() < 0.7 else [0]

    def some(*sets, count):
        return rng.sample(list(itertools.product(*sets)), count)

    return {
        "N": n,
        "Listed": listed,
        "Words": rng.sample(words, 6),
        "Mixed": rng.choice([[3, 1, 4, 0, 5, 2], words, [1, "a", 2, "b", 3, 0]]),
        "P": some(range(n), range(n), count=9),
        "Q": some(words, listed, count=8),
        "T": some(range(n), range(n), range(n), count=60),
        "k": [rng.randrange(4) for _ in range(n)],
        "holes": [None if rng.random() < 0.1 else rng.randrange(4) for _ in range(n)],
        "real": [rng.randrange(4) + rng.choice(near) for _ in range(n)],
        "flag": [rng.random() < 0.5 for _ in range(n)],
        "word": rng.choices(words, k=n),
        "size_of": {word: rng.randrange(4) for word in words},
    }


def random_join(rng):
    """Binders, a condition on them, and the tuple of their names."""
    names = "abc"[: rng.choice([2, 2, 2, 3])]
    chosen = {name: rng.choice(BINDERS) for name in names}
    if rng.random() < 0.1:
        chosen["a"], chosen["b"] = BINDERS[0], ("{0} in 0..a + 3", ["{0}"], [])

    def atom():
        picked = [*rng.sample(names, 2), rng.choice(names)]
        x, y, z = (rng.choice(chosen[name][1]).format(name) for name in picked)
        s, t = (rng.choice(chosen[name][2] or ['"b"']).format(name) for name in picked[:2])
        order = rng.choice(["<", "<=", ">", ">=", "=="])
        return rng.choice(
            [
                *(f"{x} == {y}", f"{x} == {y}", f"{s} == {t}", f"({x}, {s}) == ({y}, {t})"),
                *(f"{x} {order} {y}", f"{s} {order} {t}", f"{x} <= {y} <= {z}", f"{x} != {y}"),
                *(f"{x} - {y} {order} 1", f"{x} + {z} {order} {y}", f"abs({x} - {y}) <= 1"),
                *(f"({x}, {y}) in P", f"({s}, {y}) in Q", f"({x}, {y}, {z}) in T", f"{x} > 0"),
                *(f"{x} in {{{y}, {z}}}", f"{x} in {{v for (u, v) in P where u == {y}}}"),
            ]
        )

    def formula():
        shapes = ["{}", "{}", "{}", "({} or {})", "({} or {} and {})", "not ({})"]
        return rng.choice(shapes).format(atom(), atom(), atom())

    binders = ", ".join(chosen[name][0].format(name) for name in names)
    condition = " and ".join(formula() for _ in range(rng.choice([1, 1, 2, 3])))
    return binders, condition, f"({', '.join(names)})"


def outcome(model, data):
    """What the core alone makes of it: None if it meets a fault."""
    found = Engine(context_of(model).program, {}).native.solve(data, None, None, np.inf)
    found = getattr(found, "result", found)
    return found and (found.objective, found.values, found.violations)


def random_model(rng):
    binders, condition, names = random_join(rng)
    return HEAD + rng.choice(
        [
            # The values list each grounding's last name, in the order of the loop.
            f"""set J = {{{names} for {binders} where {condition}}}
            var last[J]: N + Listed + Words + Mixed + (0..12)
            constraint: forall {names} in J: last[{names}] == {names[-2]}""",
            f"constraint each: forall {binders} where {condition}: false penalty 1",
            f"constraint each: forall {binders}: {condition} -> false penalty 1",
            f"maximize count({condition} for {binders})",
        ]
    )


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_a_join_is_its_cross_product(first, monkeypatch):
    faults = 0
    for seed in range(first, first + 100):
        rng = random.Random(seed)
        text, data = random_model(rng), instance(rng)
        model = ccm.parse(text)
        joined = outcome(model, data)
        with monkeypatch.context() as patch:
            patch.setattr(expressions, "lower_join", lambda *_: None)
            assert joined == outcome(model, data), (seed, text)
        faults += joined is None
    assert 5 < faults < 60
