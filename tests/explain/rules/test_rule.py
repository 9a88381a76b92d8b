"""`ccm rule` and `ccm.linearize`."""

import math
import random

import pytest
import typer
from typer.testing import CliRunner

import ccm
from ccm.cli.rule import rule
from ccm.cli.terminal import reporting_faults
from ccm.explain.rules import Rule, formula_rows, linearize, proof
from ccm.explain.rules.report import Report
from ccm.ilp.encode import logic
from ccm.model import context_of

APP = typer.Typer(rich_markup_mode=None)
APP.command()(reporting_faults(rule))

XS, SUM = "x1, x2, x3, x4, x5", "x1 + x2 + x3 + x4 + x5"
# Table 2 of Wen-tau Yih's notes on integer linear programming, with n = 5 and k = 3: the formula,
# its linear form there, ours, and whether that form has the weaker relaxation.
YIH = [
    (f"count({XS}) == 3", [f"{SUM} = 3"], [f"{SUM} == 3"], False),
    (f"count({XS}) <= 3", [f"{SUM} <= 3"], [f"{SUM} <= 3"], False),
    (f"count({XS}) >= 3", [f"{SUM} >= 3"], [f"{SUM} >= 3"], False),
    ("a -> b", ["a <= b"], ["a <= b"], False),
    ("a == (not b)", ["a = 1 - b"], ["a + b == 1"], False),
    ("a -> not b", ["a + b <= 1"], ["a + b <= 1"], False),
    ("not a -> b", ["a + b >= 1"], ["a + b >= 1"], False),
    ("a <-> b", ["a = b"], ["a == b"], False),
    ("a -> b and c", ["a <= (b + c) / 2"], ["a <= b", "a <= c"], True),
    ("a -> b or c", ["a <= b + c"], ["a <= b + c"], False),
    ("b and c -> a", ["a >= b + c - 1"], ["b + c <= a + 1"], False),
    ("b or c -> a", ["a >= (b + c) / 2"], ["b <= a", "c <= a"], True),
    (f"a -> count({XS}) >= 3", [f"a <= ({SUM}) / 3"], [f"3 * a <= {SUM}"], False),
    (f"count({XS}) >= 3 -> a", [f"a >= ({SUM} - 2) / (5 - 2)"], [f"{SUM} <= 3 * a + 2"], False),
    (
        "a == x1 * x2 * x3 * x4 * x5",
        [f"a <= ({SUM}) / 5", f"a >= {SUM} - 4"],
        [*(f"a <= x{i}" for i in range(1, 6)), f"{SUM} <= a + 4"],
        True,
    ),
]
THIRTY = "var x[1..30]: bool; count(x[i] for i in 1..30) <= 15"


def run(formula, *options, check=()):
    checks = [word for each in check for word in ("--check", each)]
    result = CliRunner().invoke(APP, [formula, *options, *checks], catch_exceptions=False)
    return result.exit_code, result.output


def rows(text):
    return [line.strip() for line in str(linearize(text)).splitlines() if line.startswith(" ")]


def random_formula(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "d", "(t == A)", "(t != B)", "(n >= 2)", "(n == 1)"])
    shapes = ["{} and {}", "{} or {}", "{} -> {}", "{} <-> {}", "not {}", "count({}, {}, {}) == 2"]
    return f"({rng.choice(shapes).format(*(random_formula(rng, depth - 1) for _ in range(3)))})"


@pytest.mark.parametrize(("formula", "theirs", "ours", "is_weaker"), YIH)
def test_yihs_table(formula, theirs, ours, is_weaker):
    assert rows(formula) == ours
    status, output = run(formula, check=theirs)
    assert status == 0
    assert "Verified on all" in output
    assert ("weaker" in output) == is_weaker
    assert "tighter" not in output


def test_yihs_wrong_first_guess():
    status, output = run(f"count({XS}) >= 3 -> a", check=[f"({SUM}) - (3 - 1) <= a"])
    assert status == 1
    assert "cut off:\n    x1 = 0, x2 = 1, x3 = 1, x4 = 1, x5 = 1, a = 1\n" in output
    assert "admitted" not in output


def test_a_wrong_assignment_is_admitted():
    status, output = run("a -> b and c", check=["a <= b"])
    assert status == 1
    assert output.endswith("admitted:\n    a = 1, b = 1, c = 0\n")


@pytest.mark.parametrize("row", ["2 * a <= b + c", "2a ≤ b + c", "a <= 0.5 * b + .5 * c"])
def test_the_fractional_point(row):
    status, output = run("a -> b and c", check=[row])
    assert status == 0
    assert output.endswith(
        ("a = 1/2, b = 0, c = 1\n    breaks a <= b\n", "a = 1/2, b = 1, c = 0\n    breaks a <= c\n")
    )


def test_a_loose_constant_is_weaker():
    assert "weaker" in run("a -> b", check=["a <= b + 0.5"])[1]


def test_a_tighter_relaxation_is_acknowledged():
    ring = ["ab", "bc", "cd", "de", "ea"]
    own = [*(f"{x} + {y} <= 1" for x, y in ring), "a + b + c + d + e <= 2"]
    status, output = run(" and ".join(f"not ({x} and {y})" for x, y in ring), check=own)
    assert status == 0
    assert "tighter than ccm's" in output
    assert "a = 1/2, b = 1/2, c = 1/2" in output


def test_the_users_own_helpers():
    own = ["z <= a", "z <= b", "1 - z <= c", "1 - z <= d"]
    status, output = run("a and b or c and d", check=own)
    assert (status, "helpers: z" in output) == (0, True)
    assert run("a and b or c and d", check=own[1:])[0] == 1


@pytest.mark.parametrize(("most", "says"), [(15, "by solver"), (14, "cut off"), (16, "admitted")])
def test_large_formulas_go_to_a_solver(most, says):
    status, output = run(THIRTY, check=[f"sum(x[i] for i in 1..30) <= {most}"])
    assert status == (most != 15)
    assert "Verified by solver" in output
    assert says in output.split("Your inequalities")[1]


def test_no_claim_without_a_proof():
    status, output = run(THIRTY, "--time-limit", "0", check=["sum(x[i] for i in 1..30) <= 15"])
    assert status == 1
    assert "Not verified" in output
    assert "equivalent" not in output


@pytest.mark.parametrize("seed", range(8))
def test_the_solver_and_enumeration_agree(seed, monkeypatch):
    rng = random.Random(seed)
    text = f"var t: {{A, B, C}} var n: 0..2; {random_formula(rng, 2)}"
    guess = f"{rng.choice('abz')} + n <= {rng.randint(0, 2)} + c + (t == A)"
    verdicts = []
    for most in (math.inf, 0):
        monkeypatch.setattr(proof, "MOST_ENUMERATED", most)
        report = Report(Rule(text, [guess]), math.inf)
        assert report.verification()[0].is_equivalent
        verdict = report.check()[0]
        verdicts.append((verdict.admitted is None, verdict.cut_off is None, verdict.doubt))
    assert verdicts[0] == verdicts[1]


@pytest.mark.parametrize("most", [math.inf, 0])
def test_verification_catches_a_faulty_encoder(most, monkeypatch):
    monkeypatch.setattr(proof, "MOST_ENUMERATED", most)
    monkeypatch.setattr(logic, "either", lambda first, second: second * 0)
    status, output = run("a -> b and c")
    assert status == 1
    assert "cut off" in output


@pytest.mark.parametrize(
    "text",
    [
        "var n: 0..9; a -> n >= 3",
        "var n: 0..9 a -> n >= 3",
        "\ufeffvar n: 0..9  # a; b\r\n(a -> n >= 3);\r\n",
        "set N = 0..9; var n: N\n(a) -> n >= 3",
        "var n: 0..9; def big = n >= 3; constraint: a -> big",
        "var n: 0..9; def needs(k) = a -> n >= k; needs(3)",
    ],
)
def test_declarations_come_first(text):
    assert rows(text) == ["3 * a <= n", "n in 0..9"]


def test_a_coefficient_before_the_variable_e():
    assert run("e <-> a or b", check=["a + b <= 2e", "e <= 1e0 * (a + b)"])[0] == 0


def test_keywords_are_free_names():
    assert rows("score or set -> var") == ["score <= var", "set <= var"]


@pytest.mark.parametrize(
    ("formula", "check", "message"),
    [
        ("a ->", [], "expected an expression"),
        ("var n: 0..9", [], "no formula"),
        ("", [], "no formula"),
        ("a -> b; b -> c", [], "join formulas with `and`"),
        ("var t: {Per, Loc}; t == per", [], "did you mean `Per`"),
        ("var n: 0..9; n + 1", [], "| var n: 0..9; n + 1\n    |              ^^^^^"),
        ("(" * 3000 + "not " * 3000 + "a" + ")" * 3000, [], "nests too deeply"),
        ("a -> b", ["a * b <= 1"], "not linear"),
        ("a -> b", ["a -> b"], "expected a linear inequality"),
        ("a -> b", ["a <= b / 0"], "division by zero"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input(formula, check, message):
    status, output = run(formula, check=check)
    assert status == 2
    assert message in output


def test_truth_table_steps_and_latex():
    _, output = run("a -> b", "--table", "--steps", "--latex", check=["a + b <= 1"])
    assert "    1  0  |  false    false  true   <- admitted\n" in output
    assert "    1  1  |  true     true   false  <- cut off\n" in output
    assert "2. `b` must be true unless `not a`: write its row\n           a <= b\n" in output
    assert "a &\\le b\n\\end{align*}" in output


def test_a_truth_table_that_is_too_long():
    status, output = run(THIRTY, "--table")
    assert (status, "more than 4,096 lines" in output) == (2, True)


def test_rows_against_a_model():
    model = ccm.parse("set T var tag[T]: {O, B} score s[i in T] on tag[i] constraint: tag[0] == O")
    formula = "forall i in T where i > 0: tag[i] == B -> tag[i-1] == B"
    shown = formula_rows(context_of(model), formula, {"T": 2})
    assert shown == f"{formula}\n    (tag[1] == B) <= (tag[0] == B)  # i = 1"
    assert "always holds" in formula_rows(context_of(model), formula, {"T": 1})
    with pytest.raises(ccm.ModelError, match="did you mean `tag`"):
        formula_rows(context_of(model), "tags[0] == B", {"T": 2})
