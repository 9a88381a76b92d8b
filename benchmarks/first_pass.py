"""The first pass over each workload in a new process, in milliseconds on the clock.

    python benchmarks/first_pass.py FOLDER [WORKLOAD ...]

harness.py describes FOLDER. Each process starts with an empty cache folder, as after a new install,
and makes one `solve` call for each instance. Calls are numbered from 1. The call that loads HiGHS
is shown apart, and is left out of "slowest call".
"""

import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from harness import Workload, command_line, figure, present, print_header, print_row

import ccm


def timed(call, *arguments):
    began = time.perf_counter()
    result = call(*arguments)
    return (time.perf_counter() - began) * 1e3, result


def first_pass(folder, name):
    workload = Workload.load(folder, name)
    loading, model = timed(ccm.load, workload.model_path)
    binding, model = timed(model.bind, workload.common)
    calls, results = {}, []
    highs = "before the first call" if "highspy" in sys.modules else None
    for number, instance in enumerate(workload.instances, 1):
        milliseconds, result = timed(model.solve, instance)
        results.append(result)
        if highs is None and "highspy" in sys.modules:
            highs = f"{figure(milliseconds)} (call {number})"
        else:
            calls[number] = milliseconds
    workload.check(results)
    slowest = max(calls, key=calls.get, default=None)
    median = figure(statistics.median(calls.values())) if calls else "–"
    worst = f"{figure(calls[slowest])} (call {slowest})" if calls else "–"
    return figure(loading), figure(binding), median, worst, highs or "none"


def main():
    args = command_line(__doc__).parse_args()
    names = present(args.folder, args.workloads)
    print_header("workload", "`load`", "`bind`", "median call", "slowest call", "loads HiGHS")
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["XDG_CACHE_HOME"] = cache
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                print_row(name, *process.submit(first_pass, args.folder, name).result())


if __name__ == "__main__":
    main()
