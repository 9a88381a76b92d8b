"""Make the workloads of the speed benchmarks from the public corpora.

    python benchmarks/make_workloads.py DATA OUT [WORKLOAD ...]

DATA holds the corpora under their names in docs/reference/models.md. OUT becomes the FOLDER that
harness.py describes. The classifiers in workloads/scorers/ are trained on a corpus's training part
and score other instances, whose gold is kept. The optima are those of specialists.py, so no solver
of ccm's has a part in them. DATA/hard, if it is there, is copied for hard_cases.py.

The scores derive from the corpora, and fall under their licences.
"""

import argparse
import gzip
import json
import shutil
import warnings
from pathlib import Path

import numpy as np
from harness import MODELS, cpu_time, with_arrays
from specialists import SPECIALISTS

import ccm
from ccm.data.schemes import spans as tagged_spans

WIDTHS = 6
"""The workload `spans` has entities of up to so many tokens."""


class Scorer:
    """A workload's classifier, and its corpus."""

    def __init__(self, task, corpus):
        self.model, self.corpus = ccm.load(MODELS / "scorers" / f"{task}.ccm"), corpus

    def read(self, part, first=None):
        return list(ccm.corpora.read(self.corpus, self.model, part, first=first))

    def train(self, examples):
        self.model = ccm.corpora.train(self.model, examples)

    def tables(self, instance, *names):
        """What the classifier predicts under these names, or else what the instance has."""
        found = instance | self.model.predict(instance)
        return {name: listed(found[name]) for name in names}

    def log_odds(self, instance, name):
        """The table of a Boolean, with one number for each entry."""
        table = self.model.predict(instance)[name]
        return {name: listed(table[..., 1] - table[..., 0])}


def listed(table):
    """As JSON has it: four decimals, and null where there is no variable."""
    if not isinstance(table, np.ndarray):
        return table
    return np.where(np.isnan(table), None, table.round(4)).tolist()


def ner(scorer):
    scorer.train(scorer.read("train"))
    test = scorer.read("dev") + scorer.read("test")
    return scorer.tables(test[0], "Tag"), [scorer.tables(e, "emit", "tag") for e in test]


def chain(scorer):
    scorer.train(scorer.read("train"))
    test = scorer.read("test", 500)
    return scorer.tables(test[0], "Tag", "move"), [scorer.tables(e, "emit", "tag") for e in test]


def entrel(scorer):
    spelt = {"person": "Peop", "organization": "Org", "location": "Loc", "other": "Other"}
    spelt |= {
        "irrelevant": "NoRel",
        "kills": "Kill",
        "lives_in": "Live_In",
        "works_for": "Work_For",
    }
    spelt |= {"located_in": "Located_In", "based_in": "OrgBased_In"}
    scorer.train(scorer.read("train"))
    instances = [
        scorer.tables(e, "ent_score", "rel_score", "ent", "rel") for e in scorer.read("test")
    ]
    for each in instances:
        each["ent"] = [spelt[label] for label in each["ent"]]
        each["rel"] = [list(map(spelt.get, row)) for row in each["rel"]]
        for i, row in enumerate(each["rel_score"]):
            row[i] = None
    return {}, instances


def srl(scorer):
    """Every second predicate that has a candidate."""
    scorer.train(scorer.read("train"))
    test = [each for each in scorer.read("test") if each["first"]][::2]
    return scorer.tables(test[0], "Role"), [
        {"start": each["first"], "end": each["last"]} | scorer.tables(each, "role_score", "role")
        for each in test
    ]


def citation(scorer):
    scorer.train(scorer.read("train", 100))
    test = scorer.read("test")
    instances = [scorer.tables(each, "word", "emit", "field") for each in test]
    return scorer.tables(test[0], "first", "move"), instances


def parse(scorer):
    """Every fourth sentence."""
    scorer.train(scorer.read("train")[::8])
    return {}, [
        {"n": each["n"], "pos": each["upos"], "head": each["head"]} | scorer.log_odds(each, "arc")
        for each in scorer.read("test")[::4]
    ]


def coref(scorer, documents=30, mentions=60):
    """The first mentions of the last documents. Those before the last 30 are for training."""

    def opening(document, size):
        keys = "text", "head", "kind", "gender", "sentence"
        own = document["cluster"][:size]
        link = [[a == b if i < j else None for j, b in enumerate(own)] for i, a in enumerate(own)]
        return {key: document[key][:size] for key in keys} | {"link": link}

    every = scorer.read("all")
    scorer.train([opening(each, 60) for each in every[:-30]])
    test = [opening(each, mentions) for each in every[-documents:]]
    return {}, [scorer.log_odds(each, "pair") | {"link": each["link"]} for each in test]


def coref_large(scorer):
    return coref(scorer, documents=5, mentions=200)


def spans(scorer):
    def with_entities(sentence):
        entity = [["O"] * WIDTHS for _ in sentence["word"]]
        for span in tagged_spans(sentence["tag"]):
            if span.stop - span.start <= WIDTHS:
                entity[span.start][span.stop - span.start - 1] = span.type
        return {"word": sentence["word"], "entity": entity}

    scorer.train(list(map(with_entities, scorer.read("train", 1500))))
    test = map(with_entities, scorer.read("test", 300))
    instances = [scorer.tables(each, "span", "entity") for each in test]
    for each in instances:
        for room, row in enumerate(reversed(each["span"]), 1):
            row[room:] = [[0.0, *["-inf"] * 4]] * (WIDTHS - room)  # These pass the last token.
    return {}, instances


WORKLOADS = {
    "ner": (ner, "conll2002/esp"),
    "entrel": (entrel, "conll04"),
    "srl": (srl, "up-english-ewt"),
    "citation": (citation, "citations"),
    "parse": (parse, "ud-english-ewt"),
    "chain": (chain, "conll2000"),
    "coref": (coref, "litbank"),
    "coref-large": (coref_large, "litbank"),
    "spans": (spans, "conll2002/esp"),
}


def make(name, data, out):
    """Write the workload's files, and give its number of instances."""
    (scores, corpus), task = WORKLOADS[name], name.removesuffix("-large")
    common, instances = scores(Scorer(task, data / corpus))
    specialist = SPECIALISTS[task](with_arrays(dict(common)))
    optima = [round(float(specialist(with_arrays(dict(each)))[0]), 6) for each in instances]
    lines = "".join(json.dumps({"id": k} | each) + "\n" for k, each in enumerate(instances))
    shutil.copyfile(MODELS / f"{task}.ccm", out / f"{task}.ccm")
    (out / f"{name}.common.json").write_text(json.dumps(common) + "\n")
    (out / f"{name}.optima.json").write_text(json.dumps(optima) + "\n")
    (out / f"{name}.jsonl.gz").write_bytes(gzip.compress(lines.encode(), 6, mtime=0))
    return len(instances)


def main():
    formatter = argparse.RawDescriptionHelpFormatter
    cli = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    cli.add_argument("data", type=Path)
    cli.add_argument("out", type=Path)
    cli.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    args = cli.parse_args()
    if unknown := set(args.workloads) - WORKLOADS.keys():
        cli.error(f"no corpus makes the workload {', '.join(sorted(unknown))}")
    if not args.data.is_dir():
        cli.error(f"there is no folder {args.data}")
    warnings.filterwarnings("ignore", "a learner had not converged")  # The scorers stop early.
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.workloads:
        folder = args.data / WORKLOADS[name][1].partition("/")[0]
        if not folder.is_dir():
            print(f"{name}: skipped, since there is no {folder}")
            continue
        try:
            seconds, count = cpu_time(lambda name=name: make(name, args.data, args.out))
        except ccm.CCMError as error:
            raise SystemExit(f"{name}: {error}") from None
        print(f"{name}: {count:,} instances, in {seconds:.0f} s of CPU", flush=True)
    for path in sorted(args.data.glob("hard/*")):
        (args.out / "hard").mkdir(exist_ok=True)
        (args.out / "hard" / path.name).write_bytes(path.read_bytes())


if __name__ == "__main__":
    main()
