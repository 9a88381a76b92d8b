"""Training and evaluation as a model's recipe has them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from statistics import fmean
from typing import Any

from ccm.corpora.judges import JUDGES, Examples, Results
from ccm.corpora.recipes import recipe_of
from ccm.data.sets import Instance
from ccm.errors import CCMWarning, DataError
from ccm.learn.evaluation.report import Judge, Report, evaluate
from ccm.learn.task import Listener
from ccm.learn.trained import Trained
from ccm.model import Model, context_of, lenient, remake

TRANSLATOR = "translator"
"""The recipe's method for a model that `ccm.tasks.translation` trains and decodes."""
_TUNING_PAIRS = 200


def fit(
    model: Model,
    examples: Examples,
    common: Instance | None,
    method: str | None,
    seed: int,
    options: dict[str, Any],
    *,
    feedback: Callable[..., bool] | None = None,
    development: Callable[[], Examples | None] = lambda: None,
    progress: Listener | None = None,
) -> Model:
    """`feedback` and `development` are the corpus's own, for the methods that need them."""
    recipe = recipe_of(model)
    method, options = recipe.training(method, options)
    if method == TRANSLATOR and _are_pairs(examples):
        if unknown := options.keys() - {"dev"}:
            raise DataError(f"the method `{method}` has no option `{min(unknown)}`")
        return _translator(model, examples, options.get("dev") or development())
    if method == "response" and feedback is not None:
        options.setdefault("feedback", feedback)
    method = "local" if method == TRANSLATOR else method
    trained = model.fit(examples, common, method, seed, progress=progress, **options)
    return _with_inputs(trained, recipe.tuned) if method == recipe.method else trained


def _with_inputs(model: Model, inputs: Mapping[str, float]) -> Model:
    """They come after training, since a global method would learn to cancel them."""
    if not inputs or not isinstance(trained := context_of(model).trained, Trained):
        return model
    weights = {**trained.weights, **{name: float(value) for name, value in inputs.items()}}
    return remake(model, trained=replace(trained, weights=weights))


def measure(
    model: Model,
    examples: Examples,
    common: Instance | None,
    metrics: Sequence[str] | None,
    ignore: Collection[Any],
    *,
    feedback: Callable[..., bool] | None = None,
    **settings: Any,
) -> Report:
    """Unless `metrics` are asked for, the recipe's come first, as far as the data allows them."""
    recipe = recipe_of(model)
    if recipe.method == TRANSLATOR and _are_pairs(examples):
        if (
            ignore
            or settings.get("ablate")
            or settings.get("stages")
            or set(metrics or ()) - {"bleu"}
        ):
            raise DataError("a translator has the metric `bleu` alone, and no ablation or stages")
        return _bleu(model, examples)
    metrics = [metrics] if isinstance(metrics, str) else list(metrics or ())
    judges: dict[tuple[str, str], Judge] = {}
    for name in filter(JUDGES.__contains__, metrics or recipe.metrics):
        judge, keys = JUDGES[name]
        if all(isinstance(each.get(key), list) for each in examples for key in keys):
            judges[keys[0], name] = judge
        elif metrics:
            raise DataError(f"`{name}` needs the lists {' and '.join(keys)} in every example")
    if feedback is not None:
        judges["answer", "accuracy"] = _share_accepted(feedback)
    asked, usual = ([m for m in own if m not in JUDGES] for own in (metrics, recipe.metrics))
    return evaluate(
        context_of(lenient(model)),
        examples,
        common,
        asked,
        ignore,
        judges=judges,
        usual=([] if metrics else usual, [] if ignore else recipe.ignore),
        **settings,
    )


def _share_accepted(feedback: Callable[..., Any]) -> Judge:
    def share(examples: Examples, results: Results) -> float:
        pairs = zip(examples, results)
        return fmean(r.objective is not None and feedback(e, r) == 1 for e, r in pairs)

    return share


def _are_pairs(examples: Examples) -> bool:
    """Instances with the model's own tables have a list for `source`."""
    return all(isinstance(e, Mapping) and isinstance(e.get("source"), str) for e in examples)


def _pairs(examples: Examples) -> list[tuple[Any, Any]]:
    return [(each.get("source"), each.get("target")) for each in examples]


def _translator(model: Model, examples: Examples, dev: Examples | None) -> Model:
    from ccm.tasks import translation

    pairs, links = _pairs(examples), None
    if find_spec("eflomal") is None:
        message = "aligning by IBM Model 1; for better, pip install 'ccm-lang[translation]'"
        warnings.warn(message, CCMWarning, stacklevel=2)
        links = translation.align_by_model_one(pairs)
    translator = translation.Translator(pairs, links, model)
    translator.tokenizes = all(each.get("was_raw") for each in examples)
    if dev and find_spec("sacrebleu") is None:
        message = "the weights are not tuned; for that, pip install 'ccm-lang[translation]'"
        warnings.warn(message, CCMWarning, stacklevel=2)
    elif dev:
        translator.tune(_pairs(dev[:_TUNING_PAIRS]))
    return translator.model()


def _bleu(model: Model, examples: Examples) -> Report:
    """Without the constraints is word for word."""
    from ccm.tasks import translation

    translator, pairs = translation.Translator.of(model), _pairs(examples)
    ways = {"unconstrained": translator.gloss, "constrained": translator.translate}
    found = {side: translation.bleu(way, pairs) for side, way in ways.items()}
    return Report(len(pairs), {"target": {"bleu": found}}, {}, {"feasible": len(pairs)})
