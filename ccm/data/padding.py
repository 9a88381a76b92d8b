"""A batch as arrays whose first axis has a row for each instance, padded where a mask says so."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ccm.data.containers import describe, is_frame, is_series, opened
from ccm.data.frames import as_table
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.data.tables import axes_of
from ccm.errors import DataError, counted, suggestion
from ccm.language.check.program import (
    Call,
    Entry,
    Expr,
    Input,
    Literal,
    Meso,
    Named,
    Program,
    Score,
    Set,
)


def titles_of(axes: Sequence[Expr]) -> list[str]:
    """The name of each set, or "" for one that has none."""
    return [each.declaration.name if isinstance(each, Named) else "" for each in axes]


class Padded:
    """The columns of a batch that the model reads. Any other is passed over.

    `data` has an instance for each row, with whatever else the model reads.
    """

    def __init__(
        self,
        program: Program,
        arrays: Any,
        masks: Any,
        shared: Instance,
        data: Sequence[dict[str, Any]] = (),
    ) -> None:
        arrays = as_table(arrays).columns if is_frame(arrays) else arrays
        masks = {} if masks is None else masks
        for argument, value in (("arrays", arrays), ("masks", masks)):
            if not isinstance(value, Mapping):
                raise DataError(f"`{argument}` must map names to arrays, not {describe(value)}")
        self.program, declared = program, program.declarations
        names = [n for n, each in declared.items() if isinstance(each, Set | Input | Score | Meso)]
        names += [rule.title for rule in program.constraints if rule.learned]
        self.columns = {name: _column(name, arrays[name]) for name in arrays if name in names}
        if not self.columns:
            hint = next(filter(None, (suggestion(key, names) for key in arrays)), "")
            hint = hint or f"; the model reads {', '.join(names) or 'no data'}"
            raise DataError(f"`arrays` has no name that the model reads{hint}")
        self.data, self.keys = data, set().union(*data)
        sets = [name for name in names if isinstance(declared.get(name), Set)]
        self.masks = {name: _mask(name, mask, sets) for name, mask in masks.items()}
        self.size = _size({**self.columns, **{f"masks[{n}]": m for n, m in self.masks.items()}})
        for name, mask in self.masks.items():
            match getattr(declared[name], "definition", None):
                case Call(operator="range", arguments=(Literal(value=int(first)), Entry() as end)):
                    if (
                        isinstance(count := end.declaration, Input)
                        and count.name not in shared.keys() | self.keys
                    ):
                        self.columns.setdefault(count.name, mask.sum(axis=1) + first - 1)
        self.axes = {
            name: titles_of(axes_of(array)) if array else []
            for name in self.columns
            if isinstance(array := declared.get(name), Input | Score | Meso | None)
        }
        self.widths = {name: mask.shape[1] for name, mask in self.masks.items()}
        """By set, the length of its axes in the arrays."""
        self._measure()
        self.counted = [
            name
            for name in sets
            if name in self.widths
            and _is_countable(declared[name])
            and name not in self.columns
            and name not in self.keys
            and (name in self.masks or shared.get(name) is None)
        ]
        """The sets that have as many members as the masks or the arrays show."""
        for name in self.masks:
            if isinstance(opened(shared.get(name)), list):
                raise DataError(
                    f"`{name}` has a mask, so its members cannot be shared too; to rule members "
                    "out in some instances, give them the score -inf"
                )

    def _measure(self) -> None:
        for name, titles in self.axes.items():
            column = self.columns[name]
            shape = column.shape[1:] if isinstance(column, np.ndarray) else ()
            for axis, (title, width) in enumerate(zip(titles, shape), 1):
                if title in self.masks and width != self.widths[title]:
                    raise DataError(
                        f"the mask of `{title}` has {counted(self.widths[title], 'position')}, but "
                        f"`{name}` has the shape {np.shape(column)}, with `{title}` on axis {axis}"
                    )
                if title:
                    self.widths.setdefault(title, width)

    def instance(self, row: int) -> dict[str, Any]:
        """One row as data, without its masked positions."""
        instance: dict[str, Any] = {
            name: int(self.masks[name][row].sum()) if name in self.masks else self.widths[name]
            for name in self.counted
        }
        instance |= self.data[row] if self.data else {}
        for name, column in self.columns.items():
            masks = [self.masks.get(title) for title in self.axes.get(name, [name])]
            instance[name] = _cut(column[row], [m if m is None else m[row] for m in masks])
        return instance


def _is_countable(declared: object) -> bool:
    return isinstance(declared, Set) and not declared.definition and not declared.components


def _as_array(value: Any) -> Array:
    if hasattr(value, "detach"):  # NumPy lacks some of torch's floats, and its devices.
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
    return np.asarray(value)


def _column(name: str, value: Any) -> Array | list[Any]:
    """An array of numbers, or else a list with an item for each instance."""
    if isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
        value = np.asarray(None)
    listed = opened(value) if is_series(value) else value
    listed = list(listed.values()) if isinstance(listed, dict) else listed
    try:
        array = _as_array(listed)
    except ValueError:  # The rows differ in length.
        return list(listed)
    if not array.ndim:
        raise DataError(
            f"`{name}` must be an array whose first axis is the batch; "
            "what instances share goes in `common`"
        )
    return array if array.dtype.kind in "biuf" else list(listed if type(listed) is list else array)


def _mask(name: str, value: Any, sets: Collection[str]) -> Array:
    if name not in sets:
        hint = suggestion(name, sets) or f"; the sets are {', '.join(sets)}"
        raise DataError(f"`masks` has `{name}`, which is no set of the model{hint}")
    mask = _column(name, value)
    if not isinstance(mask, np.ndarray) or mask.ndim != 2:
        shape = mask.shape if isinstance(mask, np.ndarray) else "a list of other things"
        raise DataError(f"the mask of `{name}` must be batch × positions, not {shape}")
    return np.ascontiguousarray(mask, bool)


def _size(columns: Mapping[str, Any]) -> int:
    (first, column), *others = columns.items()
    for name, other in others:
        if len(other) != len(column):
            raise DataError(
                f"`{first}` has {counted(len(column), 'row')} and `{name}` has {len(other):,}; "
                "the first axis is the batch, and what instances share goes in `common`"
            )
    return len(column)


def _cut(part: Any, masks: Sequence[Array | None]) -> Any:
    """A list that is as long as its mask is padded, and any other is taken as it is."""
    if isinstance(part, np.ndarray):
        for axis, (mask, length) in enumerate(zip(masks, part.shape)):
            part = part.compress(mask, axis) if mask is not None and len(mask) == length else part
        return part
    if not isinstance(part, list | tuple) or all(mask is None for mask in masks):
        return part
    mask, *inner = masks
    is_padded = mask is not None and len(mask) == len(part)
    return [_cut(item, inner) for k, item in enumerate(part) if not is_padded or mask[k]]  # type: ignore[index]
