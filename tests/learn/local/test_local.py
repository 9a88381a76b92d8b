"""Local training, gold and learned penalties."""

import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from saved.toy import BASE, BIO, SOFT, sentences, tagger, trigrams
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import ccm
import ccm.metrics
from ccm.language.check.scores import LEARNERS
from ccm.learn.gold import read_gold
from ccm.learn.local import learners
from ccm.model import context_of

TRAIN, TEST = sentences(80), sentences(20, seed=1)
NO_GOLD = [{"word": ["a"], "Tag": ["O", "B", "I"]}]
OPTIONS = {"logistic": "(C = 10)", "knn": "(k = 1)"}
CLAUSES = ["", *(name + OPTIONS.get(name, "") for name in LEARNERS)]


def accuracy(model):
    results = model.solve_many({"word": example["word"]} for example in TEST)
    return ccm.metrics.accuracy([e["tag"] for e in TEST], [r["tag"] for r in results])


@pytest.mark.parametrize("text", [tagger, trigrams])
@pytest.mark.parametrize("learner", CLAUSES)
def test_every_learner_learns_scores_and_mesos(text, learner):
    assert accuracy(ccm.parse(text(learner)).fit(TRAIN)) > 0.93


def test_the_language_and_the_docs_name_every_learner():
    assert {path.stem for path in Path(learners.__file__).parent.glob("[!_]*.py")} == set(LEARNERS)
    docs = (Path(__file__).parents[3] / "docs/reference/language.md").read_text("utf-8")
    assert [name for name in LEARNERS if f"\n| `{name}`" not in docs] == []


@pytest.mark.parametrize("estimator", [RidgeClassifier(), GaussianNB()])
def test_any_estimator_can_stand_in(estimator):
    assert accuracy(ccm.parse(tagger()).fit(TRAIN, learners={"emit": estimator})) > 0.93
    assert not hasattr(estimator, "classes_")


def test_logistic_agrees_with_scikit_learn():
    x = np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32).astype(float)
    y = x[:, 0] + x[:, 1] > 0.3
    model = ccm.parse("input x: vector var y: bool score s on y learn from x")
    trained = model.fit([{"x": row, "y": bool(label)} for row, label in zip(x, y)])
    expected = LogisticRegression().fit(x, y).predict_log_proba(x[:1])[0]
    assert trained.predict({"x": x[0]})["s"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("classes", "balanced"), [(2, False), (3, False), (3, True)])
def test_epochs_of_adagrad_approach_the_same_optimum(classes, balanced):
    random = np.random.default_rng(0)
    x = random.normal(size=(64, 3)) * (random.random((64, 3)) < 0.6)
    y = (x[:, :classes] + np.arange(classes) / 2 + random.normal(size=(64, classes))).argmax(axis=1)
    options = f"epochs = 20, C = 0.1, balanced = {str(balanced).lower()}"
    model = ccm.parse(f"input x: vector var y: 0..3 score s on y learn logistic({options}) from x")
    trained = model.fit([{"x": row, "y": int(label)} for row, label in zip(x, y)])
    exact = LogisticRegression(C=0.1, class_weight="balanced" if balanced else None).fit(x, y)
    found = np.exp([trained.predict({"x": row})["s"] for row in x[:8]])
    assert found[:, :classes] == pytest.approx(exact.predict_proba(x[:8]), abs=0.02)
    assert found[:, classes:].max() < 1e-8


@pytest.mark.parametrize("feature", ["word", "bag(word)"])
@pytest.mark.parametrize("learner", ["logistic(epochs = 2, ", "svm("])
def test_a_feature_below_min_count_is_as_good_as_unseen(learner, feature):
    examples = [{"word": word, "y": word != "a"} for word in "aabbc"]

    def scores(least):
        clause = f"learn {learner}min_count = {least}) from {feature}"
        trained = ccm.parse(f"input word: str var y: bool score s on y {clause}").fit(examples)
        return [trained.predict({"word": word})["s"][1] for word in "abcz"]

    a, b, c, unseen = scores(2)
    assert a < c == unseen < b
    assert len(set(scores(3))) == 1


def test_naive_bayes_and_counts_make_a_hidden_markov_model():
    text = BASE + "score e[i in Tokens] on tag[i] learn naive_bayes(alpha = 1) from word[i]\n"
    text += "score m on tag[i-1], tag[i] for i in Tokens where i > 0 learn"
    trained = ccm.parse(text).fit([{"word": list("aaba"), "tag": list("XXYY")}])
    tables = trained.predict({"word": ["a", "?"]})
    assert tables["Tag"] == ["X", "Y"]
    assert np.exp(tables["e"]) == pytest.approx(np.array([[3 / 5, 2 / 5], [1 / 5, 1 / 5]]))
    assert np.exp(tables["m"]) == pytest.approx(np.array([[0.5, 0.5], [0.1 / 1.2, 1.1 / 1.2]]))


def test_predictions_are_data_for_the_untrained_model():
    for text in (tagger() + SOFT, trigrams()):
        model, data = ccm.parse(text), {"word": ["ada", "king", "left"]}
        trained = model.fit(TRAIN)
        assert model.solve(data | trained.predict(data)) == trained.solve(data)


def test_members_that_are_left_out_are_null():
    best = ccm.parse(trigrams("knn(k = 1)")).fit(TRAIN).predict({"word": ["new", "york"]})["gram"]
    assert best[0][0] == [[None, "B", "I"], 1.0]


def test_a_trained_model_pickles_extends_and_yields_to_the_data():
    trained = pickle.loads(pickle.dumps(ccm.parse(tagger()).fit(TRAIN)))
    extended = trained.extend('constraint: tag[0] != "B"')
    own = {"word": ["ada"], "emit": [[0, 0, 9]]}
    assert [r["tag"] for r in trained.solve_many([own, own, {"word": ["ada"]}])] == [
        ["O"],
        ["O"],
        ["B"],
    ]
    assert extended.solve({"word": ["ada"]})["tag"] == ["O"]
    assert trained.solve({"word": []})["tag"] == []


def test_sets_that_are_read_off_keys_can_index_a_learned_score():
    trained = ccm.parse(BASE + "score s[i in Tokens] on tag[i] learn from word[i]").fit(TRAIN)
    assert trained.solve({"word": {"x": "saw", "y": "ada"}})["tag"] == {"x": "O", "y": "B"}


TOPICS = """
set Words
set Topics
input word[Words]: str
var topic[Topics]: bool
def text = bag(word[j] for j in Words)
"""
DOCUMENTS = [
    {"word": words, "topic": {"farm": "corn" in words, "bank": "loan" in words}}
    for words in (["corn"], ["loan"], ["corn", "loan"], ["rain"]) * 5
]


@pytest.mark.parametrize(
    ("table", "method"),
    [
        ("score s[t in Topics] on topic[t] learn per t from text", "local"),
        ("score s[t in Topics] on topic[t] learn per t from text", "perceptron"),
        ("meso m on (topic[t] for t in Topics) learn knn(k = 1) from text", "local"),
        ("meso m[t in Topics] on topic[t] learn svm per t from text", "ssvm"),
    ],
)
def test_multi_label_tasks_save_their_topics(table, method):
    trained = ccm.parse(TOPICS + table).fit(DOCUMENTS, {"Topics": ["farm", "bank"]}, method)
    for document in DOCUMENTS[:4]:
        assert trained.solve({"word": document["word"]})["topic"] == document["topic"]


def test_a_meso_over_a_generator_refuses_its_set_in_another_order():
    model = ccm.parse(TOPICS + "meso m on (topic[t] for t in Topics) learn from text")
    trained = model.fit(DOCUMENTS, {"Topics": ["farm", "bank"]})
    assert trained.solve(DOCUMENTS[0], {"Topics": ("farm", "bank")}).status == "optimal"
    with pytest.raises(ccm.DataError, match="`Topics` must be as in training"):
        trained.solve(DOCUMENTS[0], {"Topics": ["bank", "farm"]})


PARSER = """
input n: int
set Words = 1..n
set Nodes = 0..n
input upos[Words]: str
var head[Words]: Nodes
constraint: tree(head)
"""
ARC = "score arc[m in Words, h in Nodes where m != h] on head[m] == h learn from (upos[m], upos[h])"
TREES = [
    {"n": 3, "upos": ["D", "N", "V"], "head": [2, 3, 0]},
    {"n": 2, "upos": ["V", "N"], "head": [0, 1]},
] * 10


@pytest.mark.parametrize("method", ["local", "perceptron", "ssvm"])
def test_arc_factored_parsing_with_sampling(method):
    model = ccm.parse(PARSER + ARC + " sample if head[m] == h then 1 else 0.5")
    trained = model.fit(TREES, method=method)
    assert trained.solve({"n": 3, "upos": ["V", "D", "N"]})["head"] == [0, 3, 1]


def test_sampling_is_seeded_and_reads_the_gold():
    model = ccm.parse(BASE + 'score s on tag[i] for i in Tokens learn sample (tag[i] != "O") / 2')
    first, again, other = (model.fit(TRAIN, seed=s).predict(TEST[0])["s"] for s in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()
    assert math.exp(first[2]) < 0.01


def test_a_penalty_is_the_log_odds_of_keeping_the_rule():
    examples = [
        {"word": list("abcd"), "tag": list("BIII")},
        {"word": ["a"] * 2, "tag": ["O", None]},
    ]
    assert ccm.parse(BASE + SOFT).fit(examples).predict(TEST[0])["short"] == math.log(4 / 3)


def test_gold_that_breaks_a_rule_is_used_and_counted():
    examples = [*TRAIN, {"word": ["zip"], "tag": ["I"]}]
    with pytest.warns(ccm.CCMWarning, match=r"1 of 81 .*`bio` in 1\).*used"):
        ccm.parse(tagger()).fit(examples)


def gold_of(text, *examples):
    context = context_of(ccm.parse(text))
    gold = read_gold(context, examples)
    return gold.values(context.program.variables[0]), gold.broken


def test_hard_rules_fix_what_the_gold_leaves_open():
    tags = {"Tag": ["I", "O"], "word": list("abc")}
    examples = [tags | {"tag": t} for t in ([None, "O", None], [None, "O", "I"], None)]
    values, broken = gold_of(BASE + BIO, *examples)
    assert values == [["O", "O", "O"], ["O", "O", "I"], ["O", "O", "O"]]
    assert broken["bio"].tolist() == [0, 1, 0]


def test_gold_that_no_completion_can_mend_names_the_rule():
    text = "var x[0..1]: bool constraint a: x[0] -> x[1] constraint b: x[0] -> not x[1] "
    values, broken = gold_of(text + "constraint c: x[0] or x[1]", {"x": [True, None]})
    assert values == [[True, None]]
    assert list(broken) in (["a"], ["b"])


def test_gold_formulas_fix_some_variables_and_leave_others_latent():
    text = "set M input c[M]: int var link[i, j in M where i < j]: bool "
    text += "gold: forall i, j in M where i < j: link[i, j] -> c[i] == c[j] "
    assert gold_of(text, {"c": [1, 2, 1]})[0][0][0] == [None, False, None]
    text += "gold: exists i, j in M where i < j: link[i, j]"
    assert gold_of(text, {"c": [1, 2, 1]})[0][0][0] == [None, False, True]
    with pytest.raises(ccm.DataError, match="no assignment agrees"):
        gold_of(text, {"c": [1, 2, 3]})


def test_an_array_that_a_formula_defines_needs_no_search_for_another_value(monkeypatch):
    text = "var b[0..2]: bool var a[0..2]: bool gold: forall i in 0..2: b[i] <-> not a[i]"
    assert gold_of(text, {"a": [True, None, False]})[0] == [[False, None, True]]
    monkeypatch.delattr("ccm.learn.problems.differing")
    assert gold_of(text, {"a": [True, True, False]})[0] == [[False, False, True]]


def test_conll_heads_need_an_index_from_one(tmp_path):
    (tmp_path / "a.conll").write_text("N 2\nV 0\n")
    text = "set W input upos[W]: str var head[W]: 0..2 score s[m in W] on head[m] learn"
    with pytest.raises(ccm.DataError, match="counts words from 1, but `W` starts at 0"):
        ccm.parse(text).fit(ccm.read(tmp_path / "a.conll", "upos,head"))


@pytest.mark.parametrize(
    ("text", "examples", "options", "message"),
    [
        (BASE, TRAIN, {}, "nothing to train"),
        (tagger(), [], {}, "is empty"),
        (tagger(), TRAIN[0], {}, "iterable of instances"),
        (tagger(), [{"word": ["a"]}], {}, "nor gold values of `tag`"),
        (tagger(), NO_GOLD, {}, "`emit` has no training row"),
        (tagger(), [*TRAIN, {"word": ["a"], "tag": ["B", "O"]}], {}, "example 81: `tag` has 2"),
        (tagger(), TRAIN, {"method": "cfr"}, "did you mean `crf`"),
        (tagger(), TRAIN, {"epochs": 3}, "`local` has no option `epochs`"),
        (tagger(), TRAIN, {"method": "crf", "C": 0}, "`C` must be a finite number above 0"),
        (tagger(), NO_GOLD, {"method": "crf"}, "no gold value of `tag`"),
        (BASE + SOFT, NO_GOLD, {}, "no gold value of `tag`"),
        (tagger(), TRAIN, {"context": 1}, "no option `context`"),
        (tagger(), TRAIN, {"progress": True}, "`progress` must be a function"),
        (tagger(), TRAIN, {"learners": {"emit": KNeighborsClassifier(999)}}, "n_neighbors"),
        (tagger(), TRAIN, {"seed": -1}, "`seed` must be"),
        (tagger(), TRAIN, {"learners": {"emits": GaussianNB()}}, "did you mean `emit`"),
        (tagger(), TRAIN, {"learners": {"emit": GaussianNB}}, "must be an instance"),
        (tagger("svm(c = 1)"), TRAIN, {}, "did you mean `C`"),
        (tagger("knn(k = 0)"), TRAIN, {}, "`k` must be a whole number from 1 up"),
        (tagger("naive_bayes").replace("from", "from i / 2,"), TRAIN, {}, "no reals"),
        (BASE + "score s on tag[i] for i in Tokens learn from word[i]", TRAIN, {}, "its index"),
        (BASE + "score s on tag[0] learn sample 2", TRAIN, {}, "must be a probability"),
        (PARSER + "score s[m in Words] on head[m] learn", TREES, {}, r"on head\[m\] == h"),
    ],
)
def test_faults_are_named(text, examples, options, message):
    with pytest.raises(ccm.CCMError, match=message):
        ccm.parse(text).fit(examples, **options)
