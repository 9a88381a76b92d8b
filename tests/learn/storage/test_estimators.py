"""Saved scikit-learn classifiers: trees as arrays, and files that have been tampered with."""

import io
import json
import zipfile

import numpy as np
import pytest
import skops.io
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import ccm

MODEL = ccm.parse("""
input x: real  input z: real  input word: str
var y: {"a", "unseen", "b", "c"}
score s on y learn from x, z, word
""")
NUMERIC = ccm.parse(
    'input x: real input z: real var y: {"a", "b", "c"} score s on y learn from x, z'
)


def examples(labels, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    return [
        {"x": k + noise * random.normal(), "z": random.random(), "word": f"w{n % 7}", "y": label}
        for n in range(15)
        for k, label in enumerate(labels)
    ]


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(max_depth=3),
        ensemble.RandomForestClassifier(5, class_weight="balanced"),
        ensemble.ExtraTreesClassifier(3, max_leaf_nodes=6),
        ensemble.BaggingClassifier(n_estimators=4, max_features=0.6),
        ensemble.AdaBoostClassifier(n_estimators=5),
        ensemble.GradientBoostingClassifier(n_estimators=4),
        ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=3),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_saved_trees_score_as_they_did(learner, labels, tmp_path):
    trained = MODEL.fit(examples(labels)[1:], learners={"s": learner})
    trained.save(tmp_path / "m.ccmz")
    unseen = examples(labels, seed=1)
    first, second = (
        np.array([model.predict(each)["s"] for each in unseen[::4]])
        for model in (trained, ccm.load(tmp_path / "m.ccmz"))
    )
    assert len(np.unique(first, axis=0)) > 1
    assert second == pytest.approx(first, abs=1e-9)


def test_boosting_with_the_exponential_loss(tmp_path):
    learner = ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=3)
    test_saved_trees_score_as_they_did(learner, "ab", tmp_path)


def tampered(learner, folder, key, change):
    """A saved model in which `change` has rewritten that member of the classifier."""
    NUMERIC.fit(examples("abc"), learners={"s": learner}).save(path := folder / "m.ccmz")
    ccm.load(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    [part] = json.loads(members["model.json"])["trained"]["tables"]["s"]["parts"]
    name = part["classifiers"][0][key]
    members[name] = change(members[name])
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    ("key", "change"),
    [
        ("children", lambda a: a + 10**8),
        ("children", np.zeros_like),
        ("children", lambda a: -a),
        ("features", lambda a: np.where(a < 0, a, 10**8)),
        ("features", np.zeros_like),
        ("thresholds", lambda a: a[1:]),
        ("roots", lambda a: a - 1),
        ("roots", lambda a: a[:0]),
        ("places", lambda a: a + 10**8),
        ("values", lambda a: a * np.nan),
        ("bias", lambda a: a[1:]),
        ("seen", lambda a: a + 1),
    ],
)
def test_tampered_trees_are_refused(key, change, tmp_path):
    def rewrite(content):
        np.save(buffer := io.BytesIO(), change(np.load(io.BytesIO(content))))
        return buffer.getvalue()

    path = tampered(ensemble.RandomForestClassifier(2), tmp_path, key, rewrite)
    with pytest.raises(ccm.ModelError, match="damaged"):
        ccm.load(path)


@pytest.mark.parametrize(
    ("learner", "attribute", "change"),
    [
        (SVC(), "_n_support", lambda a: a + np.array([10**8, -(10**8), 0], a.dtype)),
        (SVC(), "_n_support", lambda a: np.append(a, np.zeros(999, a.dtype))),
        (SVC(), "support_", lambda a: np.tile(a, 999)),
        (SVC(), "_dual_coef_", lambda a: a[:1].copy()),
        (SVC(), "_intercept_", lambda a: a[:1]),
        (SVC(), "kernel", lambda _: "precomputed"),
        (SVC(), "_compute_kernel", lambda _: np.positive),
        (KNeighborsClassifier(algorithm="brute", p=1), "_y", lambda a: a + 10**8),
        (KNeighborsClassifier(algorithm="brute", p=1), "_fit_X", lambda a: a[:2]),
    ],
)
def test_a_tampered_estimator_is_refused(learner, attribute, change, tmp_path):
    def rewrite(content):
        pipeline = skops.io.loads(content)
        setattr(pipeline[-1], attribute, change(getattr(pipeline[-1], attribute)))
        return skops.io.dumps(pipeline)

    path = tampered(make_pipeline(StandardScaler(), learner), tmp_path, "file", rewrite)
    with pytest.raises(ccm.ModelError, match=r"damaged: .*its (SVC|KNeighborsClassifier)"):
        ccm.load(path)


@pytest.mark.parametrize(
    "learner",
    [
        SVC(decision_function_shape="ovo"),
        make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")),
        GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2),
    ],
)
def test_pairs_of_classes_are_not_read_as_classes(learner):
    apart = examples("abc", noise=0.01)
    trained = NUMERIC.fit(apart, learners={"s": learner})
    assert [result["y"] for result in trained.solve_many(apart)] == [each["y"] for each in apart]
