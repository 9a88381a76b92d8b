"""The tensors of one call, checked."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ccm.data.padding import titles_of
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.tables import axes_of
from ccm.errors import DataError, suggestion
from ccm.ground.context import Context
from ccm.language.check.program import Program, Score, Set, Var

Tensors = Mapping[str, Tensor]

UNKNOWN = -100
"""The gold value that stands for unknown, like `ignore_index` in PyTorch's own losses."""


@dataclass(frozen=True, eq=False)
class Batch:
    context: Context
    size: int
    scores: Tensors
    gold: Tensors
    masks: Mapping[str, Array]
    data: Sequence[dict[str, Any]]
    """Empty, or an instance for each example."""
    common: Instance
    dtype: torch.dtype
    """Of the losses. Half precision would overflow in a sum over a long example."""

    @staticmethod
    def of(
        context: Context,
        scores: Tensors,
        gold: Tensors | None,
        masks: Tensors | None,
        data: Iterable[Instance] | None,
        common: Instance | None,
    ) -> Batch:
        program, names = context.program, differentiable(context.program)
        _check("scores", scores, names)
        if not scores or not (size := len(next(iter(scores.values())))):
            raise DataError("`scores` must hold a tensor with at least one example")
        _check("scores", scores, names, size)
        sets = [name for name, each in program.declarations.items() if isinstance(each, Set)]
        _check("masks", masks := {} if masks is None else masks, sets, size)
        variables = [variable.name for variable in program.variables]
        _check("gold", gold := {} if gold is None else gold, variables, size)
        for name in [name for name, tensor in gold.items() if tensor.is_floating_point()]:
            raise DataError(f"the gold of `{name}` must be a tensor of integers")
        listed, common = [] if data is None else list(data), {} if common is None else common
        are_instances = all(isinstance(each, Mapping) for each in (*listed, common))
        if not are_instances or (data is not None and len(listed) != size):
            raise DataError(f"`data` must be a list of {size} instances, and `common` one instance")
        kept = {name: _mask(name, mask) for name, mask in masks.items()}
        dtype = torch.promote_types(next(iter(scores.values())).dtype, torch.float32)
        return Batch(context, size, scores, gold, kept, list(map(dict, listed)), common, dtype)

    def take(self, rows: list[int]) -> Batch:
        """Just these examples."""
        scores, gold, masks = (
            {name: each[rows] for name, each in part.items()}
            for part in (self.scores, self.gold, self.masks)
        )
        data = [self.data[row] for row in rows] if self.data else []
        return replace(self, size=len(rows), scores=scores, gold=gold, masks=masks, data=data)

    def axes(self, name: str) -> list[str]:
        """The name of the set along each axis after the batch's, or "" for one that has none."""
        declared = self.context.program.declarations.get(name)
        return titles_of(axes_of(declared)) if isinstance(declared, Score | Var) else []

    @property
    def device(self) -> torch.device:
        return next(iter(self.scores.values())).device

    def as_losses(self, values: Array) -> Tensor:
        return torch.as_tensor(values, dtype=self.dtype, device=self.device)


def differentiable(program: Program) -> list[str]:
    """The names that can have a gradient."""
    return [*(score.name for score in program.scores), *program.scalars]


def as_array(tensor: Tensor) -> Array:
    """Of 32 or 64 bits."""
    return (tensor if tensor.dtype == torch.float64 else tensor.float()).numpy(force=True)


def _check(argument: str, tensors: Tensors, names: Collection[str], size: int = 0) -> None:
    if not isinstance(tensors, Mapping):
        raise DataError(f"`{argument}` must map names to tensors; the names are {', '.join(names)}")
    for name, tensor in tensors.items():
        if name not in names:
            hint = suggestion(name, names) or f"; the names are {', '.join(names)}"
            raise DataError(f"`{argument}` has `{name}`, which the model lacks{hint}")
        if not isinstance(tensor, Tensor) or not tensor.ndim or (size and len(tensor) != size):
            shared = "; one that examples share goes in `common`" if argument == "scores" else ""
            batch = f"the batch of {size}" if size else "the batch"
            raise DataError(
                f"`{name}` in `{argument}` must be a tensor whose first axis is {batch}{shared}"
            )


def _mask(name: str, mask: Tensor) -> Array:
    if mask.ndim != 2:
        raise DataError(f"the mask of `{name}` must be batch × positions, not {tuple(mask.shape)}")
    return mask.bool().numpy(force=True)
