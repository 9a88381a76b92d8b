"""`strict`, `schema()`, the lists of declarations, and `repair` for any model."""

import dataclasses
import json

import judge
import numpy as np
import pytest
from jsonschema import Draft202012Validator
from judge import generator
from typer.testing import CliRunner

import ccm
from ccm import library
from ccm.cli import app

SHOP = """
set Items
set Size = {small, large}
input price[Items]: int
input budget: int = 10
input note: str
var buy[Items]: bool
var box: Size
score worth[i in Items] on buy[i]
score fit on box with default = 0
constraint afford: sum(price[i] * buy[i] for i in Items) <= budget
constraint: box == small penalty 1
"""
DATA = {"price": [6, 5, 5], "worth": [7, 4, 5], "id": 3}


@pytest.mark.parametrize("key", ["budgte", "small", "Size"])
def test_strict_refuses_a_key_however_the_call_goes(key):
    model, faulty = ccm.parse(SHOP), DATA | {key: 5}
    hint = "did you mean `budget`" if key == "budgte" else f"`{key}`"
    with pytest.warns(ccm.CCMWarning) if key == "budgte" else np.errstate():
        assert model.solve(faulty).objective == 9
    for each in (model, model, bound := model.bind({"price": [1, 1, 1]}), bound):
        with pytest.raises(ccm.DataError, match=hint):
            each.solve(faulty, strict=True)
        results = list(each.solve_many([DATA, faulty, DATA | {"box": "small"}], strict=True))
        assert [result.status for result in results] == ["optimal", "error", "optimal"]
    with pytest.raises(ccm.DataError, match=hint):
        model.solve_many([DATA], {key: 5}, strict=True)
    arrays = {name: np.array([value]) for name, value in DATA.items()}
    assert model.solve_arrays(arrays, strict=True).objective.tolist() == [9]
    with pytest.raises(ccm.DataError, match=hint):
        model.solve_arrays(arrays | {key: np.array([5])}, strict=True)


def test_strict_looks_at_bound_data_but_not_at_a_readers_own_keys(tmp_path):
    with pytest.raises(ccm.DataError, match=r"`colour`.*it takes `Items`, `box`"):
        ccm.parse(SHOP).bind({"colour": 1}).solve(DATA, strict=True)
    (tmp_path / "a.conll").write_text("a\nb\n")
    model = ccm.parse("set T input word[T]: str var keep[T]: bool")
    results = model.solve_many(ccm.read(tmp_path / "a.conll", columns="word"), strict=True)
    assert [result.status for result in results] == ["optimal"]


def test_the_lists():
    model = ccm.parse(SHOP)
    parts = model.sets, model.inputs, model.variables, model.scores, model.rules
    assert [dataclasses.astuple(each) for part in parts for each in part] == [
        ("Items", None, True, False),
        ("Size", ("small", "large"), False, False),
        ("price", ("Items",), "int", None, True, True),
        ("budget", (), "int", 10, True, False),
        ("note", (), "str", None, False, False),
        ("buy", ("Items",), "bool", (False, True)),
        ("box", (), "Size", ("small", "large")),
        ("worth", "score", ("Items",), ("buy[i]",), False, True),
        ("fit", "score", (), ("box",), False, False),
        ("afford", "sum(price[i] * buy[i] for i in Items) <= budget", True, None, 11),
        ("line 12", "box == small penalty 1", False, None, 12),
    ]
    with pytest.raises(AttributeError):
        model.rules = ()


@pytest.mark.parametrize(
    "fault",
    [
        {"budgte": 5},
        {"budget": "five"},
        {"price": None},
        {"price": [6, None, 5]},
        {"worth": [7, "high", 5]},
        {"fit": [1, 2, 3]},
        {"fit": {"huge": 1}},
        {"Items": -1},
    ],
)
def test_the_schema_refuses_what_solving_does(fault):
    model = ccm.parse(SHOP)
    validator = Draft202012Validator(model.schema())
    assert validator.is_valid(DATA | {"fit": {"large": "-inf"}, "budget": None})
    assert not validator.is_valid(DATA | fault)
    with pytest.raises(ccm.DataError):
        model.solve(DATA | fault, strict=True)


def test_bound_and_learned_data_is_not_required():
    assert ccm.parse(SHOP).bind({"price": [1]}).schema()["required"] == ["worth"]
    text = "input w: str var a: bool score s on a learn from w constraint c: a penalty learned"
    model = ccm.parse(text)
    assert model.schema()["required"] == ["s", "c"]
    assert model.fit([{"w": "x", "a": True}, {"w": "y", "a": False}], method="perceptron").schema()[
        "required"
    ] == ["w"]


@pytest.mark.parametrize("name", library.names())
def test_a_ready_models_example_fits_its_schema(name):
    schema = ccm.load(name).schema()
    if library.example_path(name).is_file():
        for data in ccm.read(library.example_path(name)):
            Draft202012Validator(schema | {"additionalProperties": True}).validate(data)
    assert json.loads(json.dumps(schema, allow_nan=False)) == schema


@pytest.mark.filterwarnings("ignore::ccm.CCMWarning")
@pytest.mark.parametrize("seed", [*range(200, 210), 3023, 3137])
def test_repair_of_generated_models(seed):
    text, data = generator.case(seed)
    model = ccm.parse(text)
    Draft202012Validator(model.schema()).validate(json.loads(json.dumps(data)))
    if any(rule.priority is not None for rule in model.rules):
        return

    def leaves(table, depth):
        parts = () if not depth else table.values() if isinstance(table, dict) else table
        return [leaf for part in parts for leaf in leaves(part, depth - 1)] if depth else [table]

    def flat(values):
        return [x for each in model.variables for x in leaves(values[each.name], len(each.index))]

    answers = [each.values for each in judge.assignments(text, data)]
    coherent = [each for each in answers if model.check(each, data)]
    for answer in answers[::37]:
        repair = model.repair(answer, data)
        assert repair.answer in coherent if coherent else not repair.feasible
        if coherent:
            fewest = min(sum(a != b for a, b in zip(flat(answer), flat(c))) for c in coherent)
            assert len(repair.changes) == fewest and all(each.rules for each in repair.changes)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    schema = {"properties": {"ok": {"type": "boolean"}, "n": {"type": "number", "default": 0}}}
    (tmp_path / "s.json").write_text(json.dumps(schema), "utf-8-sig")
    (tmp_path / "r.ccm").write_text("constraint r: ok -> n < 5\nconstraint: n < 99")
    (tmp_path / "shop.ccm").write_text(SHOP)

    def run(command, *lines):
        text = "".join(json.dumps(line) + "\n" for line in lines)
        done = CliRunner().invoke(app, command.split(), input=text, catch_exceptions=False)
        return done.exit_code, [json.loads(line) for line in done.stdout.splitlines()]

    assert run("from-schema s.json --rules r.ccm -o m.ccmz") == (0, [])
    assert run("from-schema s.json --rules r.ccm -o r.ccm")[0] == 2
    answers = [{"ok": True}, {"id": 7, "ok": True, "n": 6}, {"ok": True, "n": 99}, {"m": 1}]
    for model in ("m.ccmz", "s.json --rules r.ccm"):
        status, lines = run(f"repair {model} - --json", *answers)
        assert [line["status"] for line in lines] == [
            "unchanged",
            "repaired",
            "infeasible",
            "error",
        ]
        assert (status, lines[1]["id"], lines[1]["answer"]) == (2, 7, {"ok": False, "n": 6})
        assert run(f"solve {model} - --json", {"m": 6})[0] == 2
        assert run(f"solve {model} - --json --no-strict", {"m": 6})[0] == 0
    assert run("solve shop.ccm - --json --strict --top 2", DATA | {"x": 1})[0] == 2
    status, [line] = run("repair shop.ccm - --json", DATA | {"buy": [True] * 3, "box": "large"})
    assert (status, [change["field"] for change in line["changes"]]) == (0, ["buy[0]"])
