"""Explanations, against the plain interpreter in `judge` and on small models."""

import functools
import json
import math
import random
from collections import Counter

import pytest
from judge import generator
from judge.instance import Instance
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.cli.explain import check_gold, show_conflict
from ccm.errors import place, show
from ccm.explain import conflicts
from ccm.explain.findings import one_line
from ccm.ground import build

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

BIO = """\
set Tokens
set Tag = {O, B, I}
var tag[Tokens]: Tag outside "O"
score emit[i in Tokens] on tag[i]
constraint bio: forall i in Tokens:  # an I continues a chunk
    tag[i] == I -> tag[i-1] != O
constraint few: forall i in Tokens: tag[i] != B penalty 0.25
"""
DATA = {"emit": [[1, 0.5, 0], [0, 0, 2], [3, 0, 0]]}


# Raise this for a deeper search; generating and judging the models takes most of the time.
SEEDS = range(16)


@functools.cache
def judged_case(seed):
    """A generated model, its data, its judge, and the assignments that the judge allows."""
    text, data = generator.case(seed)
    judged = Instance(text, data)
    return ccm.parse(text), data, judged, list(filter(judged.allows, judged.assignments()))


def names_in(loop, env):
    def unpacked(target, value):
        if isinstance(target, str):
            return {target: value}
        return {k: v for part in zip(target, value) for k, v in unpacked(*part).items()}

    return {k: v for each in loop.binders for k, v in unpacked(each.target, env[each]).items()}


def selected_entries(judged, score, assignment):
    for key, at in judged.entries(score).items():
        for env in judged.groundings(score.repeat, at | assignment):
            # The axis spells the entry, since a Boolean may select the member 1.
            axes = [{m: m for m in judged.value(axis.values, {})} for axis in score.axes]
            members = [axis.get(judged.value(a.expr, env)) for axis, a in zip(axes, score.axes)]
            yield place(score.name, [*key, *members]), judged._score(score, key, env)


def breaks(judged, rule, assignment, fixed):
    """Whether the assignment breaks a member of a conflict, by the judge alone."""
    program = judged.program
    places = {place(variable.name, key): (variable, key) for variable, key in assignment}
    if rule.kind == "given":
        cell = places[rule.text.partition(" == ")[0]]
        assert rule.text.endswith(f" == {show(fixed[cell])}")
        return assignment[cell] != fixed[cell]
    if rule.kind == "domain":
        cell = places[rule.text.partition(" in {")[0]]
        return assignment[cell] not in judged._domains[cell]
    if rule.kind == "score":
        entries = selected_entries(judged, program.declarations[rule.name], assignment)
        return any(rule.text == f"{at} is -inf" and worth == -math.inf for at, worth in entries)
    if rule.kind == "objective":
        terms = [term for term in program.terms if term.span.line == rule.line]
        return any(math.isinf(judged.value(term, assignment)) for term in terms)
    (constraint,) = [each for each in program.constraints if each.span.line == rule.line]
    if shapes := [each for each in constraint.globals if one_line(each.span) == rule.text]:
        return not judged.value(shapes[0], assignment)
    is_single = len(constraint.clauses) + len(constraint.globals) == 1
    return any(
        not judged.value(clause.formula, env)
        for clause in constraint.clauses
        if is_single or one_line(clause.formula.span) == rule.text
        for env in judged.groundings(clause.loop, assignment)
        if names_in(clause.loop, env) == rule.bindings
    )


def as_values(judged, assignment):
    return {each.name: judged._array(each, assignment) for each in judged.program.variables}


def test_conflicts_are_infeasible_and_minimal():
    kinds, rng = Counter(), random.Random(0)
    for seed in [*SEEDS] * 2:
        model, data, judged, allowed = judged_case(seed)
        cells = judged.cells()
        if not all(cells.values()):
            continue
        fixed = {cell: rng.choice(list(cells[cell])) for cell in cells if rng.random() < 0.6}
        found = model.explain(data, given=as_values(judged, fixed))
        everything = list(judged.assignments())
        is_feasible = any(fixed.items() <= each.items() for each in allowed)
        assert (found.result.status == "optimal") == is_feasible == (not found.conflict), seed
        if is_feasible:
            continue
        broken = [
            [k for k, rule in enumerate(found.conflict) if breaks(judged, rule, each, fixed)]
            for each in everything
        ]
        assert all(broken), seed
        assert all([k] in broken for k in range(len(found.conflict))), seed
        assert found.is_minimal
        json.dumps(found.to_dict(), allow_nan=False)
        kinds.update(rule.kind for rule in found.conflict)
    assert kinds["given"] and kinds["constraint"]


def test_changes_and_penalties_add_up():
    changes = 0
    for seed in SEEDS:
        model, data, judged, allowed = judged_case(seed)
        found = model.explain(data)
        if found.result.status != "optimal":
            continue
        json.dumps(found.to_dict(), allow_nan=False)
        paid = Counter(rule.name for rule in found.penalties if rule.name)
        assert paid == Counter(found.result.violations), seed
        answer = next(a for a in allowed if as_values(judged, a) == found.result.values)
        for change in found.changes:
            cell = judged.program.declarations[change.variable], change.index
            assert answer[cell] == change.final != change.local and change.cost > 0, seed
            reverted = answer | {cell: change.local}
            hard = [rule for rule in change.rules if rule.cost is None]
            assert judged.allows(reverted) == (not hard), seed
            assert all(breaks(judged, rule, reverted, {}) for rule in hard), seed
            assert hard or sum(rule.cost for rule in change.rules) >= change.cost - 1e-6, seed
            changes += 1
    assert changes


def test_why_not_finds_the_best_answer_with_the_formula():
    costs, rng = [], random.Random(0)
    for seed in SEEDS:
        model, data, judged, allowed = judged_case(seed)
        cells = [(cell, values) for cell, values in judged.cells().items() if values]
        if not cells:
            continue
        (variable, key), values = rng.choice(cells)
        value = rng.choice(values)
        spelt = [f'"{x}"' if isinstance(x, str) else show(x) for x in (*key, value)]
        formula = variable.name + (f"[{', '.join(spelt[:-1])}]" if key else "") + f" == {spelt[-1]}"
        found = model.why_not(data, formula)
        asked = [each for each in allowed if each[variable, key] == value]
        assert bool(found.conflict) == (not asked) == (found.result is None), seed
        if asked:
            assert found.result.values in [as_values(judged, each) for each in asked], seed
            best, instead = (max(map(judged.gain, each)) for each in (allowed, asked))
            assert found.cost == pytest.approx(best - instead, abs=1e-6), seed
            costs.append(found.cost)
        elif allowed:
            assert "question" in [rule.kind for rule in found.conflict], seed
    assert min(costs) == 0 < max(costs)


def test_gold_counts_match_the_judge():
    total = 0
    for seed in SEEDS[::3]:
        text, instances = generator.batch(seed, 4)
        expected, annotated = Counter(), []
        for data in instances:
            judged, rng = Instance(text, data), random.Random(seed)
            if not all((cells := judged.cells()).values()):
                continue
            gold = {cell: rng.choice(list(values)) for cell, values in cells.items()}
            annotated.append(data | as_values(judged, gold))
            for rule in judged.program.constraints:
                line = rule.span.line
                expected[line] += sum(not judged.value(shape, gold) for shape in rule.globals)
                for clause in rule.clauses:
                    envs = judged.groundings(clause.loop, gold)
                    expected[line] += sum(not judged.value(clause.formula, env) for env in envs)
        report = check_gold(ccm.parse(text), annotated).to_dict()
        assert report["errors"] == []
        assert Counter({rule["line"]: rule["broken"] for rule in report["rules"]}) == expected, seed
        total += expected.total()
    assert total


def test_a_solved_instance_reads_well():
    assert str(ccm.parse(BIO).explain(DATA)) == (
        "optimal, objective 5.25\n"
        "1 decision differs from its local choice, at a cost of 0.5:\n"
        "  tag[0] is B, not O, which costs 0.5\n"
        "      O would break bio (line 5) for i = 1\n"
        "Soft rules cost 0.25:\n"
        "  few (line 7): forall i in Tokens: tag[i] != B penalty 0.25\n"
        "      for i = 0: costs 0.25"
    )


def test_a_tie_is_no_change():
    model = ccm.parse(BIO)
    assert model.explain({"emit": [[1, 1, 0], [0, 0, 2]]}).changes == []


def test_given_values_and_forbidden_entries_are_members():
    data = {"emit": [[0, "-inf", "-inf"], [0, "-inf", 0], [0, "-inf", 0]]}
    assert "given: tag[2] == I" in show_conflict(ccm.parse(BIO), data, None, {"tag": {2: "I"}})
    conflict = ccm.parse(BIO).explain(data, given={"tag": [None, "I", None]}).conflict
    assert str(conflict[0]) == "emit (line 4): emit[0, B] is -inf"
    assert ("bio", 5, {"i": 1}) in [(rule.name, rule.line, rule.bindings) for rule in conflict]
    assert str(conflict[-1]) == "given: tag[1] == I"


def test_a_shrunk_domain_is_a_member():
    model = ccm.parse("var x: {a, b, c}\nmeso guess on x with domains = 2\nconstraint: x == c")
    conflict = model.explain({"guess": [["a", 0.5], ["b", 0.3], ["c", 0.2]]}).conflict
    assert list(map(str, conflict)) == [
        "guess (line 2): x in {a, b}",
        "constraint (line 3): x == c",
    ]


@pytest.mark.parametrize(
    ("text", "members"),
    [
        ("set S = 1..0\nvar x: S", ["the set of `x` is empty"]),
        ("constraint: 1 > 2", ["1 > 2"]),
        ("var x: 0..2\nmaximize log(x)\nconstraint: x < 1", ["log(x)", "x < 1"]),
        ("var h[1..2]: 1..2\nconstraint: tree(h) and projective(h)", ["tree(h)"]),
    ],
)
def test_other_members(text, members):
    assert [rule.text for rule in ccm.parse(text).explain().conflict] == members


@pytest.mark.parametrize("most_materialised", [100, build._MOST_MATERIALISED])
def test_a_conflict_among_many_groundings_takes_few_solves(monkeypatch, most_materialised):
    model = ccm.parse(
        "set M = 0..39\nvar link[i, j in M where i < j]: bool\nconstraint transitive:\n"
        "forall i, j, k in M where i < j < k: count(link[i, j], link[j, k], link[i, k]) != 2"
    )
    solves, solve = [], conflicts._Search.solve
    monkeypatch.setattr(build, "_MOST_MATERIALISED", most_materialised)
    monkeypatch.setattr(conflicts._Search, "solve", lambda *a: solves.append(1) or solve(*a))
    given = {"link": {3: {17: True, 30: False}, 17: {30: True}}}
    conflict = model.explain(given=given).conflict
    assert [rule.bindings for rule in conflict] == [{"i": 3, "j": 17, "k": 30}, {}, {}, {}]
    assert len(solves) < 40


def test_a_long_chain_is_found_without_its_spare_links():
    model = ccm.parse("var x[0..29]: bool constraint: forall i in 1..29: x[i-1] -> x[i]")
    conflict = model.explain(given={"x": {5: True, 20: False}}).conflict
    assert [rule.bindings.get("i") for rule in conflict] == [*range(6, 21), None, None]


def test_a_conflict_is_not_called_minimal_when_time_runs_out(monkeypatch):
    grow = conflicts._Search.grow

    def grow_and_expire(search):
        core, search.deadline = grow(search), 0
        return core

    monkeypatch.setattr(conflicts._Search, "grow", grow_and_expire)
    model = ccm.parse("var a: bool var b: bool constraint: a constraint: b constraint: not a")
    found = model.explain()
    assert not found.is_minimal and "time ran out" in str(found)
    assert {"a", "not a"} <= {rule.text for rule in found.conflict}


def test_why_not_under_minimize_and_among_ties():
    model = ccm.parse("var x: 1..4\nvar free: bool\nminimize 2 * x")
    found = model.why_not(None, "x >= 3")
    assert (found.cost, found.result["x"]) == (4, 3)
    assert found.to_dict()["differences"][0] == {
        "variable": "x",
        "index": [],
        "best": 1,
        "instead": 3,
    }
    assert str(model.why_not(None, "x < 3")) == "`x < 3` already holds in the best answer."


@pytest.mark.parametrize(
    ("formula", "column"),
    [("tag[0] == Q", 11), ("tag[0] == O penalty 2", 13), ("true constraint: false", 6), ("1", 1)],
)
def test_a_bad_question_is_an_error_in_its_own_text(formula, column):
    with pytest.raises(ccm.ModelError) as caught:
        ccm.parse(BIO).why_not(DATA, formula)
    assert (caught.value.line, caught.value.column) == (1, column)
    assert f"| {formula}\n" in str(caught.value)


def test_the_gold_check_needs_no_scores_and_skips_unknown_values():
    model = ccm.parse(
        BIO + "constraint long: forall i in Tokens where i > 9: tag[i] == O penalty learned\n"
        "constraint idle: forall i in Tokens: i > 9 -> tag[i] == O"
    )
    instances = [
        {"Tokens": 3, "tag": ["O", "I", None], "id": "a"},
        {"Tokens": 1, "tag": ["X"]},
        {"Tokens": 2},
        {"Tokens": 1, "tag": ["I"]},
    ]
    report = check_gold(model, instances)
    assert report.breaks_hard_rules
    assert str(report).splitlines() == [
        "4 instances, 2 with gold values",
        "  bio (line 5): broken in 2 of 3 groundings, in 2 instances; no gold values for 3 more",
        "      instance 1 (id a) for i = 1: tag[0] = O, tag[1] = I",
        "      instance 4 for i = 0: tag[0] = I",
        "  few (line 7), soft: holds in 3 groundings; no gold values for 3 more",
        "  long (line 8), soft: never grounds",
        "  idle (line 9): never grounds",
        "1 instance could not be checked:",
        "  instance 2: `tag[0]` is X, which is not in `Tag`",
    ]


def test_the_gold_check_collects_labels_as_training_does():
    model = ccm.parse("set Tag var tag[0..1]: Tag constraint: tag[0] != tag[1]")
    report = check_gold(model, iter([{"tag": ["a", "b"]}, {"tag": ["c", "c"]}]))
    assert (report.errors, report.rules[0].broken) == ([], 1)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(BIO)
    (tmp_path / "d.json").write_text(json.dumps(DATA))
    return lambda *arguments: CliRunner().invoke(app, ["explain", "m.ccm", *arguments])


def test_the_command_explains_and_asks(command, tmp_path):
    solved = command("d.json", "--html", "page.html")
    assert solved.exit_code == 0 and "O would break bio (m.ccm:5) for i = 1" in solved.stdout
    assert "O would break bio" in (tmp_path / "page.html").read_text("utf-8")
    asked = command("d.json", "--why-not", "tag[0] == O", "--json")
    assert asked.exit_code == 0 and json.loads(asked.stdout)["cost"] == 1.25
    stuck = command("d.json", "--given", '{"tag": ["O", "I", null]}', "--json")
    assert stuck.exit_code == 1
    assert [rule["name"] for rule in json.loads(stuck.stdout)["conflict"]] == [
        "bio",
        *["given"] * 2,
    ]


def test_the_command_goes_on_after_a_faulty_instance(command, tmp_path):
    (tmp_path / "d.jsonl").write_text(f'{{"emit": 3}}\n{{oops\n{json.dumps(DATA)}\n')
    result = command("d.jsonl", "--json", "--html", "page.html")
    assert result.exit_code == 2 and "d.jsonl:1" in result.stderr and "d.jsonl:2" in result.stderr
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert statuses == ["error", "error", "optimal"]
    assert command("d.json", "--html", "d.json").exit_code == 2
    assert json.loads((tmp_path / "d.json").read_text()) == DATA


def test_a_question_that_one_instance_lacks_spoils_only_that_one(command, tmp_path):
    (tmp_path / "m.ccm").write_text("set T var x[T]: bool")
    (tmp_path / "d.jsonl").write_text('{"T": 1}\n{"T": 3}\n')
    result = command("d.jsonl", "--why-not", "x[2]", "--json")
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert statuses == ["error", "optimal"] and "d.jsonl:1" in result.stderr
    misspelt = command("d.jsonl", "--why-not", "y[2]", "--json")
    assert misspelt.exit_code == 2 and not misspelt.stdout


def test_a_page_needs_a_file(command, tmp_path):
    assert command("d.json", "--html", "-").exit_code == 2 and not (tmp_path / "-").exists()


def test_a_question_that_nests_too_deeply():
    with pytest.raises(ccm.LimitError, match="too deeply"):
        ccm.parse("var a: bool").why_not({}, "not " * 3000 + "a")
