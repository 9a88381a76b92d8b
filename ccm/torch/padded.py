"""Losses from one call of the core, which reads the padded tensors as they are."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ccm.core.engine import LOSSES
from ccm.data.padding import Padded
from ccm.data.ragged import Array
from ccm.errors import DataError
from ccm.inference.padded import as_floats, core_call, mask_defined_sets
from ccm.learn.structured import losses
from ccm.torch.batches import Batch, as_array, differentiable
from ccm.torch.instances import needs_gradient


def core_losses(batch: Batch, loss: losses.Loss) -> tuple[Tensor, list[int]] | None:
    """The losses, and the examples that are left at 0 since they need Python; None if all do."""
    context, program = batch.context, batch.context.program
    names = differentiable(program)
    shared = {n: t for n, t in batch.common.items() if n in names and isinstance(t, Tensor)}
    common = {name: value for name, value in batch.common.items() if name not in shared}
    keys = set().union(*batch.data)
    has_labels = any(v.name in keys or v.name in common for v in program.variables)
    if has_labels or keys & shared.keys() or needs_gradient([common, batch.data]):
        return None
    if loss is not losses.log_z and (program.gold or not batch.gold):
        return None
    arrays = {name: as_array(tensor) for name, tensor in batch.scores.items()}
    try:
        padded = Padded(program, arrays, batch.masks, {**context.bound, **common}, batch.data)
        mask_defined_sets(context, padded, common)
    except DataError:
        return None
    gold = {name: each.long().contiguous().numpy(force=True) for name, each in batch.gold.items()}
    call = core_call(context, padded, common, shared)
    if call is None or not all(_fits(padded, batch.axes(n), each) for n, each in gold.items()):
        return None
    shared = {name: tensor for name, tensor in shared.items() if name not in arrays}
    rows = call.batch
    rows.arrays.update(gold, **{n: as_floats(as_array(t)[None]) for n, t in shared.items()})
    rows.axes.update({name: batch.axes(name) for name in gold})
    rows.axes.update({name: [""] * tensor.ndim for name, tensor in shared.items()})
    tensors = {**batch.scores, **shared} if torch.is_grad_enabled() else {}
    sources = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    for name in sources:
        array = rows.arrays[name]
        rows.gradients[name] = np.zeros((batch.size, *array.shape[1:]), array.dtype)
    # The hinge counts a variable as observed if the rules leave it one value.
    may_be_latent = loss is not losses.hinge
    asked = LOSSES[loss.__name__], call.instances, call.common, math.inf, may_be_latent
    values = call.engine.padded_losses(rows, *asked, torch.get_num_threads())
    values[left := np.isnan(values)] = 0
    attached = _Attach.apply(batch.as_losses(values), rows.gradients, *sources.values())
    return attached, left.nonzero()[0].tolist()


def _fits(padded: Padded, axes: list[str], gold: Array) -> bool:
    widths = zip(axes, gold.shape[1:])
    return gold.ndim == len(axes) + 1 and all(padded.widths.get(a, n) == n for a, n in widths)


class _Attach(torch.autograd.Function):
    """Gives each example's loss a known gradient, for its own rows or for a shared tensor."""

    @staticmethod
    def forward(
        ctx: Any, values: Tensor, gradients: Mapping[str, Array], *sources: Tensor
    ) -> Tensor:
        ctx.gradients = [torch.from_numpy(each) for each in gradients.values()]
        ctx.sources = [(each.ndim, each.dtype, each.device) for each in sources]
        return values.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        found = []
        for gradient, (axes, dtype, device) in zip(ctx.gradients, ctx.sources):
            scaled = gradient * outer.to(gradient).view(-1, *[1] * (gradient.ndim - 1))
            found.append((scaled if scaled.ndim == axes else scaled.sum(0)).to(device, dtype))
        return None, None, *found
