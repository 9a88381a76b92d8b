"""`solve_many` with `jobs=2` beside `jobs=1`, in seconds on the clock.

    python benchmarks/jobs.py FOLDER [WORKLOAD ...] [--seconds 1]

harness.py describes FOLDER. Starting the workers is part of the time. Run it on an idle machine.
"""

import math
import time

from harness import Workload, best_times, command_line, figure, present, print_header, print_row


def measure(workload, seconds, repeats):
    model = workload.bound_model()

    def run(copies, jobs):
        instances = workload.instances * copies
        return lambda: sum(len(result.values) for result in model.solve_many(instances, jobs=jobs))

    [once] = best_times([run(1, 1)], 2, time.perf_counter)
    copies = math.ceil(seconds / once)
    workload.check(model.solve_many(workload.instances * copies, jobs=2), copies)
    one, two = best_times([run(copies, 1), run(copies, 2)], repeats, time.perf_counter, math.inf)
    count = len(workload.instances) * copies
    print_row(workload.name, f"{count:,}", *map(figure, (one, two, one / two)))


def main():
    cli = command_line(__doc__, ("citation", "srl"))
    cli.add_argument(
        "--seconds", type=float, default=1, help="repeat the instances to last so long"
    )
    cli.add_argument("--repeats", type=int, default=5, help="the best of so many runs counts")
    args = cli.parse_args()
    names = present(args.folder, args.workloads)
    print_header("workload", "instances", "`jobs=1`", "`jobs=2`", "speed-up")
    for name in names:
        measure(Workload.load(args.folder, name), args.seconds, args.repeats)


if __name__ == "__main__":
    main()
