"""The way in to training: picks a method by name and checks its options."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any, get_type_hints

from ccm.data.containers import describe
from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError, suggestion
from ccm.ground.context import Context
from ccm.inference import batch
from ccm.learn.task import Listener, Task
from ccm.learn.trained import Trained

METHODS = {
    "local": "local.independent.train",
    "perceptron": "structured.descent.perceptron",
    "ssvm": "structured.descent.ssvm",
    "crf": "structured.descent.crf",
}
"""Functions in this package from a `Task` and a dataclass of `options` to a `Trained`."""

_FAMILIES = "semisupervised", "latent"
"""Packages with more `METHODS`, in the same form."""


def fit(
    context: Context,
    /,
    examples: Iterable[Instance],
    common: Instance | None = None,
    method: str = "local",
    seed: int = 0,
    progress: Listener | None = None,
    **options: Any,
) -> Trained:
    """Train the model's learned tables and penalties. `progress` is called as work is done."""
    train = configured(method, options)
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**32:
        raise DataError(f"`seed` must be an integer from 0 to {2**32 - 1}, not {describe(seed)}")
    if progress is not None and not callable(progress):
        raise DataError(f"`progress` must be a function of one step, not {describe(progress)}")
    return train(Task.of(context, examples, common, int(seed), progress))


def configured(method: str, options: Mapping[str, Any]) -> Callable[[Task], Trained]:
    """The method of that name with these options, which are checked."""
    train = _method(method)
    settings = get_type_hints(train)["options"]
    known = [field.name for field in dataclasses.fields(settings)]
    for name in [name for name in options if name not in known]:
        hint = _other_methods(name) or suggestion(name, known)
        hint = hint or f"; its options are {', '.join(known)}"
        raise DataError(f"the method `{method}` has no option `{name}`{hint}")
    return partial(train, options=settings(**options))


def _other_methods(option: str) -> str:
    settings = {name: get_type_hints(_method(name))["options"] for name, _ in _paths()}
    names = [name for name, each in settings.items() if option in each.__dataclass_fields__]
    return f"; it is an option of {', '.join(names)}" if names else ""


def _paths() -> Iterator[tuple[str, str]]:
    """Each method's name and path. A family is imported only when it is reached."""
    yield from METHODS.items()
    for family in _FAMILIES:
        yield from import_module(f"{__package__}.{family}").METHODS.items()


def _method(name: str) -> Callable[..., Trained]:
    path = next((path for known, path in _paths() if known == name), None)
    if path is None:
        names = [known for known, _ in _paths()]
        hint = suggestion(name, names) or f"; the methods are {', '.join(names)}"
        raise DataError(f"there is no training method `{name}`{hint}")
    module, _, function = path.rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


def predict(context: Context, data: Instance, common: Instance | None = None) -> dict[str, Any]:
    """The learned sets, tables and penalties for one instance, as data for the untrained model."""
    trained = context.trained
    if not isinstance(trained, Trained):
        raise ModelError("this model is not trained; `fit` gives one that is")
    completed = batch.prepare(context, [data], common)[0]
    names = *trained.sets, *trained.tables, *trained.penalties
    return {name: _copied(completed[name]) for name in names}


def _copied(value: Any) -> Any:
    return list(value) if isinstance(value, list) else value
