"""Sampled marginals keep within the error that they state, or say that they have collapsed."""

import json
import math

import numpy as np
import pytest
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.inference import marginals, queries, sampling
from ccm.inference.sums import sum_out

ORDER = "set T var p[T]: T score s[i in T] on p[i] constraint: alldifferent(p[i] for i in T)"
GRID = """
set T
input tie[T, T]: real
var p[T, T]: bool
var alone: bool
score s[i, j in T] on p[i, j]
maximize alone + sum(tie[i, j] * (p[i, j] == p[i-1, j]) + tie[j, i] * (p[j, i] == p[j, i-1])
                     for i, j in T where i > 0)
"""


@pytest.fixture
def sample(monkeypatch):
    """Once it is called, no decoder may sum anything that takes work."""

    def switch():
        monkeypatch.setattr(queries._Query, "_summed", lambda *_: None)
        monkeypatch.setattr(marginals, "sum_out", lambda *each: sum_out(*each, most_work=0))
        monkeypatch.setattr(sampling, "_CELLS_IN_A_SWEEP", 40_000)

    return switch


def grid(seed):
    rng = np.random.default_rng(seed)
    return {"tie": rng.normal(size=(6, 6)) * 0.7, "s": rng.normal(size=(6, 6))}


@pytest.mark.parametrize("by_importance", [True, False])
@pytest.mark.parametrize("seed", range(2))
def test_estimates_are_within_their_errors(sample, monkeypatch, seed, by_importance):
    model, data = ccm.parse(GRID), grid(seed)
    exact, part = model.marginals(data), {"alone": True, "p": [[True] + [None] * 5] + [None] * 5}
    chance = exact.probability(part)
    assert exact.max_error == exact.log_z_error == 0 and "max_error" not in exact.to_dict()
    sample()
    if not by_importance:
        monkeypatch.setattr(sampling, "_weighed_draws", lambda *_: None)
    found = model.marginals(data)
    assert not found.exact and not found.collapsed
    assert abs(found["p"] - exact["p"]).max() <= found.max_error < 0.15
    assert abs(found.log_z - exact.log_z) <= found.log_z_error < 1
    assert found.probability(part) == pytest.approx(chance, abs=found.max_error)


def test_a_collapse_draws_a_warning(sample):
    model, data = ccm.parse(ORDER), {"s": np.random.default_rng(0).normal(size=(15, 15))}
    exact = model.marginals(data)
    sample()
    with pytest.warns(ccm.CCMWarning, match="sampling has collapsed on 15 variables"):
        found = model.marginals(data)
    assert found.collapsed and abs(found["p"] - exact["p"]).max() <= found.max_error
    assert found.log_z_error == math.inf and found.to_dict()["collapsed"]
    json.dumps(found.to_dict(), allow_nan=False)
    with pytest.warns(ccm.CCMWarning, match="may be off"):
        found.probability(model.solve(data))


@pytest.mark.parametrize("command", ["solve m.ccm d.json --marginals", "repl m.ccm d.json"])
@pytest.mark.parametrize(
    ("text", "data", "shown"),
    [(GRID, grid(0), "probabilities ± 0.0"), (ORDER, {"s": np.eye(15) / 9}, ", collapsed")],
)
def test_the_commands_say_so(sample, tmp_path, monkeypatch, command, text, data, shown):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(text)
    (tmp_path / "d.json").write_text(json.dumps(data, default=np.ndarray.tolist))
    sample()
    done = CliRunner().invoke(app, command, input=":marginals\n")
    assert done.stdout.startswith("sampled marginals") and shown in done.stdout
    assert ("warning: sampling has collapsed" in done.stderr) == (text == ORDER)
