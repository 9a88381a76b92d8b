"""Generated models, solved by every exact method and by the tests' plain interpreter.

python benchmarks/differential.py FIRST_SEED COUNT [METHOD ...]

A method is a solver's name, or one of the routes that `auto` can take: core, bound, half_bound,
arrays or lp_stages. The first three count as wrong if the core declines the instance.
"""

import argparse
import math
import sys
import warnings
from collections import Counter
from pathlib import Path

import ccm

sys.path.append(str(Path(__file__).parents[1] / "tests"))

import judge
from core.routes import ROUTES
from judge import generator
from judge.generator import magnitudes

# `auto` comes after `core`, so it uses the ground template that `core` cached.
SOLVERS = ("auto", "highs", "cpsat", "scip", "cbc", "cutting_plane", "dp", "astar", "exhaustive")
EXACT = (*ROUTES, *SOLVERS)
MAY_REFUSE = ("dp",)


def verdict(model, data, method, solutions, relax):
    """`right`, `refused` or `WRONG: why`, where `solutions` are those of `judge.solutions`."""
    try:
        route = ROUTES.get(method)
        result = route(model, data) if route else model.solve(data, solver=method, relax=relax)
    except ccm.CCMError as error:
        return "refused" if method in MAY_REFUSE else f"WRONG: {error.message}"
    except Exception as error:  # A long run goes on, and names the seed.
        return f"WRONG: {error!r}"
    if not solutions:
        return "right" if result.status == "infeasible" else f"WRONG: {result.status}"
    same = [
        each.objective
        for each in solutions
        if (each.values, each.violations) == (result.values, result.violations)
    ]
    is_best = (
        same and max(abs(same[0] - x) for x in (solutions[0].objective, result.objective)) < 1e-6
    )
    is_proved = result.status == ("relaxed" if solutions[0].costs[math.inf] else "optimal")
    return "right" if is_proved and is_best else f"WRONG: {result}"


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("first", type=int)
    cli.add_argument("count", type=int)
    cli.add_argument("methods", nargs="*", default=EXACT)
    cli.add_argument("--magnitudes", action="store_true", help="models with many-digit rows")
    cli.add_argument("--relax", action="store_true", help="with more rules, and for solvers only")
    args, counts = cli.parse_args(), Counter()
    warnings.simplefilter("ignore", ccm.CCMWarning)
    for done, seed in enumerate(range(args.first, args.first + args.count), 1):
        make = generator.overconstrained if args.relax else generator.case
        text, data = (magnitudes.case if args.magnitudes else make)(seed)
        model, solutions = ccm.parse(text), judge.solutions(text, data, relax=args.relax)
        for method in args.methods:
            found = verdict(model, data, method, solutions, args.relax)
            counts[found.partition(":")[0]] += 1
            if found.startswith("WRONG"):
                print(f"seed {seed}, {method}: {found}", flush=True)
        if done % 250 == 0 or done == args.count:
            print(f"{done:,} models: {dict(counts)}", flush=True)
    sys.exit(counts["WRONG"] > 0)


if __name__ == "__main__":
    main()
