"""The size of encodings, what their helpers mean, and their whole sets of solutions."""

import itertools
import math
import random
from dataclasses import replace

import judge
import numpy as np
import pytest
from judge import generator

import ccm
from ccm.explain.rules import linearize
from ccm.ilp.solvers import registry

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")


def ilp_solutions(ilp):
    """Each assignment that some values of the helpers allow, with the best objective of those."""
    listing, solve = ilp._listing, registry.backend("highs")
    matrix, columns = listing.matrix, listing.encoder.columns
    for choice in itertools.product(*map(range, columns.domains.size)):
        point = columns.point(np.array(choice, np.intp))
        lower, upper = np.fmax(matrix.lower, point), np.fmin(matrix.upper, point)
        if (lower <= upper).all():
            answer = solve(replace(matrix, lower=lower, upper=upper), math.inf)
            if answer.status == "optimal":
                yield repr(ilp.values(answer.solution)), ilp.objective(answer.solution)


@pytest.mark.parametrize("seed", range(2000, 2030))
def test_the_whole_set_of_solutions(seed):
    text, data = generator.case(seed)
    expected = {repr(each.values): each.objective for each in judge.solutions(text, data)}
    found = dict(ilp_solutions(ccm.parse(text).compile(data)))
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("formula", "columns", "rows"),
    [
        ("var x[1..30]: bool; count(x[i] for i in 1..30) <= 15", 30, 1),
        ("var x[1..30]: bool; a -> count(x[i] for i in 1..30) >= 15", 31, 1),
        ("var x[1..30]: bool; a -> exists i in 1..30: x[i]", 31, 1),
        ("a -> b or c", 3, 1),
        ("a -> b and c", 3, 2),
        ("a and b -> c or not d", 4, 1),
        ("a <-> b and c", 3, 3),
        ("a == b * c * d", 4, 4),
        ("a xor b", 2, 1),
        ("count(a, b, c) != 2", 3, 3),
        ("var n: 0..1000000; a -> n >= 7", 2, 1),
        ("var t[1..4]: {A, B, C, D}; alldifferent(t[i] for i in 1..4)", 16, 8),
        ("maximize a * b * c * d", 5, 4),
    ],
)
def test_sizes(formula, columns, rows):
    ilp = linearize(formula)
    assert (ilp.num_variables, ilp.num_constraints) == (columns, rows)


@pytest.mark.parametrize("sign", ["<", "<=", "==", "!=", ">"])
def test_reals_are_exact_at_their_boundary(sign):
    text = f"var m: -2..2 var n: 0..2 constraint: exp(1) * m {sign} log(2) * n + exp(1) maximize m"
    expected = {repr(each.values): each.objective for each in judge.solutions(text, {})}
    assert dict(ilp_solutions(ccm.parse(text).compile())) == expected


def test_a_pair_table_has_marginal_rows_and_lends_its_columns():
    model = ccm.parse("var s: {A, B, C} var t: {A, B, C} score pair on s, t")
    data = {"pair": np.arange(9).reshape(3, 3)}
    plain, extended = model.compile(data), model.extend("maximize s == A and t == B").compile(data)
    assert (plain.num_variables, plain.num_constraints) == (6 + 9, 2 + 6)
    assert (extended.num_variables, extended.num_constraints) == (6 + 9, 2 + 6)


@pytest.mark.parametrize(
    "layer",
    [
        "x{0} <-> ({1})",
        "x{0} xor ({1})",
        "x{0} or y{0} and ({1})",
        "x{0} and y{0} or z{0} and ({1})",
        "count(x{0}, y{0}, ({1})) == 2",
        "count(x{0}, y{0}, ({1})) != 2",
        "if ({1}) then x{0} else y{0}",
        "if x{0} then ({1}) else y{0}",
        "x{0} or (y{0} <-> z{0} or ({1}))",
    ],
)
def test_size_is_linear_in_deep_nesting(layer):
    def terms(depth):
        formula = "a"
        for level in range(depth):
            formula = layer.format(level, formula)
        return len(linearize(formula)._listing.matrix.rows.columns)

    assert terms(48) <= 2.4 * terms(24)


@pytest.mark.parametrize("seed", range(15))
def test_a_helper_means_what_its_text_says(seed):
    rng = random.Random(seed)
    atoms = ["a", "not b", "n < m", "n != m + 1", "n + a > 1", "t != A", "n - (m - b) <= 1"]
    x, y, z = (f"({rng.choice(atoms)})" for _ in range(3))
    term = rng.choice([f"{x} and ({y} or {z})", f"{x} xor {y}", f"not ({x} or {y})"])
    head = "var a: bool var b: bool var n: 0..2 var m: 0..2 var t: {A, B, C}"
    listing = linearize(f"{head} maximize {rng.choice([1, -1])} * ({term})")._listing
    helpers = {listing.names[column]: meaning for column, meaning, _ in listing.helpers()}
    lines = [head, *(f"var {name}: bool" for name in helpers)]
    lines += [f"constraint: {listing.row(row)}" for row in range(len(listing.matrix.rows))]
    claims = ["true"]
    for name, meaning in helpers.items():
        if meaning.startswith("1 only if "):
            claims.append(f"({name} -> ({meaning.removeprefix('1 only if ')}))")
        elif meaning.startswith("1 whenever "):
            claims.append(f"(({meaning.removeprefix('1 whenever ')}) -> {name})")
        elif not meaning.startswith("1 to make"):
            claims.append(f"({name} <-> ({meaning}))")
    rows = ccm.parse("\n".join(lines))
    assert rows.solve().status == "optimal"
    assert rows.extend(f"constraint: not ({' and '.join(claims)})").solve().status == "infeasible"


@pytest.mark.parametrize("seed", range(30))
def test_every_generated_model_prints(seed):
    text, data = generator.case(seed)
    ilp = ccm.parse(text).compile(data)
    assert f"{ilp.num_constraints:,} constraint" in str(ilp).splitlines()[-1]
    assert ilp.to_latex().count("\n") > ilp.num_constraints


@pytest.mark.parametrize(
    "statement",
    [
        "maximize sum(cost[x, y] for i in 0..0 where a)",
        "minimize if a then cost[x, y] else cost[y, 1]",
        "constraint: (if x > y then 0.5 else cost[x, y]) + a >= 1",
        "maximize cost[if a then x else y, y]",
    ],
)
def test_a_table_under_a_condition(statement):
    text = f"input cost[0..2, 0..2]: real var x: 0..2 var y: 0..2 var a: bool {statement}"
    data = {"cost": np.random.default_rng(0).normal(size=(3, 3)).round(2).tolist()}
    expected = {repr(each.values): each.objective for each in judge.solutions(text, data)}
    assert dict(ilp_solutions(ccm.parse(text).compile(data))) == pytest.approx(expected)
