"""`ILP`, which `Model.compile` and `ccm.linearize` give."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ccm.data.ragged import Array
from ccm.errors import CCMError, CCMWarning, DataError, Fault, LimitError
from ccm.ground.problem import Problem
from ccm.ilp import display, files, latex
from ccm.ilp.encode.encoder import Encoder
from ccm.ilp.listing import Listing
from ccm.ilp.names import distinct
from ccm.render.writing import atomic

if TYPE_CHECKING:
    import pulp
    from numpy.typing import ArrayLike
    from ortools.sat.python import cp_model

_FORMATS = {".lp": files.lp_lines, ".mps": files.mps_lines}


def encoded(encoder: Encoder, everything: bool = True) -> Listing:
    """Encode the encoder's problem; without `everything`, only the variables that it reads."""
    try:
        encoder.add_everything() if everything else encoder.add_coupling()
    except Fault as fault:
        raise DataError(fault.message) from None
    except RecursionError:
        raise LimitError("this model nests too deeply") from None
    return Listing(encoder)


class ILP:
    """An integer linear program. `print` shows it rule by rule.

    Every variable is an integer with finite bounds. Each export keeps the model's sense and the
    constant in its objective, and lists the variables in the order of `variable_names`.
    """

    def __init__(self, problem: Problem) -> None:
        self._listing = encoded(Encoder(problem, stands_alone=True))

    @property
    def num_variables(self) -> int:
        """The number of columns, helpers included."""
        return len(self._listing.matrix.cost)

    @property
    def num_constraints(self) -> int:
        """The number of rows. The bounds of a column are no row."""
        return len(self._listing.matrix.rows)

    @property
    def variable_names(self) -> list[str]:
        """The name that each column has in files, in PuLP and in CP-SAT.

        `(tag[2] == "B-X")` is `tag_2_B_X`, and names that would collide end in `__2`, `__3` and so
        on. A program with no columns is exported with one named `unused`.
        """
        return distinct(self._listing.names)

    def __str__(self) -> str:
        return display.text(self._listing)

    def __repr__(self) -> str:
        return f"<ccm.ILP with {display.summary(self._listing)}>"

    def _repr_html_(self) -> str:
        return display.page(self._listing)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write an LP or MPS file, as the path's ending says, whole or not at all.

        The objective's constant is a last column, `constant`, that is fixed at 1, and a program
        with no rows gets one named `idle`. An MPS file states a maximum in an `OBJSENSE` section,
        which GLPK refuses, and CBC ignores unless you give it `max`.
        """
        name = os.fspath(path)
        lines = _FORMATS.get(Path(name).suffix.lower())
        if lines is None:
            raise CCMError("the file's name must end in .lp or .mps", path=name)
        with atomic(name) as draft, draft.open("w", encoding="ascii") as file:
            file.writelines(f"{line}\n" for line in lines(self._listing))

    def to_latex(self) -> str:
        """An `align*` environment for amsmath."""
        return latex.latex(self._listing)

    def to_pulp(self) -> pulp.LpProblem:
        """A PuLP problem."""
        from ccm.ilp.solvers.pulp import build

        export = files.Export.of(self._listing)
        return build(export.matrix, export.names, export.row_names, export.sign)[0]

    def to_cpsat(self) -> cp_model.CpModel:
        """A CP-SAT model, scaled to integers. The solver reports the objective unscaled.

        With OR-Tools 9.15, set the solver's `presolve_inclusion_work_limit` to 0: that step
        overflows on large coefficients, and can remove the optimum.
        """
        from ortools.sat.python.cp_model import CpModel

        from ccm.ilp.solvers.cpsat import fill
        from ccm.ilp.solvers.rounding import whole_costs

        matrix = self._listing.matrix
        costs, scale = whole_costs(matrix)
        if (error := abs(matrix.cost - costs / scale) @ (matrix.upper - matrix.lower)) > 1e-4:
            message = (
                f"the scores differ too much in size for CP-SAT, whose objective may be off by "
                f"{error:.2g}; write -inf for a value that is forbidden"
            )
            warnings.warn(message, CCMWarning, stacklevel=2)
        model = CpModel()
        fill(model.proto, matrix, self.variable_names, self._listing.sign)
        return model

    def to_scipy(self) -> dict[str, Any]:
        """Keyword arguments for `scipy.optimize.milp`.

        SciPy minimises and has no constant, so `fun` is not the model's objective:
        `ilp.objective(milp(**ilp.to_scipy()).x)` is.
        """
        from scipy.optimize import Bounds, LinearConstraint
        from scipy.sparse import csr_array

        matrix = files.Export.of(self._listing).matrix
        rows, size = matrix.rows, len(matrix.cost)
        indices = rows.columns.astype(np.int32), rows.starts.astype(np.int32)
        terms = csr_array((rows.coefficients, *indices), shape=(len(rows), size), copy=True)
        return {
            "c": -matrix.cost,
            "integrality": np.ones(size, int),
            "bounds": Bounds(matrix.lower.copy(), matrix.upper.copy()),
            "constraints": LinearConstraint(terms, rows.lower.copy(), rows.upper.copy()),
            "options": {"mip_rel_gap": 0.0},
        }

    def objective(self, solution: ArrayLike) -> float:
        """The model's objective, from a value for each column."""
        matrix = self._listing.matrix
        return self._listing.sign * float(matrix.cost @ self._point(solution) + matrix.offset) + 0.0

    def values(self, solution: ArrayLike) -> dict[str, Any]:
        """The model's variables, as in a result, from a value for each column."""
        encoder = self._listing.encoder
        return encoder.problem.decode(encoder.columns.choice(self._point(solution)))[0]

    def _point(self, solution: ArrayLike) -> Array:
        size = self.num_variables
        try:
            point = np.asarray(solution, float)
        except (TypeError, ValueError):
            point = np.array(np.nan)
        in_files = len(files.Export.of(self._listing).portable().names)
        if point.shape not in ((size,), (size or 1,), (in_files,)) or not np.isfinite(point).all():
            raise DataError(f"a solution must be {size} numbers, one for each variable of the ILP")
        return point[:size].round()
