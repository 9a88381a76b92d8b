"""Checks that an installed wheel is complete and that it solves. cibuildwheel runs this too."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import ccm
from ccm.core import native

CHECKOUT = Path(__file__).resolve().parent.parent
INSTALLED = Path(ccm.__file__).resolve().parent
PLACES = {"ccm": "", "grammar": "grammar", "models": "models"}
"""For each folder of the checkout, its place in the package."""
SHIPPED = {".py", ".pyi", ".typed", ".lark", ".ccm", ".json"}


def require(condition, problem):
    if not condition:
        sys.exit(f"error: {problem}")


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in found}


require(INSTALLED.is_relative_to(Path(sys.prefix).resolve()), f"ccm came from {INSTALLED}")
expected = {Path(native.__file__).resolve().relative_to(INSTALLED)}
for folder, place in PLACES.items():
    expected |= {place / path for path in files(CHECKOUT / folder) if path.suffix in SHIPPED}
expected |= {Path("py.typed"), Path("core/native.pyi"), Path("grammar/ccm.lark")}
missing, extra = expected - files(INSTALLED), files(INSTALLED) - expected
require(not missing, f"the wheel lacks {sorted(map(str, missing))}")
require(not extra, f"the wheel should not have {sorted(map(str, extra))}")

command = [Path(sysconfig.get_path("scripts"), "ccm"), "solve", "entity_relation"]
printed = subprocess.check_output(command, cwd=sys.prefix, encoding="utf-8")
require("optimal, objective 6.25" in printed, f"`ccm solve` printed\n{printed}")
print(f"the wheel has its {len(expected)} files, and solves")
