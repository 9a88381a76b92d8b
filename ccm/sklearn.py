"""A model as a scikit-learn estimator, for `GridSearchCV`, `cross_val_score` and their kin."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import ClassifierTags, Tags
from sklearn.utils.validation import check_is_fitted

from ccm.data.containers import describe, opened
from ccm.data.sets import Instance
from ccm.errors import CCMError, DataError, suggestion
from ccm.language.check.program import Call, Var
from ccm.learn.evaluation.evaluator import Evaluator
from ccm.learn.examples import read_examples
from ccm.model import Model, as_model, context_of

__all__ = ["Estimator"]


class Estimator(BaseEstimator):
    """Trains `model`, which is a `Model` or what `ccm.load` takes, and keeps it as `model_`.

    `options` are those of the training method, and are parameters like the others; those of a
    classifier in `learners` are spelt `learners__TABLE__NAME`. X is a sequence of instances. Gold
    values are in X or in y, which has the form of `predict`'s result.

    X may be a pandas frame with an instance in each row. If the only variable is a single label or
    Boolean, y stratifies the folds; pass `cv=KFold(...)` if it has unknown values. `metrics` and
    `ignore` are as in `ccm.measure`. To search over rules or features, list several as `model`.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        *,
        method: str = "local",
        common: Instance | None = None,
        seed: int = 0,
        metrics: Sequence[str] | None = None,
        ignore: Collection[Any] = (),
        **options: Any,
    ) -> None:
        self.model = model
        self.method = method
        self.common = common
        self.seed = seed
        self.metrics = metrics
        self.ignore = ignore
        self._options = options

    def __sklearn_tags__(self) -> Tags:
        """A model that chooses one label is a classifier, so its folds are stratified by y."""
        tags = super().__sklearn_tags__()
        with contextlib.suppress(CCMError):  # `fit` reports it.
            if _chooses_one_label(as_model(self.model)):
                tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters, with the training method's options."""
        params = super().get_params(deep=False) | self._options
        for table, learner in self._learners().items() if deep else ():
            params[f"learners__{table}"] = learner
            params |= {f"learners__{table}__{k}": v for k, v in learner.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Any name that the estimator lacks is an option of the method, which `fit` checks."""
        # A learner is replaced before its own parameters are set.
        for name in sorted(params, key=lambda name: name.count("__")):
            if name in self._get_param_names():
                setattr(self, name, params[name])
            elif name.startswith("learners__"):
                self._set_learner(name.removeprefix("learners__"), params[name])
            else:
                self._options[name] = params[name]
        return self

    def _learners(self) -> Mapping[str, Any]:
        return self._options.get("learners") or {}

    def _set_learner(self, path: str, value: Any) -> None:
        learners, (table, _, name) = self._learners(), path.partition("__")
        if name and table not in learners:
            raise DataError(f"`learners` has no `{table}`{suggestion(table, learners)}")
        learner = clone(learners[table]).set_params(**{name: value}) if name else value
        self._options["learners"] = {**learners, table: learner}

    def fit(self, X: Iterable[Instance], y: Iterable[Any] | None = None) -> Self:
        """Train the model's learned tables and penalties."""
        model = as_model(self.model)
        examples = _examples(model, X, y)
        examples = list(examples) if isinstance(examples, Iterator) else examples
        self.model_ = model.fit(examples, self.common, self.method, self.seed, **self._options)
        if _chooses_one_label(model):
            [name], rows = _variables(model), read_examples(context_of(model), examples, None)
            labels = {opened(example.get(name)) for example in rows} - {None}
            self.classes_ = np.array(sorted(labels, key=lambda x: (isinstance(x, str), x)))
        return self

    def predict(self, X: Iterable[Instance]) -> np.ndarray:
        """For each instance, the values of the model's only variable, or a dict of several.

        An instance with no answer has None.
        """
        check_is_fitted(self, "model_")
        names, answers = _variables(self.model_), []
        for number, result in enumerate(self.model_.solve_many(_rows(X), self.common), 1):
            if result.error:
                raise DataError(f"instance {number}: {result.error}")
            values = result.values or None
            answers.append(values[names[0]] if values and len(names) == 1 else values)
        if set(map(type, answers)) in ({str}, {int}, {bool}):
            return np.array(answers)
        return np.fromiter(answers, object, len(answers))

    def score(self, X: Iterable[Instance], y: Iterable[Any] | None = None) -> float:
        """The mean of each variable's first metric, as `ccm eval` gives it with the constraints."""
        check_is_fitted(self, "model_")
        context = context_of(self.model_)
        examples = read_examples(context, _examples(self.model_, X, y), self.common)
        return Evaluator(context, examples, self.metrics, self.ignore).score(context.trained)


def _variables(model: Model) -> list[str]:
    return [variable.name for variable in context_of(model).program.variables]


def _chooses_one_label(model: Model) -> bool:
    """Whether the only variable is a single label or Boolean. A range of integers is a quantity."""
    match context_of(model).program.variables:
        case [Var(values=Call(operator="range"))]:
            return False
        case [variable]:
            return not (variable.index.binders or variable.type.items)
    return False


def _rows(X: Any) -> Any:
    if hasattr(X, "notna"):  # pandas spells a missing value NaN.
        X = X.astype(object).where(X.notna(), None)
    return X.to_dict("records") if hasattr(X, "columns") else X


def _examples(model: Model, X: Iterable[Instance], y: Iterable[Any] | None) -> Iterable[Instance]:
    if y is None:
        return _rows(X)
    instances, names = read_examples(context_of(model), _rows(X), None, "X"), _variables(model)
    gold = list(_rows(y))
    if len(gold) != len(instances):
        raise DataError(f"X has {len(instances):,} instances, but y has {len(gold):,}")
    if len(names) == 1 and not hasattr(y, "columns"):
        gold = [{names[0]: values} for values in gold]
    for values in [values for values in gold if not isinstance(values, Mapping)]:
        raise DataError(f"each of y must map {', '.join(names)} to values, not {describe(values)}")
    return [{**instance, **values} for instance, values in zip(instances, gold)]
