"""Generated schemas and rules, against a search over their JSON answers."""

import copy
import itertools
import random

import jsonschema
import pytest

import ccm

LABELS = ["none", "in", "reset password", "f0", "null", "a", 'it\'s "so"', "real", "7", "true"]


def subsets(options):
    sizes = range(len(options) + 1)
    return [list(each) for size in sizes for each in itertools.combinations(options, size)]


def leaf(rng):
    """A schema, and all values that might fit it."""
    options = rng.sample(LABELS, rng.randint(1, 3))
    match rng.choice(["enum", "enum", "boolean", "integer", "steps", "list"]):
        case "enum":
            return {"enum": options}, options
        case "boolean":
            return {"type": "boolean"}, [False, True]
        case "integer":
            return {"type": "integer", "exclusiveMinimum": -2, "maximum": 1.5}, [-1, 0, 1]
        case "steps":
            return {"type": "integer", "minimum": -3, "maximum": 3, "multipleOf": 2}, [-2, 0, 2]
    bounds = rng.choice([{}, {"minItems": 1}, {"maxItems": 1}])
    fitting = [
        each
        for each in subsets(options[:2])
        if bounds.get("minItems", 0) <= len(each) <= bounds.get("maxItems", 9)
    ]
    return {"type": "array", "items": {"enum": options[:2]}, **bounds}, fitting


def record(rng, path, size, leaves):
    properties, values = {}, []
    for key in (f"f{k}" for k in range(size)):
        if len(path) < 2 and rng.random() < 0.25:
            schema, own = record(rng, (*path, key), rng.randint(1, 2), leaves)
        else:
            schema, own = leaf(rng)
        if rng.random() < 0.4 and [] not in own:
            schema, own = {"anyOf": [schema, {"type": "null"}]}, [*own, None]
        leaves.append(((*path, key), own))
        properties[key] = schema
        values.append(own)
    answers = [dict(zip(properties, each)) for each in itertools.product(*values)]
    return {"type": "object", "properties": properties, "required": list(properties)}, answers


def at(answer, path):
    for key in path:
        answer = answer and answer[key]
    return answer


def atom(rng, path, values):
    """A formula, and what it means."""
    name, value = ".".join(path), rng.choice(values)
    if value is None:
        return f"{name} == null", lambda a: at(a, path) in (None, [])
    if isinstance(value, bool):
        return rng.choice([name, f"{name} == true"]), lambda a: at(a, path) is True
    if isinstance(value, int):
        return (
            f"2 * {name} >= {value}",
            lambda a: at(a, path) is not None and 2 * at(a, path) >= value,
        )
    label = value[0] if value and isinstance(value, list) else value
    if not isinstance(label, str) or '"' in label:
        return "true", lambda a: True
    spelt = label if label in ("none", "a", "true") and rng.random() < 0.7 else f'"{label}"'
    if isinstance(value, list):
        return f"{spelt} in {name}", lambda a: label in (at(a, path) or ())
    text = rng.choice([f"{name} != {spelt}", f"{name} not in {{{spelt}}}"])
    return text, lambda a: at(a, path) != label


def case(seed):
    rng = random.Random(seed)
    while True:
        leaves = []
        schema, answers = record(rng, (), rng.randint(2, 4), leaves)
        if len(answers) <= 300:
            break
    # Where "null" is a label, the word means that label.
    leaves = [
        (p, [v for v in own if v is not None or "'null'" not in repr(own)]) for p, own in leaves
    ]
    texts, meanings = [], {}
    for k in range(rng.randint(1, 4)):
        (first, p), (second, q) = (atom(rng, *rng.choice(leaves)) for _ in range(2))
        texts.append(f"constraint r{k}: {first} -> not {second}")
        meanings[f"r{k}"] = lambda a, p=p, q=q: not (p(a) and q(a))
    coherent = [each for each in answers if all(rule(each) for rule in meanings.values())]
    return rng, ccm.from_schema(schema, "\n".join(texts)), meanings, answers, coherent


@pytest.mark.parametrize("seed", range(30))
def test_allowed_check_and_solve(seed):
    rng, model, meanings, answers, coherent = case(seed)
    for answer in rng.sample(answers, min(20, len(answers))):
        broken = {name: 1 for name, rule in meanings.items() if not rule(answer)}
        assert model.check(answer) == ccm.Check(not broken, broken)
        assert model.answer(model.split(answer)[1]) == answer
    written = rng.choice(answers)
    for length in range(len(written) + 1):
        start = dict(list(written.items())[:length])
        rest = [model.split(each)[1] for each in coherent if each | start == each]
        found = model.allowed(*model.split(start))
        for field in model.fields:
            if field.kind == "list":
                for label, listed in found[field.name].items():
                    assert listed == sorted({each[field.name][label] for each in rest})
            else:
                taken = [each[field.name] for each in rest]
                assert found[field.name] == [label for label in field.labels if label in taken]
    result = model.solve({f.score: [rng.gauss(0, 1) for _ in f.options] for f in model.fields})
    assert result.status == ("optimal" if coherent else "infeasible")
    if coherent:
        assert model.answer(result) in coherent
        jsonschema.validate(model.answer(result), model.json_schema)


def distance(old, new):
    """A list is one field, and so is an object that is null in one of the two."""
    if isinstance(old, dict) and isinstance(new, dict):
        return sum(distance(old[key], new[key]) for key in old)
    return int(old != new)


@pytest.mark.parametrize("seed", range(100, 140))
def test_repair_changes_the_fewest_fields(seed):
    rng, model, meanings, answers, coherent = case(seed)
    broken = [each for each in answers if each not in coherent]
    for answer in rng.sample(broken, min(6, len(broken))) + coherent[:1]:
        repair = model.repair(answer)
        assert repair.feasible == bool(coherent)
        if not coherent:
            continue
        assert repair.answer in coherent
        fewest = min(distance(answer, each) for each in coherent)
        assert len(repair.changes) == distance(answer, repair.answer) == fewest
        for change in repair.changes:
            *start, last = change.field.split(".")
            undone = copy.deepcopy(repair.answer)
            assert (change.old, change.new) == (at(answer, start)[last], at(undone, start)[last])
            at(undone, start)[last] = change.old
            assert change.rules == tuple(name for name in meanings if not meanings[name](undone))
            assert change.rules
