"""A meso's predictions for one index."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ccm.data.containers import describe, frozen, opened

_LABELS = frozenset((str, int, bool, type(None)))


class Prediction(NamedTuple):
    values: tuple[Any, ...]
    confidence: float


def read_predictions(listed: Any, width: int) -> list[Prediction]:
    """The predictions, most confident first. A ValueError's text follows the entry's name."""
    listed = opened(listed)
    if not isinstance(listed, list):
        raise ValueError(f"needs a list of [values, confidence], not {describe(listed)}")
    predictions = [
        _prediction(pair if type(pair) is list else opened(pair), width) for pair in listed
    ]
    return sorted(predictions, key=lambda prediction: -prediction.confidence)


def _prediction(pair: Any, width: int) -> Prediction:
    if not isinstance(pair, list) or len(pair) != 2:
        raise ValueError(f"holds {describe(pair)} where [values, confidence] is expected")
    values, confidence = pair
    is_plain = type(values) is list and _LABELS.issuperset(map(type, values))
    values = tuple(values) if is_plain else frozen(values)
    confidence = confidence if type(confidence) is float else opened(confidence)
    if width == 1 and not (isinstance(values, tuple) and len(values) == 1):
        values = (values,)
    if not isinstance(values, tuple) or len(values) != width:
        raise ValueError(f"needs {width} values in each prediction, not {describe(values)}")
    if not isinstance(confidence, int | float) or not abs(confidence) < math.inf:
        raise ValueError(f"has the confidence {describe(confidence)}, which is no finite number")
    try:
        hash(values)
        return Prediction(values, float(confidence))
    except (TypeError, OverflowError):
        raise ValueError("predicts something that is no label or number") from None


def top(predictions: list[Prediction], count: int | None, ties: bool) -> list[Prediction]:
    """The first `count`, or all for None. With `ties`, also those as confident as the last."""
    if count is None or count >= len(predictions):
        return predictions
    if ties and count:
        least = predictions[count - 1].confidence
        return [prediction for prediction in predictions if prediction.confidence >= least]
    return predictions[:count]
