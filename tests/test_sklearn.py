"""The estimator inside scikit-learn's own tools."""

import pickle

import pandas as pd
import pytest
from saved.toy import sentences, tagger
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import ccm
from ccm.sklearn import Estimator

MODEL, EXAMPLES = ccm.parse(tagger()), sentences(60)
X, Y = [{"word": each["word"]} for each in EXAMPLES], [each["tag"] for each in EXAMPLES]


def test_cross_validation_agrees_with_measure():
    first = cross_val_score(Estimator(MODEL), EXAMPLES, cv=2)[0]
    report = ccm.measure(MODEL.fit(EXAMPLES[30:]), EXAMPLES[:30])
    assert first == report.metrics["tag"]["span_f1"]["constrained"] > 0.8
    predicted = cross_val_predict(Estimator(MODEL), X, Y, cv=2)
    assert ccm.metrics.span_f1(Y[:30], predicted[:30]).f1 == first


def test_a_search_over_a_learner_and_over_methods():
    grid = [
        {"learners": [{"emit": LogisticRegression()}], "learners__emit__C": [1e-9]},
        {"method": ["perceptron"], "epochs": [3]},
    ]
    search = GridSearchCV(Estimator(ccm.load("ner")), grid, cv=2, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"method": "perceptron", "epochs": 3}
    assert search.cv_results_["mean_test_score"][0] < 0.5 < search.best_score_
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert list(copy.predict(X[:3])) == [copy.model_.solve(each)["tag"] for each in X[:3]]


def test_parameters_survive_cloning_and_spare_the_caller():
    learner = LogisticRegression()
    estimator = clone(Estimator("ner", learners={"emit": learner}).set_params(learners__emit__C=5))
    assert (estimator.get_params()["learners__emit__C"], learner.C) == (5, 1)
    assert "epochs=2" in repr(Estimator("ner", method="ssvm", epochs=2))


def test_frames_and_several_variables():
    text = "input x: str  var a: bool  score s on a learn from x\n"
    frame, labels = pd.DataFrame({"x": ["p", "q"] * 4}), pd.Series([True, False] * 4)
    accuracies = cross_val_score(
        Estimator(ccm.parse(text)), frame, labels, cv=2, scoring="accuracy"
    )
    assert accuracies.tolist() == [1, 1]
    both = Estimator(ccm.parse(text + "var b: bool  constraint: a xor b"))
    both.fit(frame, [{"a": label} for label in labels])
    assert both.predict(frame[:1])[0] == {"a": True, "b": False}
    with pytest.raises(ccm.DataError, match="each of y must map a, b"):
        both.fit(frame, labels)


def test_what_a_frame_lacks_is_null():
    model = ccm.parse("input x: real = -1  var a: {p, q}  score s on a learn from x")
    frame = pd.DataFrame({"x": [1, None, 5]})
    assert Estimator(model).fit(frame, pd.Series(["p", "q", None])).predict(frame)[1] == "q"


def test_faults_are_named():
    with pytest.raises(NotFittedError):
        Estimator(MODEL).predict(X)
    with pytest.raises(ccm.DataError, match="60 instances, but y has 2"):
        Estimator(MODEL).fit(X, Y[:2])
    with pytest.raises(ccm.DataError, match="did you mean `epochs`"):
        Estimator(MODEL, method="perceptron").set_params(epoch=2).fit(X, Y)
    with pytest.raises(ccm.DataError, match="instance 2: "):
        Estimator(MODEL).fit(X, Y).predict([X[0], {"word": 5}])


def test_folds_are_stratified_for_a_model_of_one_label():
    model = ccm.parse("set Y  input word: str  var y: Y  score s on y learn from word")
    y = sorted("abc" * 6)
    X = [{"word": label} for label in y]
    for scoring in (None, "f1_macro"):
        assert cross_val_score(Estimator(model), X, y, cv=3, scoring=scoring).tolist() == [1, 1, 1]
