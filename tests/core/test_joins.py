"""Joins in the core: the same groundings and faults as the cross product, at a look-up's cost."""

import itertools
import random

import numpy as np
import pytest
from core.routes import arrays, bound, core, error_or_result
from judge import solutions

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
    found = Engine(context_of(model).program, {}).native.solve(data, None, None, np.inf, None)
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


def test_a_join_has_the_groundings_and_the_faults_of_its_cross_product(monkeypatch):
    faults = 0
    for seed in range(200):
        rng = random.Random(seed)
        text, data = random_model(rng), instance(rng)
        model = ccm.parse(text)
        joined = outcome(model, data)
        with monkeypatch.context() as patch:
            patch.setattr(expressions, "lower_join", lambda *_: None)
            assert joined == outcome(model, data), (seed, text)
        faults += joined is None
        if joined and "var" not in text and "Mixed" not in text.removeprefix(HEAD):
            assert joined[0] == solutions(text, data)[0].objective, (seed, text)
    assert 20 < faults < 80


N = 300
SPANS = [(i, j) for i in range(N) for j in range(i, min(i + 4, N))]
random.Random(0).shuffle(SPANS)
FIRST, LAST = np.array(SPANS).T
i, j, k, m, t, u = FIRST[:, None], LAST[:, None], FIRST, LAST, np.arange(N)[:, None], np.arange(N)
TWO = "(i, j) in S, (k, m) in S where "
NARROW = {
    TWO + "j == k": j == k,
    TWO + "j == k or i == m": (j == k) | (i == m),
    TWO + "j - i == m - k and abs(i - k) <= 3": (j - i == m - k) & (abs(i - k) <= 3),
    TWO + "i < k <= j < m": (i < k) & (k <= j) & (j < m),
    TWO + "k <= j and i <= m": (k <= j) & (i <= m),
    TWO + "(i < k or i == k and j < m) and k <= j": ((i < k) | (i == k) & (j < m)) & (k <= j),
    TWO + "name[j] == name[k] and name[i] < name[m]": (j == k) & (i < m),
    TWO + "time[j] == time[k] + 0.1": j == k + 1,
    "t in T, (k, m) in S where k <= t <= m": (k <= t) & (t <= m),
    "t in T, u in T where (t, u) in S": (t <= u) & (u < t + 4),
    "t in T, u in T where u > 0 and name[u - 1] == name[t]": u == t + 1,
    "t in T, u in 0..t where t - u < 8": (u <= t) & (t - u < 8),
    "t in T, u in T, w in 0..2 where u <= t <= u + w": np.array(
        [(u <= t) & (t <= u + w) for w in range(3)]
    ),
}


@pytest.mark.parametrize("loop", NARROW)
def test_a_join_goes_through_little_more_than_its_groundings(loop):
    text = f"""set T  set S: (T, T)  input name[T]: str  input time[T]: real
    constraint each: forall {loop}: false penalty 1"""
    data = {"T": N, "S": SPANS, "name": [f"{n:03}" for n in range(N)], "time": u / 10}
    groundings = NARROW[loop].sum()
    model = ccm.parse(text, limits=ccm.Limits(max_groundings=3 * groundings + 2 * len(SPANS)))
    assert core(model, data).violations == bound(model, data).violations == {"each": groundings}


def test_the_limit_counts_the_groundings_that_result():
    text = "set T  input k[T]: int  maximize count(k[i] == k[j] for i, j in T)"
    model = ccm.parse(text, limits=ccm.Limits(max_groundings=1000))
    assert core(model, {"k": list(range(400))}).objective == 400
    with pytest.raises(ccm.LimitError, match="max_groundings"):
        model.solve({"k": [0] * 400})


@pytest.mark.parametrize(
    "members",
    [
        [(0, 2**29 - 1), (0, 2**29), (-1, 0), (2**40, 1), ("a", 1), (1, "a")],
        [(1, 2, 2**19 - 1), (1, 2, 2**19), (1, "a", 3), (0, 0, 0)],
        [(1, 2, 3, 4), (1, 2, 3, 2**14), (4, 3, 2, 1)],
        [(n, 1, 2, 3, 4) for n in range(300)],
    ],
)
def test_tuples_of_any_size_keep_their_parts(members):
    names = ", ".join("abcde"[: len(members[0])])
    text = f"""set V  set S: ({", ".join("V" * len(members[0]))})
    set Again = {{({names}) for ({names}) in S where ({names}) in S}}
    var pick[0..1]: Again  score s[n in 0..1] on pick[n]"""
    order = np.arange(len(members))
    data = {"V": list({part for each in members for part in each}), "S": members}
    result = core(ccm.parse(text), data | {"s": np.array([order, -order])})
    assert result["pick"] == [list(members[-1]), list(members[0])]


def test_a_tuple_equals_its_other_spellings_and_keeps_its_own():
    text = """set S = {(1 < 2, 2.0), (1, 2), (0, 0.5)}  var x: S
    constraint: x == (1, 2)  maximize size(S)"""
    result = core(ccm.parse(text), {})
    assert (result.objective, repr(result["x"])) == (2, "[True, 2.0]")


SPARSE = """
set L  set R  set Pairs: (L, R)
input cost[a in L, b in R where (a, b) in Pairs]: real = 0
var x[a in L, b in R where (a, b) in Pairs]: bool
score s[a in L, b in R where (a, b) in Pairs] on x[a, b]
maximize -sum(cost[a, b] * x[a, b] for (a, b) in Pairs)
constraint: forall a in L: count(x[a, b] for b in R where (a, b) in Pairs) <= 1
"""


def sparse_instance(size, name):
    """The data, and for each record that gains from a partner, the best one."""
    rng = np.random.default_rng(size)
    names = [name(n) for n in range(size)]
    gains = {a: {names[b]: rng.normal() for b in rng.integers(size, size=3)} for a in names[1:]}
    data = {
        "L": size if name is int else names,
        "R": size if name is int else names,
        "Pairs": [(a, b) for a, row in gains.items() for b in row],
        "s": {str(a): {str(b): gain + 1 for b, gain in row.items()} for a, row in gains.items()},
        "cost": {a: dict.fromkeys(row, 1.0) for a, row in gains.items()},
    }
    return data, {a: max(row, key=row.get) for a, row in gains.items() if max(row.values()) > 0}


@pytest.mark.parametrize("name", [int, "r{}".format])
def test_past_max_cells_a_sparse_array_gives_only_its_entries(name):
    data, best = sparse_instance(1000, name)
    expected = {}
    for a, b in data["Pairs"]:
        expected.setdefault(a, {})[b] = best.get(a) == b
    assert core(ccm.parse(SPARSE, limits=ccm.Limits(max_cells=20_000)), data)["x"] == expected


@pytest.mark.parametrize("name", [int, "r{}".format])
def test_a_sparse_array_is_read_and_written_as_on_arrays(name):
    model, (data, _) = ccm.parse(SPARSE), sparse_instance(90, name)
    full = np.random.default_rng(0).normal(size=(90, 90, 2))
    scores = [data["s"], full, full[..., 0].T, full.astype("f4"), full.tolist(), list(full[..., 0])]
    for table in scores:
        found, expected = core(model, data | {"s": table}), arrays(model, data | {"s": table})
        assert found.values == expected.values
        assert found.objective == pytest.approx(expected.objective)
    a, b = data["Pairs"][0]
    assert core(model, data, given={"x": {a: {b: True}}})["x"][a][b] is True
    for faulty in ({str(a): {}}, {str(a): {"07": 1.0}}, {str(a): {str(b): "high"}}):
        broken = data | {"s": data["s"] | faulty}
        assert error_or_result(ccm.Model.solve, model, broken)[0] is ccm.DataError
