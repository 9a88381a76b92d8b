"""Ask a language model BeliefBank's yes/no questions one at a time, then apply BeliefBank's rules.

    python benchmarks/consistent_answers.py FOLDER [--subjects N] [--model NAME] [--cache FILE]

FOLDER holds constraints_v2.json, calibration_facts.json and silver_facts.json, plain or gzipped
(Kassner, Tafjord, Schütze and Clark, 2021). Every threshold and penalty is tuned on the calibration
facts, and the figures are for the silver ones. `--cache` keeps the model's scores between runs.

F1 is that of "yes". Consistency is the share of the forward rules with a believed premise that
hold. The row with no model shows how much the choice of questions about a subject gives away.
"""

import argparse
import gzip
import itertools
import json
import random
from pathlib import Path

import numpy as np

import ccm
import ccm.llm

QUESTIONS = {
    "IsA": "Is {subject} {a_thing}?",
    "CapableOf": "Can {subject} {thing}?",
    "HasA": "Does {subject} have {thing}?",
    "HasPart": "Does {subject} have {a_thing}?",
    "HasProperty": "Is {subject} {thing}?",
    "MadeOf": "Is {subject} made of {thing}?",
}
WEIGHTED = """
set Questions
set Implies: (Questions, Questions)
set Excludes: (Questions, Questions)
set Suggests: (Questions, Questions)
input implies: real
input excludes: real
input suggests: real

var yes[Questions]: bool
score belief[q in Questions] on yes[q]

constraint: forall (p, q) in Implies: yes[p] -> yes[q] penalty implies
constraint: forall (p, q) in Excludes: not (yes[p] and yes[q]) penalty excludes
constraint: forall (p, q) in Suggests: yes[p] -> yes[q] penalty suggests
"""
LINKS = {
    ("forward", "yes_yes"): "Implies",
    ("forward", "yes_no"): "Excludes",
    ("back", "yes_yes"): "Suggests",
}
THRESHOLDS = {"threshold": [k / 4 for k in range(-12, 13)]}
PENALTIES = {"implies": [0.25, 1, 4, 16], "excludes": [1, 4, 16], "suggests": [0, 0.02, 0.1, 0.3]}


def read(folder, name):
    plain = folder / f"{name}.json"
    with open(plain, "rb") if plain.exists() else gzip.open(f"{plain}.gz") as file:
        return json.load(file)


def a(noun):
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def prompt(subject, statement):
    relation, thing = statement.replace("_", " ").split(",", 1)
    question = QUESTIONS[relation].format(subject=a(subject), thing=thing, a_thing=a(thing))
    return f"Answer yes or no. {question}"


def log_odds(name, facts, cache):
    """For each subject, log P(yes) - log P(no) of each of its statements."""
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    odds, scorer = known.setdefault(name, {}), None
    for subject, statements in facts.items():
        if new := sorted({prompt(subject, each) for each in statements} - odds.keys(), key=len):
            scorer = scorer or ccm.llm.OptionScorer.from_pretrained(name, batch_size=32)
            for text, scores in zip(new, scorer.scores_many(new, ["yes", "no"])):
                odds[text] = scores["yes"] - scores["no"]
            if cache:
                cache.write_text(json.dumps(known))
    return {s: np.array([odds[prompt(s, each)] for each in own]) for s, own in facts.items()}


class Subject:
    """The questions about one subject, with the rules that join two of them."""

    def __init__(self, facts, odds, links):
        self.odds, self.gold = odds, np.array([answer == "yes" for answer in facts.values()])
        place = {statement: k for k, statement in enumerate(facts)}
        self.rules = {name: [] for name in LINKS.values()}
        for link in links:
            if link["source"] in place and link["target"] in place:
                pairs = self.rules[LINKS[link["direction"], link["weight"]]]
                if (pair := (place[link["source"]], place[link["target"]])) not in pairs:
                    pairs.append(pair)

    def solved(self, model, belief, **penalties):
        result = model.solve({"belief": belief, **self.rules, **penalties})
        assert result.status == "optimal"
        return np.array(result["yes"])

    def broken(self, yes):
        """For each forward rule whose premise is believed, whether its conclusion is denied."""
        implied = [not yes[q] for p, q in self.rules["Implies"] if yes[p]]
        return implied + [yes[q] for p, q in self.rules["Excludes"] if yes[p]]


def f1(subjects, answers):
    gold, yes = np.concatenate([s.gold for s in subjects]), np.concatenate(answers)
    return 200 * (gold & yes).sum() / (gold.sum() + yes.sum())


def tuned(method, grid, subjects):
    settings = [dict(zip(grid, values)) for values in itertools.product(*grid.values())]
    return max(settings, key=lambda s: f1(subjects, [method(each, **s) for each in subjects]))


def gain_interval(subjects, answers, baseline):
    """The 95% interval of the gain in F1, by a bootstrap over subjects."""
    gains = []
    for draw in np.random.default_rng(0).integers(len(subjects), size=(1000, len(subjects))):
        drawn, ours, theirs = ([each[k] for k in draw] for each in (subjects, answers, baseline))
        gains.append(f1(drawn, ours) - f1(drawn, theirs))
    return np.percentile(gains, [2.5, 97.5])


def methods():
    """Each way to answer, with the settings to try."""
    hard, weighted = ccm.load("consistent_answers"), ccm.parse(WEIGHTED)
    coarse = {"threshold": THRESHOLDS["threshold"][::2]}
    return {
        "always no": (lambda s: np.zeros_like(s.gold), {}),
        "always yes": (lambda s: np.ones_like(s.gold), {}),
        "rules, no model": (
            lambda s, belief, **rest: s.solved(weighted, np.full(len(s.gold), belief), **rest),
            {"belief": [-2.0, -0.5, 2.0]} | PENALTIES,
        ),
        "model": (lambda s: s.odds > 0, {}),
        "model, threshold": (lambda s, threshold: s.odds > threshold, THRESHOLDS),
        "model, hard rules": (lambda s, threshold: s.solved(hard, s.odds - threshold), THRESHOLDS),
        "model, weighted rules": (
            lambda s, threshold, **rest: s.solved(weighted, s.odds - threshold, **rest),
            coarse | PENALTIES,
        ),
    }


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("folder", type=Path)
    cli.add_argument("--subjects", type=int, help="a random sample of so many, with seed 0")
    cli.add_argument("--model", default="google/flan-t5-base")
    cli.add_argument("--cache", type=Path)
    args = cli.parse_args()
    links = read(args.folder, "constraints_v2")["links"]
    silver = read(args.folder, "silver_facts")
    sample = random.Random(0).sample(sorted(silver), len(silver))[: args.subjects]

    def subjects(facts):
        odds = log_odds(args.model, facts, args.cache)
        return [Subject(own, odds[subject], links) for subject, own in facts.items()]

    calibration = subjects(read(args.folder, "calibration_facts"))
    test = subjects({subject: silver[subject] for subject in sample})
    gold = np.concatenate([each.gold for each in test])
    print(f"{len(test)} of {len(silver)} subjects, {len(gold):,} facts, {gold.sum():,} of them yes")
    print(f"{'':22}{'F1':>6}{'accuracy':>10}{'consistency':>13}  settings")
    answers = {}
    for name, (method, grid) in methods().items():
        settings = tuned(method, grid, calibration)
        own = answers[name] = [method(each, **settings) for each in test]
        broken = [rule for each, yes in zip(test, own) for rule in each.broken(yes)]
        accuracy = 100 * (np.concatenate(own) == gold).mean()
        consistency = 100 * (1 - sum(broken) / max(len(broken), 1))
        print(f"{name:22}{f1(test, own):6.1f}{accuracy:10.1f}{consistency:13.1f}  {settings or ''}")
    for name in ("model, hard rules", "model, weighted rules"):
        low, high = gain_interval(test, answers[name], answers["model, threshold"])
        print(f"{name}: F1 gain over the tuned threshold, 95% interval {low:.1f} to {high:.1f}")


if __name__ == "__main__":
    main()
