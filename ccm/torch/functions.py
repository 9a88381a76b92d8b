"""Decoding and the losses, as functions of a model and tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

import torch
from torch import Tensor

from ccm.data.options import require_choice
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.context import Context
from ccm.inference.request import Request
from ccm.inference.solving import Stream
from ccm.learn.structured import losses
from ccm.model import Model, as_model, context_of
from ccm.result import Result
from ccm.torch.batches import Batch, Tensors
from ccm.torch.instances import array_losses, instances_of
from ccm.torch.padded import core_losses

Reduction = Literal["mean", "sum", "none", "token_mean"]


def decode(
    model: Model | str,
    scores: Tensors,
    *,
    masks: Tensors | None = None,
    data: Sequence[Instance] | None = None,
    common: Instance | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
) -> list[Result]:
    """The best answer for each example, with values for the positions that the masks keep."""
    batch = Batch.of(context_of(as_model(model)), scores, None, masks, data, common)
    stream = Stream(batch.context, Request(None, solver, time_limit), batch.size)
    results = list(stream.results(instances_of(batch)))
    for number, result in enumerate(results, 1):
        if result.error:
            raise DataError(f"example {number}: {result.error}")
    return results


def hinge_loss(
    model: Model | str,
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
    Gold values may also come in `data`, as labels. Unknown ones take their best values.
    """
    batch = Batch.of(context_of(as_model(model)), scores, gold, masks, data, common)
    return _reduced(_losses(batch, losses.hinge), reduction, batch)


def likelihood_loss(
    model: Model | str,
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
    batch = Batch.of(context_of(as_model(model)), scores, gold, masks, data, common)
    return _reduced(_losses(batch, losses.likelihood), reduction, batch)


def semantic_loss(
    model: Model | str,
    scores: Tensors,
    *,
    masks: Tensors | None = None,
    data: Sequence[Instance] | None = None,
    common: Instance | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """Minus the log-probability that the hard rules hold, in the model without them.

    It needs no gold (Xu et al., 2018). The model must have exact marginals.
    """
    batch = Batch.of(context_of(as_model(model)), scores, None, masks, data, common)
    allowed = _losses(batch, losses.log_z, torch.float64)
    for number in allowed.isinf().nonzero()[:1, 0].tolist():
        raise DataError(f"example {number + 1}: no answer keeps the hard rules")
    free = _losses(replace(batch, context=_unruled(batch.context)), losses.log_z, torch.float64)
    return _reduced((free - allowed).to(batch.dtype), reduction, batch)


def _unruled(context: Context) -> Context:
    if "without hard rules" not in context.caches:
        rules = context.program.constraints
        soft = tuple(rule for rule in rules if rule.is_soft and rule.priority is None)
        program = replace(context.program, constraints=soft)
        context.caches["without hard rules"] = replace(context, program=program)
    return context.caches["without hard rules"]


def _losses(batch: Batch, loss: losses.Loss, dtype: torch.dtype | None = None) -> Tensor:
    batch = replace(batch, dtype=dtype) if dtype else batch
    found, left = core_losses(batch, loss) or (None, [])
    if found is None or len(left) == batch.size:
        return array_losses(batch, loss)
    if not left:
        return found
    try:
        rest = array_losses(batch.take(left), loss)
    except DataError:
        return array_losses(batch, loss)  # Raises it again, with the example's own number.
    return found.index_add(0, torch.tensor(left, device=found.device), rest)


def _reduced(values: Tensor, reduction: Reduction, batch: Batch) -> Tensor:
    require_choice("reduction", reduction, get_args(Reduction))
    if reduction == "token_mean":
        name, tensor = next(iter(batch.scores.items()))
        mask = batch.masks.get(next(iter(batch.axes(name)), ""))
        return values.sum() / max(tensor.shape[:2].numel() if mask is None else mask.sum(), 1)
    return values if reduction == "none" else values.sum() if reduction == "sum" else values.mean()
