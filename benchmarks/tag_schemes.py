"""One corpus in each tag scheme and file form, through `ccm train` and `ccm eval`, as Markdown.

    python benchmarks/tag_schemes.py DATA [--sentences N]

DATA holds conll2002/esp.train.gz and esp.testb.gz. The baseline gives each word its most frequent
tag in training. The last line has the noise: how much span F1 varies with the test sentences. IO
joins the entities of one type that touch, in the gold too.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
from harness import print_header, print_row

import ccm
from ccm import metrics
from ccm.data import schemes

SPELLINGS = {
    "B-PER": lambda tag: tag,
    "PER-B": lambda tag: "-".join(tag.split("-")[::-1]),
    "b_per": lambda tag: tag.replace("-", "_").lower(),
}


def conll(sentences, stem):
    path = stem.with_suffix(".conll")
    rows = ("".join(f"{w} {t}\n" for w, t in zip(s["word"], s["tag"])) for s in sentences)
    path.write_text("\n".join(rows), "utf-8")
    return [path, "--columns", "word,tag"]


def json_lines(sentences, stem):
    path = stem.with_suffix(".jsonl")
    path.write_text("".join(json.dumps(sentence) + "\n" for sentence in sentences), "utf-8")
    return [path]


def integers(sentences, stem):
    """As a Hugging Face data set has them. Both files take the names that training wrote."""
    common = stem.with_name("names.json")
    if stem.name == "train":
        common.write_text(json.dumps({"Tag": sorted({t for s in sentences for t in s["tag"]})}))
    names = json.loads(common.read_text())["Tag"]
    numbered = [{**s, "tag": list(map(names.index, s["tag"]))} for s in sentences]
    return [*json_lines(numbered, stem), "--common", common]


FORMS = {"CoNLL": conll, "JSON Lines": json_lines, "JSON Lines, integers": integers}
"""Each writes the sentences beside `stem`, and gives a command's arguments for reading them."""

CASES = [
    *((scheme, "B-PER", "CoNLL") for scheme in schemes.SCHEMES),
    ("IOB1", "PER-B", "CoNLL"),
    ("BIOES", "b_per", "CoNLL"),
    *(("BIO", "B-PER", form) for form in FORMS if form != "CoNLL"),
]


def rewritten(sentences, scheme, spelling):
    return [
        {
            "word": s["word"],
            "tag": list(map(SPELLINGS[spelling], schemes.convert(s["tag"], scheme))),
        }
        for s in sentences
    ]


def run(*arguments):
    command = [sys.executable, "-m", "ccm", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def baseline(train, test):
    counts = defaultdict(Counter)
    for sentence in train:
        for word, tag in zip(sentence["word"], sentence["tag"]):
            counts[word][tag] += 1
    usual = {word: tags.most_common(1)[0][0] for word, tags in counts.items()}
    predicted = [[usual.get(word) for word in sentence["word"]] for sentence in test]
    return metrics.span_f1([sentence["tag"] for sentence in test], predicted).f1


def noise(model, test):
    """Half the width of span F1's 95% interval, by resampling the sentences."""
    counts = []
    for sentence, result in zip(test, model.solve_many(test)):
        gold, found = (set(schemes.spans(each["tag"])) for each in (sentence, result))
        counts.append((2 * len(gold & found), len(gold) + len(found)))
    right, total = np.random.default_rng(0).choice(counts, (1000, len(counts))).sum(axis=1).T
    return 1.96 * np.std(right / total)


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("data", type=Path)
    cli.add_argument("--sentences", type=int, default=3000, help="how many to train on")
    options = cli.parse_args()
    corpus = [
        list(islice(ccm.read(options.data / "conll2002" / name, "word,_,tag"), size))
        for name, size in (("esp.train.gz", options.sentences), ("esp.testb.gz", None))
    ]
    print_header("Scheme", "Spelling", "File", "Baseline", "No rule", "Span F1", "Strict F1")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scheme, spelling, form in CASES:
            train, test = (rewritten(part, scheme, spelling) for part in corpus)
            run(
                "train",
                "ner",
                "--method=local",
                *FORMS[form](train, folder / "train"),
                "-o",
                folder / "m.ccmz",
            )
            report = run("eval", folder / "m.ccmz", *FORMS[form](test, folder / "test"), "--json")
            found = json.loads(report)["metrics"]["tag"]
            scores = *found["span_f1"].values(), found["strict_span_f1"]["constrained"]
            cells = (f"{100 * score:.2f}" for score in (baseline(train, test), *scores))
            print_row(scheme, f"`{spelling}`", form, *cells)
        print(f"\nNoise: ±{100 * noise(ccm.load(folder / 'm.ccmz'), test):.1f}")


if __name__ == "__main__":
    main()
