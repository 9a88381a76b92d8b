"""ccm: a modelling language for constrained conditional models."""

import importlib
from typing import TYPE_CHECKING, Any

from ccm.data.files import read
from ccm.errors import CCMError, CCMWarning, DataError, LimitError, ModelError, SolverError
from ccm.limits import Limits
from ccm.model import Model, from_schema, load, measure, parse
from ccm.result import ArrayResults, Check, Evaluation, Result

if TYPE_CHECKING:
    from ccm import corpora, metrics
    from ccm.cli.notebook import load_ipython_extension as load_ipython_extension
    from ccm.explain.repair import Repair
    from ccm.explain.rules import linearize
    from ccm.ilp.program import ILP

__all__ = [
    "ILP",
    "ArrayResults",
    "CCMError",
    "CCMWarning",
    "Check",
    "DataError",
    "Evaluation",
    "LimitError",
    "Limits",
    "Model",
    "ModelError",
    "Repair",
    "Result",
    "SolverError",
    "corpora",
    "from_schema",
    "linearize",
    "load",
    "measure",
    "metrics",
    "parse",
    "read",
]

_LAZY = {
    "ILP": "ccm.ilp.program",
    "Repair": "ccm.explain.repair",
    "linearize": "ccm.explain.rules",
    "load_ipython_extension": "ccm.cli.notebook",
}


def __getattr__(name: str) -> Any:
    """Loads on first use what a plain solve does not need."""
    if name in ("corpora", "metrics"):
        return importlib.import_module(f"ccm.{name}")
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'ccm' has no attribute {name!r}")
