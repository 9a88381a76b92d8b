"""The core reads every form of data as the array path does, and refuses what that refuses."""

import copy
import json
import math
import random
import types
import unicodedata
import warnings
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from core import routes
from judge import generator

import ccm

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

TAGGER = """
set T
set Tag = {O, B, I}
var tag[T]: Tag outside O
score emit[i in T] on tag[i]
constraint: forall i in T: tag[i] == I -> tag[i-1] != O
"""
# Whole numbers, so that every type holds them exactly.
EMIT = [[1.0, 0.0, 3.0], [2.0, 1.0, 4.0], [5.0, 1.0, 2.0], [1.0, 3.0, 7.0]]
TAGS = ["O", "B", "I"]
FLAGS = "set T  var on_[T]: bool  score s[i in T] on on_[i]"


def agreed(model, data, **options):
    """The result, which the core must give twice, and the same as the array path."""
    model = ccm.parse(model) if isinstance(model, str) else model
    first, second = (routes.core(model, data, **options) for _ in range(2))
    expected = routes.arrays(model, data, **options)
    assert first == second
    assert first.objective == pytest.approx(expected.objective, abs=1e-9)
    assert (first.status, first.violations, first.id) == (
        expected.status,
        expected.violations,
        expected.id,
    )
    # As text, since 1, 1.0 and true are equal in Python.
    assert repr(first.values) == repr(expected.values)
    return first


def read_only(rows):
    array = np.array(rows)
    array.flags.writeable = False
    return array


FORMS = {
    "lists": lambda rows: rows,
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "integers": lambda rows: [list(map(int, row)) for row in rows],
    "rows by label": lambda rows: [dict(reversed([*zip(TAGS, row)])) for row in rows],
    "integer keys": lambda rows: dict(reversed([*enumerate(rows)])),
    "spelt keys": lambda rows: {str(i): row for i, row in reversed([*enumerate(rows)])},
    "float64": np.array,
    "float32": lambda rows: np.array(rows, np.float32),
    "float16": lambda rows: np.array(rows, np.float16),
    "int64": lambda rows: np.array(rows, np.int64),
    "uint8": lambda rows: np.array(rows, np.uint8),
    "big-endian": lambda rows: np.array(rows, ">f8"),
    "objects": lambda rows: np.array(rows, object),
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "Fortran float32": lambda rows: np.asfortranarray(rows, np.float32),
    "strided": lambda rows: np.repeat(np.repeat(rows, 2, 0), 3, 1)[::2, ::3],
    "backwards": lambda rows: np.flip(np.flip(rows).copy()),
    "rows as arrays": lambda rows: list(np.asfortranarray(rows)),
    "mixed rows": lambda rows: [np.float32(rows[0]), tuple(rows[1]), np.int32(rows[2]), rows[3]],
    "NumPy scalars": lambda rows: [list(np.float32(row)) for row in rows],
    "frame": lambda rows: pd.DataFrame(rows, columns=TAGS)[TAGS[::-1]],
    "unlabelled frame": pd.DataFrame,
    "series": lambda rows: [pd.Series(row, TAGS).iloc[::-1] for row in rows],
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_a_score(form):
    model, emit = ccm.parse(TAGGER), FORMS[form](EMIT)
    # A set that is read off keys is named by them.
    sets = [{"T": 4}, {"T": [0, 1, 2, 3]}, {"T": np.arange(4)}] + [{}] * ("keys" not in form)
    for given in sets:
        result = agreed(model, {"emit": emit, **given})
        assert (result.objective, result["tag"]) == (13, ["B", "I", "I", "I"])
    assert agreed(model.bind({"emit": emit, "T": 4}), {}) == result


@pytest.mark.parametrize("kind", [OrderedDict, types.MappingProxyType])
def test_instances_that_are_no_dicts(kind):
    result = agreed(TAGGER, kind({"emit": EMIT, "id": "x"}), common=kind({"T": 4}))
    assert (result.objective, result.id) == (13, "x")


def test_three_axes_in_any_order_of_memory():
    model = ccm.parse(TAGGER + "score move[i in T where i > 0] on tag[i-1], tag[i]")
    move = np.random.default_rng(0).normal(size=(3, 4, 3)).transpose(1, 2, 0)
    expected = agreed(model, {"emit": EMIT, "move": move.tolist()})
    for form in (move, move.copy(), list(move), [None, *map(list, move[1:])]):
        assert agreed(model, {"emit": EMIT, "move": form}) == expected


@pytest.mark.parametrize(
    ("scores", "objective"),
    [
        ([2, -1.5, 3], 5),
        (np.array([2, -1.5, 3]), 5),
        (np.array([2, 0, -1.5, 0, 3], np.float32)[::2], 5),
        (np.array([2, -1, 3]), 5),
        (pd.Series([2, -1.5, 3]), 5),
        ([2, "-inf", 3], 5),
        ([[1, 2], [4, -1], [0, 3]], 9),
        (np.array([[1.0, 2], [4, -1], [0, 3]]), 9),
        ([np.array([1.0, 2]), (4, -1), [0, 3]], 9),
        ([{True: 2, False: 1}, {False: 4, True: -1}, {"false": 0, "true": 3}], 9),
    ],
)
def test_booleans_in_short_form_and_in_pairs(scores, objective):
    result = agreed(FLAGS, {"s": scores})
    assert (result.objective, result["on_"]) == (objective, [True, False, True])


@pytest.mark.parametrize(
    ("text", "data", "objective"),
    [
        (FLAGS + " with default = 2", {"s": [-1, None, 3]}, 5),
        (FLAGS + " with default = 2", {"s": [[1, None], None, [4, 3]]}, 8),
        (FLAGS + " with default = 2, weight = 3", {"T": 2}, 12),
        (FLAGS + " with default = -inf", {"T": ["a", "b"], "s": {"b": 2}}, 2),
        (FLAGS + " with weight = 0", {"s": [["-inf", 1], [-math.inf, "-inf"]]}, None),
        (FLAGS, {"s": {"x": 2, "y": -1, "é": 3}}, 5),
        (FLAGS, {"s": pd.Series({"x": 2, "y": -1})}, 2),
        (FLAGS, {"T": [7, -3], "s": {"-3": 2, 7: -1}}, 2),
        (FLAGS, {"s": []}, 0),
        (FLAGS, {"s": np.empty(0)}, 0),
        (TAGGER, {"emit": np.empty((0, 3))}, 0),
        (TAGGER, {"emit": np.broadcast_to([1.0, 0, 3], (3, 3))}, 6),
        (TAGGER, {"emit": [["-inf", -math.inf, 1]]}, None),
        (TAGGER, {"emit": EMIT, "tag": ["O", None, "O", "O"], "note": object()}, 13),
        (
            "set T  var x[i, j in T where i < j]: bool  score s[i, j in T where i < j] on x[i, j]",
            {"s": [[None, 2, -1], [None, None, 3], [None, None, None]]},
            5,
        ),
        (
            "set T  var x[i, j in T where i < j]: bool  score s[i, j in T where i < j] on x[i, j]",
            {"s": np.array([[math.nan, 2], [math.nan, math.nan]])},
            2,
        ),
    ],
)
def test_defaults_nulls_and_forbidden_entries(text, data, objective):
    assert agreed(text, data).objective == objective


INPUTS = """
set T
set Tag = {O, B}
input word[T]: str
input n[T]: int = 2
input x[T]: real
input may[T]: bool
input hint[T]: Tag
input scale: real = 1
var tag[T]: Tag
maximize sum((n[i] * x[i] * scale + length(word[i])) * (tag[i] == hint[i]) for i in T)
constraint: forall i in T: not may[i] -> tag[i] != hint[i]
"""


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, lambda x: list(np.array(x))])
def test_inputs_of_each_type(form):
    columns = {
        "word": ["é", "ab", "c"],
        "n": [1, 3, 2],
        "x": [0.5, 2, 1],
        "may": [True, True, False],
    }
    data = {name: form(column) for name, column in (columns | {"hint": ["B", "O", "B"]}).items()}
    model = ccm.parse(INPUTS)
    result = agreed(model, data)
    assert (result.objective, result["tag"]) == (9.5, ["B", "O", "O"])
    assert agreed(model, data | {"n": [None, 3, None], "scale": np.float32(2)}).objective == 17
    assert agreed(model, data | {"n": None, "scale": None}).objective == 8


@pytest.mark.parametrize("form", [list, np.array, lambda edges: tuple(map(tuple, edges))])
@pytest.mark.parametrize("nodes", [[0, 1, 2], ["a", "b", "c"]])
def test_sets_of_tuples(form, nodes):
    text = """
        set N  set Edges: (N, N)  var used[Edges]: bool  var best: Edges
        score s[e in Edges] on used[e]
        constraint: forall n in N: count(used[a, b] for (a, b) in Edges where a == n) <= 1
        constraint: not used[best]
    """
    edges = form([[nodes[a], nodes[b]] for a, b in [(0, 1), (0, 2), (2, 1)]])
    result = agreed(text, {"N": nodes, "Edges": edges, "s": [2, 3, 4]})
    assert (result.objective, result["used"]) == (7, [False, True, True])


@pytest.mark.parametrize("form", [list, tuple])
def test_mesos(form):
    text = "set T  set Tag  var y[T]: Tag  meso pair[i in T] on y[i], y[i+1] with constraints = 2"
    lists = [[(["a", "b"], 0.25), (["b", "b"], 0.5)], [(["c", None], np.float32(0.75))]]
    pair = form(form(form([form(values), p]) for values, p in each) for each in lists)
    result = agreed(text, {"Tag": ["a", "b", "c"], "pair": pair})
    assert (result.objective, result["y"]) == (0.75, ["b", "c"])


@pytest.mark.parametrize(
    ("given", "objective"),
    [
        ({}, 13),
        ({"tag": None}, 13),
        ({"tag": [None, None, "O", None]}, 12),
        ({"tag": ("O", None, None, "B")}, 11),
        ({"tag": {"0": "O", 3: "B"}}, 11),
        ({"tag": np.array(["O", "O", "O", "O"])}, 9),
        ({"tag": ["I", None, None, None]}, None),
    ],
)
def test_given(given, objective):
    model, data = ccm.parse(TAGGER), {"emit": EMIT}
    assert agreed(model, data, given=given).objective == objective
    assert agreed(model, data).objective == 13


def test_a_learned_penalty_from_the_data_changes_between_calls():
    model = ccm.parse(FLAGS + " constraint off: forall i in T: not on_[i] penalty learned")
    for penalty, objective, broken in [(1, 3, 2), (2.5, 0.5, 1), (np.float32(-2), 10, 3)]:
        result = agreed(model, {"s": [2, -1, 3], "off": penalty})
        assert (result.objective, result.violations) == (objective, {"off": broken})


@pytest.mark.parametrize("method", ["local", "perceptron"])
def test_trained_models(method):
    model = ccm.parse("""
        set T  set Tag  input word[T]: str  var tag[T]: Tag
        score emit[i in T] on tag[i] learn from word[i]
        constraint apart: forall i in T where i > 0: tag[i] != tag[i-1] penalty learned
    """)
    examples = [{"word": list(w), "tag": list(w.upper())} for w in ("abab", "bab", "abba")]
    trained = model.fit(examples * 3, method=method)
    assert agreed(trained, {"word": ["b", "a"]})["tag"] == ["B", "A"]
    assert agreed(trained, {"word": ["b"], "emit": [{"A": 1, "B": 0}]})["tag"] == ["A"]


JUNK = [None, True, 0, 1, -1, 2, 7, 0.5, 2.0, 1e308, 2**63, 10**400, math.nan, math.inf, -math.inf]
JUNK += [
    "",
    "A",
    "1",
    "1.5",
    "-inf",
    "inf",
    "nan",
    "-Infinity",
    b"1",
    1j,
    [],
    {},
    [[]],
    [1, 2],
    {1},
]


def damaged(value, rng):
    """A copy with one change, at a random depth."""
    if isinstance(value, list | dict) and value and rng.random() < 0.75:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value = copy.copy(value)
        value[key] = damaged(value[key], rng)
        return value
    changes = [rng.choice(JUNK), rng.choice(JUNK), [value]]
    if isinstance(value, list) and value:
        changes += [value[1:], value + value[:1], value[::-1], value[0], dict(enumerate(value))]
        changes += [{str(k): each for k, each in enumerate(value, rng.randrange(2))}]
        if all(isinstance(each, float) for each in value):
            changes += [np.array([*value[1:], rng.choice([math.nan, math.inf, -math.inf])])]
    if isinstance(value, dict) and value:
        changes += [list(value.values()), dict([*value.items()][1:]), value | {"new": 1}]
    return rng.choice(changes)


def assert_damage_is_seen_alike(text, data, seed, rounds=6):
    rng, model = random.Random(seed), ccm.parse(text)
    for _ in range(rounds if data else 0):
        key = rng.choice(list(data))
        broken = data | {key: damaged(data[key], rng)}
        expected = routes.error_or_result(routes.arrays, model, broken)
        found = routes.error_or_result(ccm.Model.solve, model, broken)
        if isinstance(expected, tuple) or isinstance(found, tuple):
            assert found == expected, broken
        else:
            assert found.status == expected.status, broken
            assert found.objective == pytest.approx(expected.objective, abs=1e-6), broken
        model.solve(data)  # The next round meets what this call caches.


def conformance_cases(name):
    lines = (Path(__file__).parents[1] / "cases" / f"{name}.jsonl").read_text("utf-8").splitlines()
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)]


@pytest.mark.parametrize("case", conformance_cases("examples") + conformance_cases("random")[::20])
def test_damaged_conformance_cases(case):
    assert_damage_is_seen_alike(case["model"], case["data"], case["name"])


@pytest.mark.parametrize("seed", range(3000, 3040))
def test_damaged_data_of_generated_models(seed):
    assert_damage_is_seen_alike(*generator.case(seed), seed)


@pytest.mark.parametrize("array", ["meso g[i in T] on y[i]", "score g[i in T] on y[i]"])
@pytest.mark.parametrize("entries", [True, [[["a", 1.0]]], {"x": 1}])
def test_data_over_an_empty_set_is_checked(array, entries):
    with pytest.raises(ccm.DataError, match="`g"):
        ccm.parse(f"set T  var y[T]: {{a, b}}  {array}").solve({"T": 0, "g": entries})


def test_an_optional_meso_may_be_left_out():
    model = ccm.parse("""
        set T  var y[T]: {a, b}  maximize count(y[i] == a for i in T)
        meso g[i in T] on y[i] with optional = true
    """)
    instances = [{"T": 2}, {"g": [[["b", 0.5]]]}, {"T": 1, "g": None}]
    expected = [["a", "a"], ["b"], ["a"]]
    assert [agreed(model, each)["y"] for each in instances] == expected
    assert [result["y"] for result in model.solve_many(instances, solver="highs")] == expected
    report = ccm.measure(model, [each | {"y": y} for each, y in zip(instances, expected)])
    assert report.base_accuracy == {"g": 1}
    with pytest.raises(ccm.DataError, match=r"`g\[1\]`"):
        model.solve({"g": [[], None]})


def test_a_meso_whose_index_keeps_nothing_is_checked():
    model = ccm.parse("set T  var y[T]: {a, b}  meso g[i in T where i > 5] on y[i]")
    assert agreed(model, {"T": 2, "g": [None] * 2}).status == "optimal"
    with pytest.raises(ccm.DataError, match="`g` has 3 entries"):
        model.solve({"T": 2, "g": [None] * 3})


GUARDED = """
set T
input w[T]: int
input to: int
input word: str
var x[T]: bool
var k: 0..2
score s[i in T] on x[i]
"""
SOUND = {"w": [1, 2, 3], "to": 1, "word": "a"}


@pytest.mark.parametrize(
    ("statement", "damage"),
    [
        ("constraint: x[0] -> x[to]", {"to": 3}),
        ("constraint: not x[0] or w[to] > 0", {"to": -1}),
        ("constraint: forall i in T where x[i]: w[i + to - 1] > 0", {"to": 2}),
        ("constraint: exists i in T: not x[i] or x[i * to]", {"to": 2}),
        ("constraint: x[0] -> x[to] penalty 1", {"to": 3}),
        ("constraint: if x[0] then x[to] else true", {"to": 3}),
        ("constraint: x[0] -> w[k + to - 1] > 0", {"to": 2}),
        ("constraint: x[0] -> x[k + to - 1]", {"to": 2}),
        ("constraint: x[0] -> w[1] > 0", {"w": None}),
        ("constraint: x[0] -> w[1] > 0", {"w": [1, None, 3]}),
        ("constraint: x[0] -> length(word) > 0", {"word": None}),
        ("constraint: x[0] -> 6 // to > 0", {"to": 0}),
        ("constraint: x[0] -> log(to) < 5", {"to": -1}),
        ("constraint: x[0] -> min(w[i] for i in T where i < to) > 0", {"to": 0}),
        ('constraint: x[0] -> matches("a", word)', {"word": "("}),
        ("constraint: not x[0] penalty w[to]", {"to": 3}),
        ("constraint: to < 3  constraint: x[0] -> x[to]", {"to": 3}),
        ("maximize if x[0] then w[to] else 0", {"to": 3}),
    ],
)
def test_faults_are_raised_whatever_the_scores(statement, damage):
    for scores in ([-1, -1, -1], [2, 2, 2], [["-inf", "-inf"]] * 3):
        model, sound = ccm.parse(GUARDED + statement), SOUND | {"s": scores}
        faulty = sound | damage
        expected = routes.error_or_result(routes.arrays, model, faulty)
        assert isinstance(expected, tuple)
        for _ in range(2):
            assert routes.error_or_result(ccm.Model.solve, model, faulty) == expected
            assert routes.core(model, sound).status == routes.arrays(model, sound).status
        assert [each.error for each in model.solve_many([sound, faulty])] == [None, expected[1]]
        bound = model.bind({name: each for name, each in faulty.items() if name != "s"})
        assert routes.error_or_result(ccm.Model.solve, bound, {"s": scores}) == expected


CAFE = {form: unicodedata.normalize(form, "café") for form in ("NFC", "NFD")}


@pytest.mark.parametrize("call", ["solve", "solve_many", "bind"])
@pytest.mark.parametrize(
    ("text", "sound", "doubtful", "words"),
    [
        (FLAGS + " input limit: int = 1", {"s": [2]}, {"s": [2], "limitt": 2}, "mean `limit`"),
        (FLAGS, {"s": [2, -1, 0.5]}, {"s": [0.2, 0.7, 0.5]}, "between 0 and 1"),
        (
            'set Tag  var y: Tag  constraint: y != "PER"',
            {"Tag": ["O", "PER"]},
            {"Tag": ["O", "PERS"]},
            "cannot be PER",
        ),
        (
            f'input word: str  var y: bool  constraint: y <-> word == "{CAFE["NFC"]}"',
            {"word": "tea"},
            {"word": CAFE["NFD"]},
            "another Unicode form",
        ),
    ],
    ids=["misspelt key", "probabilities", "impossible label", "Unicode form"],
)
def test_each_warning_comes_once(text, sound, doubtful, words, call):
    for before in ([], [sound] * 2):
        model = ccm.parse(text)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            for data in before:
                model.solve(data)
            assert not caught
            model, data = (model.bind(doubtful), {}) if call == "bind" else (model, doubtful)
            for _ in range(3):
                list(model.solve_many([data] * 3)) if call == "solve_many" else model.solve(data)
        assert [(each.category, words in str(each.message)) for each in caught] == [
            (ccm.CCMWarning, True)
        ]


@pytest.mark.parametrize(
    ("limit", "statement"),
    [
        ("max_cells", "var z: 1..n * n"),
        ("max_cells", "var z[i, j in 1..n]: bool"),
        ("max_cells", "var z: 1..n  score t[i in 1..n] on z with default = 0"),
        ("max_groundings", "var z[1..n]: bool  constraint: forall i, j in 1..n: z[i] -> z[j]"),
        ("max_groundings", "var z[1..n]: bool  maximize count(z[i] and z[j] for i, j in 1..n)"),
        ("max_groundings", "var z: bool  constraint: z -> sum(i * j for i, j in 1..n) > 0"),
    ],
)
def test_limits_hold(limit, statement):
    model = ccm.parse(f"input n: int  {statement}", limits=ccm.Limits(**{limit: 1000}))
    for _ in range(2):
        with pytest.raises(ccm.LimitError, match=limit):
            model.solve({"n": 40})
        assert routes.core(model, {"n": 5}).status == "optimal"
    with pytest.raises(ccm.LimitError, match=limit):
        model.bind({"n": 40}).solve()
