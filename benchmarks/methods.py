"""Each inference method on a sample of each workload, as a Markdown table.

    python benchmarks/methods.py FOLDER [WORKLOAD ...] [--methods NAME ...] [--sample N]

harness.py describes FOLDER. A cell has the milliseconds of CPU for an instance, the mean gap to the
optimum over the instances that got an answer, and the share proved optimal. A dash is a refusal.
A status or bound that contradicts the stated optimum stops the run. The samples are small, so fixed
costs weigh on the quickest cells.
"""

import argparse
import json
import statistics
from pathlib import Path

import baselines
from harness import MODELS, cpu_time, present

import ccm
from ccm.inference.pipeline import METHODS

SAMPLES = {"ner": 200, "entrel": 60, "srl": 20, "citation": 4, "parse": 30, "coref": 3}
TOLERANCE = 1e-4


def sample(folder, name, size):
    rows, common = baselines.load(name, folder)
    optima = json.loads((folder / f"{name}.optima.json").read_text())
    step = max(1, len(rows) // size)
    return rows[::step][:size], common, optima[::step][:size]


def check(result, optimum):
    is_above = result.objective is not None and result.objective > optimum + TOLERANCE
    is_cut_off = result.bound is not None and result.bound < optimum - TOLERANCE
    if is_above or is_cut_off or result.status == "infeasible":
        raise SystemExit(f"instance {result.id} gave {result}, but the optimum is {optimum}")


def measure(name, method, rows, common, optima, time_limit):
    model = ccm.load(MODELS / f"{name}.ccm")

    def solve(instances):
        return list(model.solve_many(instances, common, solver=method, time_limit=time_limit))

    solve(rows[:2])
    seconds, results = cpu_time(lambda: solve(rows))
    for result, optimum in zip(results, optima, strict=True):
        check(result, optimum)
    refused = statistics.mean(result.status == "error" for result in results)
    if refused > 0.5:
        return "–"
    gaps = [max(o - r.objective, 0) for r, o in zip(results, optima) if r.objective is not None]
    proved = statistics.mean(result.status == "optimal" for result in results)
    gap = f"{round(statistics.mean(gaps), 3):.2g}" if gaps else "none"
    cell = f"{float(f'{seconds / len(rows) * 1e3:.2g}'):g} / {gap} / {proved:.0%}"
    missed = 1 - len(gaps) / len(rows)
    return cell + (f" ({missed:.0%} unanswered)" if missed else "")


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    cli.add_argument("workloads", nargs="*", default=list(SAMPLES))
    cli.add_argument("--methods", nargs="+", default=["auto", *METHODS])
    cli.add_argument("--sample", type=int, help="instances of each workload")
    cli.add_argument("--time-limit", type=float, default=30.0, help="seconds for each instance")
    args = cli.parse_args()
    names = present(args.folder, args.workloads)
    data = {n: sample(args.folder, n, args.sample or SAMPLES.get(n, 6)) for n in names}
    print("| method |", " | ".join(data), "|\n|" + " --- |" * (len(data) + 1))
    for method in args.methods:
        cells = [measure(name, method, *each, args.time_limit) for name, each in data.items()]
        print(f"| `{method}` |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
