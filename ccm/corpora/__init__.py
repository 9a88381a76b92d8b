"""From a corpus as it is published to a trained and measured model, as the commands do it."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ccm.corpora import reading as _reading
from ccm.corpora.parts import Corpus
from ccm.corpora.recipes import Recipe, recipe_of
from ccm.data import files
from ccm.data.containers import describe
from ccm.data.formats.names import Names
from ccm.data.options import require_whole
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.model import Model, as_model, context_of

if TYPE_CHECKING:
    from ccm.inference.stages import Order
    from ccm.learn.evaluation.report import Report

__all__ = ["evaluate", "read", "train"]

_Path = str | os.PathLike[str]
_Listed = list[dict[str, Any]]


class Examples(list[dict[str, Any]]):
    """A part's instances, with what else the corpus has for training and evaluation."""

    feedback: Callable[..., bool] | None = None
    development: Callable[[], Sequence[Instance] | None] = staticmethod(lambda: None)


def read(
    corpus: _Path,
    model: Model | _Path | None = None,
    part: str | None = None,
    *,
    reader: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str = files.ENCODING,
    rename: Mapping[str, str] | None = None,
    first: int | None = None,
) -> Examples:
    """The instances of a file or a folder, by the model's reader or by the one that is named.

    `part` is `train`, `dev`, `test` or `all`, which is the default. `first` keeps that many.

    Where a folder has several corpora, give how the names of one's files begin, as in
    `conll2002/ned`.
    """
    loaded = None if model is None else as_model(model)
    return _read(corpus, loaded, part, "all", None, reader, columns, encoding, rename, first)


def train(
    model: Model | _Path,
    corpus: _Path | _Listed,
    common: Instance | None = None,
    method: str | None = None,
    seed: int = 0,
    **options: Any,
) -> Model:
    """As `ccm train`: by the recipe, on a file, a folder's training part or what `read` gave."""
    from ccm.corpora import systems

    loaded = as_model(model)
    found, progress = _examples(corpus, loaded, "train", common), options.pop("progress", None)
    return systems.fit(
        loaded,
        found,
        common,
        method,
        seed,
        options,
        feedback=found.feedback,
        development=found.development,
        progress=progress,
    )


def evaluate(
    model: Model | _Path,
    corpus: _Path | _Listed,
    common: Instance | None = None,
    *,
    metrics: Sequence[str] | None = None,
    ignore: Collection[Any] = (),
    solver: str = "auto",
    time_limit: float | None = None,
    ablate: bool = False,
    calibration: bool | None = None,
    stages: Order | None = None,
) -> Report:
    """As `ccm eval`: by the recipe, on a file, a folder's test part or what `read` gave."""
    from ccm.corpora import systems

    loaded = as_model(model)
    found = _examples(corpus, loaded, "test", common)
    return systems.measure(
        loaded,
        found,
        common,
        metrics,
        ignore,
        feedback=found.feedback,
        solver=solver,
        time_limit=time_limit,
        ablate=ablate,
        calibration=calibration,
        stages=stages,
    )


def _examples(
    corpus: _Path | _Listed, model: Model, usual: str, common: Instance | None
) -> Examples:
    if isinstance(corpus, list):
        return corpus if isinstance(corpus, Examples) else Examples(corpus)
    return _read(corpus, model, None, usual, common)


def _read(
    path: _Path,
    model: Model | None,
    part: str | None,
    usual: str,
    common: Instance | None,
    reader: str | None = None,
    columns: str | Sequence[str] | None = None,
    encoding: str = files.ENCODING,
    rename: Mapping[str, str] | None = None,
    first: int | None = None,
) -> Examples:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"a corpus is the path of a file or a folder, not {describe(path)}")
    first = None if first is None else require_whole("first", first)
    names = Names(rename, context_of(model).program if model else None)
    names.known = {**(context_of(model).bound if model else {}), **(common or {})}
    how = _reading.checked(reader), recipe_of(model) if model else Recipe()
    reading = files.Reading(columns, encoding, None, names)
    corpus = Corpus.at(os.fspath(path), part, usual, encoding)
    found = Examples(list(files.instances(_reading.records(corpus, *how, reading)))[:first])
    if not found:
        raise corpus.fault("there are no instances in it")
    found.feedback = corpus.feedback
    found.development = lambda: _reading.development(corpus, *how, reading, first)
    return found
