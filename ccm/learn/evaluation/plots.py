"""A picture of several evaluations, against the accuracy of their base classifiers."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from ccm.errors import DataError
from ccm.learn.evaluation.report import Report

_LINES = {"oracle": "^--", "constrained": "o-", "saboteur": "v:"}
_FORMATS = (".svg", ".png", ".pdf")


def check_plot(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work, a plot that could not be drawn."""
    if Path(path).suffix.lower() not in _FORMATS:
        raise DataError(f"the plot `{path}` must end in one of {', '.join(_FORMATS)}")
    if importlib.util.find_spec("matplotlib") is None:
        raise DataError("a plot needs `pip install 'ccm-lang[plots]'`")


def plot(reports: Sequence[Report], path: str | os.PathLike[str]) -> None:
    """Draw the search space, and the first metric with its bounds. Each report is one point."""
    check_plot(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    variable, metric = _shared_metric(reports)
    reports = sorted(reports, key=_accuracy)
    accuracies = list(map(_accuracy, reports))
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot(accuracies, [report.search_space["shrunk"] for report in reports], "o-")
    left.set(xlabel="base accuracy (%)", ylabel="mean log10 of the assignments left")
    for side, style in _LINES.items():
        values = [100 * report.metrics[variable][metric][side] for report in reports]
        right.plot(accuracies, values, style, label=side)
    right.set(xlabel="base accuracy (%)", ylabel=f"{variable} {metric} (%)")
    right.legend()
    try:
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(path)
    except OSError as error:
        raise DataError(f"cannot write `{path}`: {error.strerror}") from None


def _accuracy(report: Report) -> float:
    return 100 * fmean(report.base_accuracy.values())


def _shared_metric(reports: Sequence[Report]) -> tuple[str, str]:
    if not reports or not all(report.search_space and report.base_accuracy for report in reports):
        raise DataError("a plot needs models whose mesos shrink domains, and gold for those mesos")
    for variable, own in reports[0].metrics.items():
        for metric in own:
            if all(metric in report.metrics.get(variable, ()) for report in reports):
                return variable, metric
    raise DataError("a plot needs models that share a variable and a metric")
