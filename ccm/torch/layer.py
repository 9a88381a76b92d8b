"""A model as a module that owns its transitions and penalties."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ccm.data.containers import copied, describe
from ccm.data.padding import Padded
from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.inference.arrays import solve_arrays
from ccm.inference.batch import as_errors
from ccm.inference.request import Request
from ccm.inference.solving import Stream
from ccm.language.check.program import Bound, Expr, Score
from ccm.learn.learned import clause_of
from ccm.learn.trained import Trained
from ccm.model import Model, as_model, context_of, untrained
from ccm.torch import functions
from ccm.torch.batches import Batch, Tensors, as_array
from ccm.torch.instances import plain_scores


class Layer(torch.nn.Module):
    """Has a parameter for each learned penalty and weight, and each score learned with no features.

    They start where a trained model has them, or at a finite number after `learned or`, or else at
    0, and a weight at 1. They bear their keys in the data, such as `emit_weight`, with `_` added to
    one that a module uses itself. `common` must give the sets of their axes, and what it gives
    under their own names stays fixed. The methods `likelihood_loss`, `hinge_loss` and
    `semantic_loss` are as those functions.
    """

    def __init__(self, model: Model | str, common: Instance | None = None) -> None:
        super().__init__()
        model = as_model(model)
        context, common = context_of(model), {} if common is None else common
        if not hasattr(common, "keys"):
            raise DataError(f"`common` must map names to values, not {describe(common)}")
        trained = context.trained if isinstance(context.trained, Trained) else Trained()
        self.model, self.common = untrained(model), {**trained.sets, **copied(common)}
        self._attributes: dict[str, str] = {}
        given = {**context.bound, **self.common}
        for score in context.program.scores:
            if score.learn and not score.learn.features and score.name not in given:
                self._own(score.name, self._first_table(score, trained))
        for rule in context.program.constraints:
            if rule.learned and rule.title not in given:
                default = rule.default.value if rule.default else 0
                start = trained.penalties.get(rule.title, default if default < math.inf else 0)
                self._own(rule.title, torch.tensor(float(start)))
        for weight in context.program.weights:
            if weight.name not in given:
                self._own(weight.name, torch.tensor(float(trained.weights.get(weight.name, 1))))

    def _own(self, name: str, value: Tensor) -> None:
        self._attributes[name] = attribute = name + "_" * hasattr(self, name)
        self.register_parameter(attribute, torch.nn.Parameter(value))

    def _grounder(self) -> Grounder:
        context = context_of(self.model)
        return Grounder(context, [{**context.bound, **self.common}])

    def _size(self, members: Expr, score: Score) -> int:
        try:
            with as_errors():
                grounder = self._grounder()
                return int(ground_set(grounder, members, grounder.root).count.max())
        except DataError as error:
            needed = f"the layer needs `{members.span.text}` for its table `{score.name}`"
            raise DataError(f"{needed}, from `common`, but {error.message}") from None

    def _first_table(self, score: Score, trained: Trained) -> Tensor:
        """All values of an index that is not after `per` share their entries, on an axis of 1."""
        per = clause_of(score).per
        if not all(isinstance(each, Bound) for each in per):
            raise ModelError("in a layer, `per` takes only the names of the index", score.span)
        own = {binder for each in per for binder in each.uses}
        shape = [self._size(b.set, score) if b in own else 1 for b in score.index.binders]
        table = torch.zeros(*shape, *(self._size(axis.values, score) for axis in score.axes))
        if score.name in trained.tables and not score.index.binders:
            [learned] = trained.tables[score.name].predict(self._grounder(), score)
            table += torch.as_tensor(learned)
        return table

    def _arguments(
        self, scores: Tensors, options: dict[str, Any]
    ) -> tuple[Tensors, dict[str, Any]]:
        """With the parameters. A table that has an index is repeated to fit the batch."""
        context = context_of(self.model)
        common = {**self.common, **(options.get("common") or {})}
        for name, attribute in self._attributes.items():
            table, score = getattr(self, attribute), context.program.declarations.get(name)
            if not (isinstance(score, Score) and score.index.binders):
                common.setdefault(name, table)
            elif name not in scores:
                batch = Batch.of(context, scores, None, options.get("masks"), None, None)
                widths = Padded(context.program, scores, batch.masks, self.common).widths
                binders = zip(batch.axes(name), score.index.binders)
                sizes = [widths.get(title) or self._size(b.set, score) for title, b in binders]
                scores = {
                    **scores,
                    name: table.expand(batch.size, *sizes, *table.shape[len(sizes) :]),
                }
        return scores, options | {"common": common}

    def forward(self, scores: Tensors, gold: Tensors | None = None, **options: Any) -> Tensor:
        """The likelihood loss."""
        return self.likelihood_loss(scores, gold, **options)

    def likelihood_loss(
        self, scores: Tensors, gold: Tensors | None = None, **options: Any
    ) -> Tensor:
        scores, options = self._arguments(scores, options)
        return functions.likelihood_loss(self.model, scores, gold, **options)

    def hinge_loss(self, scores: Tensors, gold: Tensors | None = None, **options: Any) -> Tensor:
        scores, options = self._arguments(scores, options)
        return functions.hinge_loss(self.model, scores, gold, **options)

    def semantic_loss(self, scores: Tensors, **options: Any) -> Tensor:
        scores, options = self._arguments(scores, options)
        return functions.semantic_loss(self.model, scores, **options)

    def decode(
        self,
        scores: Tensors,
        *,
        masks: Tensors | None = None,
        data: Sequence[Instance] | None = None,
        common: Instance | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
    ) -> dict[str, Tensor]:
        """For each variable, a padded tensor as `Model.solve_arrays` gives it."""
        scores, options = self._arguments(scores, {"masks": masks, "common": common})
        context = context_of(self.model)
        batch = Batch.of(context, scores, None, masks, data, options["common"])
        shared = plain_scores(context.program, batch.common)
        arrays = {name: as_array(tensor) for name, tensor in scores.items()}
        padded = Padded(
            context.program, arrays, batch.masks, {**context.bound, **shared}, batch.data
        )
        request = Request(shared, solver, time_limit)
        found = solve_arrays(
            context,
            padded,
            request,
            torch.get_num_threads(),
            lambda instances: Stream(context, request, batch.size).results(instances),
            is_strict=True,
        )
        return {name: torch.from_numpy(each).to(batch.device) for name, each in found.items()}
