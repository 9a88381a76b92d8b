"""Tables of pandas, polars and Arrow, and sparse arrays, give what the same lists give."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import ccm

every_library = pytest.mark.parametrize(
    "table", [pd.DataFrame, pl.DataFrame, pa.table, pa.record_batch, pl.LazyFrame]
)
SHOP = ccm.parse("""
    input budget: int = 3  set Kinds = {tea, jam}  var n: 0..9  var kind: Kinds
    score taste on kind
    constraint: n <= budget  maximize n
""")
LINKS = ccm.parse("""
    set R  set P: (R, R)  var link[P]: bool  score s[(a, b) in P] on link[a, b]
    constraint: clusters(link)
""")
GRID = ccm.parse("""
    set R  var link[a, b in R]: bool  score s[a, b in R] on link[a, b] with default = -1
    constraint: forall a in R: count(link[a, b] for b in R) <= 1
""")
TAGS = ccm.parse("set T  set L = {a, b}  var y[T]: L  score emit[i in T] on y[i]")
PAIRS = {"left": ["x", "y", "x"], "right": ["y", "z", "z"]}


@every_library
def test_a_row_is_an_instance(table):
    rows = {"id": [7, 8, 9], "budget": [1, None, 5], "taste": [[1, 0], [0, 1], [1, 0]]}
    results = list(SHOP.solve_many(table(rows)))
    assert [(r.id, r["n"], r["kind"]) for r in results] == [
        (7, 1, "tea"),
        (8, 3, "jam"),
        (9, 5, "tea"),
    ]


@every_library
def test_a_column_may_be_one_entry(table):
    rows = table({"taste[tea]": [1.0, 0.0], "taste.jam": [0.0, 1.0]})
    assert [result["kind"] for result in SHOP.solve_many(rows)] == ["tea", "jam"]


@every_library
def test_arrays_from_a_table(table):
    out = SHOP.solve_arrays(table({"budget": [1, 5], "taste": [[1.0, 0.0], [0.0, 1.0]]}))
    assert (out["n"].tolist(), out["kind"].tolist()) == ([1, 5], [0, 1])


@every_library
@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_pairs_and_their_scores(table, solver):
    long = table(PAIRS | {"score": [2.0, 2.0, -5.0]})
    lists = {"R": ["x", "y", "z"], "P": list(zip(*PAIRS.values())), "s": [2.0, 2.0, -5.0]}
    best = LINKS.solve(lists, solver=solver)
    for data in (lists | {"P": table(PAIRS)}, lists | {"s": long}, {"P": long, "s": long}):
        assert LINKS.solve(data, solver=solver).objective == best.objective == 2
    found = LINKS.solve({"s": long}, solver=solver)
    assert list(found.clusters("link")) == ["x", "y", "z"]
    assert LINKS.bind({"s": long}).solve().objective == 2
    assert LINKS.solve({}, {"s": long}).objective == 2
    assert next(LINKS.solve_many([{"s": long}])).objective == 2
    assert LINKS.marginals({"s": long}).log_z == pytest.approx(LINKS.marginals(lists).log_z)


@every_library
def test_sparse_scores_in_a_long_table(table):
    data = {"R": ["x", "y", "z"], "s": table(PAIRS | {"s": [2.0, None, 3.0]})}
    assert GRID.solve(data).objective == 3


def test_a_series_with_two_levels():
    scores = pd.DataFrame(PAIRS | {"s": [2.0, 1.0, 3.0]}).set_index(["left", "right"])["s"]
    assert GRID.solve({"R": ["x", "y", "z"], "s": scores}).objective == 4
    assert LINKS.solve({"s": scores}).objective == 6


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix, sparse.csc_array])
def test_sparse_arrays(form):
    scores = form(np.array([[0, 2.0, 3.0], [0, 0, -4.0], [0, 0, 0]]))
    assert GRID.solve({"s": scores}).objective == 3
    assert LINKS.solve({"s": scores}).objective == 3
    assert TAGS.solve({"emit": form(np.array([[0, 1.0], [0, -1.0]]))})["y"] == ["b", "a"]
    with pytest.raises(ccm.DataError, match=r"shape \(3, 3\), but `R` has 2 members"):
        GRID.solve({"R": 2, "s": scores})


@every_library
def test_a_wide_table_goes_by_its_columns_names(table):
    assert TAGS.solve({"emit": table({"b": [1.0, 0.0], "a": [0.0, 1.0]})})["y"] == ["b", "a"]
    named = table({"word": ["up", "on"], "a": [0.0, 1.0], "b": [1.0, 0.0]})
    assert TAGS.solve({"emit": named})["y"] == {"up": "b", "on": "a"}


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["b", None]),
        pd.Series(["b", np.nan], dtype=object),
        pd.Series(["b", pd.NA], dtype="string"),
        pd.Series(["b", None], dtype="category"),
        pl.Series(["b", None]),
        pa.array(["b", None]),
        pa.chunked_array([["b"], [None]], pa.string()),
        ["b", pd.NA],
        ["b", np.nan],
    ],
    ids=lambda column: type(column).__name__,
)
def test_missing_values_are_null(column):
    assert TAGS.solve({"emit": [[1, 0], [1, 0]]}, given={"y": column})["y"] == ["b", "a"]


@pytest.mark.parametrize(
    ("columns", "mentions"),
    [
        ({"a": ["x"], "b": ["y"], "c": [1.0], "d": [1.0]}, "this one has 4 columns"),
        ({"a": ["x", "x"], "b": ["y", "y"], "s": [1.0, 2.0]}, "second row for"),
        ({"a": ["x", None], "b": ["y", "y"], "s": [1.0, 2.0]}, "row 2 of `s` lacks a key"),
    ],
)
def test_tables_that_do_not_fit(columns, mentions):
    with pytest.raises(ccm.DataError, match=mentions):
        LINKS.solve({"s": pd.DataFrame(columns)})


def test_a_table_is_no_instance():
    with pytest.raises(ccm.DataError, match="`solve_many` takes a row for each"):
        SHOP.solve(pd.DataFrame({"budget": [1, 2]}))


@every_library
def test_training_on_a_table(table):
    model = ccm.parse("input word: str  var y: {a, b}  score s on y learn from word")
    rows = table({"word": ["up", "down"] * 3, "y": ["a", "b"] * 3})
    assert [r["y"] for r in model.fit(rows).solve_many(table({"word": ["down"]}))] == ["b"]


@pytest.mark.parametrize("solver", ["auto", "highs"])
def test_results_as_frames(solver):
    def columns(model, data, name):
        result = model.solve(data, solver=solver)
        frame = result.to_frame(name)
        assert frame.equals(pickle.loads(pickle.dumps(result)).to_frame(name))
        return frame.to_dict("list")

    emit = [[0, 1], [1, 0]]
    assert columns(TAGS, {"emit": emit}, "y") == {"T": [0, 1], "y": ["b", "a"]}
    assert columns(TAGS, {"T": [5, 3], "emit": emit}, "y") == {"T": [5, 3], "y": ["b", "a"]}
    assert columns(TAGS, {"T": ["p", "q"], "emit": emit}, "y")["T"] == ["p", "q"]
    assert columns(SHOP, {"taste": [1, 0]}, "n") == {"n": [3]}
    pairs = {"R": 3, "P": [(0, 2), (1, 2)], "s": [1, -1]}
    assert columns(LINKS, pairs, "link") == {"R_1": [0, 1], "R_2": [2, 2], "link": [True, False]}
    upper = ccm.parse("var x[i, j in 1..3 where i < j]: 4..4")
    assert columns(upper, {}, "x") == {"i": [1, 1, 2], "j": [2, 3, 3], "x": [4, 4, 4]}


WITHOUT = """
import sys
class Absent:
    def find_spec(name, path=None, target=None):
        if name in ("pandas", "polars"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent)
import ccm, pyarrow
model = ccm.parse("var y: {a, b}  score s on y")
[result] = model.solve_many(pyarrow.table({"s": [[0, 1]]}))
print(result["y"], model.solve_arrays({"s": [[0, 1]]})["y"])
try:
    result.to_frame("y")
except ccm.CCMError as error:
    print(error)
"""


def test_with_neither_pandas_nor_polars():
    ended = subprocess.run([sys.executable, "-P", "-c", WITHOUT], capture_output=True, text=True)
    assert ended.stdout == "b [1]\n`to_frame` needs pandas: pip install pandas\n", ended.stderr
