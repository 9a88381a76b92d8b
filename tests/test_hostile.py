"""Damaged and oversized input gives a `CCMError`, and nothing else."""

import contextlib
import gc
import gzip
import json
import math
import os
import random
import re
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import ccm
from ccm.ilp.solvers import highs, stopping
from ccm.ilp.solvers.answer import Answer

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning", "error::RuntimeWarning")

ROUNDS = int(os.environ.get("CCM_FUZZ_ROUNDS", 250))
CASES = [
    json.loads(line)
    for name in ("examples", "random")
    for line in (Path(__file__).parent / "cases" / f"{name}.jsonl").read_text().splitlines()[:56]
]
TOKEN = re.compile(r'"[^"\n]*"|\w+(?:\.\d+)?|<->|->|[<>=!]=|\.\.|//|\S')
SPARES = [*TOKEN.findall('none inf 0 0.5 1e308 "" "x" true bool all'), "-1", "{}", "(1, 2)", "[1]"]
SPARES += ["0..2", 'size("a")', "log(0)", "1 / 0"]
JUNK = [
    None,
    [],
    {},
    "",
    "x",
    -1,
    0,
    0.5,
    True,
    10**30,
    10**400,
    math.nan,
    math.inf,
    [[]],
    {"a": 1},
]


def mutated_model(rng, model):
    tokens = TOKEN.findall(model)
    at, other = rng.randrange(len(tokens)), rng.choice(tokens)
    operands = [k for k, token in enumerate(tokens) if token[0].isalnum() and len(token) < 4]
    if operands and rng.random() < 0.8:
        tokens[rng.choice(operands)] = rng.choice(
            [rng.choice(SPARES), tokens[rng.choice(operands)]]
        )
    else:
        tokens[at : at + 1] = rng.choice([[], [other], [other, tokens[at]]])
    return " ".join(tokens)


def mutated_data(rng, value):
    if isinstance(value, dict) and value and rng.random() < 0.95:
        key = rng.choice(list(value))
        return value | {key: mutated_data(rng, value[key])}
    if isinstance(value, list) and value and rng.random() < 0.7:
        at = rng.randrange(len(value))
        return [
            *value[:at],
            *[mutated_data(rng, value[at])] * rng.choice([0, 1, 1, 1, 2]),
            *value[at + 1 :],
        ]
    return rng.choice([*JUNK, [value], np.array([1.0, 2.0]), np.array(1), np.array(["a"])])


def outcomes(attempts):
    """How many attempts went through, and how many were refused."""
    passed = 0
    for seed, attempt in enumerate(attempts):
        with contextlib.suppress(ccm.CCMError):
            attempt(random.Random(seed))
            passed += 1
    return passed, len(attempts) - passed


def damaged_model(rng):
    case = rng.choice(CASES)
    ccm.parse(mutated_model(rng, case["model"])).solve(case["data"], time_limit=5)


def damaged_data(rng):
    case = rng.choice([case for case in CASES if case["data"]])
    ccm.parse(case["model"]).solve(mutated_data(rng, case["data"]), time_limit=5)


def damaged_pattern(rng):
    pattern = " ".join(rng.choices([*"AABB.|*+?()[]'", "[^", "'A'"], k=rng.randrange(6)))
    ccm.parse(f'set L = {{A, B}} var y[0..2]: L constraint: pattern(y, "{pattern}")').solve()


@pytest.mark.parametrize("attempt", [damaged_model, damaged_data, damaged_pattern])
def test_damage_is_refused_or_harmless(attempt):
    assert min(outcomes([attempt] * ROUNDS)) > 0


@pytest.mark.parametrize(
    ("name", "clean"),
    [
        ("d.jsonl", b'{"a": [1, 2.5, null], "b": {"c": "x"}}\n{"a": []}\n'),
        ("d.json", b'[\n {"a": [1, -Infinity]},\n {"b": true}\n]\n'),
        ("d.conllu", b"# sent_id = 1\n1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n\n"),
        ("d.jsonl.gz", gzip.compress(b'{"a": 1}\n' * 20, mtime=0)),
    ],
)
def test_damaged_files(tmp_path, name, clean):
    def attempt(rng):
        damaged, at = bytearray(clean), rng.randrange(len(clean))
        damaged[at : at + rng.randrange(3)] = rng.choice(
            [b"", rng.randbytes(1), b"\n", b"\t", b"-"]
        )
        (tmp_path / name).write_bytes(damaged)
        list(ccm.read(tmp_path / name, limits=ccm.Limits(max_line=1000)))

    assert min(outcomes([attempt] * ROUNDS)) > 0


DOUBLINGS = "".join(f"def f{k + 1}(x) = f{k}(x) + f{k}(x)\n" for k in range(40))


@pytest.mark.parametrize(
    "model",
    [
        "#" * 3_000_000,
        "var a: bool constraint: " + "not " * 5000 + "a",
        "var a: bool def f0(x) = x\n" + DOUBLINGS + "maximize f40(a)",
        "var x: 0..1000000000000",
        "var x[0..99999, 0..99999]: bool",
        "var x[0..9]: bool constraint: forall i, j, k in 0..9999: x[(i + j + k) % 10]",
        "var x[0..5]: 0..99 constraint: (x[0], x[1], x[2], x[3], x[4]) in {(0, 0, 0, 0, 0)}",
        'set L = {A, B} var y[0..2]: L constraint: pattern(y, ".* A' + " ." * 20 + '")',
    ],
    ids=["source", "nesting", "defs", "range", "array", "groundings", "table", "states"],
)
def test_limits(model):
    with pytest.raises(ccm.LimitError):
        ccm.parse(model, limits=ccm.Limits(max_expansion=6000)).solve()


def test_large_integers_do_not_wrap_around():
    rules = "sum(w[i] for i in T) > 0 and w[0] + w[1] + w[2] > 0 and w[0] * w[1] > 0"
    model = ccm.parse(f"set T input w[T]: int constraint: {rules}")
    assert model.solve({"w": [4 * 10**18] * 3}).status == "optimal"


@pytest.mark.parametrize("name", ["d.jsonl.gz", "d.json.gz"])
def test_a_file_that_unpacks_to_too_much(tmp_path, name):
    gap = " " if "jsonl" in name else "\n"
    (tmp_path / name).write_bytes(gzip.compress(f'{{\n"a":{gap * 2000}1}}'.encode()))
    with pytest.raises(ccm.CCMError):
        list(ccm.read(tmp_path / name, limits=ccm.Limits(max_line=1000)))


def test_files_that_import_each_other(tmp_path):
    (tmp_path / "a.ccm").write_text('var x: bool import "b.ccm"')
    (tmp_path / "b.ccm").write_text('import "a.ccm" maximize x')
    assert ccm.load(tmp_path / "a.ccm").solve().values == {"x": True}


def crash(matrix, seconds):
    raise RuntimeError("out of order")


@pytest.mark.parametrize(
    "solve",
    [
        crash,
        lambda matrix, seconds: Answer("optimal", matrix.cost * math.nan, 0.0),
        lambda matrix, seconds: Answer("optimal", np.zeros(1), 0.0),
        lambda matrix, seconds: Answer("optimal", matrix.upper, 0.0),
    ],
)
def test_a_broken_solver(monkeypatch, solve):
    monkeypatch.setattr(highs, "solve", solve)
    model = ccm.parse("var a: bool var b: bool maximize a + b constraint: not (a and b)")
    with pytest.raises(ccm.SolverError):
        model.solve(solver="highs")


@pytest.mark.parametrize("solver", ["auto", "cpsat", "scip"])
def test_ctrl_c_stops_a_hard_solve(solver):
    model = ccm.parse(
        "set T input w[T, T]: int var x[T]: bool\n"
        "maximize sum(w[i, j] * (x[i] xor x[j]) for i, j in T where i < j)"
    )
    weights = np.random.default_rng(0).integers(-9, 10, (50, 50))
    assert model.solve({"w": weights[:4, :4]}, solver=solver).status == "optimal"
    main = threading.main_thread().ident
    if threading.get_ident() != main:
        pytest.skip("signals reach only the main thread")
    gc.collect()  # Python drops an interrupt that comes while it finalises earlier tests' objects.
    threading.Timer(0.5, signal.pthread_kill, (main, signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.solve({"w": weights}, solver=solver, time_limit=100)
    assert model.solve({"w": weights[:4, :4]}, solver=solver).status == "optimal"


def test_ctrl_c_while_a_solver_loads_lets_it_finish_loading(tmp_path, monkeypatch):
    slow = "import _thread, time\n_thread.interrupt_main()\ntime.sleep(0.2)\nis_whole = True"
    (tmp_path / "slow_solver.py").write_text(slow)
    monkeypatch.syspath_prepend(tmp_path)
    gc.collect()
    with pytest.raises(KeyboardInterrupt):
        stopping.load("slow_solver")
    assert stopping.load("slow_solver").is_whole


def test_a_string_in_another_unicode_form_warns():
    model = ccm.parse('input w: str var x: bool constraint: x <-> w == "Zo\u00eb"')
    with pytest.warns(ccm.CCMWarning, match="Unicode form"):
        model.solve({"w": "Zoe\u0308"})
