"""Rerun every command of docs/results.md, one at a time, and keep what each prints.

    pip install '.[benchmarks]'
    python benchmarks/results.py DATA OUT [SCRIPT ...] [--workloads FOLDER] [--list]

DATA holds the corpora. The workloads are made from them in OUT/workloads, unless a folder is given.
Each command's output goes to OUT/SCRIPT.txt, and its plots to OUT. SCRIPT names those to run, as
in `speed`. A command that fails, or that misses its own target, does not stop the others; the exit
status is then 1.
"""

import argparse
import re
import shlex
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "results.md"
MAKER = "make_workloads"


def documented():
    """The arguments of each script's commands, with the workloads' maker first."""
    commands = defaultdict(list, {MAKER: []})
    text = PAGE.read_text("utf-8")
    for script, arguments in re.findall(r"(?:`|python benchmarks/)(\w+)\.py([^`\n]*)", text):
        if script != "results":
            commands[script].append(shlex.split(arguments))
    return commands


def placed(words, folders):
    for word in words:
        name, _, rest = word.partition("/")
        if name not in folders:
            yield word
        elif "*" in rest:
            yield from map(str, sorted(folders[name].glob(rest)))
        else:
            yield str(folders[name] / rest)


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cli.add_argument("data", type=Path)
    cli.add_argument("out", type=Path)
    cli.add_argument("scripts", nargs="*")
    cli.add_argument("--workloads", type=Path)
    cli.add_argument("--list", action="store_true", help="only show the commands")
    args, commands = cli.parse_intermixed_args(), documented()
    if not args.data.is_dir():
        cli.error(f"{args.data} is no folder")
    if unknown := set(args.scripts) - commands.keys():
        cli.error(f"the page has no script {', '.join(sorted(unknown))}")
    workloads = args.workloads or args.out / "workloads"
    folders = {"DATA": args.data, "OUT": args.out, "WORKLOADS": workloads}
    chosen = {name: own for name, own in commands.items() if name in (args.scripts or commands)}
    if args.workloads:
        chosen.pop(MAKER, None)
    elif not workloads.exists() and any("WORKLOADS" in c for own in chosen.values() for c in own):
        chosen = {MAKER: commands[MAKER]} | chosen
    failed = False
    for script, own in chosen.items():
        lines = [[str(HERE / f"{script}.py"), *placed(each, folders)] for each in own]
        if args.list:
            print(*(f"python {shlex.join(line)}" for line in lines), sep="\n")
        else:
            failed |= not run(lines, args.out / f"{script}.txt")
    return int(failed)


def run(lines, log):
    log.parent.mkdir(parents=True, exist_ok=True)
    statuses = []
    with log.open("w", encoding="utf-8") as file:
        for line in lines:
            print(f"$ python {shlex.join(line)}", file=file, flush=True)
            began = time.perf_counter()
            status = subprocess.call([sys.executable, *line], stdout=file, stderr=file)
            verdict = f"exit status {status}, see {log}" if status else "ok"
            print(f"{shlex.join(line)}: {verdict}, {time.perf_counter() - began:.0f} s", flush=True)
            statuses.append(status)
    return not any(statuses)


if __name__ == "__main__":
    sys.exit(main())
