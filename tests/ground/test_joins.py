"""Look-ups against the cross product, and what they cost."""

import os
import random

import numpy as np
import pytest

import ccm
from ccm.ground import loops
from ccm.ground.build import start_template
from ccm.ground.evaluate.domains import Assignment
from ccm.ground.expressions import Grounder
from ccm.ground.rules import constraint_blocks
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

SEEDS = int(os.environ.get("CCM_TEST_JOINS", "150"))
HEAD = """
set T  set P: (T, T)  set Q: (T, T)  set W = -1..1
input n[T]: int  input t[T]: real  input s[T]: str  input f[T]: bool  input o[T]: int outside none
var y[T]: bool  var x[P]: bool
"""
ORDERS = ["<", "<=", ">", ">=", "==", "==", "!="]


class Writer:
    """Writes random loops, most of whose conditions are joins in some spelling."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.names, self.pairs = [], []

    def binder(self):
        a, b = (f"v{len(self.names) + k}" for k in range(2))
        options = [f"{a} in T"] * 4 + [f"({a}, {b}) in {self.pick('PQ')}"] * 3
        options += [f"{a} in W", f"{a} in 0..4", f"{a} in {{n[k{a}] for k{a} in T}}"]
        options += [f"{a} in 0..{name}" for name in self.names[:1]]
        text = self.pick(options)
        self.names += [a, b] if text.startswith("(") else [a]
        self.pairs += [f"{a}, {b}"] if text.endswith("in P") else []
        return text

    def number(self, a, b):
        plain = [a, a, a, f"n[{a}]", f"t[{a}]", f"{a} + 1", f"2 - {a}", f"-t[{a}]", f"f[{a}]"]
        mixed = [f"{a} - {b}", f"abs({a} - {b})", f"t[{a}] + n[{b}] - 0.1", f"max({a}, {b})"]
        return self.pick([*plain, *plain, *mixed, f"min({a}, n[{b}])", f"n[{a} - 1]", "1", "0.3"])

    def condition(self, depth=0):
        a, b, c, d = (self.pick(self.names) for _ in range(4))
        if depth < 2 and self.random.random() < 0.3:
            left, right = self.condition(depth + 1), self.condition(depth + 1)
            operator = self.pick(["or", "or", "and", "xor", "->", "<->", "!="])
            return f"{self.pick(['', '', 'not '])}(({left}) {operator} ({right}))"
        compared = f"{self.number(a, b)} {self.pick(ORDERS)} {self.number(c, d)}"
        return self.pick(
            [
                *[compared] * 9,
                *[f"{a} {self.pick(ORDERS)} {b}", f"({a}, {b}) in {self.pick('PQ')}"] * 2,
                f"s[{a}] {self.pick(ORDERS)} s[{b}]",
                f"lower(s[{a}]) == {self.pick([b, f's[{b}]'])}",
                f"o[{a}] == {self.pick([f'o[{b}]', f't[{b}]', f'f[{b}]'])}",
                f"({a}, n[{b}]) == ({c}, {d})",
                f"(n[{a}], {b}) in P",
                f"{a} in {{q for (p, q) in Q where p == {b}}}",
                f"{a} in {b}..{b} + 1",
                f"{a} in {{{b}, n[{c}]}}",
                f"{self.pick(['', 'not '])}f[{a}]",
                f"starts_with(s[{a}], s[{b}])",
                f"{a} // {b} == 1",
            ]
        )

    def conditions(self, least):
        return [self.condition() for _ in range(self.random.randint(least, 2))]

    def variable(self):
        return self.pick([f"y[{self.pick(self.names)}]", *(f"x[{pair}]" for pair in self.pairs)])

    def loop(self, binders):
        text = ", ".join(self.binder() for _ in range(binders))
        where = " and ".join(self.conditions(0))
        return f"{text} where {where}" if where else text

    def rule(self):
        outer = self.loop(self.random.randint(1, 2))
        inner = self.loop(1) if len(self.names) < 4 or self.pick([True, False]) else "w in W"
        parts = [*self.conditions(1), self.variable()]
        self.random.shuffle(parts)
        test, last = " and ".join(parts), self.variable()
        return f"constraint: forall {outer}: " + self.pick(
            [
                f"forall {inner}: {test} -> {last}",
                f"forall {inner}: {test} -> {last} penalty 2",
                f"exists {inner}: {test}",
                f"count({test} for {inner}) <= 1",
                f"sum(if {test} then 2 else 0 for {inner}) <= 2",
                f"sum(({self.condition()}) * {last} for {inner}) <= 1",
            ]
        )

    def instance(self, members, gaps):
        def column(values):
            return {m: self.pick(values) for m in members if self.random.random() >= gaps}

        pairs = [(a, b) for a in members for b in members]
        return {
            "T": members if members != list(range(len(members))) else len(members),
            "P": self.random.sample(pairs, 7),
            "Q": self.random.sample(pairs, self.pick([0, 5, 9])),
            "n": column(range(4)),
            "o": column(range(2)),
            "t": column([0.1, 0.2, 0.1 + 0.2, 0.3, 1.0, 1 + 5e-10, 2.0, 1e9, float("inf")]),
            "s": column(["a", "A", "ab", "b"]),
            "f": column([True, False]),
        }

    def instances(self):
        sets = [[0, 1, 2, 3, 4]] * 4 + [[3, 1, 0, 4, 2, -1]] * 3 + [list("abcd"), [0, "a", 2, 1]]
        members, gaps = self.pick(sets), self.pick([0, 0, 0, 0.1])
        more = [self.pick([members, list(range(6))]) for _ in range(self.pick([0, 0, 2]))]
        return [self.instance(each, gaps) for each in [members, *more]]


def broken(model, instances, seed):
    """The groundings that some assignments break, in order; or else that there is a fault."""
    context, found = context_of(model), []
    grounder = start_template(Grounder(context, instances)).grounder
    try:
        blocks = list(constraint_blocks(grounder, context.program.constraints[0]))
    except ccm.CCMError:
        return "a fault"
    domains = grounder.domains
    for choice in np.random.default_rng(seed).integers(0, 2, (3, len(domains))):
        for block in blocks:
            holds = block.node.values(Assignment(domains, choice)) == block.is_hard
            for row in np.flatnonzero(~holds):
                found.append((block.instance[row], block.bindings(row, grounder.symbols)))
    return found


def always_look_up(monkeypatch):
    monkeypatch.setattr(loops, "WORTH_A_LOOK_UP", 0)
    monkeypatch.setattr(loops, "COST_OF_SORTING", 1e-9)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_look_ups_change_neither_groundings_nor_faults(seed, monkeypatch):
    writer = Writer(seed)
    model = ccm.parse(HEAD + writer.rule())
    always_look_up(monkeypatch)
    monkeypatch.setattr(loops, "SLICE", writer.pick([60, 500_000]))
    for instances in writer.instances(), writer.instances():
        joined = broken(model, instances, seed)
        with monkeypatch.context() as patch:
            patch.setattr(Grounder, "for_probes", lambda _: None)
            expected = broken(model, instances, seed)
        assert joined == expected


BIG = """
set T = 0..n-1  set W = 0..3  set P = {(i, j) for i, j in T where i <= j and j - i < 3}
input block[T]: str  input time[T]: real  input known[T]: bool  input key[T]: int
var y[T]: bool  var x[P]: bool
"""


def big_instance(n):
    return {
        "n": n,
        "block": [f"b{i // 3}" for i in range(n)],
        "time": np.arange(n) * 7 % n / 2,
        "known": [i % 2 == 0 for i in range(n)],
        "key": [None if i % 2 else i // 4 for i in range(n)],
    }


@pytest.mark.parametrize(
    "rule",
    [
        "forall (a, b) in P, (c, d) in P where a < d and b == c: x[a, b] -> x[c, d]",
        "forall i, j in T where i < j and upper(block[i]) == upper(block[j]): y[i] -> y[j]",
        "forall i, j, k in T where i < j < k and block[i] == block[j] == block[k]: y[i] or y[k]",
        "forall i, j in T where abs(time[i] - time[j]) <= 1: y[i] -> y[j]",
        "forall i, j in T where i < j and block[j - 1] == block[i]: y[i] -> y[j]",
        "forall i, j in T where known[i] and known[j] and key[i] == key[j]: y[i] -> y[j]",
        "forall i in T: count(y[j] for j in T where known[i] and known[j] and key[i]==key[j]) < 2",
        "forall i in T, j in 0..i where i - j < 3: y[i] -> y[j]",
        "forall a, b in T: y[a] and ((a, b) in P or (b, a) in P) -> y[b] penalty 1",
        "forall t in T: count(x[i, j] for (i, j) in P where i <= t <= j) <= 1",
        "forall t in T: count(y[i] for i in T, w in W where i <= t <= i + w) <= 1",
        "forall t in T: count(x[u, v] and (u == t or v == t) for (u, v) in P) <= 1",
        "forall t in T: sum(if u == t then x[u, v] else 0 for (u, v) in P) <= 1",
        "forall t in T: sum(x[u, v] * (t == v) for (u, v) in P) <= 1",
        "forall p, q in P where p == q: x[p] -> x[q]",
        "forall (i, j), (k, l) in P where (i < k or i == k and j < l) and k <= j: not x[k, l]",
        "forall (i, j), (k, l) in P where not (j < k or l < i): x[i, j] -> x[k, l]",
        "forall (i, j), (k, l) in P where max(i, k) <= min(j, l): x[i, j] -> x[k, l]",
    ],
)
def test_limits_count_the_groundings_that_result(rule):
    n = 400
    model = ccm.parse(
        f"input n: int {BIG} constraint: {rule}", limits=ccm.Limits(max_groundings=50 * n)
    )
    assert broken(model, [big_instance(n)], 0) != "a fault"


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ("forall i, j in T: y[i] -> y[j]", r"join its binders .* `set Pairs"),
        ("forall i in T: count(y[j] for j in T where j != i) < 3", "join its binders"),
        (
            "forall i, j in T where i // (j + 1) > 0 and j + 1 == i: y[i]",
            r"`i // \(j \+ 1\) > 0` is",
        ),
        ("forall i, j, k in T: x[i, j] and x[j, k] -> x[i, k]", r"`constraint: clusters\(x\)`"),
    ],
)
def test_a_refusal_names_the_statement_and_gives_advice(rule, advice):
    model = ccm.parse(f"input n: int {BIG} constraint wide: {rule}")
    with pytest.raises(ccm.LimitError, match=f"`wide` is too large.*{advice}"):
        model.compile(big_instance(30_000))


def test_a_missing_input_is_reported_rather_than_the_size_that_follows_from_it():
    rule = "constraint: forall i, j in T where block[i] == block[j]: y[i] -> y[j]"
    with pytest.raises(ccm.DataError, match="the data has no input `block`"):
        ccm.parse(f"input n: int {BIG} {rule}").compile({"n": 20_000})
