"""Compare the `knn` learner with TiMBL on CoNLL-2000 chunk trigrams, in answers and CPU time.

    python benchmarks/knn_vs_timbl.py FOLDER

FOLDER holds train.txt.gz and test.txt.gz, and `timbl` must be on the path. The features are the
words and tags in a window of seven. TiMBL is slow, so both classify an evenly spaced sample of
the test tokens, and then `knn` classifies them all. The rates leave out training.
The exit status is 1 if the answers differ or the speed-up is under 15.
"""

import argparse
import gzip
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ccm.learn.local.knn import KNN, Features

REACH = 3
TARGET_SPEED_UP = 15
PRINTED_PRECISION = 1e-5  # TiMBL prints six digits
SETTINGS = {
    "-mM -k 7 -dID -L 2": {"metric": "mvdm", "k": 7, "voting": "inverse_distance", "threshold": 2},
    "-mO -k 1": {"metric": "overlap", "k": 1, "voting": "majority"},
}


def read_windows(path: Path) -> list[tuple[str, ...]]:
    """For each token, the words and tags around it, and last its chunk trigram."""
    rows = []
    padding = [["<pad>"] * 3] * REACH
    with gzip.open(path, "rt", encoding="utf-8-sig") as file:
        sentences = file.read().strip().split("\n\n")
    for sentence in sentences:
        words, tags, chunks = zip(*padding, *map(str.split, sentence.splitlines()), *padding)
        for i in range(REACH, len(words) - REACH):
            window = slice(i - REACH, i + REACH + 1)
            rows.append((*words[window], *tags[window], "+".join(chunks[i - 1 : i + 2])))
    return rows


def encode(rows: list[tuple[str, ...]], codes: list[dict[str, int]]) -> tuple[Features, np.ndarray]:
    """The rows' features and classes, by each column's codes."""
    matrix = np.array([[known.get(v, -1) for known, v in zip(codes, row)] for row in rows])
    return Features(matrix[:, :-1]), matrix[:, -1]


def run_timbl(flags: str, train: list, test: list) -> tuple[float, list[str]]:
    """The CPU seconds of a whole run, training included, and its output lines."""
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in {"train": train, "test": test}.items():
            Path(folder, name).write_text("".join(" ".join(row) + "\n" for row in rows), "utf-8")
        command = f"timbl -f train -t test -o out -F Columns +vdb {flags}".split()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return seconds, Path(folder, "out").read_text("utf-8").splitlines()


def read_answer(line: str, classes: dict[str, int]) -> tuple[int, np.ndarray]:
    """TiMBL's class and its normalised distribution, from `… class { class votes, … }`."""
    head, _, tail = line.rpartition(" { ")
    votes = np.zeros(len(classes))
    for name, amount in map(str.split, tail.rstrip(" }").split(", ")):
        votes[classes[name]] = float(amount)
    return classes[head.split()[-1]], votes / votes.sum()


def timed(function, *arguments):
    """The CPU seconds of a call, and its result."""
    start = time.process_time()
    result = function(*arguments)
    return time.process_time() - start, result


def compare(flags: str, train: list, test: list, tokens: int) -> bool:
    """Print the figures for one setting, and say whether they meet the targets."""
    codes = [{v: code for code, v in enumerate(dict.fromkeys(column))} for column in zip(*train)]
    sample = test[:: max(1, len(test) // tokens)][:tokens]
    # TiMBL prepares its tables at the first test row, so a run on one row is the fixed cost.
    setup, _ = run_timbl(flags, train, sample[:1])
    total, lines = run_timbl(flags, train, sample)
    timbl_rate = (len(sample) - 1) / (total - setup)
    their_classes, theirs = zip(*(read_answer(line, codes[-1]) for line in lines))

    fitting, learner = timed(KNN(**SETTINGS[flags]).fit, *encode(train, codes))
    on_sample, ours = timed(learner.predict, encode(sample, codes)[0])
    features, gold = encode(test, codes)
    on_all, confidences = timed(learner.predict, features)

    ours = ours.toarray()
    winners = ours == ours.max(axis=1, keepdims=True)
    tied = winners.sum(axis=1) > 1
    agreed = winners[np.arange(len(sample)), their_classes][~tied].sum()
    # On a tie TiMBL looks one distance further, and reports those votes if they settle it.
    wider = KNN(**SETTINGS[flags] | {"k": SETTINGS[flags]["k"] + 1}).fit(*encode(train, codes))
    wider_gaps = np.abs(wider.predict(encode(sample, codes)[0]).toarray() - theirs).max(axis=1)
    gaps = np.abs(ours - theirs).max(axis=1)
    gap = np.where(tied, np.minimum(gaps, wider_gaps), gaps).max()
    rate, full_rate = len(sample) / on_sample, len(test) / on_all
    print(flags)
    print(f"  same class: {agreed} of {(~tied).sum()}, apart from {tied.sum()} ties")
    print(f"  largest difference in a confidence: {gap:.1e}")
    print(f"  training: TiMBL {setup:.1f} s with reading, knn {fitting:.1f} s")
    print(f"  tokens/s: TiMBL {timbl_rate:.1f}, knn {rate:.0f} ({rate / timbl_rate:.0f}x)")
    print(f"  all {len(test)} tokens: {on_all:.1f} s, {full_rate:.0f} tokens/s")
    print(f"  trigram accuracy: {np.mean(confidences.argmax(axis=1) == gold):.2%}", flush=True)
    same = agreed == (~tied).sum() and gap < PRINTED_PRECISION
    return same and rate >= TARGET_SPEED_UP * timbl_rate


def main() -> int:
    """Run both comparisons."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="holds train.txt.gz and test.txt.gz")
    parser.add_argument("--tokens", type=int, default=300, help="how many TiMBL classifies")
    arguments = parser.parse_args()
    paths = [arguments.folder / f"{name}.txt.gz" for name in ("train", "test")]
    if not shutil.which("timbl"):
        parser.error("`timbl` is not on the path; Debian's package has that name")
    if not all(path.is_file() for path in paths):
        parser.error(f"{arguments.folder} lacks train.txt.gz or test.txt.gz")
    if arguments.tokens < 100:
        parser.error("--tokens must be at least 100, to time TiMBL apart from its training")
    train, test = map(read_windows, paths)
    met = [compare(flags, train, test, arguments.tokens) for flags in SETTINGS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
