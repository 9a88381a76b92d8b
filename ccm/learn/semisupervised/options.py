"""The options of the methods that learn from unlabelled instances."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from ccm.data.containers import describe
from ccm.data.options import Count, Flag, Options, Positive, Share, require_choice, require_whole
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.inference import pipeline
from ccm.learn import training


@dataclass(frozen=True, kw_only=True)
class RoundOptions(Options):
    """The options of every method that learns from unlabelled instances.

    Gold values in `unlabeled` are ignored. Mesos, `knn` and scikit-learn classifiers have no
    weights to mix, so they learn from a sample of which `gamma` is labelled, and the rest is best
    answers.
    """

    unlabeled: Iterable[Instance] | None = None
    """By default, the examples that are not labelled."""
    labeled: Annotated[int, partial(require_whole, least=0)] | None = None
    """How many of the first examples keep their gold values. By default, all."""
    dictionary: str | None = None
    """A meso that learns once, from the gold of all examples, and then stays as it is."""
    gamma: Share = 0.1
    """The supervised model's share of the mixture."""
    rounds: Count = 5
    constraints: Flag = True
    """Whether the constraints guide the labelling. Without them, it is self-training or EM."""
    dev: Iterable[Instance] | None = None
    """Examples by which the best round is chosen."""
    learners: Mapping[str, Any] | None = None
    solver: str = "auto"
    time_limit: Positive | None = None
    """Seconds for each instance's best answers in each round."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.dictionary, str | None):
            found = describe(self.dictionary)
            raise DataError(f"`dictionary` must be the name of a meso, not {found}")
        pipeline.check_solver(self.solver)


@dataclass(frozen=True, kw_only=True)
class CodlOptions(RoundOptions):
    """The options of `codl`."""

    top_k: Count = 1
    """Learn from so many best answers of each instance, with equal weight."""
    base: str = "local"
    """The supervised method, whose options are `base_options`."""
    base_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("base", self.base, training.SUPERVISED)
        if not isinstance(self.base_options, Mapping | None):
            found = describe(self.base_options)
            raise DataError(f"`base_options` must map option names to values, not {found}")


@dataclass(frozen=True, kw_only=True)
class PrOptions(RoundOptions):
    """The options of `pr`.

    Comparisons of sums, and clauses over several variables, hold in expectation. Any other rule
    acts on each answer, as in solving. Penalties keep their supervised values, and `sample` plays
    no part.
    """

    steps: Count = 10
    """The most steps of the projection in each round."""


@dataclass(frozen=True, kw_only=True)
class UemOptions(PrOptions):
    """The options of `uem`."""

    temperature: Share = 0.5
