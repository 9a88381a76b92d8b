"""Train the ready models on public corpora, and measure them on the test sets.

    python benchmarks/learning.py FOLDER [chunking] [dutch] [spanish] [wnut] [citations]

FOLDER holds conll2000/, conll2002/, wnut17/ and citations/, with files gzipped or not.
`--dev` measures on development data instead, and `--full` adds the slower methods: `ssvm` and
CRFsuite's L-BFGS. CRFsuite is handed the very features that ccm extracts. Its times are shown
with that extraction, which ccm's include too, and without. Times are CPU seconds, after a warm-up.
Each task starts with a trivial baseline, and `--baseline` stops after it.
The exit status is 1 if a target is missed.
"""

import argparse
import random
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import fmean

import pycrfsuite
from csi_sequences import features
from ready_models import column, usual

import ccm
from ccm import library, metrics
from ccm.data import schemes
from ccm.tasks import cora

CHUNKING_F1 = 0.937
MOST_MEGABYTES = 2000
CITATION_GAIN = 0.04
SEEDS = 5
CRFSUITE = {
    "ap": {"max_iterations": 10},
    "lbfgs": {"max_iterations": 100, "c2": 0.1},
}


def find(path):
    return path if path.exists() else path.with_name(path.name + ".gz")


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def solved(model, examples, variable):
    return [result.values.get(variable) for result in model.solve_many(examples)]


def crfsuite(algorithm, train_features, train_tags, test_features):
    """Its tags, and its seconds to train and to tag."""

    def train(path):
        options = {**CRFSUITE[algorithm], "feature.possible_transitions": True}
        trainer = pycrfsuite.Trainer(algorithm, options, verbose=False)
        for sentence, tags in zip(train_features, train_tags):
            trainer.append(sentence, tags)
        trainer.train(path)

    with tempfile.TemporaryDirectory() as folder:
        _, training = timed(train, path := f"{folder}/model")
        tagger = pycrfsuite.Tagger()
        tagger.open(path)
        tags, tagging = timed(lambda: [tagger.tag(sentence) for sentence in test_features])
    return tags, training, tagging


def compare(model, train, test, methods, algorithms, seed=0):
    """For ccm's methods and CRFsuite's algorithms: F1, invalid sequences and the two times."""
    runs = {}
    model.fit(train[:200], method="perceptron", epochs=1)  # The warm-up.
    for method in methods:
        trained, training = timed(model.fit, train, method=method, seed=seed)
        tags, tagging = timed(solved, trained, test, "tag")
        runs[f"ccm {method}"] = tags, training, tagging
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    (known, before_training), (new, before_tagging) = (
        timed(features, trained, "emit", examples) for examples in (train, test)
    )
    for each in algorithms:
        tags, training, tagging = crfsuite(each, known, column(train, "tag"), new)
        runs[f"CRFsuite {each}"] = tags, before_training + training, before_tagging + tagging
        runs[f"  {each} alone"] = tags, training, tagging
    rows = {}
    print(f"  {'':16}{'F1':>7}{'invalid':>9}{'train s':>9}{'tag s':>7}")
    for title, (tags, training, tagging) in runs.items():
        f1 = metrics.span_f1(column(test, "tag"), tags).f1
        invalid = sum(schemes.convert(each, "BIO") != each for each in tags)
        print(f"  {title:16}{100 * f1:7.2f}{invalid:9}{training:9.1f}{tagging:7.2f}")
        rows[title] = argparse.Namespace(f1=f1, invalid=invalid, train=training, tag=tagging)
    return rows, peak


def show_usual_tags(train, test, key):
    f1 = metrics.span_f1(column(test, "tag"), usual(train, test, key, "tag")).f1
    print(f"  baseline, each {key}'s usual tag: F1 {100 * f1:.2f}")


def chunking(folder, dev, effort):
    def read(name):
        return list(ccm.read(find(folder / "conll2000" / name), columns="word,pos,tag"))

    train = read("train.txt")
    train, test = (train[:-1000], train[-1000:]) if dev else (train, read("test.txt"))
    show_usual_tags(train, test, "pos")
    if effort.baseline:
        return {}
    rows, peak = compare(ccm.load("chunking"), train, test, ["perceptron"], ["ap"])
    print(f"  ccm's peak memory: {peak:.0f} MB")
    ours, theirs = rows["ccm perceptron"], rows["  ap alone"]
    return {
        "F1": ours.f1 >= CHUNKING_F1,
        "training time": ours.train <= theirs.train,
        "tagging time": ours.tag <= theirs.tag,
        "memory": peak < MOST_MEGABYTES,
    }


def entities(paths, columns, effort, more="", sentences=None):
    train, test = (list(ccm.read(find(path), columns=columns)) for path in paths)
    model, train = ccm.load("ner").extend(more), train[:sentences]
    show_usual_tags(train, test, "word")
    if effort.baseline:
        return {}
    rivals = {"perceptron": "ap", "ssvm": "lbfgs"} if effort.full else {"perceptron": "ap"}
    # CRFsuite takes no seed, but shuffles anew in each run.
    runs = [compare(model, train, test, rivals, rivals.values(), seed)[0] for seed in range(SEEDS)]
    targets = {}
    for method, algorithm in rivals.items():
        titles = f"ccm {method}", f"CRFsuite {algorithm}"
        ours, theirs = ([100 * rows[title].f1 for rows in runs] for title in titles)
        for title, f1 in zip(titles, (ours, theirs)):
            print(f"  {title}: mean F1 {fmean(f1):.2f} ({min(f1):.2f}-{max(f1):.2f})")
        targets[f"F1 of {method}"] = fmean(ours) >= fmean(theirs)
        targets[f"{method} valid"] = not any(rows[titles[0]].invalid for rows in runs)
    return targets


def dutch(folder, dev, effort):
    names = "ned.train", "ned.testa" if dev else "ned.testb"
    return entities([folder / "conll2002" / name for name in names], "word,_,tag", effort)


def spanish(folder, dev, effort):
    """With little data, and with learned transitions as CRFsuite has them."""
    paths = [folder / "conll2002" / n for n in ("esp.train", "esp.testa" if dev else "esp.testb")]
    moves = "score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn"
    return entities(paths, "word,_,tag", effort, moves, 3000)


def wnut(folder, dev, effort):
    names = "wnut17train.conll", "emerging.dev.conll" if dev else "emerging.test.annotated"
    return entities([folder / "wnut17" / name for name in names], "word,tag", effort)


def citations(folder, dev, effort):
    """Where hard rules leave no answer, the HMM's own stands in."""
    tagged = cora.read(folder / "citations" / "cora.tagged.txt")
    examples = list({tuple(example["word"]): example for example in tagged}.values())
    orders = [random.Random(seed).sample(examples, len(examples)) for seed in range(SEEDS)]
    splits = [(mixed[:300], mixed[300:-100] if dev else mixed[-100:]) for mixed in orders]
    trivial = fmean(
        metrics.accuracy(column(test, "field"), usual(train, test, "word", "field"))
        for train, test in splits
    )
    print(f"  baseline, each word's usual field: {100 * trivial:.2f}")
    if effort.baseline:
        return {}
    text = library.model_path("citations").read_text("utf-8")
    models = {
        "no rules": ccm.parse(text[: text.index("\nconstraint ")]),
        "hard": ccm.parse(text.replace("penalty learned", "")),
        "learned penalties": ccm.load("citations"),
    }
    found, infeasible = {title: [] for title in models}, 0
    for train, test in splits:
        answers = {title: solved(m.fit(train), test, "field") for title, m in models.items()}
        infeasible += answers["hard"].count(None)
        for title, own in answers.items():
            filled = [fields or plain for fields, plain in zip(own, answers["no rules"])]
            found[title].append(metrics.accuracy(column(test, "field"), filled))
    for title, each in found.items():
        print(f"  {title:18}{100 * fmean(each):6.2f} ({100 * min(each):.2f}-{100 * max(each):.2f})")
    print(f"  citations with no answer under hard rules: {infeasible}")
    return {"gain": fmean(found["learned penalties"]) - fmean(found["no rules"]) >= CITATION_GAIN}


def main():
    tasks = {task.__name__: task for task in (chunking, dutch, spanish, wnut, citations)}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", help=", ".join(tasks))
    parser.add_argument("--dev", action="store_true")
    effort = parser.add_mutually_exclusive_group()
    effort.add_argument("--full", action="store_true")
    effort.add_argument("--baseline", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.tasks) - tasks.keys():
        parser.error(f"no such task: {', '.join(sorted(unknown))}")
    warnings.filterwarnings("ignore", "the gold of", ccm.CCMWarning)
    missed = []
    # Chunking goes first, since the peak memory is that of the whole process.
    for name in [name for name in tasks if name in (arguments.tasks or tasks)]:
        print(name)
        targets = tasks[name](arguments.folder, arguments.dev, arguments)
        missed += [f"{name}: {target}" for target, is_met in targets.items() if not is_met]
    if not arguments.baseline:
        print("missed: " + "; ".join(missed) if missed else "all targets met")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
