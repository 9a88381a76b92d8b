"""A model as the core runs it: from an instance's dict to a `Result`, in one native call."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ccm.core import native
from ccm.data.containers import opened
from ccm.data.frames import is_table
from ccm.data.inputs import converter
from ccm.data.sets import Instance, members_read_off
from ccm.errors import LimitError, show
from ccm.ground.axes import Axes
from ccm.ground.context import Context
from ccm.ground.pairs import PairArrays
from ccm.language.check.program import Declaration, Input, Program, Set, Var, arrays_indexed_by
from ccm.language.lowering.expressions import NeedsPython
from ccm.language.lowering.lowered import Stage
from ccm.language.lowering.statements import lower
from ccm.result import Result

_MOST_KEYS = 1000


class Options(NamedTuple):
    """What a solve is asked for, beside its time limit."""

    gap: float = 0.0
    """An answer will do once it is within this share of the bound."""
    hint: Any = None
    has_fallback: bool = False
    """Whether half of the time has another use, if no answer has turned up by then."""
    listener: Callable[[float, float], object] | None = None
    """Takes the best objective and bound now and then, both as if maximised."""


class Handoff(NamedTuple):
    """What the core gives in place of a `Result` when Python has something to do."""

    result: Result | None
    """Unless the core declined it. If it is final, the data has a new key, or `may_warn`."""
    may_warn: bool
    """Whether it may deserve one of the warnings that the array evaluator gives."""
    overrides: bool
    """Whether it has a key of the bound data, so that it needs an engine with none."""
    reason: str
    """Why the core declined it; empty if it did not."""
    is_open: bool
    """Whether its search ran long, so that the LP should go on from `result`."""
    is_lost: bool
    """Whether it ended with no answer, where breaking rules by priority or `relax` may give one."""
    choice: list[int]
    """After a long search, its candidate: an option for each variable."""
    seconds: float
    """Of the time limit, how much is used."""


STATUSES = ("optimal", "infeasible", "feasible", "unknown", "relaxed", "error")
"""The first four are numbered as the core's."""


class PaddedBatch(NamedTuple):
    """A batch as contiguous arrays, whose first axis has a row for each instance."""

    size: int
    masks: dict[str, np.ndarray]
    """By set: (rows, positions) Booleans."""
    arrays: dict[str, np.ndarray]
    """Floats for scores and inputs, with just one row if all share it. A variable has int64
    positions in its set: its gold, where -100 is unknown, or else room for its answers.
    """
    axes: dict[str, list[str]]
    """By array, the name of each axis's set."""
    gradients: dict[str, np.ndarray]
    """Room for those of some arrays, with a row for each instance."""


class StackedBatch(NamedTuple):
    """A batch of examples whose learned tables lie one after another."""

    tables: dict[str, tuple[np.ndarray, np.ndarray]]
    """For a score or a penalty: a row of floats for each entry of its index, which the gradient
    overwrites; and where each example's rows start, and then their end.
    """
    gold: list[np.ndarray]
    """For each example, the int32 position of each variable's gold value, or -1."""


LOSSES = {"mistakes": 0, "hinge": 1, "likelihood": 2, "log_z": 3}
"""As `learning/losses.hpp` numbers them."""


class Engine:
    """Threads may share it. Without `native`, `reason` says why the model needs Python."""

    def __init__(
        self, program: Program, bound: Instance, keys: Iterable[str] | None = None
    ) -> None:
        """An instance with any but the `keys` is handed to Python, which may warn or refuse."""
        self.native: native.Engine | None = None
        self.reason = ""
        # For each key that needs no look from Python: None, or the one object that it may have.
        self._keys: dict[str, Any] = dict.fromkeys(keys or [*program.declarations, "id"])
        present = {name: value for name, value in bound.items() if value is not None}
        try:
            lowered = lower(program, present, lambda declared: _converter(declared, program))
            lowered.opened, lowered.as_floats, lowered.unspelt = _opened, _as_floats, _unspelt
            context = Context(program, bound=bound)
            pairs, axes = PairArrays(context), Axes(context)
            lowered.axes, lowered.attach_axes = axes.plain, axes.attach
            if pairs.sets:
                lowered.attach = pairs.attach
            for item in lowered.items:
                if item.stage == Stage.SHARED and item.name is not None:
                    self._keys[item.name] = present.get(item.name, object())
                    # A set that is read off a bound array changes with that array.
                    for name, _ in () if item.name in present else item.arrays[:1]:
                        self._keys[name] = present[name]
            self.native = native.Engine(lowered, present, self._keys, Result, Handoff)
        except NeedsPython as error:
            self.reason = str(error)
        except (LimitError, OverflowError, RecursionError):
            self.reason = "the model is too large or too deep for the core"

    def pass_over(self, instance: Instance) -> None:
        """Python has looked at these keys, so the core need not hand them over again."""
        if len(self._keys) < _MOST_KEYS:
            for key in instance:
                self._keys.setdefault(key, None)


def _converter(declared: Declaration, program: Program) -> Callable[[Any], Any]:
    if isinstance(declared, Input | Var):
        return converter(declared.type)
    assert isinstance(declared, Set)
    arrays = arrays_indexed_by(declared, program)
    return lambda instance: members_read_off(declared, arrays, instance)[0]


def _opened(value: Any) -> Any:
    if is_table(value):
        raise TypeError("Python reads a table, by what it is given for")
    return opened(value)


def _as_floats(array: np.ndarray) -> np.ndarray | None:
    return np.array(array, float) if array.dtype.kind in "biuf" else None


@functools.lru_cache(maxsize=65536)
def _unspelt(key: str) -> Any:
    value = json.loads(key)
    if not isinstance(value, int | float) or show(value) != key:
        raise ValueError
    return value
