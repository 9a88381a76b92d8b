"""What the benchmarks of speed share: the workloads, the check of their answers, and timing.

A FOLDER of data holds, for each workload, NAME.jsonl.gz with the instances, NAME.common.json with
what they share, and NAME.optima.json with their optimal objectives. The models are in workloads/.
make_workloads.py makes such a folder from the public corpora.
"""

import argparse
import gzip
import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import ccm

MODELS = Path(__file__).parent / "workloads"
HEADLINE = ("ner", "entrel", "srl", "citation", "parse", "chain")
OTHERS = ("coref", "coref-large", "spans", "tracking", "ontology", "routing", "matching", "dedupe")
SCORES = {
    *("emit", "move", "first", "ent_score", "rel_score", "role_score", "arc"),
    *("pair", "span", "overlap", "log_odds", "fit"),
}


@dataclass
class Workload:
    """The instances have their scores as NumPy arrays, as a classifier gives them."""

    name: str
    instances: list
    common: dict
    optima: list

    @classmethod
    def load(cls, folder, name):
        with gzip.open(folder / f"{name}.jsonl.gz", "rt") as lines:
            instances = [with_arrays(json.loads(line)) for line in lines]
        common = with_arrays(json.loads((folder / f"{name}.common.json").read_text()))
        optima = json.loads((folder / f"{name}.optima.json").read_text())
        return cls(name, instances, common, optima)

    @property
    def task(self):
        return self.name.removesuffix("-large")

    @property
    def model_path(self):
        return MODELS / f"{self.task}.ccm"

    def bound_model(self):
        return ccm.load(self.model_path).bind(self.common)

    def check(self, results, copies=1):
        """Stop the benchmark unless each result is the stated optimum, and proved."""
        for number, (result, optimum) in enumerate(zip(results, self.optima * copies, strict=True)):
            if result.status != "optimal" or abs(result.objective - optimum) > 1e-4:
                raise SystemExit(f"{self.name}: instance {number} gave {result}, not {optimum}")


def present(folder, names):
    """The workloads that the folder has. Each of the others gets a line, on standard error."""
    if not folder.is_dir():
        raise SystemExit(f"there is no folder {folder}; make_workloads.py makes one")
    found = [name for name in names if (folder / f"{name}.jsonl.gz").is_file()]
    for name in names:
        if name not in found:
            print(f"{name}: skipped, since {folder} lacks it", file=sys.stderr)
    return found


def with_arrays(data):
    """A null, which stands where the model has no variable, becomes 0."""
    if "rel_score" in data:
        data["rel_score"] = [[cell or [0] * 6 for cell in row] for row in data["rel_score"]]
    tables = {key: np.array(data[key], float) for key in data.keys() & SCORES}
    return data | {key: np.where(np.isnan(table), 0, table) for key, table in tables.items()}


def command_line(description, workloads=HEADLINE):
    """A parser for FOLDER and the names of workloads."""
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=description, formatter_class=formatter)
    cli.add_argument("folder", type=Path)
    cli.add_argument("workloads", nargs="*", default=workloads)
    return cli


def cpu_time(work):
    """The seconds of CPU that the call took, and what it gave."""
    began = time.process_time()
    result = work()
    return time.process_time() - began, result


def best_times(runs, repeats, clock=time.process_time, budget=20.0):
    """Each run's least time. They take turns, so that a slow spell of the machine falls on all.

    No round starts once `budget` seconds are spent.
    """
    rounds = []
    while len(rounds) < repeats and sum(map(sum, rounds)) < budget:
        rounds.append([])
        for run in runs:
            began = clock()
            run()
            rounds[-1].append(clock() - began)
    return [min(times) for times in zip(*rounds)]


def figure(number):
    """The number to three significant digits, with no exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else np.format_float_positional(rounded, trim="-")


def print_header(*titles):
    """Start a Markdown table."""
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
