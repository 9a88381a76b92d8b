"""The objective against time, beside HiGHS and CP-SAT alone: a Markdown table and a plot.

    python benchmarks/anytime.py FOLDER [NAME ...] [--plot FILE.svg] [--seeds N]

The cases are those of hard_cases.py and the instances of FOLDER/routing-hours. Each point is a
solve from scratch under that time limit, on a new model, with the solvers' libraries loaded. The
rivals get ccm's integer program, and as much extra time as building it takes. `hill_climb` is the
baseline: repair, and then only moves that gain.

A cell has the objective, in bold if it is proved, or a dash for no answer. Every answer is checked
by `evaluate`. With --seeds, only `auto` runs, at the last limit, on so many seeds of the cases.

The local search's constants were tuned on other generated cases, but these were in view as it was
written.
"""

import argparse
import gzip
import importlib
import json
import time
from pathlib import Path

import hard_cases
from cliffs import LIBRARIES, apart
from harness import MODELS, present, print_header, print_row, with_arrays

import ccm

LIMITS = (0.03, 0.1, 0.3, 1.0)
COMPARED = (0.1, 1.0)
RIVALS = ("highs", "cpsat")
SOLVERS = ("auto", *RIVALS, "hill_climb")
LONGEST_BUILD = 5.0


def cases(folder, seed):
    found = hard_cases.generated(seed)
    found |= {name: hard_cases.public(path) for name, path in hard_cases.files(folder).items()}
    if not present(folder, ["routing-hours"]):
        return found
    common = json.loads((folder / "routing-hours.common.json").read_text())
    with gzip.open(folder / "routing-hours.jsonl.gz", "rt") as lines:
        for data in map(with_arrays, map(json.loads, lines)):
            name = f"routing-hours/{len(data['fit'])}"
            found[name] = (MODELS / "routing.ccm").read_text(), common | data
    return found


def building(case):
    began = time.perf_counter()
    try:
        ccm.parse(case[0]).compile(case[1])
    except ccm.LimitError:
        return
    yield time.perf_counter() - began, "built", None


def runs(case, solver, limits, extra=0.0):
    """The seconds on the clock, status and objective at each limit."""
    text, data = case
    point = None
    for limit in limits:
        if point is None or point[1] != "optimal":
            model, began = ccm.parse(text), time.perf_counter()
            try:
                result = model.solve(data, solver=solver, time_limit=limit + extra)
            except ccm.LimitError:
                result = ccm.Result("unknown")
            point = time.perf_counter() - began - extra, result.status, result.objective
            if result.values and not model.evaluate(data, result.values).feasible:
                raise SystemExit(f"{solver} gave an answer that is not allowed")
        yield point


def measure(case):
    built = apart(building(case), LONGEST_BUILD)
    extra = built[0][0] if built and built[0][1] == "built" else None
    points = {}
    for solver in SOLVERS:
        own = extra if solver in RIVALS else 0.0
        found = [] if own is None else apart(runs(case, solver, LIMITS, own), 30 + 8 * own)
        if found and found[0][1] == "crashed":
            raise SystemExit(f"{solver} failed")
        points[solver] = (
            found if len(found) == len(LIMITS) else [(0, "unknown", None)] * len(LIMITS)
        )
    return points


def cell(point):
    _, status, objective = point
    text = "–" if objective is None else f"{objective:,.1f}".removesuffix(".0")
    return f"**{text}**" if status == "optimal" else text


def is_level(points, at):
    """Whether `auto` has an answer, and no rival a better one. All cases are maximised."""
    own, *others = (points[solver][at][2] for solver in ("auto", *RIVALS))
    return own is not None and all(other is None or own >= other - 1e-6 for other in others)


def plot(results, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    # A case that all three prove at once would show nothing.
    shown = {
        name: points
        for name, points in results.items()
        if any(points[solver][1][1] != "optimal" for solver in ("auto", *RIVALS))
    }
    rows = -(-len(shown) // 4)
    figure = Figure(figsize=(11, 2.1 * rows), layout="constrained")
    for number, (name, points) in enumerate(shown.items(), 1):
        axes = figure.add_subplot(rows, 4, number, title=name, xscale="log", xlim=(0.02, 1.4))
        for solver, marker in zip(SOLVERS, "osx+"):
            objectives = [float("nan") if each is None else each for *_, each in points[solver]]
            axes.plot(LIMITS, objectives, marker=marker, fillstyle="none", label=solver)
        axes.set_xticks(LIMITS, [f"{limit:g}" for limit in LIMITS], minor=False)
        axes.minorticks_off()
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("time limit in seconds")
    figure.supylabel("objective")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def compare(found, path):
    places = [LIMITS.index(limit) for limit in COMPARED]
    print_header("case", *(f"`{s}`, {limit:g} s" for limit in COMPARED for s in SOLVERS))
    results = {}
    for name, case in found.items():
        results[name] = points = measure(case)
        print_row(f"`{name}`", *(cell(points[solver][at]) for at in places for solver in SOLVERS))
    for limit, at in zip(COMPARED, places):
        level = sum(is_level(points, at) for points in results.values())
        slowest = max(points["auto"][at][0] for points in results.values())
        print(
            f"\nAt {limit:g} s: at least level in {level} of {len(results)}; worst {slowest:.2f} s"
        )
    if path:
        plot(results, path)


def check_seeds(folder, names, seeds):
    print_header("seed", "answered", "proved", "slowest")
    for seed in range(seeds):
        found = cases(folder, seed)
        points = [apart(runs(found[n], "auto", LIMITS[-1:]), 30)[0] for n in names or found]
        answered = sum(objective is not None for *_, objective in points)
        proved = sum(status == "optimal" for _, status, _ in points)
        slowest = max(seconds for seconds, *_ in points)
        print_row(str(seed), f"{answered} of {len(points)}", str(proved), f"{slowest:.2f} s")


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cli.add_argument("folder", type=Path)
    cli.add_argument("names", nargs="*")
    cli.add_argument("--plot", type=Path)
    cli.add_argument("--seeds", type=int)
    args = cli.parse_args()
    for library in LIBRARIES:
        importlib.import_module(library)
    found = cases(args.folder, 0)
    if unknown := set(args.names) - found.keys():
        cli.error(f"there is no case {', '.join(sorted(unknown))}")
    if args.seeds:
        check_seeds(args.folder, args.names, args.seeds)
    else:
        compare({name: found[name] for name in args.names or found}, args.plot)


if __name__ == "__main__":
    main()
