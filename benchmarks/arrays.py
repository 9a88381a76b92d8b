"""`solve_arrays` beside code written for the task, as a Markdown table of milliseconds of CPU.

    pip install numba
    python benchmarks/arrays.py FOLDER

harness.py describes FOLDER. All sides start from one array of scores and end with one of answers.
"argmax" ignores the rules. A ratio over 1 means that ccm is quicker than the specialist.
"""

import numba
import numpy as np
from harness import (
    MODELS,
    Workload,
    best_times,
    command_line,
    figure,
    present,
    print_header,
    print_row,
)
from specialists import argmax_or_viterbi

import ccm


def up_and_down(scores, parents):
    """A label is on if its parent is, and its best subtree scores above 0. Parents come first."""
    gain = np.ascontiguousarray(scores.T, float)
    for label in range(len(parents) - 1, 0, -1):
        gain[parents[label]] += np.maximum(gain[label], 0)
    has = gain > 0
    for label in range(1, len(parents)):
        has[label] &= has[parents[label]]
    return has.T


def hierarchy(model):
    random = np.random.default_rng(0)
    parents = [0, *(int(random.integers(label)) for label in range(1, 3000))]
    scores = random.normal(-1, 2, (2000, 3000))
    common = {"Labels": 3000, "IsA": list(enumerate(parents))[1:]}
    return (
        lambda: model.solve_arrays({"log_odds": scores}, common=common)["has"],
        lambda: up_and_down(scores, parents),
        lambda: scores > 0,
    )


@numba.njit
def padded_viterbi(emit, lengths, first, move):
    paths, free = np.full(emit.shape[:2], -1), np.zeros(emit.shape[1])
    for row, n in enumerate(lengths):
        paths[row, :n] = argmax_or_viterbi(emit[row, :n], first, move, free)[1]
    return paths


def tagging(folder, loops_in_numba):
    workload = Workload.load(folder, "ner")
    tags, rows = workload.common["Tag"], [instance["emit"] for instance in workload.instances]
    lengths = np.array(list(map(len, rows)))
    mask = np.arange(lengths.max()) < lengths[:, None]
    emit = np.zeros((*mask.shape, len(tags)))
    emit[mask] = np.concatenate(rows)
    is_allowed = [[b[0] != "I" or a[1:] == b[1:] for b in tags] for a in ["O", *tags]]
    bio, free = np.where(is_allowed, 0.0, -np.inf), np.zeros(mask.shape[1])
    first, move, model = bio[0], bio[1:], workload.bound_model()

    def row_by_row():
        paths = np.full(mask.shape, -1)
        for row, n in enumerate(mask.sum(axis=1).tolist()):
            paths[row, :n] = argmax_or_viterbi(emit[row, :n], first, move, free)[1]
        return paths

    def at_once():
        return padded_viterbi(emit, mask.sum(axis=1), first, move)

    return (
        lambda: model.solve_arrays({"emit": emit}, {"Tokens": mask})["tag"],
        at_once if loops_in_numba else row_by_row,
        lambda: emit.argmax(axis=-1),
    )


def main():
    folder = command_line(__doc__).parse_args().folder
    cases = {
        "2,000 × 3,000 labels, `ontology`": hierarchy(ccm.load(MODELS / "ontology.ccm")),
        "The same, `taxonomy`": hierarchy(ccm.load("taxonomy")),
    }
    if present(folder, ["ner"]):
        cases["Padded `ner`, Numba for each row"] = tagging(folder, False)
        cases["Padded `ner`, Numba over the batch"] = tagging(folder, True)
    print_header("Batch", "argmax", "Specialist", "`solve_arrays`", "Ratio")
    for title, (ours, specialist, argmax) in cases.items():
        if not np.array_equal(ours(), specialist()):
            raise SystemExit(f"{title}: the answers differ")
        times = best_times([argmax, specialist, ours], 9)
        print_row(title, *(figure(1000 * time) for time in times), figure(times[1] / times[2]))


if __name__ == "__main__":
    main()
