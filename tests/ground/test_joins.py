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
