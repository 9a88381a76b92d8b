"""What `ccm eval` found, as tables for people to read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ccm.cli.terminal import aligned
from ccm.errors import counted

if TYPE_CHECKING:
    from ccm.learn.evaluation.report import Report


def report_tables(report: Report) -> str:
    """A headline, and a table for each part of the report that applies."""
    statuses = ", ".join(f"{count:,} {status}" for status, count in report.statuses.items())
    parts = [
        f"{counted(report.examples, 'example')}: {statuses}",
        _side_by_side(report),
        *_calibration(report.calibration),
        *_ablation(report.ablation),
    ]
    return "\n\n".join(filter(None, parts))


def _percent(share: float) -> str:
    return f"{100 * share:.2f}"


def _stacked(tables: Mapping[tuple[str, ...], list[list[str]]]) -> str:
    """Those that have rows, under their headings and in the same columns."""
    rows = [row for head, body in tables.items() if body for row in ([], [*head], *body)]
    width = max(map(len, tables))
    return aligned([*row, *[""] * (width - len(row))] for row in rows[1:])


def _side_by_side(report: Report) -> str:
    sides = ["unconstrained", "constrained"]
    figures = [each for own in report.metrics.values() for each in own.values()]
    if "pipeline" in set().union(*figures, *report.violations.values()):
        sides.append("pipeline")
    columns = [*sides, "oracle", "saboteur"] if report.search_space else sides
    tables = {
        ("metric", *columns): [
            [f"{variable} {metric}", *(_percent(values[s]) for s in columns if s in values)]
            for variable, own in report.metrics.items()
            for metric, values in own.items()
        ],
        ("violations", *sides, "gold"): [
            [rule, *(f"{count:,}" for count in counts.values())]
            for rule, counts in report.violations.items()
        ],
        ("meso", "base accuracy"): [
            [meso, _percent(share)] for meso, share in report.base_accuracy.items()
        ],
        ("search space", "mean log10"): [
            [name, f"{digits:.2f}"] for name, digits in report.search_space.items()
        ],
    }
    return _stacked(tables)


def _calibration(found: Mapping[str, Any]) -> Iterator[str]:
    rows = dict(found.get("variables", {}))
    if "answers" in found:
        rows["whole answers"] = found["answers"]
    if rows:
        shares = ("probability", "accuracy", "ece")
        yield aligned(
            [["calibration", "count", "mean probability", "accuracy", "ECE"]]
            + [[n, f"{r['count']:,}", *(_percent(r[k]) for k in shares)] for n, r in rows.items()]
        )
        levels = [f"{each['coverage']:.0%}" for each in next(iter(rows.values()))["coverage"]]
        yield aligned(
            [["accuracy at coverage", *levels]]
            + [[n, *(_percent(at["accuracy"]) for at in r["coverage"])] for n, r in rows.items()]
        )
    if found.get("sampled"):
        yield f"The probabilities of {counted(found['sampled'], 'example')} are sampled."
    if found.get("left_out"):
        yield (
            f"Calibration leaves out {counted(found['left_out'], 'example')} whose marginals are "
            "hard. `--calibration` takes all for which sampling does not collapse."
        )


def _ablation(rules: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    if not rules:
        return
    counts = ("gold_examples", "changed_examples", "mended", "spoiled")
    yield aligned(
        [["rule", "gold breaks it in", "changes", "mends", "spoils"]]
        + [
            [
                title,
                *(counted(own[k], "example" if "examples" in k else "decision") for k in counts),
            ]
            for title, own in rules.items()
        ]
    )
    gains = [
        [
            title,
            f"{variable} {metric}",
            _percent(each["without"]),
            f"{100 * each['gain']:+.2f}",
            " to ".join(f"{100 * end:+.2f}" for end in each["interval"]),
        ]
        for title, own in rules.items()
        for variable, metrics in own["metrics"].items()
        for metric, each in metrics.items()
    ]
    yield _stacked({("rule", "metric", "without it", "gain", "95% interval"): gains})
    notes = [f"{title}: {own['advice']}" for title, own in rules.items() if own["advice"]]
    notes += [
        f"{title}: without it, no optimum is proved in {counted(own['unproved'], 'example')}"
        for title, own in rules.items()
        if own["unproved"]
    ]
    yield "\n".join(notes)
