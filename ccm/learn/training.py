"""The entry point of training, which picks a method by name and checks its options."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, get_type_hints

from ccm.data.containers import describe
from ccm.data.options import Options, require_whole
from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError, suggestion
from ccm.ground.context import Context
from ccm.inference import batch
from ccm.inference.stages import Order, read_stages
from ccm.learn.tagging import start_scores
from ccm.learn.task import Listener, Task
from ccm.learn.trained import Trained

SUPERVISED = {
    "local": "calibration.local",
    "perceptron": "structured.descent.perceptron",
    "ssvm": "structured.descent.ssvm",
    "crf": "structured.descent.crf",
}
METHODS = {
    **SUPERVISED,
    "codl": "semisupervised.methods.codl",
    "pr": "semisupervised.methods.pr",
    "uem": "semisupervised.methods.uem",
    "lclr": "latent.decisions.lclr",
    "indirect": "latent.decisions.indirect",
    "response": "latent.response.response",
}
"""Each method's function in this package, which is imported when it is first used.

It takes a `Task` and `options`, whose annotation is a subclass of `Options`, and gives a `Trained`.
"""
Method = Callable[[Task], Trained]


def fit(
    context: Context,
    extended: Callable[[str], Context],
    /,
    examples: Iterable[Instance],
    common: Instance | None = None,
    method: str = "local",
    seed: int = 0,
    progress: Listener | None = None,
    stages: Order | None = None,
    **options: Any,
) -> tuple[str, Trained]:
    """Train the learned tables, penalties and weights. `progress` is called as work is done.

    It also gives the statements that training adds, if any. `extended` makes a context with them.
    """
    train, name = configured(method, options), "examples"
    if _has_only_unlabelled(examples, options):
        examples, name = options.pop("unlabeled"), "unlabeled"
        train = configured(method, {**options, "labeled": 0})
    if order := read_stages(context.program, stages):
        from ccm.learn import sequential

        train = sequential.configured(order, method, options)
    seed = require_whole("seed", seed, 0, 2**32 - 1)
    if progress is not None and not callable(progress):
        raise DataError(f"`progress` must be a function of one step, not {describe(progress)}")
    task = Task.of(context, examples, common, seed, progress, name)
    added = ""
    for statement in start_scores(context.program, task.sets):
        with contextlib.suppress(ModelError):  # The model has taken one of its names.
            task = replace(task, context=replace(extended(added + statement), trained=None))
            added += statement
    return added, train(task)


def _has_only_unlabelled(examples: Iterable[Instance], options: Mapping[str, Any]) -> bool:
    """Whether `unlabeled` stands in for the examples, from which no dictionary is wanted."""
    is_empty = isinstance(examples, list | tuple) and not examples
    return is_empty and options.get("unlabeled") is not None and not options.get("dictionary")


def configured(method: str, options: Mapping[str, Any]) -> Method:
    """The method of that name with these options, which are checked."""
    train = _method(method)
    kind = _options_of(method)
    for name in [name for name in options if name not in kind.names()]:
        if others := [other for other in METHODS if name in _options_of(other).names()]:
            hint = f"it is an option of {', '.join(others)}"
            raise DataError(f"the method `{method}` has no option `{name}`; {hint}")
    return partial(train, options=kind.read(f"the method `{method}`", options))


def _options_of(method: str) -> type[Options]:
    return get_type_hints(_method(method))["options"]


def _method(name: str) -> Callable[..., Trained]:
    if not isinstance(name, str) or name not in METHODS:
        hint = suggestion(name, METHODS) or f"; the methods are {', '.join(METHODS)}"
        raise DataError(f"there is no training method `{name}`{hint}")
    module, _, function = METHODS[name].rpartition(".")
    return getattr(import_module(f"{__package__}.{module}"), function)


def predict(context: Context, data: Instance, common: Instance | None = None) -> dict[str, Any]:
    """All that was learned, for one instance, as data for the untrained model."""
    trained = context.trained
    if not isinstance(trained, Trained):
        raise ModelError("this model is not trained; `fit` gives one that is")
    completed = batch.prepare(context, [data], common)[0]
    names = *trained.sets, *trained.tables, *trained.scalars
    return {name: _copied(completed[name]) for name in names}


def _copied(value: Any) -> Any:
    return list(value) if isinstance(value, list) else value
