"""The `%%ccm` magic, and the tour in a real kernel."""

from pathlib import Path

import nbformat
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from nbclient import NotebookClient

from ccm.cli.notebook import load_ipython_extension

TOUR = Path(__file__).parents[2] / "docs" / "tour.ipynb"


@pytest.fixture
def shell(tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    load_ipython_extension(shell)
    return shell


def test_the_tour_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(TOUR, as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    pages = "".join(cell.outputs[-1]["data"]["text/html"] for cell in code[1:])
    for expected in ("2 decisions differ", "It costs 1.25", "cannot hold", "Soft rules", "<svg"):
        assert expected in pages


def test_a_cell_is_stored_and_extended(shell):
    shell.run_cell_magic("ccm", "", "var x: 0..5\nmaximize x")
    shell.run_cell_magic("ccm", "capped extends model", "constraint: x < 3")
    assert [shell.user_ns[name].solve()["x"] for name in ("model", "capped")] == [5, 2]


def test_externs_are_the_notebooks_functions(shell):
    shell.user_ns["worth"] = lambda x: -abs(x - 4)
    model = shell.run_cell_magic("ccm", "", "extern worth\nvar x: 0..5\nmaximize worth(x)")
    assert model.solve()["x"] == 4


@pytest.mark.parametrize(
    ("line", "cell", "message"),
    [
        ("", "var x: bool\nconstraint: y", "line 2: `y` is not declared"),
        ("two names", "var x: bool", "%%ccm NAME"),
        ("extends nothing", "var x: bool", "`nothing` is not a ccm model"),
    ],
)
def test_a_fault_is_a_message_and_stores_nothing(shell, line, cell, message):
    with pytest.raises(UsageError, match=message):
        shell.run_cell_magic("ccm", line, cell)
    assert "model" not in shell.user_ns
