"""The local learners: each fits a classifier to rows of features and their classes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ccm.data.ragged import Array
from ccm.errors import CCMWarning, ModelError, show, suggestion
from ccm.language.check.program import Learn
from ccm.learn.features.vocabulary import Encoded
from ccm.learn.local.classifiers import Classifier, Estimator, Linear, Neighbours

_SMOOTHING = 0.1


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one classifier learns from."""

    rows: Encoded
    targets: Array
    classes: int
    seed: int
    is_meso: bool
    weights: Array | None = None
    """How much each row counts, where that is not 1. Only the linear learners are given any."""


Learner = Callable[[Lesson], Classifier]


def learner_for(name: str, learn: Learn, estimator: Any = None) -> Learner:
    """The learner that the clause of the table `name` asks for, or the caller's estimator."""
    title = learn.learner or "logistic"
    fit, defaults = _LEARNERS[title]
    options = _options(title, defaults, learn)
    if estimator is not None:
        _check_estimator(name, estimator)
        title, fit, options = type(estimator).__name__, _foreign, {"estimator": estimator}

    def learner(lesson: Lesson) -> Classifier:
        has_choice = len(np.unique(lesson.targets)) > 1 or fit is _naive_bayes
        if not (lesson.rows.width and has_choice):
            return _counted(lesson, options.get("alpha", _SMOOTHING))
        try:
            return fit(lesson, **options)
        except (ValueError, TypeError) as error:
            raise ModelError(
                f"`{name}` cannot be learned by {title}: {error}", learn.span
            ) from None

    return learner


def _options(title: str, defaults: Mapping[str, Any] | None, learn: Learn) -> dict[str, Any]:
    if defaults is None:
        return _knn_options(learn)
    for option, value in learn.options.items():
        if option not in defaults:
            hint = suggestion(option, defaults) or f"; its options are {', '.join(defaults)}"
            raise ModelError(f"{title} has no option `{option}`{hint}", learn.span)
        kinds, wanted = _KINDS_OF_OPTION[type(defaults[option])]
        if type(value) not in kinds or not (kinds == (bool,) or 0 < value < np.inf):
            raise ModelError(f"`{option}` must be {wanted}, not {show(value)}", learn.span)
    return {**defaults, **learn.options}


def _knn_options(learn: Learn) -> dict[str, Any]:
    from ccm.learn.local.knn import KNN

    options = dict(learn.options)
    tune = options.pop("tune", False)
    try:
        KNN(**options)
    except ValueError as error:
        raise ModelError(str(error), learn.span) from None
    if not isinstance(tune, bool):
        raise ModelError(f"`tune` must be true or false, not {show(tune)}", learn.span)
    return {**options, "tune": tune}


def _check_estimator(name: str, estimator: Any) -> None:
    scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
    if isinstance(estimator, type) or not (scores and hasattr(estimator, "get_params")):
        raise ModelError(
            f"the learner of `{name}` must be an instance of a scikit-learn classifier "
            "with `predict_proba` or `decision_function`"
        )


def _counted(lesson: Lesson, alpha: float) -> Linear:
    counts = np.bincount(lesson.targets, lesson.weights, lesson.classes) + alpha
    return Linear.of(np.zeros((lesson.rows.width, lesson.classes)), np.log(counts), lesson.classes)


def _logistic(lesson: Lesson, C: float, iterations: int, balanced: bool) -> Linear:
    from sklearn.linear_model import LogisticRegression

    weight = "balanced" if balanced else None
    return _linear(LogisticRegression(C=C, max_iter=iterations, class_weight=weight), lesson)


def _svm(lesson: Lesson, C: float, iterations: int, balanced: bool) -> Linear:
    from sklearn.svm import LinearSVC

    weight = "balanced" if balanced else None
    svm = LinearSVC(C=C, max_iter=iterations, class_weight=weight, random_state=lesson.seed)
    return _linear(svm, lesson)


def _perceptron(lesson: Lesson, epochs: int) -> Linear:
    from sklearn.linear_model import SGDClassifier

    perceptron = SGDClassifier(
        "perceptron",
        penalty=None,
        learning_rate="constant",
        eta0=1.0,
        average=True,
        max_iter=epochs,
        tol=None,
        random_state=lesson.seed,
    )
    return _linear(perceptron, lesson)


def _linear(estimator: Any, lesson: Lesson) -> Linear:
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        estimator.fit(
            lesson.rows.matrix.astype(float), lesson.targets, sample_weight=lesson.weights
        )
    if getattr(estimator, "tol", None) and np.max(estimator.n_iter_) >= estimator.max_iter:
        message = f"a learner had not converged after {estimator.max_iter} `iterations`"
        warnings.warn(message, CCMWarning, stacklevel=2)
    seen = estimator.classes_
    weights = np.zeros((lesson.rows.width, lesson.classes), np.float32)
    bias = np.full(lesson.classes, -np.inf)
    bias[seen] = 0
    scored = seen[-len(estimator.coef_) :]  # Of two classes, only the second has weights.
    weights[:, scored], bias[scored] = estimator.coef_.T, estimator.intercept_
    return Linear.of(weights, bias, lesson.classes)


def _naive_bayes(lesson: Lesson, alpha: float) -> Linear:
    """log P(features | class), where each categorical feature keeps a share for unseen values."""
    rows, size = lesson.rows, len(lesson.targets)
    if rows.numbers.shape[1]:
        raise ValueError("it takes categories and bags, but no reals or vectors")
    mass = np.ones(size) if lesson.weights is None else lesson.weights
    classes = sparse.csr_array((mass, (np.arange(size), lesson.targets)), (size, lesson.classes))
    totals = np.bincount(lesson.targets, mass, lesson.classes)
    values, terms = np.split((rows.matrix.T @ classes).toarray() + alpha, [rows.sizes.sum()])
    weights = np.log(np.vstack([values / alpha, terms / terms.sum(axis=0)]))
    bias = np.log(alpha / (totals + alpha * (rows.sizes[:, None] + 1))).sum(axis=0)
    if lesson.is_meso:
        return Linear.of(weights, bias + np.log(totals + alpha), lesson.classes)
    return Linear.of(weights, bias)


def _knn(lesson: Lesson, tune: bool, **options: Any) -> Neighbours:
    from ccm.learn.local.knn import KNN, search

    features = Neighbours.features(lesson.rows)
    if tune:
        options = search(features, lesson.targets, lesson.seed, **options)
    return Neighbours(KNN(**options).fit(features, lesson.targets), lesson.classes)


def _foreign(lesson: Lesson, estimator: Any) -> Estimator:
    from sklearn.base import clone

    estimator = clone(estimator)
    for name, value in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state" and value is None:
            estimator.set_params(**{name: lesson.seed})
    estimator.fit(Estimator.features(estimator, lesson.rows), lesson.targets)
    fitted = Estimator(estimator, lesson.classes)
    fitted.scores(lesson.rows.take(np.zeros(1, np.intp)))  # Some check their settings only now.
    return fitted


_KINDS_OF_OPTION: dict[type, tuple[tuple[type, ...], str]] = {
    bool: ((bool,), "true or false"),
    int: ((int,), "an integer of at least 1"),
    float: ((int, float), "a finite number above 0"),
}
_LEARNERS: dict[str, tuple[Callable[..., Classifier], dict[str, Any] | None]] = {
    "logistic": (_logistic, {"C": 1.0, "iterations": 300, "balanced": False}),
    "svm": (_svm, {"C": 0.1, "iterations": 1000, "balanced": False}),
    "perceptron": (_perceptron, {"epochs": 10}),
    "naive_bayes": (_naive_bayes, {"alpha": _SMOOTHING}),
    "knn": (_knn, None),
}
