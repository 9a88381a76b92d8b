"""`ccm solve --clusters`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ccm.cli.terminal import aligned
from ccm.data.sets import Instance
from ccm.errors import CCMError, show, suggestion
from ccm.ground.pairs import entries, pair_arrays
from ccm.inference import batch
from ccm.language.check.pairs import why_not_pairs
from ccm.model import Model, context_of
from ccm.result import Result


class Grouping:
    """The arrays whose clusters are wanted, which may be none."""

    def __init__(self, model: Model, names: Sequence[str]) -> None:
        self.model, self.context, self.names = model, context_of(model), names
        variables = {variable.name: variable for variable in self.context.program.variables}
        for name in names:
            if name not in variables:
                raise CCMError(f"there is no variable `{name}`{suggestion(name, variables)}")
            if reason := why_not_pairs(variables[name]):
                raise CCMError(
                    f"`--clusters` takes a Boolean array over pairs of one set, but {reason}"
                )

    def implied(self) -> Grouping:
        """That of a model whose only variable is held to `clusters`."""
        program = self.context.program
        held = [g for rule in program.constraints for g in rule.globals if g.operator == "clusters"]
        is_all = held and len(program.variables) == 1
        return Grouping(self.model, [held[0].variable.name] if is_all else ())

    def numbered(
        self, name: str, result: Result, data: Instance, common: Instance | None
    ) -> dict[Any, int]:
        """Each member's cluster."""
        [instance] = batch.prepare(self.context, [data], common)
        members = pair_arrays(self.context).members(name, instance)
        return dict(zip(members, entries(result.clusters(name))))

    def fields(self, result: Result) -> dict[str, Any]:
        """What they add to the result's JSON."""
        if not self.names or result.objective is None:
            return {}
        return {"clusters": {name: result.clusters(name) for name in self.names}}

    def tables(self, result: Result, data: Instance, common: Instance | None) -> list[str]:
        """A table for each array, with a row for each cluster."""
        shown = []
        for name in self.names if result.objective is not None else ():
            clusters = defaultdict(list)
            for member, number in self.numbered(name, result, data, common).items():
                clusters[str(number)].append(member if isinstance(member, str) else show(member))
            rows = ([number, ", ".join(members)] for number, members in clusters.items())
            shown.append(aligned([[f"cluster of {name}", "members"], *rows]))
        return shown
