"""Models from Pydantic classes and JSON Schemas, as users write them."""

import dataclasses
import datetime
import decimal
import enum
import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Literal

import numpy as np
import pytest
from pydantic import AliasPath, BaseModel, ConfigDict, Field, field_validator

import ccm


class Tag(enum.Enum):
    URGENT = "urgent"
    LEGAL = "legal"
    RESET = "reset password"


class Customer(BaseModel):
    name: str
    tier: Literal["free", "gold"] = Field("free", alias="customerTier")
    age: int | None = None


class Ticket(BaseModel):
    model_config = ConfigDict(strict=True)

    category: Literal["billing", "refund", "none", "in"]
    priority: int = Field(gt=0, lt=4)
    refund: bool = Field(alias="refund-approved")
    tags: list[Tag] = Field(default_factory=list, max_length=2)
    stars: int | None = Field(None, ge=1, le=5)
    angry: bool | None = None
    customer: Customer | None = None
    amount: float = 0
    opened: datetime.date | None = None


RULES = """
constraint limit: refund -> category in {billing, refund} and amount < 500
constraint hurry: urgent in tags -> priority == 3
constraint quiet: category == none -> stars == null and not angry
constraint upset: angry -> stars <= 2
constraint minor: customer.age < 18 -> legal in tags
constraint vip: customer.tier == gold -> priority > 1
"""
ANSWER = {"category": "billing", "priority": 1, "refund-approved": True, "amount": 20}


@pytest.fixture(scope="module")
def model():
    return ccm.from_schema(Ticket, RULES)


def of(**properties):
    return {"type": "object", "properties": properties}


def test_scores_in_and_an_object_out(model):
    data = {
        "category_score": {"refund": -0.1, "billing": -3, "none": -1, "in": -9},
        "refund_score": 2.0,
        "priority_score": [0, -1, -1.5],
        "tags_score": {"urgent": 2, "legal": -1, "reset password": 0.5},
        "stars_score": {4: 1, None: 0.5, "2": 0.2},
        "angry_score": {True: 3},
        "customer_score": 1,
        "customer_tier_score": {"gold": 1},
        "customer_name": "Ada",
        "amount": np.float32(700),
        "opened": datetime.date(2024, 2, 29),
    }
    assert model.answer(model.solve(data), data) == Ticket(
        category="refund",
        priority=3,
        tags=[Tag.URGENT, Tag.RESET],
        stars=2,
        angry=True,
        customer=Customer(name="Ada", customerTier="gold"),
        amount=700,
        opened=datetime.date(2024, 2, 29),
        **{"refund-approved": False},
    )
    with pytest.raises(ccm.DataError, match="needs `customer_name`"):
        model.answer(model.solve(data))


def test_check_takes_json_objects_and_results(model):
    assert model.check(ANSWER) == ccm.Check(True, {})
    answer = ANSWER | {"amount": 500, "customer": {"name": "Bo", "age": 9, "customerTier": "gold"}}
    ticket = Ticket.model_validate_json(json.dumps(answer))
    for each in (answer, json.dumps(answer), ticket, ticket.model_dump()):
        assert model.check(each).violations == {"limit": 1, "minor": 1, "vip": 1}
    assert model.check(model.solve({"customer_score": 1, "tags_score": [1, 1, 1]}))
    with pytest.raises(ccm.DataError, match="20 in the answer, but 900 in the data"):
        model.check(ANSWER, {"amount": 900})
    with pytest.raises(ccm.DataError, match="`priority` is 4, but must be an integer from 1 to 3"):
        model.check(ANSWER | {"priority": 4})


def test_a_misspelt_amount_approves_nothing(model):
    data = {"amuont": 900, "refund_score": 5}
    calls = [
        lambda m: m.solve(data),
        lambda m: m.solve({}, common=data),
        lambda m: m.solve(data, solver="highs"),
        lambda m: m.bind(data),
        lambda m: m.top_k(data, 2),
        lambda m: m.marginals(data),
        lambda m: m.explain(data),
        lambda m: m.allowed(data),
        lambda m: m.solve_arrays({key: np.array([value]) for key, value in data.items()}),
        lambda m: m.check(ANSWER | {"amuont": 900}),
        lambda m: m.repair(ANSWER | {"amuont": 900}),
    ]
    copies = model.extend("constraint: true"), pickle.loads(pickle.dumps(model.without("vip")))
    for each in (model, model, *copies):
        for call in calls:
            with pytest.raises(ccm.DataError, match=r"`amuont`.*did you mean `amount`"):
                call(each)
    with pytest.raises(ccm.DataError, match=r"`customer.agee`.*did you mean `age`"):
        model.check(ANSWER | {"customer": {"name": "Bo", "agee": 9}})
    with pytest.raises(ccm.DataError, match="`priority` is a variable"):
        model.solve({"priority": 3})
    with pytest.warns(ccm.CCMWarning, match="did you mean `amount`"):
        assert model.solve(data, strict=False)["refund"]


def test_repair_says_why(model):
    answer = ANSWER | {"amount": 900, "tags": ["legal", "urgent"], "category": "biling", "stars": 9}
    repair = model.repair(answer, given={"tags": {"urgent": True}})
    assert str(repair).splitlines() == [
        'Change category from "biling" to "billing", since it must be one of "billing", "refund", '
        '"none", "in".',
        "Change priority from 1 to 3, to keep the rule hurry `tags[urgent] -> priority == 3`, "
        'where tags is ["urgent", "legal"].',
        "Change refund-approved from true to false, to keep the rule limit `refund -> category in "
        '{billing, "refund"} and amount < 500`, where category is "billing" and amount is 900.',
        "Change stars from 9 to 5, since it must be an integer from 1 to 5 or null.",
    ]
    assert repair.answer.tags == [Tag.LEGAL, Tag.URGENT] and model.check(repair.answer)
    assert not model.repair(repair.answer).changes
    lost = model.repair(ANSWER | {"amount": 900}, given={"refund": True})
    assert not lost.feasible and "breaks the rule limit" in str(lost)
    missing = model.repair({"category": "in", "priority": 1})
    assert str(missing) == "Set refund-approved, which is missing, to false."


def test_repair_invents_no_text(model):
    forced = model.extend("constraint: refund -> customer")
    assert [change.field for change in forced.repair(ANSWER).changes] == ["refund-approved"]


def test_a_field_that_nothing_asks_for_may_be_left_out():
    model = ccm.from_schema(of(a={"type": "boolean"}, b={"type": "boolean"}), "constraint: a")
    assert model.check({"a": True})
    assert model.repair({"a": False}).answer == {"a": True}
    with pytest.raises(ccm.DataError, match="no value for `a`"):
        model.check({"b": True})


def test_saving(model, tmp_path):
    data = {"refund_score": 1, "amount": 600, "angry_score": [0, 1, 0], "stars_score": {5: 9}}
    for name in ("m.ccm", "m.ccmz"):
        model.save(tmp_path / name)
        assert ccm.load(tmp_path / name).solve(data) == model.solve(data)
    assert (tmp_path / "m.ccm").read_text() == str(model)
    loaded = ccm.load(tmp_path / "m.ccmz")
    assert loaded.repair(ANSWER | {"amount": 900}).answer["refund-approved"] is False
    with pytest.raises(ccm.DataError, match="did you mean"):
        loaded.solve({"amuont": 900})


def test_gold_values_serve_for_training():
    rules = "constraint w: b penalty learned"
    model = ccm.from_schema(of(a={"enum": ["x", "y"]}, b={"type": "boolean"}), rules)
    trained = model.fit([{"a": "x", "b": True}] * 4, method="perceptron")
    assert trained.answer(trained.solve({"b_score": -0.01, "a_score": [0, 1]})) == {
        "a": "y",
        "b": True,
    }
    assert trained.allowed()["b"] == [False, True] and trained.check({"a": "x", "b": False})


@pytest.mark.parametrize(
    ("schema", "kind", "options"),
    [
        ({"const": "x"}, "choice", ("x",)),
        ({"enum": [1, True, "1", None, 2.5]}, "choice", (1, True, "1", 2.5, None)),
        ({"type": "string", "enum": ["a", None]}, "choice", ("a",)),
        ({"type": ["boolean", "null"]}, "boolean", (False, True, None)),
        ({"type": "boolean", "nullable": True}, "boolean", (False, True, None)),
        ({"oneOf": [{"const": "a"}, {"const": "b\n"}]}, "choice", ("a", "b\n")),
        ({"allOf": [{"$ref": "#/$defs/a~1b"}], "maximum": 1}, "integer", (0, 1)),
        ({"anyOf": [{"$ref": "#/$defs/a~1b"}, {"const": "n/a"}]}, "choice", (0, 1, 2, "n/a")),
        ({"$ref": "#/$defs/a~1b", "exclusiveMinimum": True}, "integer", (1, 2)),
        ({"type": "array", "items": {"enum": [3, 5]}}, "list", (3, 5)),
        ({"type": "integer", "minimum": 0}, "integer", ()),
        ({"type": "integer", "minimum": 0, "maximum": 2**31}, "integer", ()),
        ({"type": ["number", "null"]}, "number", ()),
    ],
)
def test_kinds_of_fields(schema, kind, options):
    known = {"$defs": {"a/b": {"type": "integer", "minimum": 0, "maximum": 2}}}
    model = ccm.from_schema(of(f=schema) | known)
    [field] = model.fields
    assert (field.kind, repr(field.options), field.is_variable) == (
        kind,
        repr(options),
        bool(options),
    )
    for number, option in enumerate(options):
        scores = [1 if k == number else -1 for k in range(len(options))]
        answer = model.answer(model.solve({"f_score": scores}))
        assert repr(answer) == repr({"f": [option] if kind == "list" else option})
        assert model.check(answer) and model.repair(answer).answer == answer


def test_awkward_names():
    keys = [
        "in",
        "real",
        "2nd try",
        "a-b",
        "a_b",
        "mood_score",
        "mood",
        "count",
        "Item",
        "item",
        "",
        "é",
    ]
    schema = of(**{key: {"type": "array", "items": {"enum": keys}} for key in keys})
    model = ccm.from_schema(schema, 'constraint: count(item in in_, "real" in mood_score) == 2')
    names = ["in_", "real_", "_2nd_try", "a_b_", "a_b", "mood_score_", *keys[6:10], "_", "é"]
    assert [field.name for field in model.fields] == names
    answer = model.repair({}).answer
    assert answer == {key: [] for key in keys} | {"in": ["item"], "mood_score": ["real"]}


def test_inputs_and_their_defaults():
    class Order(BaseModel):
        ship: bool
        plan: Literal["free", "paid"] = "free"
        flags: list[Literal["a", "b"]] = ["a"]
        cap: float | None = 10
        note: str = 'say "it\'s"'
        price: decimal.Decimal = decimal.Decimal(1)
        lines: list[str] = []

    rules = (
        "constraint: ship <-> plan == paid or (cap > price and a in flags and length(note) == 10)"
    )
    model = ccm.from_schema(Order, rules, inputs=["plan", "flags", "lines"])
    assert [each.name for each in model.variables] == ["ship"]
    for given, ship in [
        ({}, True),
        ({"cap": None}, False),
        ({"cap": None, "plan": "paid"}, True),
        ({"flags": ["b"], "lines": ["x"]}, False),
        ({"price": decimal.Decimal("10.5")}, False),
    ]:
        assert model.repair(Order(ship=not ship, **given)).answer == Order(ship=ship, **given)
        assert model.allowed(model.split(given)[0]) == {"ship": [ship]}
    with pytest.raises(ccm.ModelError, match="`plan` has no payed; did you mean `paid`"):
        model.extend('constraint: plan == "payed"')


def test_why_not_takes_paths(model):
    found = model.why_not({"priority_score": [0, -2, -3]}, "customer.tier == gold and stars > 4")
    assert found.cost == 2


def test_an_alias_that_is_a_path():
    class Deep(BaseModel):
        ok: bool = Field(False, validation_alias=AliasPath("a", 0))

    assert ccm.from_schema(Deep, "constraint: ok").repair(Deep()).answer.ok


def test_a_dataclass_and_a_validator():
    @dataclasses.dataclass
    class Plain:
        ok: bool

    class Picky(BaseModel):
        ok: bool

        @field_validator("ok")
        def refuse(cls, value):
            raise ValueError("never")

    assert ccm.from_schema(Plain, "constraint: ok").repair(Plain(False)).answer == Plain(True)
    with pytest.raises(ccm.DataError, match=r"`Picky` refuses this: `ok`: .*never"):
        ccm.from_schema(Picky).repair({"ok": True})


class Node(BaseModel):
    child: "Node | None"


class Hook(BaseModel):
    call: Callable[[], None]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (of(a=of(b={"type": "array", "items": {"type": "string"}})), "`a.b`.*list of text"),
        (of(a={"type": "object"}), "`a`.*no `properties`"),
        (of(a={"$ref": "other.json"}), "`a`.*only `#/…` is followed"),
        (of(a={"$ref": "#/$defs/b"}), "`a`.*the schema lacks"),
        (of(a={"anyOf": [{"type": "string"}, {"type": "boolean"}]}), "`a`.*union"),
        (of(a={"type": "integer", "minimum": 3, "maximum": 2}), "`a`.*no integer"),
        (of(a={"type": "integer", "minimum": "3"}), "`a`.*must be a number"),
        (of(a={"enum": []}), "`a`.*must list"),
        (of(a={"enum": [[1]]}), "`a`.*a list of 1"),
        (of(a={"type": "bool"}), "`a`.*its type"),
        (of(a=True), "`a`.*says nothing"),
        (of(a={"type": "boolean"}) | {"if": {}, "then": {}}, "uses `if`"),
        ({"amount": 3}, "must describe an object"),
        (Node, "`child`.*contains itself"),
        (Hook, "`call` has no JSON Schema"),
        (3, "expected a Pydantic class"),
        ("missing.json", "missing.json"),
    ],
)
def test_what_cannot_be_expressed_is_refused(schema, message):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.from_schema(schema)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("refund -> amuont < 500", "did you mean `amount`"),
        ("category == biling", "did you mean `billing`"),
        ('"urgnet" in tags', "did you mean `urgent`"),
        ("priority == null", "can never be null"),
        ("customer.teir == gold", "did you mean `customer.tier`"),
        ("tags == urgent", "is a list"),
    ],
)
def test_a_faulty_rule_is_shown_on_its_own_line(rule, message):
    with pytest.raises(ccm.ModelError, match=message) as caught:
        ccm.from_schema(Ticket, f"constraint: stars\n >\n 1 or legal in\n tags\nconstraint: {rule}")
    assert caught.value.line == 5


def test_a_json_schema_needs_no_pydantic():
    code = (
        "import sys; sys.modules['pydantic'] = sys.modules['pydantic_core'] = None; import ccm;"
        "model = ccm.from_schema({'properties': {'a': {'type': 'boolean'}}}, 'constraint: a');"
        "assert model.repair({'a': False}).answer == {'a': True}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
