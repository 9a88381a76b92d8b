"""`ccm solve` on JSON Lines beside JSON alone, in microseconds of CPU for an instance.

    python benchmarks/speed_command.py FOLDER [WORKLOAD ...] [--megabytes 50]

harness.py describes FOLDER. The instances are repeated to fill a file, which the command solves
with `--json`. Its start-up, which is a run on the first line alone, is shown apart and subtracted.
"msgspec" and "json" only parse the same lines and dump the same results, with those modules. The
ratio is the command's time over msgspec's. Needs Linux or macOS.
"""

import gzip
import itertools
import json
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from harness import Workload, best_times, command_line, figure, present, print_header, print_row

import ccm


def cpu_with_children():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(folder, name, megabytes, repeats, scratch):
    workload = Workload.load(folder, name)
    text = gzip.decompress((folder / f"{name}.jsonl.gz").read_bytes())
    copies = math.ceil(megabytes * 1e6 / len(text))
    whole, first, output = scratch / "whole.jsonl", scratch / "first.jsonl", scratch / "output"
    whole.write_bytes(text * copies)
    first.write_bytes(text[: text.index(b"\n")])

    def solve(data):
        command = [sys.executable, "-m", "ccm", "solve", workload.model_path, data, "--json"]
        command += ["--common", folder / f"{name}.common.json"]
        environment = os.environ | {"PYTHONUNBUFFERED": ""}
        with output.open("wb") as stream:
            subprocess.run(command, stdout=stream, env=environment, check=True)

    solve(whole)
    lines = output.read_bytes().splitlines()
    workload.check((ccm.Result(**json.loads(line)) for line in lines), copies)
    results = list(map(json.loads, lines[: len(workload.instances)]))

    def parse_and_dump(parse, dump):
        with whole.open("rb") as source, output.open("wb") as stream:
            for line, result in zip(source, itertools.cycle(results)):
                parse(line)
                stream.write(dump(result) + b"\n")

    runs = [
        lambda: solve(first),
        lambda: solve(whole),
        lambda: parse_and_dump(msgspec.json.decode, msgspec.json.encode),
        lambda: parse_and_dump(json.loads, lambda result: json.dumps(result).encode()),
    ]
    start, total, *others = best_times(runs, repeats, cpu_with_children)
    ours, quick, standard = (seconds / len(lines) * 1e6 for seconds in (total - start, *others))
    figures = map(figure, (start * 1e3, ours, quick, standard, ours / quick))
    print_row(name, f"{len(lines):,}", *figures)


def main():
    cli = command_line(__doc__)
    cli.add_argument("--megabytes", type=float, default=50, help="the size of the file")
    cli.add_argument("--repeats", type=int, default=3, help="the best of so many runs counts")
    args = cli.parse_args()
    names = present(args.folder, args.workloads)
    print_header("workload", "instances", "start-up, ms", "`ccm solve`", "msgspec", "json", "ratio")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            measure(args.folder, name, args.megabytes, args.repeats, Path(scratch))


if __name__ == "__main__":
    main()
