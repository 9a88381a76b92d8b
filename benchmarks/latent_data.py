"""The corpora of `latent.py`, as instances of the ready models."""

import csv
import random
from functools import cache

import ccm
from ccm.data.text import decoded_lines
from ccm.tasks import cora, geoquery, transliteration

PARTS = {"train": 64, "dev": 16, "test": 20}

# The ready model's chain, with features for a discriminative learner and two of its rules.
CITATIONS = r"""
set Tokens
set Field = {author, booktitle, date, editor, institution, journal, location,
             note, pages, publisher, tech, title, volume}
input word[Tokens]: str
var field[Tokens]: Field
score first on field[0] learn
score emit[i in Tokens] on field[i] learn from lower(word[i]), shape(word[i])
score move on field[i-1], field[i] for i in Tokens where i > 0 learn
constraint start: field[0] in {author, editor}
constraint punctuation:
    forall i in Tokens where i > 0 and matches(word[i-1], "\w+"): field[i] == field[i-1]
    penalty 5
"""


@cache
def names(folder, language, part):
    """Pairs of an English name and its transliteration; no name occurs twice."""
    return transliteration.read(next(folder.glob(f"transliteration/wd_{language}_{PARTS[part]}*")))


def name_pair(source, target, **more):
    return transliteration.instance(source, target) | more


def sentence_pairs(folder, part):
    return ccm.corpora.read(folder / "mrpc", "paraphrase", part)


@cache
def aligned_sentences(folder, dev, full):
    """Training and held-out pairs, with the first stage's alignment under `to`.

    It links the most similar words, and of those alignments takes one with the most edges.
    """
    train = sentence_pairs(folder, "train")
    train, held = (train[500:], train[:500]) if dev else (train, sentence_pairs(folder, "test"))
    if not full:
        train, held = random.Random(0).sample(train, 600), random.Random(0).sample(held, 400)
    model = ccm.load("paraphrase").extend("maximize 0.001 * count(edge[e] for e in EdgePairs)")
    blank = {name: {} for name in ("words", "edges", "left_words", "right_words")} | {"bias": [0]}
    for part in train, held:
        for each, result in zip(part, model.solve_many(part, blank)):
            each["to"] = result["link"]
    return train, held


@cache
def references(folder):
    """Cora's distinct references, in a fixed random order."""
    found = {tuple(each["word"]): each for each in cora.read(folder / "citations/cora.tagged.txt")}
    return random.Random(0).sample(list(found.values()), len(found))


@cache
def questions(folder):
    """The world, and the training and test questions. A gold parse only gives the answer."""
    train, test = (ccm.corpora.read(folder / "geoquery", "geoquery", p) for p in ("train", "test"))
    numbers = {question["id"] for question in train}
    rows = csv.DictReader(
        text for _, text in decoded_lines(next(folder.glob("geoquery/EN.csv*")), "utf-8")
    )
    if lacking := geoquery.unattested((r["NL"], r["MR"]) for r in rows if r["ID"] in numbers):
        raise SystemExit(f"the lexicon has entries that no training question supports: {lacking}")
    return geoquery.Geography(folder / "geoquery" / "geobase.pl"), train, test
