"""The compiled core. Its source is the C++ beside this file."""

from typing import Any, TypeAlias

import numpy as np

from ccm.core.engine import Handoff, Options, PaddedBatch, StackedBatch
from ccm.language.check.patterns import Automaton
from ccm.language.lowering.lowered import Lowered
from ccm.result import Result

# Kernels of learning. Arrays that do not fit each other raise ValueError.

_Sparse: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]  # indptr, indices, data
_KnnRows: TypeAlias = tuple[np.ndarray, np.ndarray, _Sparse]  # categories, numbers, bags

class KnnIndex:
    """Training rows, arranged for the search. `knn/index.hpp` describes the arguments."""

    def __init__(
        self,
        rows: _KnnRows,
        classes: _Sparse,
        weights: np.ndarray,
        bag_weight: float,
        threshold: float,
        tolerance: float,
        depth: int,
        rare_rows: int,
    ) -> None: ...

class KnnSearch:
    """Searches an index, and caches up to about `cache_cells` similarities between its calls."""

    def __init__(self, index: KnnIndex, cache_cells: int) -> None: ...
    def nearest(self, queries: _KnnRows, k: int) -> tuple[np.ndarray, _Sparse]:
        """The nearest distances, queries × k, and their class counts, (queries · k) × classes."""

def ascend_duals(
    rows: _Sparse,
    margins: np.ndarray,
    groups: np.ndarray,
    softness: np.ndarray,
    curvature: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    totals: np.ndarray,
    weights: np.ndarray,
) -> float:
    """One pass of `learning/dual_ascent.hpp`. It updates the last three arrays in place."""

# `learning/linear_weights.hpp` describes these. `rows` has int64 starts, int32 features and float32
# amounts.

def apply_weights(rows: _Sparse, weights: np.ndarray, scores: np.ndarray) -> None: ...
def perceptron_step(
    rows: _Sparse,
    gradient: np.ndarray,
    values: np.ndarray,
    lag: np.ndarray,
    steps: float,
    is_damped: bool,
) -> None: ...
def adagrad_step(
    rows: _Sparse,
    gradient: np.ndarray,
    values: np.ndarray,
    lag: np.ndarray,
    steps: float,
    squares: np.ndarray,
    decay: np.ndarray,
    rate: float,
) -> None: ...

# Solving from an instance's data. `engine.py` describes the arguments.

class Engine:
    def __init__(
        self,
        lowered: Lowered,
        bound: dict[str, Any],
        keys: dict[str, Any],
        result: type[Result],
        handoff: type[Handoff],
    ) -> None: ...
    def solve(
        self, data: Any, common: Any, given: Any, seconds: float, options: Options | None
    ) -> Result | Handoff: ...
    def solve_many(
        self,
        instances: tuple[Any, ...],
        common: Any,
        given: Any,
        seconds: float,
        options: Options | None,
        threads: int,
    ) -> tuple[list[Result | Handoff], float]:
        """The outcomes of the first instances, as many as make a batch's worth of work, and the
        share of that worth which they took.
        """
    def solve_rows(
        self,
        rows: PaddedBatch,
        instances: tuple[Any, ...],
        common: Any,
        given: Any,
        seconds: float,
        options: Options | None,
        objective: np.ndarray,
        status: np.ndarray,
        threads: int,
    ) -> None:
        """Fills in the rows that need no Python. A status is a position in `STATUSES`."""
    def padded_losses(
        self,
        batch: PaddedBatch,
        loss: int,
        instances: tuple[Any, ...],
        common: Any,
        seconds: float,
        may_be_latent: bool,
        threads: int,
        margin: float = 0,
    ) -> np.ndarray:
        """Each example's loss, or NaN where it needs Python. It writes the gradients."""
    def stacked_losses(
        self,
        batch: StackedBatch,
        loss: int,
        instances: tuple[Any, ...],
        common: Any,
        seconds: float,
        may_be_latent: bool,
        threads: int,
        margin: float = 0,
    ) -> np.ndarray: ...
    def marginals(self, data: Any, given: Any) -> tuple[float, np.ndarray] | None:
        """log Z, and the probability of each declared value of each variable."""

# Solving ground problems. `graph/chunk.hpp` describes the arguments. Arrays that do not fit each
# other raise ValueError.

instruction_set: str

# The fields of `graphs.Decoded`.
_Answers: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray, list[str], np.ndarray]

class Variables:
    def __init__(self, sizes: np.ndarray, instance: np.ndarray, instances: int) -> None: ...

class Block:
    def __init__(self, variables: Variables) -> None: ...
    def add_tables(
        self,
        scopes: np.ndarray,
        offsets: np.ndarray,
        cells: np.ndarray,
        instances: np.ndarray,
        are_rules: bool,
    ) -> None: ...
    def add_leaves(
        self, scopes: np.ndarray, offsets: np.ndarray, bits: np.ndarray, kind: int
    ) -> int: ...
    def add_formulas(self, op: str, counts: np.ndarray, operands: np.ndarray) -> int: ...
    def add_factors(
        self, terms: np.ndarray, instances: np.ndarray, weights: np.ndarray, are_rules: bool
    ) -> np.ndarray: ...
    def add_globals(
        self,
        name: str,
        instances: np.ndarray,
        lengths: np.ndarray,
        ids: np.ndarray,
        meanings: np.ndarray,
        places: np.ndarray,
        automaton: Automaton | None,
    ) -> None: ...

class Chunk:
    """One thread at a time may use it."""

    def __init__(self, variables: Variables, unary: np.ndarray, blocks: list[Block]) -> None: ...
    def solve(
        self, instances: np.ndarray, seconds: float, start: np.ndarray, options: Options
    ) -> _Answers: ...
    def solve_directly(self, instances: np.ndarray, seconds: float) -> _Answers: ...
    def search(
        self,
        instances: np.ndarray,
        seconds: float,
        start: np.ndarray,
        options: Options,
        work: float,
        anneals: bool,
        bounds: np.ndarray,
    ) -> _Answers: ...
    def direct_cost(self, instances: np.ndarray) -> tuple[float, int | None]:
        """The estimated nanoseconds of `solve_directly`; if inf, perhaps a block in the way."""

    def best_k(self, instance: int, k: int, seconds: float) -> tuple[np.ndarray, np.ndarray] | None:
        """The options of the instance's variables in each answer, flat, and the objectives."""

    def draw(self, instance: int, count: int, seed: int) -> tuple[np.ndarray, np.ndarray] | None:
        """Likewise for samples from a relaxation, with their log-probabilities."""

    def marginals(
        self, instances: np.ndarray, scopes: list[np.ndarray], most_work: float = ...
    ) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
        """Each instance's log Z, or NaN; each option's probability; and each scope's cells'."""
