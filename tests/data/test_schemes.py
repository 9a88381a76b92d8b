"""Tag schemes in the ready taggers, against an oracle that spells spans by itself."""

import itertools
import warnings

import numpy as np
import pytest

import ccm
from ccm.cli.explain import check_gold
from ccm.language.tags import scheme_of

pytestmark = pytest.mark.filterwarnings("error")

LETTERS = {
    "IO": "IIII",
    "IOB1": "IIII",
    "BIO": "BIIB",
    "BIOES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}
SPELLINGS = {
    "prefixed": "{}-{}".format,
    "suffixed": "{1}-{0}".format,
    "underscored": "{}_{}".format,
    "both": "{1}_{0}".format,
    "small": lambda letter, kind: f"{letter}-{kind}".lower(),
    "bare": lambda letter, _: letter,
}
NER = ccm.load("ner")


def spell(spans, length, scheme, spelling="prefixed"):
    tags, end = ["o" if spelling == "small" else "O"] * length, None
    first, inner, last, only = LETTERS[scheme]
    for start, stop, kind in spans:
        letters = [only] if stop == start + 1 else [first, *inner * (stop - start - 2), last]
        if scheme == "IOB1" and end in ((start, kind), (start, "" if spelling == "bare" else kind)):
            letters[0] = "B"
        tags[start:stop] = [SPELLINGS[spelling](letter, kind) for letter in letters]
        end = stop, "" if spelling == "bare" else kind
    return tags


def layouts(length, start=0):
    yield []
    for first, stop in itertools.combinations(range(start, length + 1), 2):
        for kind, rest in itertools.product(("PER", "LOC"), layouts(length, stop)):
            yield [(first, stop, kind), *rest]


def sequences(scheme, spelling, length=3):
    return {tuple(spell(spans, length, scheme, spelling)) for spans in layouts(length)}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("scheme", LETTERS)
def test_the_rule_allows_just_the_well_formed_sequences(scheme, spelling):
    allowed = sorted(sequences(scheme, spelling))
    labels = sorted({tag for tags in allowed for tag in tags})
    common = {"Tag": labels, **({"tag_scheme": scheme} if scheme == "IOB1" else {})}
    assert scheme_of(labels) == ("BIO" if scheme == "IOB1" else scheme, "")
    log_z = NER.marginals({"emit": np.zeros((3, len(labels)))}, common).log_z
    assert np.exp(log_z) == pytest.approx(len(allowed))
    emits = np.random.default_rng(0).normal(size=(20, 3, len(labels)))
    places = np.array([list(map(labels.index, tags)) for tags in allowed])
    best = [list(allowed[emit[range(3), places].sum(axis=1).argmax()]) for emit in emits]
    results = list(NER.solve_many([{"emit": emit} for emit in emits], common))
    assert [result["tag"] for result in results] == best
    assert {result.method for result in results} <= {"argmax", "dp", "flow"}
    assert NER.solve_arrays({"emit": emits}, common=common)["tag"].tolist() == [
        list(map(labels.index, tags)) for tags in best
    ]


def test_one_model_serves_each_instance_in_its_own_scheme():
    data = {"Tag": ["O", "B-X", "I-X"], "emit": [[0, 1, 2], [0, 2, 1]]}
    mixed = [data, {**data, "tag_scheme": "IOB1"}, {**data, "tag_scheme": "IO"}] * 2
    expected = [["B-X", "B-X"], ["I-X", "B-X"], ["I-X", "I-X"]] * 2
    for solver in ("auto", "highs"):
        assert [result["tag"] for result in NER.solve_many(mixed, solver=solver)] == expected
        assert [NER.solve(each, solver=solver)["tag"] for each in mixed] == expected
    assert NER.bind({"tag_scheme": "IOB1"}).solve(data)["tag"] == expected[1]
    assert NER.bind(data).solve({"tag_scheme": "IOB1"})["tag"] == expected[1]
    with pytest.raises(ccm.DataError, match="did you mean `IOB1`"):
        NER.solve({**data, "tag_scheme": "iob1"})


SENTENCES = [
    ("Ada King met Bo", [(0, 2, "PER"), (3, 4, "PER")]),
    ("we saw New Port Town", [(2, 5, "LOC")]),
    ("give Cy Di Oslo now", [(1, 2, "PER"), (2, 3, "PER"), (3, 4, "LOC")]),
]


def corpus(scheme, spelling="prefixed"):
    return [
        {"word": words, "pos": words, "tag": spell(spans, len(words), scheme, spelling)}
        for words, spans in ((text.split(), spans) for text, spans in SENTENCES * 3)
    ]


@pytest.mark.parametrize(
    ("name", "scheme", "spelling", "method"),
    [
        ("ner", "IOB1", "prefixed", "local"),
        ("ner", "IOB1", "suffixed", "crf"),
        ("ner", "IO", "bare", "local"),
        ("ner", "BMES", "underscored", "perceptron"),
        ("chunking", "BIOES", "both", "local"),
        ("csi_ner", "IOB1", "small", "local"),
        ("csi_chunking", "BILOU", "prefixed", "local"),
    ],
)
def test_the_gold_shows_the_scheme_and_saving_keeps_it(tmp_path, name, scheme, spelling, method):
    examples = corpus(scheme, spelling)
    ccm.load(name).fit(examples, method=method).save(tmp_path / "m.ccmz")
    model = ccm.load(tmp_path / "m.ccmz")
    assert model.predict(examples[0])["tag_scheme"] == scheme
    assert [result["tag"] for result in model.solve_many(examples)] == [e["tag"] for e in examples]
    report = ccm.measure(model, examples)
    assert report.metrics["tag"]["strict_span_f1"]["constrained"] == 1
    assert report.violations["bio"]["gold"] == 0


def test_training_learns_where_spans_start_if_the_tags_do_not_say():
    def tables(model, scheme):
        return set(model.fit(corpus(scheme)).predict({"word": [], "pos": []}))

    usual = {"Tag", "tag_scheme", "emit"}
    assert tables(NER, "IO") == tables(NER.fit(corpus("IO")), "IOB1") == {*usual, "emit_start"}
    assert tables(NER, "BIO") == tables(NER.extend("input k: int = 0"), "IO") == usual
    assert tables(ccm.load("chunking"), "IOB1") == {*usual, "move"}


def test_gold_tells_iob1_from_bio_where_the_scores_come_with_the_data():
    labels = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]

    def scored(scheme):
        rows = (np.eye(5)[list(map(labels.index, e["tag"]))] for e in corpus(scheme))
        return [{**e, "emit": emit} for e, emit in zip(corpus("IOB1"), rows)]

    report = ccm.measure("ner", scored("IOB1"), {"Tag": labels})
    assert report.metrics["tag"]["accuracy"]["constrained"] == 1
    assert not check_gold(NER, corpus("IOB1"), None).breaks_hard_rules
    with pytest.warns(ccm.CCMWarning, match="decoded as IOB1, but its scores start spans as BIO"):
        ccm.measure("ner", scored("BIO"), {"Tag": labels})


@pytest.mark.parametrize("scheme", LETTERS)
def test_opinions_link_the_first_tokens_of_spans(scheme):
    def tags(*spans):
        return spell(spans, 5, scheme, "suffixed")

    gold = tags((0, 2, "holder"), (3, 5, "expression"))
    labels = sorted({*gold, *tags((0, 1, "holder"), (1, 2, "holder"))})
    data = {"Tag": labels, "tag_scheme": scheme, "emit": 9 * (np.array(gold)[:, None] == labels)}
    data |= {"move": np.zeros((len(labels),) * 2), "holds": np.ones((5, 5)), "word": list("abcde")}
    result = ccm.load("opinion").solve(data)
    assert result["tag"] == gold
    assert np.argwhere(np.array(result["link"], bool)).tolist() == [[0, 3]]


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("NOUN VERB", "such as NOUN are no span tags"),
        ("O PER LOC", "each run of one label"),
        ("O B-X I-X -", 'the label "-" is no span tag'),
        ("O B-X I-X I-Y", '"I-Y" has no B tag of its type; IOB1 is assumed'),
        ("O I-X E-X", '"E-X" has no B tag'),
        ("O B-X I-X S-X", '"B-X" has no E tag'),
        ("O L-B L-I P-B P-I", "starts with its role"),
    ],
)
def test_doubtful_labels_draw_one_warning_unless_the_scheme_is_given(labels, message, solver):
    model, labels = ccm.load("ner"), labels.split()
    batch = [{"Tag": labels, "emit": np.zeros((n, len(labels)))} for n in (1, 2, 3)]
    assert model.solve({**batch[0], "tag_scheme": "IO"}, solver=solver).status == "optimal"
    with pytest.warns(ccm.CCMWarning, match=message) as heard:
        assert {result.status for result in model.solve_many(batch, solver=solver)} == {"optimal"}
    assert len(heard) == 1


def test_doubtful_gold_draws_a_warning():
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        ccm.load("ner").fit(corpus("BIO") + corpus("IOB1"))
        swapped = [{"word": e["tag"], "tag": e["word"]} for e in corpus("BIO")]
        ccm.measure(ccm.load("ner").fit(swapped), swapped)
    said = " ".join(str(each.message) for each in heard)
    assert "gold spans start with B as in BIO, and 15 with I as in IOB1" in said
    assert "no rule keeps the answers well formed" in said
    assert "`tag` has no span F1" in said


def test_plain_labels_and_strays_are_still_scored():
    plain = [{**e, "tag": [tag[2:] or "O" for tag in e["tag"]]} for e in corpus("IO")]
    strays = [*corpus("BIO"), {"word": ["so"], "tag": ["-"]}]
    for examples in (plain, strays):
        with pytest.warns(ccm.CCMWarning):
            model = ccm.load("ner").fit(examples)
        assert ccm.measure(model, examples).metrics["tag"]["span_f1"]["constrained"] == 1


@pytest.mark.parametrize(
    ("rule", "tags", "broken"),
    [
        ("bio", "I-X O I-Y I-X B-X", 3),
        ("bio", "O X-I X-I", 1),
        ("bio", "B-X E-X B-X", 1),
        ("bilou", "B-X L-X I-X O U-X L-X", 2),
        ("bilou", "B-X M-X E-X S-X", 0),
    ],
)
def test_the_named_rules_count_each_wrong_token(tmp_path, rule, tags, broken):
    rules = ccm.library.model_path("ner").parent / "rules" / "bio.ccm"
    model = ccm.parse(
        f'set T set Tag input t: int = 0 input scheme: int = 0 import "{rules}" '
        f"var tag[T]: Tag outside none constraint c: {rule}(tag, T, Tag) penalty 1"
    )
    data = {"T": len(tags.split()), "Tag": sorted(set(tags.split()))}
    assert model.evaluate(data, {"tag": tags.split()}).objective == -broken


def test_a_set_with_a_default():
    model = ccm.parse("set S or {a, b} var x: S score s on x learn")
    assert model.solve({"s": [0, 1]})["x"] == model.solve({"s": {"b": 1, "a": 0}})["x"] == "b"
    assert model.solve({"S": ["c", "d"], "s": [0, 1]})["x"] == "d"
    assert model.fit([{"x": "b"}]).predict({})["S"] == ["a", "b"]
    assert model.fit([{"x": "c"}]).predict({})["S"] == ["c"]
    with pytest.raises(ccm.ModelError, match="list the set's labels"):
        ccm.parse("set S or 1..3")
    with pytest.raises(ccm.ModelError, match="`BOI` is not a tag scheme"):
        ccm.parse('constraint: may_follow("O", "B", "BOI")')
