"""How to solve each instance."""

from __future__ import annotations

from dataclasses import dataclass

from ccm.core.engine import Options
from ccm.data.options import require_flag, require_non_negative, require_seconds
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.build import Values
from ccm.inference import pipeline, progress
from ccm.inference.stages import Stages


@dataclass(frozen=True)
class Request:
    """The options of `Model.solve`. A wrong one raises at once."""

    common: Instance | None = None
    solver: str = "auto"
    time_limit: float | None = None
    given: Values | None = None
    amortize: bool = False
    gap: float | None = None
    hint: Values | None = None
    relax: bool = False
    stages: Stages | None = None

    def __post_init__(self) -> None:
        pipeline.check_solver(self.solver)
        require_seconds("time_limit", self.time_limit)
        require_flag("relax", self.relax)
        if self.gap is not None:
            require_non_negative("gap", self.gap)
        if self.stages and self.amortize:
            raise DataError("`amortize` reuses joint answers, so it does not go with `stages`")

    @property
    def seconds(self) -> float:
        return require_seconds("time_limit", self.time_limit)

    def options(self) -> Options:
        return Options(float(self.gap or 0), self.hint, self.relax, progress.listener())
