"""Other spellings of easy problems, and public hard instances, as a Markdown table.

    python benchmarks/cliffs.py FOLDER [NAME ...] [--rivals highs cpsat toulbar2] [--cap SECONDS]

hard_cases.py and combinatorial.py give the cases. The public files are in FOLDER/hard.

A cell has the milliseconds of CPU for a proof, or else the status at the cap. `again` repeats the
call on the same model, whose rules are then ground already. toulbar2 (`pip install pytoulbar2`)
reads the UAI and WCSP files itself, and its time leaves that out. Each solver gets a process of its
own. Proofs that disagree stop the run.
"""

import argparse
import importlib
import multiprocessing
from pathlib import Path

import combinatorial
import hard_cases
import numpy as np
from harness import cpu_time, figure, print_header, print_row

import ccm

PROVED = ("optimal", "infeasible")
RIVALS = ("highs", "cpsat", "toulbar2")
LIBRARIES = ("highspy", "ccm.ilp.solvers.cpsat")


def run_ccm(case, solver, cap):
    """The seconds, status and objective of each call."""
    text, data = case
    model = ccm.parse(text)
    for _ in range(2 if solver == "auto" else 1):
        try:
            seconds, result = cpu_time(lambda: model.solve(data, solver=solver, time_limit=cap))
        except ccm.CCMError:
            yield 0, "refused", None
            return
        yield seconds, result.status, np.inf if result.objective is None else result.objective
        if result.status not in PROVED or seconds > 1:
            return


def run_toulbar2(path, cap):
    if path is None or not {".uai", ".wcsp"} & set(path.suffixes):
        return
    network = importlib.import_module("pytoulbar2").CFN()
    network.Read(str(path))
    seconds, found = cpu_time(lambda: network.Solve(timeLimit=max(round(cap), 1)))
    is_proved = found and network.GetDDualBound() >= found[1]
    yield seconds, "optimal" if is_proved else "feasible" if found else "unknown", None


def apart(calls, patience):
    """What the generator gives in a child process. toulbar2 solves only once in a process."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(list(calls)))
    child.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(patience) else [(0, "overran", None)]
    except EOFError:
        return [(0, "crashed", None)]
    finally:
        child.kill()
        child.join()


def cells(calls, count):
    texts = [figure(1e3 * spent) if status in PROVED else status for spent, status, _ in calls]
    return texts + ["–"] * (count - len(texts))


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cli.add_argument("folder", type=Path)
    cli.add_argument("names", nargs="*")
    cli.add_argument("--rivals", nargs="*", choices=RIVALS, default=RIVALS)
    cli.add_argument("--cap", type=float, default=1.0, help="seconds for each call")
    cli.add_argument("--seed", type=int, default=0, help="of the generated cases")
    args = cli.parse_args()
    for library in LIBRARIES:
        importlib.import_module(library)
    cases = hard_cases.generated(args.seed) | combinatorial.generated(args.seed)
    files = hard_cases.files(args.folder)
    if unknown := set(args.names) - cases.keys() - files.keys():
        cli.error(f"there is no case {', '.join(sorted(unknown))}")
    print_header("case", "`auto`", "again", *args.rivals)
    for name in args.names or [*cases, *files]:
        case = cases.get(name) or hard_cases.public(files[name])
        row, optima = [], []
        for solver in ("auto", *args.rivals):
            if solver == "toulbar2":
                pending = run_toulbar2(files.get(name), args.cap)
            else:
                pending = run_ccm(case, solver, args.cap)
            calls = apart(pending, 4 * args.cap + 10)
            row += cells(calls, 2 if solver == "auto" else 1)
            if solver != "toulbar2":
                optima += [best for _, status, best in calls if status in PROVED]
        if not np.allclose(optima, optima[:1], rtol=0, atol=1e-4):
            raise SystemExit(f"{name}: the proved optima differ: {optima}")
        print_row(f"`{name}`", *row)


if __name__ == "__main__":
    main()
