"""What the language's own names mean, for hover and completion."""

from typing import NamedTuple

from ccm.constraints import GLOBAL_CONSTRAINTS
from ccm.language import functions


class Entry(NamedTuple):
    """How a name is used, and what it does."""

    usage: str
    meaning: str


def _entries(meanings: dict[str, str]) -> dict[str, Entry]:
    """Entries by the name that their usage starts with."""
    return {usage.split("(")[0].split()[0]: Entry(usage, text) for usage, text in meanings.items()}


FUNCTIONS = _entries(
    {
        "count(f for i in S)": "How many of the formulas hold. Also `count(a, b, c)`.",
        "sum(x for i in S)": "The total of the numbers. Also `sum(a, b, c)`.",
        "min(x for i in S)": "The least of the numbers. Also `min(a, b, c)`.",
        "max(x for i in S)": "The greatest of the numbers. Also `max(a, b, c)`.",
        "alldifferent(x for i in S)": "No two values are equal. Also `alldifferent(a, b, c)`.",
        "bag(x for i in S)": "A set of features with no position.",
        "size(S)": "The number of members of a set.",
        "scheme_of(S)": "The tag scheme that a set of labels shows, such as BIO or BIOES.",
        "position(x, S)": "The place of `x` in the set, from 0. It puts labels in order.",
    }
    | {function.usage: function.meaning for function in functions.FUNCTIONS.values()}
    | {kind.signature.usage: kind.signature.meaning for kind in GLOBAL_CONSTRAINTS.values()}
)
TYPES = _entries(
    {
        "bool": "`false` or `true`.",
        "int": "An integer from the data.",
        "real": "A real number from the data.",
        "str": "A string from the data.",
        "vector": "A list of numbers from the data, for use as a feature.",
    }
)
OPTIONS = _entries(
    {
        "weight = 1": "Multiplies a score's entries or a meso's rewards.",
        "default = x": "Fills the entries that the data leaves out.",
        "domains = 1": "How many top predictions define domains: a count, or `all`.",
        "keep = {}": "Values that stay in each domain that this meso shrinks.",
        "constraints = 1": "How many top predictions earn their confidence: a count, or `all`.",
        "parts = false": "Reward contiguous runs of members; a set picks their lengths.",
        "ties = false": "The top k also takes predictions as confident as the k-th.",
        "ignore = {}": "A prediction or run made only of these values earns nothing.",
        "optional = false": "An instance may lack this meso's table, and then has no predictions.",
        'separator = " "': "What `show` puts between its pieces.",
        "along = next": "The lists of a `show` follow this array of successors.",
    }
)
LEARNERS = _entries(
    {
        "logistic": "Logistic regression.",
        "perceptron": "A perceptron.",
        "svm": "A support vector machine.",
        "naive_bayes": "Naive Bayes; its score is log P(features | value).",
        "knn": "k nearest neighbours.",
    }
)
SPECIAL_VALUES = _entries(
    {
        "learned": "From training, or from the data: a penalty under the constraint's name, and a "
        "weight under `NAME_weight`. `penalty learned or inf` is hard until then.",
        "all": "Every listed prediction.",
    }
)
WORDS = FUNCTIONS | TYPES | SPECIAL_VALUES
