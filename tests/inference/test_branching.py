"""Branching on the warm LP, against enumeration."""

import itertools
import math

import numpy as np
import pytest

import ccm
from ccm.ground.build import ground
from ccm.inference import batch, pipeline
from ccm.inference.outcome import Outcome
from ccm.model import context_of

MODEL = ccm.parse("""
set Items
set Clashes: (Items, Items)
input weight[Items]: int
input room: int
var take[Items]: 0..2
score worth[i in Items] on take[i]
constraint: room - 1 <= sum(weight[i] * take[i] for i in Items) <= room
constraint: forall (i, j) in Clashes: take[i] == 0 or take[j] == 0
constraint: forall i in Items where i > 0: take[i] != take[i-1] penalty 0.7
""")
ALL = np.array(list(itertools.product(range(3), repeat=7)))


def test_fractional_relaxations_end_at_the_true_optimum():
    rng, methods = np.random.default_rng(0), []
    for _ in range(30):
        weight, worth = rng.integers(2, 12, 7), rng.normal(size=(7, 3))
        room, clashes = int(rng.integers(5, 50)), rng.permutation(7)[:6].reshape(3, 2)
        allowed = np.isin(ALL @ weight, (room - 1, room)) & (ALL[:, clashes].min(2) == 0).all(1)
        values = worth[np.arange(7), ALL].sum(1) - 0.7 * (np.diff(ALL) == 0).sum(1)
        data = {"weight": weight, "worth": worth, "room": room, "Clashes": clashes.tolist()}
        problem = ground(context_of(MODEL), [data])
        pipeline.relax(problem, outcome := Outcome(problem), math.inf)
        [best] = batch.results_of(context_of(MODEL), problem, outcome, [data])
        methods.append(best.method)
        assert best.status == ("optimal" if allowed.any() else "infeasible")
        if allowed.any():
            assert best.objective == pytest.approx(values[allowed].max())
    assert methods.count("lp") > 20
