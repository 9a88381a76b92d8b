"""A model on top of a PyTorch network: decoding, and losses that take the constraints in.

`scores` maps the names of scores, or of learned penalties, to tensors whose first axis is the
batch; a tensor that all examples share goes in `common`. `masks` maps the name of a set to a
batch × positions tensor, and cuts every axis over that set down to the positions that are not 0.
`data` has an instance for each example, with whatever else the model reads.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from ccm.data.options import require_choice
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, DataError, suggestion
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.inference import batch
from ccm.inference.request import Request
from ccm.inference.solving import Stream
from ccm.language.check.program import Expr, Named, Score, Set, Var
from ccm.learn.examples import in_chunks
from ccm.learn.gold import Gold, read_gold
from ccm.learn.structured import losses
from ccm.learn.structured.gradients import GoldBatch, Gradients
from ccm.model import Model, as_model, context_of
from ccm.result import Result

__all__ = ["decode", "hinge_loss", "likelihood_loss"]

Tensors = Mapping[str, Tensor]
Reduction = Literal["mean", "sum", "none"]

_UNKNOWN = -100
"""The gold value that stands for unknown, like `ignore_index` in PyTorch's own losses."""
_REDUCTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": torch.mean,
    "sum": torch.sum,
    "none": lambda values: values,
}


def decode(
    model: Model,
    scores: Tensors,
    *,
    masks: Tensors | None = None,
    data: Sequence[Instance] | None = None,
    common: Instance | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
) -> list[Result]:
    """The best answer for each example, with values for the positions that the masks keep."""
    model, request = as_model(model), Request(None, solver, time_limit)
    instances = _Batch(model, scores, masks, data, common).instances
    results = list(Stream(context_of(model), request, len(instances)).results(instances))
    for number, result in enumerate(results, 1):
        if result.error:
            raise DataError(f"example {number}: {result.error}")
    return results


def hinge_loss(
    model: Model,
    scores: Tensors,
    gold: Tensors | None = None,
    *,
    masks: Tensors | None = None,
    data: Sequence[Instance] | None = None,
    common: Instance | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """By how much the gold fails to beat each allowed answer by its number of wrong variables.

    `gold` maps variables to the positions of their values in their sets, with -100 for unknown.
    Gold values may also come in `data`, as labels.
    """
    return _Batch(model, scores, masks, data, common).loss(losses.hinge, gold, reduction)


def likelihood_loss(
    model: Model,
    scores: Tensors,
    gold: Tensors | None = None,
    *,
    masks: Tensors | None = None,
    data: Sequence[Instance] | None = None,
    common: Instance | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """Minus the log-probability of the gold among the allowed answers, summed over unknowns.

    The arguments are those of `hinge_loss`. The model must have exact marginals.
    """
    return _Batch(model, scores, masks, data, common).loss(losses.likelihood, gold, reduction)


class _Batch:
    """Padded tensors as instances, and the way back from gradients of their tables."""

    def __init__(
        self,
        model: Model,
        scores: Tensors,
        masks: Tensors | None,
        data: Sequence[Instance] | None,
        common: Instance | None,
    ) -> None:
        self.context = context_of(as_model(model))
        program = self.context.program
        self.declared = program.declarations
        self.names = [s.name for s in program.scores]
        self.names += [rule.title for rule in program.constraints if rule.learned]
        _check("scores", scores, self.names)
        if not scores or not (size := len(next(iter(scores.values())))):
            raise DataError("`scores` must hold a tensor with at least one example")
        _check("scores", scores, self.names, size)
        sets = {name: each for name, each in self.declared.items() if isinstance(each, Set)}
        _check("masks", masks := {} if masks is None else masks, sets, size)
        self.masks = {name: _mask(name, mask) for name, mask in masks.items()}
        self.instances = _instances(data, common, size)
        for name, mask in self.masks.items():
            for instance, count in zip(self.instances, mask.sum(axis=1).tolist()):
                if sets[name].definition is None:
                    instance.setdefault(name, count)
        self.sources = self._take_tensors(scores)

    def _take_tensors(self, scores: Tensors) -> dict[str, list[tuple[Tensor, Array]]]:
        """Put the tensors' values in the instances, as arrays.

        Gives, for each name, its tensors and the flat places in them of its tables' entries.
        """
        sources: dict[str, list[tuple[Tensor, Array]]] = {}
        for name in {name for instance in self.instances for name in instance} - scores.keys():
            own = [instance.get(name) for instance in self.instances]
            if any(isinstance(each, Tensor) and each.requires_grad for each in own):
                sources[name] = [(t, np.arange(t.numel())) for t in map(torch.as_tensor, own)]
                for instance, (tensor, _) in zip(self.instances, sources[name]):
                    instance[name] = _floats(tensor)[()]
        for name, tensor in scores.items():
            places = self._cut(name, np.arange(tensor.numel()).reshape(tensor.shape))
            sources[name] = [(tensor, np.concatenate(places, axis=None))]
            entries = _floats(tensor).reshape(-1)
            for instance, own_places in zip(self.instances, places):
                instance[name] = entries[own_places]
        return sources

    def _cut(self, name: str, padded: Array) -> list[Array]:
        """Each example's part of an array, without the masked positions."""
        parts = list(padded)
        for axis, title in enumerate(_axes(self.declared.get(name))[: padded.ndim - 1]):
            if (mask := self.masks.get(title)) is None:
                continue
            if mask.shape[1] != padded.shape[axis + 1]:
                raise DataError(
                    f"the mask of `{title}` has {mask.shape[1]} positions, but `{name}` has the "
                    f"shape {padded.shape}, with `{title}` on axis {axis + 1}"
                )
            parts = [part.compress(kept, axis) for part, kept in zip(parts, mask)]
        return parts

    def _add_gold(self, gold: Tensors, examples: list[dict[str, Any]]) -> None:
        variables = {variable.name: variable for variable in self.context.program.variables}
        _check("gold", gold, variables, len(examples))
        grounder = Grounder(self.context, examples)
        for name, tensor in gold.items():
            if tensor.is_floating_point():
                raise DataError(f"the gold of `{name}` must be a tensor of integers")
            sets = ground_set(grounder, variables[name].values, grounder.root)
            for number, positions in enumerate(self._cut(name, tensor.long().numpy(force=True))):
                members = sets.members(0 if sets.is_shared else number, grounder.symbols)
                examples[number][name] = _labels(name, number, positions.tolist(), members)

    def loss(self, loss: losses.Loss, gold: Tensors | None, how: str) -> Tensor:
        require_choice("reduction", how, _REDUCTIONS)
        for name in sorted(self.sources.keys() - self.names):
            raise DataError(f"`{name}` needs a gradient, but is no score or learned penalty")
        with batch.as_errors():
            read, ground = self._ground(self._examples({} if gold is None else gold))
            values, gradients, has_gold = loss(ground, math.inf)
            if not has_gold.all():
                rules = " or ".join(f"`{rule}`" for rule in read.broken) or "a score of -inf"
                message = f"an example whose gold is ruled out by {rules} adds nothing to the loss"
                warnings.warn(message, CCMWarning, stacklevel=3)
            return _REDUCTIONS[how](self._attached(ground, values, gradients))

    def _examples(self, gold: Tensors) -> list[dict[str, Any]]:
        program = self.context.program
        examples = [dict(each) for each in batch.prepare(self.context, self.instances, None)]
        self._add_gold(gold, examples)
        if not (program.gold or any(v.name in e for v in program.variables for e in examples)):
            raise DataError("there are no gold values, either in `gold` or in `data`")
        return examples

    def _attached(self, ground: GoldBatch, values: Array, gradients: Gradients) -> Tensor:
        """The losses as a tensor, through which these gradients flow back to their sources."""
        like = next(reversed(self.sources.values()))[0][0]
        # Half precision would overflow in a sum over a long example.
        dtype = torch.promote_types(like.dtype, torch.float32)
        total = torch.as_tensor(values, dtype=dtype, device=like.device)
        for name, pieces in self.sources.items():
            entries = torch.cat([t.reshape(-1)[places].to(total) for t, places in pieces])
            sparse = ground.sparse_layout(name)
            # A score on one Boolean may leave out the entries of `false`.
            step = (
                1 if len(entries) == (sparse.full.total if sparse else len(gradients[name])) else 2
            )
            own = slice(step - 1, None, step)
            if sparse:
                entries = entries[sparse.full_slots[own] // step]
            owners = torch.as_tensor(ground.owners(name)[own], device=total.device)
            total = _Attach.apply(total, entries, total.new_tensor(gradients[name][own]), owners)
        return total

    def _ground(self, examples: Sequence[Instance]) -> tuple[Gold, GoldBatch]:
        def build(chunk: Sequence[Instance], _: int) -> tuple[Gold, GoldBatch]:
            gold = read_gold(self.context, chunk)
            ground = GoldBatch(self.context, chunk, gold.options(), self.sources.keys())
            ground.problem()  # Reads the tables, so that a fault in them is found here.
            return gold, ground

        try:
            return build(examples, 0)
        except DataError:
            list(in_chunks(build, examples, size=1))  # Raises it again, naming the example.
            raise


class _Attach(torch.autograd.Function):
    """Gives each example's loss a known gradient for the entries that it owns."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, _: Tensor, gradient: Tensor, owners: Tensor) -> Tensor:
        ctx.save_for_backward(gradient, owners)
        return values.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        gradient, owners = ctx.saved_tensors
        return outer, outer[owners] * gradient, None, None


def _check(argument: str, tensors: Tensors, names: Collection[str], size: int = 0) -> None:
    if not isinstance(tensors, Mapping):
        raise DataError(f"`{argument}` must map names to tensors; the names are {', '.join(names)}")
    for name, tensor in tensors.items():
        if name not in names:
            hint = suggestion(name, names) or f"; the names are {', '.join(names)}"
            raise DataError(f"`{argument}` has `{name}`, which the model lacks{hint}")
        if not isinstance(tensor, Tensor) or not tensor.ndim or (size and len(tensor) != size):
            shared = "; one that examples share goes in `common`" if argument == "scores" else ""
            batch_ = f"the batch of {size}" if size else "the batch"
            raise DataError(
                f"`{name}` in `{argument}` must be a tensor whose first axis is {batch_}{shared}"
            )


def _mask(name: str, mask: Tensor) -> Array:
    if mask.ndim != 2:
        raise DataError(f"the mask of `{name}` must be batch × positions, not {tuple(mask.shape)}")
    return (mask != 0).numpy(force=True)


def _instances(
    data: Iterable[Instance] | None, common: Instance | None, size: int
) -> list[dict[str, Any]]:
    listed = [{}] * size if data is None else list(data)
    if len(listed) != size or not all(isinstance(e, Mapping) for e in (*listed, common or {})):
        raise DataError(f"`data` must be a list of {size} instances, and `common` one instance")
    return [{**(common or {}), **instance} for instance in listed]


def _floats(tensor: Tensor) -> Array:
    return tensor.detach().cpu().double().numpy()


def _axes(declared: object) -> list[str]:
    """The name of the set along each axis, or "" for a set that has none."""
    if not isinstance(declared, Score | Var):
        return []
    sets: list[Expr] = [binder.set for binder in declared.index.binders]
    sets += [axis.values for axis in declared.axes] if isinstance(declared, Score) else []
    return [each.declaration.name if isinstance(each, Named) else "" for each in sets]


def _labels(name: str, number: int, positions: Any, members: Sequence[Any]) -> Any:
    if isinstance(positions, list):
        return [_labels(name, number, each, members) for each in positions]
    if positions != _UNKNOWN and not 0 <= positions < len(members):
        raise DataError(
            f"example {number + 1}: the gold of `{name}` has {positions}, but its set has the "
            f"positions 0 to {len(members) - 1}; {_UNKNOWN} is unknown"
        )
    return None if positions == _UNKNOWN else members[positions]
