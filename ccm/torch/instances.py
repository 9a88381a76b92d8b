"""Padded tensors as instances, and losses on the array evaluator for those that need it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, DataError
from ccm.ground.expressions import Grounder
from ccm.ground.sets import ground_set
from ccm.inference.batch import as_errors, prepare
from ccm.language.check.program import Program
from ccm.learn.examples import in_chunks
from ccm.learn.gold import read_gold
from ccm.learn.structured import losses
from ccm.learn.structured.gradients import GoldBatch
from ccm.torch.batches import UNKNOWN, Batch, as_array, differentiable

_FIRST_CODE = 2.0**50
"""Tables of codes from here up show which number of which tensor an entry is."""


def needs_gradient(value: Any) -> bool:
    """Whether it is a tensor that does, or holds one at any depth."""
    if isinstance(value, Tensor):
        return value.requires_grad
    parts = value.values() if isinstance(value, dict) else value
    if not isinstance(value, dict | list | tuple) or set(map(type, parts)) <= {str, int, float}:
        return False
    return any(map(needs_gradient, parts))


def _mapped(value: Any, convert: Callable[[Tensor], Array]) -> Any:
    """With an array, or a number, for each tensor in it."""
    if isinstance(value, Tensor):
        return convert(value)[()]
    if not needs_gradient(value):
        return value
    if isinstance(value, dict):
        return {key: _mapped(part, convert) for key, part in value.items()}
    return [_mapped(part, convert) for part in value]


def plain_scores(program: Program, data: Instance) -> dict[str, Any]:
    """With arrays for the tensors of scores and penalties."""
    names = differentiable(program)
    return {key: _mapped(value, as_array) if key in names else value for key, value in data.items()}


def instances_of(batch: Batch) -> list[dict[str, Any]]:
    """Each example's data, without its masked positions."""
    program = batch.context.program
    common, own = (
        plain_scores(program, batch.common),
        [plain_scores(program, e) for e in batch.data],
    )
    instances = [common | each for each in own or [{}] * batch.size]
    for name, mask in batch.masks.items():
        if getattr(batch.context.program.declarations[name], "definition", None) is None:
            for instance, count in zip(instances, mask.sum(axis=1).tolist()):
                instance.setdefault(name, count)
    for name, tensor in batch.scores.items():
        for instance, part in zip(instances, _cut(batch, name, as_array(tensor))):
            instance[name] = part
    return instances


def _cut(batch: Batch, name: str, padded: Array) -> list[Array]:
    parts = list(padded)
    for axis, title in enumerate(batch.axes(name)[: padded.ndim - 1]):
        if (mask := batch.masks.get(title)) is None:
            continue
        if mask.shape[1] != padded.shape[axis + 1]:
            raise DataError(
                f"the mask of `{title}` has {mask.shape[1]} positions, but `{name}` has the "
                f"shape {padded.shape}, with `{title}` on axis {axis + 1}"
            )
        parts = [part.compress(kept, axis) for part, kept in zip(parts, mask)]
    return parts


def array_losses(batch: Batch, loss: losses.Loss) -> Tensor:
    """Each example's loss."""
    names = differentiable(batch.context.program)
    others = (pair for own in (batch.common, *batch.data) for pair in own.items())
    wanted = {*batch.scores, *(name for name, value in others if needs_gradient(value))}
    for name in sorted(wanted - set(names)):
        raise DataError(f"`{name}` needs a gradient, but is no score or learned penalty or weight")
    with as_errors():
        ground, broken = _ground(batch, _examples(batch, loss), wanted, loss)
        values, gradients, has_gold = loss(ground, math.inf)
        if not has_gold.all():
            rules = " or ".join(f"`{rule}`" for rule in broken) or "a score of -inf"
            message = f"an example whose gold is ruled out by {rules} adds nothing to the loss"
            warnings.warn(message, CCMWarning, stacklevel=5)
        total = batch.as_losses(values)
        for name in wanted:
            numbers, tables = _coded(batch, name)
            places = ground.entries(name, tables) - _FIRST_CODE
            own = (places >= 0) & (gradients[name] != 0)
            entries = torch.cat([each.reshape(-1).to(total) for each in numbers])
            entries = entries[places[own].astype(np.intp)]
            owners = torch.as_tensor(ground.owners(name)[own], device=total.device)
            # It adds 0, with this gradient.
            slopes = (entries - entries.detach()) * total.new_tensor(gradients[name][own])
            total = total.index_add(0, owners, slopes)
        return total


def _coded(batch: Batch, name: str) -> tuple[list[Tensor], list[Any]]:
    """The tensors that a table comes from, and each example's table of codes."""
    tensors: list[Tensor] = []
    count = 0

    def codes(tensor: Tensor) -> Array:
        nonlocal count
        tensors.append(tensor)
        count += tensor.numel()
        return _FIRST_CODE + np.arange(count - tensor.numel(), count).reshape(tensor.shape)

    if name in batch.scores:
        return tensors, _cut(batch, name, codes(batch.scores[name]))
    shared = _mapped(batch.common.get(name, batch.context.bound.get(name)), codes)
    data = batch.data or [{}] * batch.size
    return tensors, [_mapped(own[name], codes) if name in own else shared for own in data]


def _examples(batch: Batch, loss: losses.Loss) -> list[dict[str, Any]]:
    context, program = batch.context, batch.context.program
    examples = [dict(each) for each in prepare(context, instances_of(batch), None)]
    grounder = Grounder(context, examples)
    for variable in [each for each in program.variables if each.name in batch.gold]:
        name, sets = variable.name, ground_set(grounder, variable.values, grounder.root)
        padded = batch.gold[name].long().numpy(force=True)
        for number, positions in enumerate(_cut(batch, name, padded)):
            members = sets.members(0 if sets.is_shared else number, grounder.symbols)
            examples[number][name] = _labels(name, number, positions.tolist(), members)
    has_gold = program.gold or any(v.name in e for v in program.variables for e in examples)
    if not has_gold and loss is not losses.log_z:
        raise DataError("there are no gold values, either in `gold` or in `data`")
    return examples


def _ground(
    batch: Batch, examples: Sequence[Instance], names: set[str], loss: losses.Loss
) -> tuple[GoldBatch, Mapping[str, Array]]:
    """Also gives the hard rules that the gold breaks."""
    context = batch.context

    def build(chunk: Sequence[Instance], _: int) -> tuple[GoldBatch, Mapping[str, Array]]:
        gold = None if loss is losses.log_z else read_gold(context, chunk)
        latent = dict.fromkeys(context.program.variables, np.array(-1))
        ground = GoldBatch(context, chunk, gold.options() if gold else latent, names)
        ground.problem()  # Reads the tables, so that a fault in them is found here.
        return ground, gold.broken if gold else {}

    try:
        return build(examples, 0)
    except DataError:
        list(in_chunks(build, examples, size=1))  # Raises it again, naming the example.
        raise


def _labels(name: str, number: int, positions: Any, members: Sequence[Any]) -> Any:
    if isinstance(positions, list):
        return [_labels(name, number, each, members) for each in positions]
    if positions != UNKNOWN and not 0 <= positions < len(members):
        raise DataError(
            f"example {number + 1}: the gold of `{name}` has {positions}, but its set has the "
            f"positions 0 to {len(members) - 1}; {UNKNOWN} is unknown"
        )
    return None if positions == UNKNOWN else members[positions]
