"""Huge scores, large label sets, and what one instance might leave behind for the next."""

import subprocess
import sys

import numpy as np
import pytest
from core import routes

import ccm


@pytest.mark.parametrize("huge", [1e11, 1e15, 1e30])
def test_a_huge_score_out_of_reach_does_not_round_the_others_away(huge):
    model = ccm.parse("""
        set T
        var x[T]: 0..2
        score s[i in T] on x[i]
        constraint: count(x[i] > 0 for i in T) <= 2
        constraint: count(x[i] == 2 for i in T) <= 0
    """)
    scores = np.random.default_rng(0).normal(size=(12, 3)) + np.array([0, 1, huge])
    best = scores[:, 0].sum() + np.sort(scores[:, 1] - scores[:, 0])[-2:].sum()
    result = model.solve({"s": scores})
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))


def test_marginals_beside_a_row_that_is_masked_whole():
    model = ccm.parse("set T\nvar x[T]: 0..2\nscore s[i in T] on x[i]")
    found = model.marginals({"s": [[-1e30] * 3, np.log([0.5, 0.3, 0.2])]})["x"]
    assert [list(row) for row in found] == [
        pytest.approx([1 / 3] * 3),
        pytest.approx([0.5, 0.3, 0.2]),
    ]


@pytest.mark.filterwarnings("ignore:.*encountered:RuntimeWarning")
def test_scores_that_overflow_never_reach_a_solver():
    model = ccm.parse("""
        input w: real
        var x: 0..2
        var y: 0..2
        score s on x, y with weight = w
        constraint: x != y
    """)
    data = {"w": 1e308, "s": [[3, -2, 2], [-3, 2, 1], [2, -2, 3]]}
    with pytest.raises(ccm.DataError, match="the scores of `s` add up to more"):
        model.solve(data, solver="highs")


def test_a_chain_rule_over_many_labels_is_decoded():
    model = ccm.parse("""
        set T
        set L
        input ok[L, L]: bool
        var y[T]: L
        score s[i in T] on y[i]
        constraint: forall i in T where i > 0: ok[y[i-1], y[i]]
    """)
    rng = np.random.default_rng(0)
    ok, scores = rng.random((200, 200)) < 0.1, rng.normal(size=(20, 200))
    best = scores[0]
    for row in scores[1:]:
        best = np.where(ok, best[:, None], -np.inf).max(0) + row
    result = routes.core(model, {"ok": ok, "s": scores})
    assert (result.method, result.objective) == ("dp", pytest.approx(best.max()))


def test_a_tuple_keeps_the_spelling_of_its_own_instance():
    model = ccm.parse("set N\nset E: (N, N)\nvar e: E\nscore s on e")
    for pair in [[0.0, 1.0], [0, 1]] * 2:
        assert repr(model.solve({"N": 3, "E": [pair], "s": [1]})["e"]) == repr(pair)


def test_a_null_past_the_first_witness_is_an_error():
    model = ccm.parse("""
        set T
        input w[T]: int
        var x: bool
        constraint: x <-> exists i in T: w[i] > 0
    """)
    with pytest.raises(ccm.DataError, match=r"`w\[1\]` is missing"):
        model.solve({"w": [1, None]})


def test_conditions_are_tested_in_their_written_order():
    model = ccm.parse("""
        set T
        set U
        input w[T]: int
        var x: bool
        constraint: forall i in U where w[i] > 0 and i < 2: x
    """)
    with pytest.raises(ccm.CCMError, match=r"`w\[2\]` does not exist"):
        model.solve({"w": [1, 1], "U": [2, 0]})


DAEMON = """
import threading, time, ccm, numpy as np
model = ccm.parse('''set T\\nset L\\nvar y[T]: L\\nscore e[i in T] on y[i]
score move on y[i-1], y[i] for i in T where i > 0''')
data = {"L": 50, "e": np.random.rand(300, 50), "move": np.random.rand(50, 50)}
model.solve(data)
def serve():
    while True:
        model.solve(data)
threading.Thread(target=serve, daemon=True).start()
time.sleep(0.1)
"""


def test_python_ends_cleanly_while_a_daemon_thread_solves():
    ended = subprocess.run([sys.executable, "-P", "-c", DAEMON], capture_output=True, check=False)
    assert ended.returncode == 0, ended.stderr
