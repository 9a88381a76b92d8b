"""`solve_arrays` against one `solve` for each row, and the forest decoder against brute force."""

import itertools

import numpy as np
import pytest

import ccm
from ccm.inference import arrays

CHAIN = """
set T  set L = {a, b, c}  var y[T]: L
score emit[i in T] on y[i]
score move on y[i-1], y[i] for i in T where i > 0
constraint: forall i in T where i > 0: y[i] == c -> y[i-1] != a
"""
TREE = """
set T  set H = -1..size(T)-1  var head[T]: H  score arc[m in T] on head[m]
constraint: forall m in T: head[m] != m
constraint: count(head[m] == -1 for m in T) <= 1
"""
LINKS = """
set M  var link[i, j in M where i < j]: bool  score s[i, j in M where i < j] on link[i, j]
constraint: clusters(link)
"""
BUDGET = """
set I  input price[I]: int  input budget: int = 6  var buy[I]: bool  var spare: 0..3
score worth[i in I] on buy[i]
constraint: sum(price[i] * buy[i] for i in I) + spare <= budget
maximize 0.1 * spare
"""
HIERARCHY = """
set L  set Edges: (L, L)  var has[L]: bool  score s[l in L] on has[l]
constraint: forall (a, b) in Edges: has[a] -> has[b]
"""


@pytest.fixture
def in_the_core(monkeypatch):
    def fail(self, solved):
        raise AssertionError("a row was left to Python")

    monkeypatch.setattr(arrays._Answers, "add", fail)


def mask_of(rng, rows, width, kind):
    lengths = rng.integers(1, width + 1, rows)
    right = np.arange(width) < lengths[:, None]
    return {"right": right, "left": right[:, ::-1], "gaps": rng.permuted(right, axis=1)}[kind]


@pytest.mark.parametrize("kind", ["right", "left", "gaps"])
@pytest.mark.parametrize("options", [{}, {"jobs": 2}, {"solver": "highs"}])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int32])
def test_padded_chains(kind, options, dtype):
    rng, model = np.random.default_rng(0), ccm.parse(CHAIN)
    emit = (rng.normal(size=(8, 6, 3)) * 100).astype(dtype)
    mask, common = mask_of(rng, 8, 6, kind), {"move": rng.normal(size=(3, 3))}
    out = model.solve_arrays({"emit": emit}, {"T": mask}, common, **options)
    assert out["y"].shape == (8, 6) and (out["y"][~mask] == -1).all()
    for row in range(8):
        best = model.solve({"emit": emit[row][mask[row]]}, common)
        assert ["abc"[k] for k in out["y"][row][mask[row]]] == best["y"]
        assert (out.status[row], out.objective[row]) == ("optimal", pytest.approx(best.objective))


def test_padding_may_hold_anything(in_the_core):
    emit = np.full((2, 3, 3), np.nan)
    emit[0, :2], emit[1, :1] = [[0, 1, 0], [0, 0, 1]], [[1, 0, 0]]
    mask = [[1, 1, 0], [1, 0, 0]]
    out = ccm.parse(CHAIN).solve_arrays({"emit": emit}, {"T": mask}, {"move": np.zeros((3, 3))})
    assert out["y"].tolist() == [[1, 2, -1], [0, -1, -1]]


@pytest.mark.parametrize("kind", ["right", "gaps"])
@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_a_mask_cuts_every_axis_over_its_set(kind, solver):
    rng, model = np.random.default_rng(1), ccm.parse(LINKS)
    scores, mask = rng.normal(size=(10, 5, 5)), mask_of(rng, 10, 5, kind)
    out = model.solve_arrays({"s": scores}, {"M": mask}, solver=solver)
    assert out["link"].dtype == bool
    for own, keeps, links, objective in zip(scores, mask, out["link"], out.objective):
        assert objective == pytest.approx(model.solve({"s": own[keeps][:, keeps]}).objective)
        assert objective == pytest.approx(own[links].sum())
        assert not np.tril(links).any() and not links[~keeps].any()


@pytest.mark.parametrize("kind", ["right", "left", "gaps"])
@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_a_value_in_a_masked_set_counts_only_the_members_that_are_kept(kind, solver):
    model = ccm.parse("""
        set T  var to[T]: T  score s[i in T] on to[i]
        constraint: alldifferent(to[i] for i in T)
    """)
    rng = np.random.default_rng(2)
    scores, mask = rng.normal(size=(10, 5, 5)), mask_of(rng, 10, 5, kind)
    out = model.solve_arrays({"s": scores}, {"T": mask}, solver=solver)
    for own, keeps, to, objective in zip(scores, mask, out["to"], out.objective):
        assert objective == pytest.approx(model.solve({"s": own[keeps][:, keeps]}).objective)
        assert objective == pytest.approx(own[keeps][:, keeps][range(keeps.sum()), to[keeps]].sum())


def test_a_set_that_is_made_from_a_masked_one():
    rng, model = np.random.default_rng(3), ccm.parse(TREE)
    mask = mask_of(rng, 10, 5, "right")
    heads = np.concatenate([np.ones((10, 1), bool), mask], axis=1)
    arc = rng.normal(size=(10, 5, 6))
    for masks in ({"T": mask}, {"T": mask, "H": heads}):
        out = model.solve_arrays({"arc": arc}, masks)
        for own, n, found in zip(arc, mask.sum(axis=1), out["head"]):
            assert (found[:n] - 1).tolist() == model.solve({"arc": own[:n, : n + 1]})["head"]


def test_a_range_is_as_long_as_its_mask_or_its_end(in_the_core):
    model = ccm.parse("""
        input n: int  set Words = 1..n  set Nodes = 0..n
        var head[Words]: Nodes  score arc[m in Words] on head[m]
        constraint: tree(head)
    """)
    arc, lengths = np.random.default_rng(4).normal(size=(3, 4, 5)), [4, 1, 3]
    mask = np.arange(4) < np.array(lengths)[:, None]
    heads = [model.solve({"n": n, "arc": a[:n, : n + 1]})["head"] for a, n in zip(arc, lengths)]
    for out in (
        model.solve_arrays({"arc": arc}, {"Words": mask}),
        model.solve_arrays({"arc": arc, "n": lengths}),
    ):
        assert out["head"].tolist() == [own + [-1] * (4 - len(own)) for own in heads]
    with pytest.raises(ccm.DataError, match="`Nodes` needs a mask too"):
        model.solve_arrays({"arc": arc}, {"Words": mask[:, ::-1]})


def test_inputs_scalars_and_rows_with_no_answer(in_the_core):
    batch = {"worth": [[3.0, 2.0]] * 3, "price": [[4, 3]] * 3, "budget": [3, 9, -1], "text": "abc"}
    out = ccm.parse(BUDGET).solve_arrays(batch)
    assert out["buy"].tolist() == [[False, True], [True, True], [False, False]]
    assert out["spare"].tolist() == [0, 2, -1]
    assert out.status.tolist() == ["optimal", "optimal", "infeasible"]
    np.testing.assert_allclose(out.objective, [2, 5.2, np.nan])
    assert list(out) == ["buy", "spare"]


def test_options_hold_for_every_row():
    model, batch = ccm.parse(BUDGET), {"worth": [[3.0, 2.0]] * 2, "price": [[4, 3], [9, 9]]}
    out = model.solve_arrays(batch, given={"buy": [None, True]})
    assert out.status.tolist() == ["optimal", "infeasible"]
    assert out["buy"][0].tolist() == [False, True]
    out = model.solve_arrays(batch, given={"buy": [None, True]}, relax=True)
    assert out.status.tolist() == ["optimal", "relaxed"]


def test_rows_of_different_lengths_need_no_mask():
    batch = {"emit": [[[0, 1, 0], [0, 0, 1]], [[1, 0, 0]]]}
    out = ccm.parse(CHAIN).bind({"move": np.zeros((3, 3))}).solve_arrays(batch)
    assert out["y"].tolist() == [[1, 2], [0, -1]]


@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_a_faulty_row_spoils_no_other(fault):
    scores = np.array([[1.0, -2.0], [fault, 1.0], [3.0, -2.0]])
    model = ccm.parse(HIERARCHY).bind({"Edges": [(0, 1)]})
    with pytest.warns(ccm.CCMWarning, match="1 row of 3 could not be solved; in row 1, .*`s"):
        out = model.solve_arrays({"s": scores})
    assert out.status.tolist() == ["optimal", "error", "optimal"]
    assert out["has"].tolist() == [[False, False], [False, False], [True, True]]
    assert list(out.errors) == [1]


def test_an_empty_batch():
    out = ccm.parse(LINKS).solve_arrays({"s": np.zeros((0, 4, 4))})
    assert out["link"].shape == (0, 4, 4) and not out.objective.size


def test_shared_data_may_change_between_calls():
    model, edges = ccm.parse(HIERARCHY), [[0, 1]]
    batch = {"s": [[3.0, -1.0]]}
    assert model.solve_arrays(batch, common={"Edges": edges})["has"].tolist() == [[True, True]]
    edges[0].reverse()
    assert model.solve_arrays(batch, common={"Edges": edges})["has"].tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("batch", "masks", "mentions"),
    [
        (np.zeros((2, 3)), None, "`arrays` must map names"),
        ({"emits": np.zeros((2, 4, 3))}, None, "did you mean `emit`"),
        ({"emit": np.zeros((2, 4, 3))}, {"Tokens": np.ones((2, 4))}, "no set of the model"),
        ({"emit": np.zeros((2, 4, 3))}, {"T": np.ones((2, 5))}, "has 5 positions"),
        ({"emit": np.zeros((2, 4, 3))}, {"T": np.ones((3, 4))}, "first axis is the batch"),
        ({"emit": np.zeros((2, 4, 3))}, {"T": [4, 2]}, "batch × positions"),
        ({"emit": np.zeros((2, 4, 3)), "move": np.zeros((3, 3))}, None, "`common`"),
    ],
)
def test_batches_that_do_not_fit(batch, masks, mentions):
    with pytest.raises(ccm.DataError, match=mentions):
        ccm.parse(CHAIN).solve_arrays(batch, masks)


RULES = {
    "{a} -> {b}": lambda a, b: b >= a,
    "{b} -> {a}": lambda a, b: a >= b,
    "not ({a} and {b})": lambda a, b: a + b < 2,
    "{a} or {b}": lambda a, b: a + b > 0,
    "{a} != {b}": lambda a, b: a != b,
}


@pytest.mark.parametrize("seed", range(40))
def test_forests_of_booleans_against_brute_force(seed):
    rng, n = np.random.default_rng(seed), 7
    pairs = [(k, int(rng.integers(k))) for k in range(1, n) if rng.random() < 0.85]
    pairs += pairs[: seed % 3] + [(n - 1, 0)] * (seed % 5 == 0)
    every = np.array(list(itertools.product([0, 1], repeat=n)))
    text, charges = "set L  var x[L]: bool  score s[l in L] on x[l]\n", np.zeros(len(every))
    for a, b in pairs:
        rule, penalty = rng.choice(list(RULES)), rng.choice([np.inf, np.inf, 0.7])
        soft = "" if penalty == np.inf else f" penalty {penalty}"
        text += f"constraint: {rule.format(a=f'x[{a}]', b=f'x[{b}]')}{soft}\n"
        charges += np.where(RULES[rule](every[:, a], every[:, b]), 0, penalty)
    scores, model = rng.normal(size=(12, n)), ccm.parse(text)
    scores[rng.random(scores.shape) < 0.05] = -np.inf
    out = model.solve_arrays({"s": scores})
    for own, found, objective in zip(scores, out["x"], out.objective):
        totals = np.where(every == 1, own, 0).sum(axis=1) - charges
        if totals.max() == -np.inf:
            assert np.isnan(objective) and model.solve({"s": own}).status == "infeasible"
        else:
            assert objective == pytest.approx(totals.max())
            assert objective == pytest.approx(model.solve({"s": own}).objective)
            assert totals[(every == found).all(axis=1)] == pytest.approx(objective)
