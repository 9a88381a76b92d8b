"""ccm beside CPMpy, a general modelling library, on `entrel`: microseconds of CPU for an instance.

    pip install cpmpy
    python benchmarks/rivals.py FOLDER

harness.py describes FOLDER.
"""

import argparse
import itertools
from pathlib import Path

import cpmpy
import numpy as np
from harness import Workload, best_times, figure, present, print_header, print_row

TAKES = {1: (0, 0), 2: (0, 2), 3: (2, 2), 4: (1, 2), 5: (0, 1)}
"""For each relation, the types of its two entities."""


def worth(variable, scores):
    return sum(round(score * 10_000) * (variable == k) for k, score in enumerate(scores.tolist()))


def decode(row):
    ent = [cpmpy.intvar(0, 3) for _ in row["ent_score"]]
    rel = {pair: cpmpy.intvar(0, 5) for pair in itertools.permutations(range(len(ent)), 2)}
    model = cpmpy.Model([(r == 0) | (rel[j, i] == 0) for (i, j), r in rel.items() if i < j])
    for ((i, j), r), (k, (a, b)) in itertools.product(rel.items(), TAKES.items()):
        model += (r == k).implies((ent[i] == a) & (ent[j] == b))
    relations = sum(worth(r, row["rel_score"][i][j]) for (i, j), r in rel.items())
    model.maximize(relations + sum(map(worth, ent, row["ent_score"])))
    model.solve("ortools", num_workers=1)
    return model.objective_value() / 10_000


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    if not present(folder := cli.parse_args().folder, ["entrel"]):
        return
    workload = Workload.load(folder, "entrel")
    model, rows = workload.bound_model(), workload.instances
    workload.check(map(model.solve, rows))
    if not np.allclose(list(map(decode, rows)), workload.optima, rtol=0, atol=1e-3):
        raise SystemExit("CPMpy misses an optimum")
    runs = [lambda: list(map(decode, rows)), lambda: [model.solve(row).values for row in rows]]
    theirs, ours = (seconds / len(rows) * 1e6 for seconds in best_times(runs, 3))
    print_header("CPMpy", "`solve`", "ratio")
    print_row(*map(figure, (theirs, ours, theirs / ours)))


if __name__ == "__main__":
    main()
