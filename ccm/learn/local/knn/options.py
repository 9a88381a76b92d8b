"""The learner's options, with their defaults."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ccm.data.options import Count, Options, Positive
from ccm.errors import DataError

Weighting = Literal["gain_ratio", "information_gain", "chi_square", "shared_variance", "none"]
Voting = Literal["majority", "inverse_distance", "inverse_linear", "exponential"]


@dataclass(frozen=True, kw_only=True)
class KnnOptions(Options):
    """`KNN` says what they mean."""

    k: Count = 7
    metric: Literal["overlap", "mvdm", "cosine"] = "mvdm"
    weighting: Weighting = "gain_ratio"
    voting: Voting = "inverse_distance"
    threshold: Count = 2
    decay: Positive = 1.0


def read_options(given: Mapping[str, Any]) -> KnnOptions:
    """The defaults overridden by `given`. As with all of `KNN`'s input, a fault is a ValueError."""
    try:
        return KnnOptions.read("knn", given)
    except DataError as error:
        raise ValueError(error.message) from None
