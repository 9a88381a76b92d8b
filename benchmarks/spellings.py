"""Other ways to write each workload, beside its specialist, as a Markdown table.

    pip install numba PyMaxflow ufal.chu-liu-edmonds
    python benchmarks/spellings.py FOLDER [WORKLOAD or WORKLOAD-SPELLING ...]

harness.py describes FOLDER, and the models are in workloads/spellings/. Times are microseconds of
CPU for one `solve` on a bound model. A ratio over 1 means that ccm is quicker than the specialist,
and the aim is a tenth or more. Each answer must be the stated optimum, and proved.

A spelling runs in a process of its own, which is stopped at a cap on its CPU time. If that comes
before the last instance, the figures are bounds, over the instances that it had started.
"""

import math
import multiprocessing
import os
import resource
import threading
import time
from collections import Counter
from dataclasses import replace

from harness import (
    HEADLINE,
    MODELS,
    OTHERS,
    Workload,
    best_times,
    command_line,
    cpu_time,
    figure,
    present,
    print_header,
    print_row,
)

import ccm

AIM = 0.1
MOST_BYTES = 4 * 2**30
PASSES = 3


def blocks_of(workload):
    """Runs of instances that are timed together. The first are short, for a slow spelling."""
    start, blocks = 0, []
    while start < len(workload.instances):
        own = slice(start, start := start + 1 + start // 4)
        blocks.append(
            replace(workload, instances=workload.instances[own], optima=workload.optima[own])
        )
    return blocks


def stop_at(seconds):
    """End the process at that CPU time. A timer's signal would make the CPU clock coarse."""
    while (left := seconds - time.process_time()) > 0:
        time.sleep(max(left / 2, 0.01))
    os._exit(0)


def run_spelling(path, blocks, cap, pipe):
    """Send each block's number, seconds and methods, or a string that says what went wrong."""
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    threading.Thread(target=stop_at, args=(time.process_time() + cap,), daemon=True).start()
    try:
        model = ccm.load(path).bind(blocks[0].common)
        for number, block in [*enumerate(blocks)] * PASSES:
            seconds, results = cpu_time(lambda block=block: list(map(model.solve, block.instances)))
            for result, optimum in zip(results, block.optima, strict=True):
                if result.status != "optimal" or abs(result.objective - optimum) > 1e-4:
                    pipe.send(f"WRONG: {result.status} {result.objective}, not {optimum}")
                    return
            pipe.send((number, seconds, [result.method for result in results]))
    except ccm.CCMError as error:
        pipe.send(f"refused: {error.message}")


def time_spelling(path, blocks, cap):
    """The least seconds of each block that it finished, what settled those, and any fault."""
    processes = multiprocessing.get_context("spawn")
    reader, writer = processes.Pipe(duplex=False)
    process = processes.Process(target=run_spelling, args=(path, blocks, cap, writer))
    process.start()
    writer.close()
    seconds, methods, fault = {}, Counter(), None
    while True:
        try:
            message = reader.recv()
        except EOFError:
            break
        if isinstance(message, str):
            fault = message
            continue
        number, spent, settled = message
        methods.update(() if number in seconds else settled)
        seconds[number] = min(spent, seconds.get(number, math.inf))
    process.join()
    if process.exitcode:
        fault = f"WRONG: the process ended with status {process.exitcode}"
    return list(seconds.values()), methods, fault


def measure(workload, paths, cap):
    """Print a row for each spelling. Gives each one's ratio, or None if its answers are wrong."""
    from specialists import SPECIALISTS  # Here, so that the other processes need not load Numba.

    specialist, blocks = SPECIALISTS[workload.task](workload.common), blocks_of(workload)
    if len(blocks) > 1:
        specialist(workload.instances[0])  # Compiles it.
    runs = [lambda block=block: list(map(specialist, block.instances)) for block in blocks]
    theirs = best_times(runs, PASSES, budget=1)
    cap = max(cap, sum(theirs))
    for path in paths:
        ours, methods, fault = time_spelling(path, blocks, cap)
        name = path.stem.partition("-")[2]
        if fault:
            print_row(workload.name, name, *"––––", fault)
            yield None if fault.startswith("WRONG") else 0
            continue
        is_capped, started = len(ours) < len(blocks), len(ours) + 1
        count = sum(len(block.instances) for block in blocks[:started])
        rival, spent = sum(theirs[:started]), cap if is_capped else sum(ours)
        print_row(
            workload.name,
            name,
            f"{methods.total():,} of {len(workload.instances):,}",
            figure(rival / count * 1e6),
            "over " * is_capped + figure(spent / count * 1e6),
            "under " * is_capped + figure(rival / spent),
            ", ".join(f"{method} {n / methods.total():.0%}" for method, n in methods.most_common()),
        )
        yield 0 if is_capped else rival / spent


def main():
    tasks = [name for name in HEADLINE + OTHERS if not name.endswith("-large")]
    cli = command_line(__doc__, tasks)
    cli.add_argument(
        "--cap", type=float, default=3, help="seconds for a spelling; at least its specialist's"
    )
    args = cli.parse_args()
    paths = {}
    for name in args.workloads:
        if not (found := sorted(MODELS.glob(f"spellings/{name}{'-*' * (name in tasks)}.ccm"))):
            cli.error(f"there is no workload or spelling {name}")
        paths.setdefault(name.partition("-")[0], []).extend(found)
    names = present(args.folder, paths)
    print_header("workload", "spelling", "solved", "specialist", "`solve`", "ratio", "settled by")
    ratios = []
    for task in names:
        ratios += measure(Workload.load(args.folder, task), paths[task], args.cap)
    reached = sum(ratio >= AIM for ratio in ratios if ratio)
    print(f"\n{reached} of {len(ratios)} solve every instance at a ratio of {AIM} or more.")
    if None in ratios:
        raise SystemExit("some answers are wrong")


if __name__ == "__main__":
    main()
