"""The options of the methods that learn from unlabelled instances."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ccm.data.containers import describe
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.inference import ladder
from ccm.learn import training
from ccm.learn.structured.descent import require_positive


@dataclass(frozen=True, kw_only=True)
class Rounds:
    """The options of every method that learns from unlabelled instances."""

    unlabeled: Iterable[Instance] | None = None
    gamma: float = 0.1
    """The supervised model's share of the mixture."""
    rounds: int = 5
    constraints: bool = True
    """Whether the constraints guide the labelling."""
    dev: Iterable[Instance] | None = None
    """Examples by which the best round is chosen."""
    learners: Mapping[str, Any] | None = None
    solver: str = "auto"
    time_limit: float | None = None
    """Seconds for each instance's best answers in each round."""

    def __post_init__(self) -> None:
        if self.unlabeled is None:
            raise DataError(
                "this method needs instances to label: pass `unlabeled=`, or `--unlabeled FILE`"
            )
        _require_share("gamma", self.gamma)
        require_positive("rounds", self.rounds, Integral)
        ladder.check_solver(self.solver)
        if self.time_limit is not None:
            require_positive("time_limit", self.time_limit)
        if not isinstance(self.constraints, bool):
            found = describe(self.constraints)
            raise DataError(f"`constraints` must be True or False, not {found}")


@dataclass(frozen=True, kw_only=True)
class Hard(Rounds):
    """The options of `codl`."""

    top_k: int = 1
    base: str = "local"
    """The supervised method."""
    base_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("top_k", self.top_k, Integral)
        if not isinstance(self.base, str) or self.base not in training.METHODS:
            names = ", ".join(training.METHODS)
            raise DataError(f"`base` must be one of {names}, not {describe(self.base)}")
        if not isinstance(self.base_options, Mapping | None):
            found = describe(self.base_options)
            raise DataError(f"`base_options` must map option names to values, not {found}")


@dataclass(frozen=True, kw_only=True)
class Soft(Rounds):
    """The options of `pr`."""

    steps: int = 10
    """The most steps of the projection in each round."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive("steps", self.steps, Integral)


@dataclass(frozen=True, kw_only=True)
class Tempered(Soft):
    """The options of `uem`."""

    temperature: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_share("temperature", self.temperature)


def _require_share(name: str, value: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= value <= 1:
        raise DataError(f"`{name}` must be a number from 0 to 1, not {describe(value)}")
