"""One suite that every back end passes."""

import itertools
import math
import subprocess
import sys

import numpy as np
import pulp
import pytest

import ccm
from ccm.ilp.encode.matrix import Matrix, Rows
from ccm.ilp.solvers import registry, rounding

every_solver = pytest.mark.parametrize("solver", [*registry.NAMES, "pulp:HiGHS"])

KNAPSACK = ccm.parse("""
set Items
input weight[Items]: real
input room: real
var take[Items]: bool
score worth[i in Items] on take[i]
constraint: sum(weight[i] * take[i] for i in Items) <= room
""")

# A market split problem: any assignment is allowed, and proving the best takes hours.
SPLIT = ccm.parse("""
set Shops
set Goods
input demand[Goods, Shops]: int
var ours[Shops]: bool
minimize sum(abs(sum(demand[g, s] * (2 * ours[s] - 1) for s in Shops)) for g in Goods)
""")


def grid(lower, upper):
    return np.array(list(itertools.product(*map(range, map(int, lower), map(int, upper + 1)))))


def admitted(rows, points):
    fits = np.ones(len(points), bool)
    for columns, coefficients, low, high in rows:
        activity = points[:, columns] @ np.array(coefficients)
        fits &= (low <= activity) & (activity <= high)
    return fits


def random_matrix(rng, is_real):
    size, count = 5, int(rng.integers(0, 4))
    lower = rng.integers(-2, 1, size).astype(float)
    terms = rng.normal(size=count * size) if is_real else rng.choice([-3.0, -1, 1, 2], count * size)
    upper = rng.integers(-3, 4, count) + (0.3 if is_real else 0.0)
    sides = np.where((rng.random(count) < 0.4) & (not is_real), upper, -np.inf), upper
    rows = Rows(np.arange(count + 1) * size, np.tile(np.arange(size), count), terms, *sides)
    cost = rng.normal(size=size) * (rng.random(size) < 0.7)
    return Matrix(cost, 1.5, lower, lower + rng.integers(0, 4, size), rows)


def check_knapsack(solver, worth, weight, room):
    points = grid(np.zeros(len(worth)), np.ones(len(worth)))
    best = max(math.fsum(worth[p > 0]) for p in points[points @ weight <= room + 1e-9])
    result = KNAPSACK.solve({"worth": worth, "weight": weight, "room": room}, solver=solver)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(best, abs=1e-6, rel=1e-12)


@every_solver
def test_random_programs_against_enumeration(solver):
    rng, statuses = np.random.default_rng(0), set()
    for trial in range(24):
        matrix = random_matrix(rng, is_real=trial % 2)
        points = grid(matrix.lower, matrix.upper)
        points = points[admitted(matrix.rows, points)]
        answer = registry.backend(solver)(matrix, math.inf)
        statuses.add(answer.status)
        assert answer.status == ("optimal" if len(points) else "infeasible")
        if len(points):
            assert answer.solution.round().tolist() in points.tolist()
            assert answer.solution @ matrix.cost == pytest.approx((points @ matrix.cost).max())
            assert 0 <= answer.gap < 1e-9
    assert statuses == {"optimal", "infeasible"}


@every_solver
@pytest.mark.parametrize("base", [1.0, 1000.0])
def test_near_ties(solver, base):
    rng = np.random.default_rng(1)
    for _ in range(4):
        weight = rng.integers(2, 9, 10).astype(float)
        check_knapsack(solver, base * weight + 2e-6 * rng.permutation(10), weight, 21)


@every_solver
@pytest.mark.parametrize("huge", [1e12, -1e12, -1e30, 1e30])
def test_huge_scores(solver, huge):
    rng = np.random.default_rng(2)
    worth = np.append(rng.random(7) * 10, huge)
    check_knapsack(solver, worth, rng.integers(2, 9, 8).astype(float), 17)


@every_solver
def test_a_huge_loss_that_cannot_be_avoided(solver):
    model = ccm.parse("var a: bool var b: bool maximize -1e30 * a - 2e30 * b constraint: a or b")
    result = model.solve(solver=solver)
    assert (result.status, result.values) == ("optimal", {"a": True, "b": False})


@every_solver
@pytest.mark.parametrize("margin", [0, -1e-8])
def test_real_rows_at_their_boundary(solver, margin):
    weight = np.sqrt([2.0, 3, 5, 7, 11])
    check_knapsack(solver, weight, weight, weight[:3].sum() + margin)


@every_solver
def test_a_row_as_small_as_the_tolerance(solver):
    weight = np.array([7.3449059e-08, -7.8560533e-08, 7.9140807e-08])
    check_knapsack(solver, np.array([-2.0, 9, 7]), weight, 0.0)


@pytest.mark.parametrize("solver", ["auto", *registry.NAMES])
def test_faint_numbers_on_wide_variables(solver):
    wide = "var x: 0..20000 var y: 0..20000 "
    needy = "constraint: 6.1728394e-10 * x + 9.4247779e-10 * y >= 2e-5 minimize x + 3 * y"
    x = np.arange(20001)
    y = np.ceil((2e-5 - 1e-9 - 6.1728394e-10 * x) / 9.4247779e-10)
    result = ccm.parse(wide + needy).solve(solver=solver)
    assert (result.status, result.objective) == ("optimal", (x + 3 * y)[y <= 20000].min())
    greedy = "constraint: x + y <= 20000 and x - y <= 19990 maximize 9e-10 * x + 1e-10 * y"
    result = ccm.parse(wide + greedy).solve(solver=solver)
    assert result.objective == pytest.approx(9e-10 * 19995, abs=1e-6)


@pytest.mark.parametrize("solver", ["auto", *registry.NAMES, "pulp:HiGHS"])
@pytest.mark.parametrize("seconds", [0.01, 0.3])
def test_a_time_out_proves_nothing(solver, seconds):
    demand = np.random.default_rng(3).integers(0, 100, (6, 50))
    result = SPLIT.solve({"demand": demand}, solver=solver, time_limit=seconds)
    assert result.status in ("feasible", "unknown")
    if result.status == "feasible":
        assert SPLIT.evaluate({"demand": demand}, result.values).objective == result.objective
        assert result.bound is None or result.bound < result.objective


@every_solver
def test_silent_and_repeatable(solver, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ties = {"worth": [1] * 12, "weight": [2] * 12, "room": 9}
    first, second = (KNAPSACK.solve(ties, solver=solver) for _ in range(2))
    assert first.values == second.values
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("order", [("highs", "cpsat", "scip"), ("scip", "cpsat", "highs")])
def test_highs_and_ortools_share_a_process(order):
    script = (
        "import ccm; model = ccm.parse('var n: 0..9 constraint: 2 * n <= 7 maximize n');"
        f"print([model.solve(solver=name).objective for name in {order}])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("[3.0, 3.0, 3.0]", "")


def test_unknown_pulp_solver():
    with pytest.raises(ccm.SolverError, match="did you mean `GUROBI`"):
        KNAPSACK.solve(solver="pulp:gurobi")


def test_missing_pulp_solver(monkeypatch):
    monkeypatch.setattr(pulp.CHOCO_CMD, "available", lambda _: False)
    with pytest.raises(ccm.SolverError, match="not installed"):
        KNAPSACK.solve(solver="pulp:CHOCO_CMD")


def test_decimal_costs_are_scaled_exactly():
    matrix = Matrix(np.array([0.1 + 0.2, -1.25]), 0.0, np.zeros(2), np.ones(2), None)
    costs, scale = rounding.whole_costs(matrix)
    assert (costs.tolist(), scale) == ([30, -125], 100)


def test_rounding_reports_all_that_it_hides():
    cost = np.array([1e18, 0.3, -0.7, 2.6])
    matrix = Matrix(cost, 0.0, np.array([0.0, -2, -1, 0]), np.array([1.0, 2, 3, 1]), None)
    costs, scale = rounding.whole_costs(matrix)
    errors = (points := grid(matrix.lower, matrix.upper)) @ (cost - costs / scale)
    for point, error in zip(points, errors):
        hidden = rounding.hidden_gain(matrix, costs / scale, point)
        assert hidden == pytest.approx(errors.max() - error)
