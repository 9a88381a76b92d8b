"""What a generous time limit costs a batch, as a Markdown table.

    python benchmarks/time_limits.py FOLDER [WORKLOAD ...] [--limit SECONDS]

harness.py describes FOLDER. The cells are microseconds of CPU for an instance, the least of several
turns. The run stops unless the results with the limit equal those without.
"""

from functools import partial

from harness import (
    HEADLINE,
    Workload,
    best_times,
    command_line,
    figure,
    present,
    print_header,
    print_row,
)


def main():
    cli = command_line(__doc__, (*HEADLINE, "coref", "spans", "tracking"))
    cli.add_argument("--limit", type=float, default=0.2)
    args = cli.parse_args()
    names = present(args.folder, args.workloads)
    print_header("workload", "batch", "with a limit", "one by one", "with a limit")
    for name in names:
        workload = Workload.load(args.folder, name)
        model, instances = workload.bound_model(), workload.instances

        def batch(limit, model=model, instances=instances):
            return list(model.solve_many(instances, time_limit=limit))

        def singly(limit, model=model, instances=instances):
            return [model.solve(each, time_limit=limit) for each in instances]

        runs = [partial(run, limit) for run in (batch, singly) for limit in (None, args.limit)]
        first, *others = (run() for run in runs)
        workload.check(first)
        if any(results != first for results in others):
            raise SystemExit(f"{name}: the limit changed a result")
        print_row(name, *(figure(1e6 * s / len(instances)) for s in best_times(runs, 9, budget=3)))


if __name__ == "__main__":
    main()
