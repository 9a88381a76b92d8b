"""A toy tagging task for the tests of learning. Run it to write any saved model that is missing."""

import random
from pathlib import Path

import ccm
import ccm.corpora

FOLDER = Path(__file__).parent
BASE = """
set Tokens
set Tag
input word[Tokens]: str
var tag[Tokens]: Tag outside "O"
"""
BIO = 'constraint bio: forall i in Tokens: tag[i] == "I" -> tag[i-1] != "O"\n'
MOVE = "score move on tag[i-1], tag[i] for i in Tokens where i > 0 learn\n"
SOFT = 'constraint short: forall i in Tokens: tag[i] == "I" -> tag[i-1] != "I" penalty learned\n'
FEATURES = "from word[i], (word[i-1], word[i]), bag(word[j] for j in i-1..i-1)\n"
TUNED = """input bonus: real = 0
maximize bonus * count(tag[i] == "B" for i in Tokens)
# /// recipe
# tuned = {bonus = 100}
# ///
"""
PHRASES = [
    (["ada"], "B"),
    (["ada", "king"], "BI"),
    (["new", "york"], "BI"),
    (["the", "king"], "OO"),
    (["saw"], "O"),
    (["left"], "O"),
]


def tagger(learner=""):
    return f"{BASE}score emit[i in Tokens] on tag[i] learn {learner} {FEATURES}{MOVE}{BIO}"


def trigrams(learner=""):
    meso = "meso gram[i in Tokens] on tag[i-1], tag[i], tag[i+1] with parts = true"
    return f"{BASE}{meso} learn {learner} from [word[i+k] for k in -1..1]\n"


def sentences(count, seed=0):
    chance, made = random.Random(seed), []
    for _ in range(count):
        phrases = chance.choices(PHRASES, k=chance.randint(1, 4))
        words = [word for phrase, _ in phrases for word in phrase]
        made.append({"word": words, "tag": [tag for _, tags in phrases for tag in tags]})
    return made


def kinds():
    """For each saved model, its text and how it is fitted."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.naive_bayes import BernoulliNB

    return {
        "linear": (tagger() + SOFT, {}),
        "structured": (tagger() + SOFT, {"method": "perceptron"}),
        "knn": (trigrams("knn(k = 1)"), {}),
        "estimator": (tagger(), {"learners": {"emit": BernoulliNB(alpha=0.1)}}),
        "trees": (tagger(), {"learners": {"emit": RandomForestClassifier(4)}}),
        "weights": (tagger().replace("tag[i] learn", "tag[i] with weight = learned learn"), {}),
    }


if __name__ == "__main__":
    for name, (text, options) in kinds().items():
        if not (path := FOLDER / f"{name}-1.ccmz").exists():
            ccm.parse(text).fit(sentences(60), **options).save(path)
    if not (path := FOLDER / "tuned-2.ccmz").exists():
        ccm.corpora.train(ccm.parse(tagger() + TUNED), sentences(60)).save(path)
