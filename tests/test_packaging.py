"""What an installed ccm needs. `.ci/sanitize` tries a real wheel."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")


def python(code, folder, cache):
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_messages_and_docs_name_extras_that_exist():
    paths = [*(ROOT / "ccm").rglob("*.py"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("*.md")]
    text = "".join(path.read_text("utf-8") for path in paths)
    named = set(re.findall(r"'(?:ccm-lang|\.)\[(\w+)\]'", text))
    assert named and named <= PYPROJECT["project"]["optional-dependencies"].keys()


def test_a_small_solve_imports_nothing_heavy(tmp_path):
    code = """if True:
        import sys
        from ccm.cli import app
        app(["solve", "entity_relation"], standalone_mode=False)
        print(*sys.modules)
    """
    loaded = set(python(code, tmp_path, tmp_path).split())
    assert "6.25" in loaded
    assert not loaded & {"scipy", "sklearn", "ortools", "pulp", "torch", "rich", "pandas"}


PARSE = "import ccm; print(ccm.parse('var x: 0..3 maximize x').solve().objective)"


@linux_only
def test_the_parser_cache_is_used_and_repaired(tmp_path):
    work, cache = tmp_path / "work", tmp_path / "cache"
    work.mkdir()
    assert python(PARSE, work, cache) == "3.0\n"
    [file] = (cache / "ccm").iterdir()
    written = file.stat()
    assert python(PARSE, work, cache) == "3.0\n"
    assert file.stat().st_ino == written.st_ino
    os.truncate(file, written.st_size // 2)
    assert python(PARSE, work, cache) == "3.0\n"
    assert file.stat().st_size > written.st_size * 0.75
    assert not list(work.iterdir())


@linux_only
def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    assert python(PARSE, tmp_path, tmp_path / "file") == "3.0\n"
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
