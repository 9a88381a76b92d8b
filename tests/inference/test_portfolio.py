"""CP-SAT and HiGHS in turns, against enumeration."""

import itertools
import sys

import numpy as np
import pytest
from core import routes

import ccm
from ccm.ilp import solvers
from ccm.inference import costs

MODEL = ccm.parse("""
set Items
set Budgets
input weight[Budgets, Items]: real
input room[Budgets]: real
var take[Items]: bool
score worth[i in Items] on take[i]
constraint: forall b in Budgets: sum(weight[b, i] * take[i] for i in Items) <= room[b]
""")
ALL = np.array(list(itertools.product([0.0, 1.0], repeat=14)))


@pytest.fixture(autouse=True)
def without_branching(monkeypatch):
    monkeypatch.setattr(costs, "LP_NODES", 0)


def methods(count=3):
    rng, found = np.random.default_rng(0), set()
    for _ in range(count):
        weight = rng.random((3, 14))
        room, worth = weight.sum(axis=1) / 2, weight.sum(axis=0) + 0.2 * rng.random(14)
        result = routes.lp_stages(MODEL, {"weight": weight, "room": room, "worth": worth})
        best = (ALL @ worth)[(room >= ALL @ weight.T).all(axis=1)].max()
        assert (result.status, result.objective) == ("optimal", pytest.approx(best))
        found.add(result.method)
    return found


def test_a_small_program_goes_to_cpsat_first():
    assert methods() == {"cpsat"}


def test_a_large_program_goes_to_highs_first(monkeypatch):
    monkeypatch.setattr(costs, "TERMS_FOR_HIGHS", 10)
    assert methods() == {"highs"}


def test_a_large_sparse_program_goes_whole_to_the_integer_solvers(monkeypatch):
    monkeypatch.setattr(costs, "MANY_OPTIONS", 10)
    monkeypatch.setattr(costs, "LP_NODES", 10_000)
    assert methods() == {"cpsat"}


@pytest.mark.parametrize(("work", "nodes", "winner"), [(1e-12, 1, "highs"), (1e-3, 0, "cpsat")])
def test_turns_grow_until_one_solver_has_a_proof(monkeypatch, work, nodes, winner):
    monkeypatch.setattr(costs, "FIRST_CPSAT_TURN", work)
    monkeypatch.setattr(costs, "FIRST_HIGHS_TURN", nodes)
    assert methods() == {winner}


def test_highs_goes_on_alone_without_cpsat(monkeypatch):
    monkeypatch.delattr(solvers, "cpsat", raising=False)
    monkeypatch.setitem(sys.modules, "ccm.ilp.solvers.cpsat", None)
    assert methods(1) == {"highs"}


def test_infeasibility_that_the_relaxation_hides():
    model = ccm.parse("""set I = 0..20  var x[I]: bool
        constraint: forall i in I: x[i] != x[(i + 1) % 21]  maximize count(x[i] for i in I)""")
    assert routes.lp_stages(model, {}).status == "infeasible"
