"""Learning from unlabelled instances and from partial labels."""

import itertools
import json
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.ground.build import ground
from ccm.learn import problems
from ccm.learn.semisupervised.projection import Projection
from ccm.learn.structured import losses
from ccm.learn.structured.minibatches import Parameters, make_batches
from ccm.learn.task import Task, gather_statistics
from ccm.model import context_of

CHAIN = """
set T
set L = {a, b, c}
var y[T]: L outside none
score emit[i in T] on y[i]
score move on y[i-1], y[i] for i in T where i > 0
"""
STATES = list(itertools.product("abc", repeat=4))


def runs(y, label):
    return sum(key == label for key, _ in itertools.groupby(y))


# Each rule, with the sums that must be at most 0 in expectation.
RULES = {
    "count(y[i] == b for i in T) <= 1": lambda y: [y.count("b") - 1],
    "count(y[i] == a for i in T) > 2": lambda y: [3 - y.count("a")],
    "count(y[i] == b for i in T) == 2": lambda y: [y.count("b") - 2, 2 - y.count("b")],
    "(exists i in T: y[i] == a) and (y[0] != a -> y[3] == a)": lambda y: [
        1 - y.count("a"),
        (y[0] != "a") - (y[3] == "a"),
    ],
    "forall l in L: count(y[i] == l and y[i-1] != l for i in T) <= 1": lambda y: [
        runs(y, label) - 1 for label in "abc"
    ],
    "2 * count(y[i] == a for i in T) <= count(y[i] == b for i in T) / 2": lambda y: [
        2 * y.count("a") - y.count("b") / 2
    ],
}


def chain_data(seed):
    random = np.random.default_rng(seed)
    data = {"T": 4, "emit": random.normal(size=(4, 3)), "move": random.normal(size=(3, 3))}
    paths = np.array([["abc".index(label) for label in y] for y in STATES])
    emitted = data["emit"][np.arange(4), paths].sum(axis=1)
    return data, emitted + data["move"][paths[:, :-1], paths[:, 1:]].sum(axis=1)


def projected(rule, instances, temperature=1.0):
    problem = ground(context_of(ccm.parse(f"{CHAIN}constraint: {rule}")), instances)
    rules = problem.changed(lambda b: b if b.origin.kind == "constraint" else None)
    found = Projection(rules, temperature)(problems.unconstrained(problem), [], 200)
    is_inside = ~problem.domains.is_outside.repeat(problem.domains.size)
    return found.options[is_inside].reshape(len(instances), 4, 3)


def marginals(q):
    return np.einsum("s,sil->il", q, np.array(STATES)[:, :, None] == np.array(list("abc")))


def direct(scores, excess, penalty=None):
    """Minimises the divergence over all 81 probabilities, and a slack for each inequality."""
    log_p, size = scores - logsumexp(scores), len(STATES)
    costs = np.full(excess.shape[1], penalty or 10)  # No price here comes near 10.

    def objective(x):
        logs = np.log(x[:size]) - log_p
        return x[:size] @ logs + costs @ x[size:], np.append(logs + 1, costs)

    rows = np.hstack([-excess.T, np.eye(len(costs))])
    total = np.append(np.ones(size), 0 * costs)
    solved = minimize(
        objective,
        total / size,
        jac=True,
        method="SLSQP",
        bounds=[(1e-12, 1)] * size + [(0, None)] * len(costs),
        constraints=[
            {"type": "eq", "fun": lambda x: total @ x - 1, "jac": lambda _: total},
            {"type": "ineq", "fun": lambda x: rows @ x, "jac": lambda _: rows},
        ],
        options={"ftol": 1e-9, "maxiter": 500},
    )
    return marginals(solved.x[:size])


@pytest.mark.parametrize(
    ("rule", "penalty", "temperature"),
    [*((rule, None, 1) for rule in RULES), (list(RULES)[1], 0.4, 1), (list(RULES)[4], 0.3, 0.7)],
)
def test_the_projection_matches_a_direct_solution(rule, penalty, temperature):
    instances, scores = zip(chain_data(0), chain_data(1))
    found = projected(rule + (f" penalty {penalty}" if penalty else ""), instances, temperature)
    excess = np.array([RULES[rule](y) for y in STATES], float)
    for own, each in zip(found, scores):
        expected = direct(each / temperature, excess, penalty and penalty / temperature)
        assert own == pytest.approx(expected, abs=3e-3)
    assert found[0] != pytest.approx(marginals(softmax(scores[0] / temperature)), abs=0.01)


def test_a_rule_with_no_linear_form_holds_in_every_answer():
    data, scores = chain_data(2)
    allowed = [y[0] != y[3] and y[1] == "b" for y in STATES]
    expected = marginals(softmax(np.where(allowed, scores, -math.inf)))
    assert projected("y[0] != y[3] and y[1] == b", [data])[0] == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["tree(head)", "alldifferent(head[m] for m in W)"])
def test_prices_work_beside_rules_that_elimination_cannot_take(rule):
    text = f"""
        set W = 1..5
        var head[W]: 0..5
        score arc[m in W] on head[m]
        constraint: {rule}
        constraint: count(head[m] == 0 or head[m] == 1 for m in W) <= 1
    """
    arcs = np.random.default_rng(0).normal(size=(5, 6)) + 2 * np.eye(6)[0]
    problem = ground(context_of(ccm.parse(text)), [{"arc": arcs}])
    rules = problem.changed(lambda b: b if b.origin.kind == "constraint" else None)
    found = Projection(rules)(problems.unconstrained(problem), [], 30)
    assert found.options[:30].reshape(5, 6)[:, :2].sum() == pytest.approx(1, abs=0.01)


def test_a_low_temperature_nears_the_constrained_argmax():
    rule, (data, _) = "count(y[i] == a for i in T) >= 3", chain_data(3)
    data["move"] *= 0
    best = ccm.parse(f"{CHAIN}constraint: {rule}").solve(data)["y"]
    expected = marginals(np.array([list(y) == best for y in STATES], float))
    assert projected(rule, [data], 0.01)[0] == pytest.approx(expected, abs=0.02)


TAGGER = """
set T
set L = {name, verb}
input word[T]: str
var y[T]: L
score emit[i in T] on y[i] learn LEARNER from word[i]
constraint one_verb: count(y[i] == verb for i in T) == 1
"""
LABELLED = [
    {"word": ["ada", "runs"], "y": ["name", "verb"]},
    {"word": ["sings", "bob"], "y": ["verb", "name"]},
]
UNLABELLED = [
    {"word": text.split()}
    for text in ("ada swims", "swims bob", "eve runs", "sings eve", "eve ada swims", "bob dives")
]
NEW = {"word": ["swims", "eve"]}


def tagger(learner="naive_bayes", more=""):
    return ccm.parse(TAGGER.replace("LEARNER", learner) + more)


def table(trained, instance=NEW):
    return trained.predict(instance)["emit"]


def fit(model, method, **options):
    return model.fit(LABELLED, method=method, **{"unlabeled": UNLABELLED, "rounds": 2, **options})


def answered(trained, k=1, instances=UNLABELLED):
    return [{**each, **best.values} for each in instances for best in trained.top_k(each, k)]


@pytest.mark.parametrize(
    ("method", "learner", "options"),
    [
        ("codl", "naive_bayes", {}),
        ("pr", "naive_bayes", {}),
        ("uem", "logistic(C = 10)", {}),
        ("pr", "knn(k = 1, metric = 'overlap')", {"gamma": 0.2}),
        ("codl", "", {"base": "perceptron", "base_options": {"constraints": False}}),
    ],
)
def test_the_constraint_teaches_words_that_no_label_covers(method, learner, options, tmp_path):
    trained = fit(tagger(learner), method, **options)
    margins = table(trained) @ [-1, 1]
    assert margins[0] > 0 > margins[1]
    trained.save(tmp_path / "m.ccmz")
    assert table(ccm.load(tmp_path / "m.ccmz")) == pytest.approx(table(trained))


@pytest.mark.parametrize("k", [1, 2])
def test_codl_mixes_the_supervised_model_with_one_of_its_own_answers(k):
    model = tagger(more="constraint opening: y[0] == name penalty learned")
    supervised = model.fit([*LABELLED, LABELLED[0]])
    student = model.fit(answered(supervised, k))
    options = {"unlabeled": UNLABELLED, "rounds": 1, "gamma": 0.3, "top_k": k}
    mixed = model.fit([*LABELLED, LABELLED[0]], method="codl", **options)
    words = {"word": ["ada", "dives", "unseen", "runs"]}
    for name in ("emit", "opening"):
        first, second, found = (m.predict(words)[name] for m in (supervised, student, mixed))
        assert found == pytest.approx(0.3 * first + 0.7 * second, abs=1e-5)


def test_the_ends_of_uem_are_pr_and_the_constrained_argmax():
    model = tagger()
    warm, cold = (table(fit(model, "uem", temperature=t)) for t in (1, 0))
    assert warm == pytest.approx(table(fit(model, "pr")))
    assert cold == pytest.approx(table(fit(model, "codl")))
    assert warm != pytest.approx(cold, abs=0.01)
    untied = UNLABELLED[:4]
    hard = model.fit(answered(model.fit(LABELLED), 1, untied))
    nearly = fit(model, "uem", unlabeled=untied, temperature=0.02, gamma=0, rounds=1)
    assert table(nearly) == pytest.approx(table(hard), abs=0.01)


def test_a_gamma_of_one_is_the_supervised_model():
    assert table(fit(tagger(), "pr", gamma=1)) == pytest.approx(table(tagger().fit(LABELLED)))


def test_without_the_constraints_the_answers_are_the_plain_argmax():
    model = tagger()
    supervised = model.fit(LABELLED)
    plain = [
        {**each, "y": [["name", "verb"][k] for k in table(supervised, each).argmax(axis=1)]}
        for each in UNLABELLED
    ]
    with pytest.warns(ccm.CCMWarning, match="one_verb"):
        expected = table(model.fit(plain))
    found = fit(model, "codl", constraints=False, gamma=0, rounds=1)
    assert table(found) == pytest.approx(expected)


def test_gold_values_among_the_unlabelled_are_ignored():
    wrong = [{**each, "y": ["verb"] * len(each["word"])} for each in UNLABELLED]
    found = fit(tagger(), "codl", unlabeled=iter(wrong))
    assert table(found) == pytest.approx(table(fit(tagger(), "codl")))


@pytest.mark.parametrize("method", ["codl", "pr"])
def test_mesos_and_gold_formulas(method):
    model = ccm.parse("""
        set T
        input word[T]: str
        input at: int
        var verb[T]: bool
        meso guess[i in T] on verb[i] with domains = 0, constraints = all learn from word[i]
        constraint: count(verb[i] for i in T) == 1
        gold: verb[at]
    """)
    examples = [{"word": e["word"], "at": e["y"].index("verb")} for e in LABELLED]
    trained = model.fit(examples, method=method, unlabeled=UNLABELLED, gamma=0.25, rounds=2)
    assert trained.solve(NEW)["verb"] == [True, False]
    assert trained.solve({"word": ["eve", "swims"]})["verb"] == [False, True]


@pytest.mark.parametrize("method", ["codl", "pr"])
def test_instances_with_no_answer_are_skipped(method):
    model = tagger(more="constraint: count(y[i] == name for i in T) >= 1")
    alone = {"word": ["eve"]}
    with pytest.warns(ccm.CCMWarning, match="1 of 7 unlabelled .* number 7"):
        found = fit(model, method, unlabeled=[*UNLABELLED, alone])
    assert table(found) == pytest.approx(table(fit(model, method)), abs=1e-3)
    with pytest.raises(ccm.DataError, match="no instance in `unlabeled` has an answer"):
        fit(model, method, unlabeled=[alone])


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("codl", {"unlabeled": None}, "needs instances to label"),
        ("pr", {"unlabeled": []}, "`unlabeled` is empty"),
        ("pr", {"unlabeled": [NEW, {"word": [1.5]}]}, "`unlabeled` example 2"),
        ("codl", {"gamma": 1.5}, "`gamma` must be a number from 0 to 1"),
        ("uem", {"temperature": -1}, "`temperature` must be"),
        ("codl", {"base": "pr"}, "`base` must be one of local"),
        ("local", {}, "no option `unlabeled`; it is an option of codl, pr, uem"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(ccm.DataError, match=message):
        fit(tagger(), method, **options)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(TAGGER.replace("LEARNER", "naive_bayes"))
    for name, rows in {"few": LABELLED, "raw": UNLABELLED, "bad": [NEW, {"word": 3}]}.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run(flags):
        return CliRunner().invoke(app, f"train m.ccm few.jsonl -o m.ccmz --method {flags}")

    done = run("codl --unlabeled raw.jsonl --option rounds=2 --dev few.jsonl")
    assert done.exit_code == 0
    assert "round 2: dev 100.00" in done.output
    assert table(ccm.load("m.ccmz")) == pytest.approx(table(fit(tagger(), "codl", rounds=1)))
    for flags, message in {
        "pr --unlabeled bad.jsonl": "bad.jsonl:2",
        "response --feedback judge": "no `--plugin` has a function `judge`",
    }.items():
        failed = run(flags)
        assert failed.exit_code
        assert message in failed.output + str(failed.exception)


def test_a_plugin_runs_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.ccm").write_text(
        "extern f input x: int var y: bool score s on y learn from f(x)"
    )
    (tmp_path / "x.json").write_text('{"x": 1}')
    (tmp_path / "p.py").write_text("print('ran'); f = abs; judge = lambda *_: True")
    flags = "--method response --plugin p.py --feedback judge --epochs 1"
    done = CliRunner().invoke(app, f"train m.ccm x.json -o m.ccmz {flags}")
    assert (done.exit_code, done.stdout) == (0, "ran\n")


PARTIAL = """
set T
set L = {name, verb, other}
input word[T]: str
input has_verb: bool = false
input lacks_verb: bool = false
var y[T]: L
score emit[i in T] on y[i] learn from word[i]
gold: has_verb -> exists i in T: y[i] == verb
gold: lacks_verb -> forall i in T: y[i] != verb
"""
PARTLY_LABELLED = [
    {"word": ["ada", "runs"], "y": ["name", None], "has_verb": True},
    {"word": ["ada", "the"], "y": [None, "other"]},
    {"word": ["the", "swims", "ada"], "has_verb": True},
    {"word": ["the", "ada"], "lacks_verb": True},
]


@pytest.mark.parametrize("method", ["perceptron", "ssvm", "crf"])
def test_partial_labels(method):
    trained = ccm.parse(PARTIAL).fit(PARTLY_LABELLED, method=method, epochs=20)
    found = trained.solve({"word": ["the", "ada", "runs"]})["y"]
    assert found == ["other", "name", "verb"]
    assert "verb" in trained.solve(PARTLY_LABELLED[2])["y"]


def test_a_crf_sums_over_the_gold_assignments():
    task = Task.of(context_of(ccm.parse(PARTIAL)), PARTLY_LABELLED, None, 0)
    found = gather_statistics(task, latent_scores=True)
    parameters = Parameters(task, found)
    (batch,) = make_batches(task, parameters, found, np.arange(4), 4)
    weights = parameters.weights["emit"]
    weights.values[:] = np.random.default_rng(0).normal(size=weights.values.shape)
    p = softmax(weights.apply(batch.designs["emit"]), axis=1)
    gold = p[0, 0] * p[1, 1], p[3, 2], 1 - (1 - p[4:7, 1]).prod(), (1 - p[7:, 1]).prod()
    values, gradients, _ = losses.likelihood(batch, math.inf)
    assert values == pytest.approx(-np.log(gold))
    counts = -batch.by_row(gradients, "emit")
    assert counts[2] == pytest.approx([0, 0, 0])
    assert counts[7] == pytest.approx(p[7] * [1, 0, 1] / (1 - p[7, 1]) - p[7])
