import json
import re

import pytest

import ccm
from ccm import library
from ccm.cli.repl.commands import answer
from ccm.cli.repl.session import Session
from ccm.cli.result_tables import tables
from ccm.explain.rules import Rule
from ccm.explain.rules.report import Report
from ccm.language.source import Source
from ccm.language.syntax.formatter import format_source

KEEP = "set W input word[W]: str var keep[W]: bool score s[i in W] on keep[i]\n"
WORDS = {"word": ["a", "<b>", "c"], "s": [1, -1, 2]}


def ready(name):
    return ccm.load(name), next(ccm.read(library.example_path(name)))


def session_of(name):
    session = Session()
    session.start(name, None, None)
    return session


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("compression", "sentence: The ferry did not leave the harbour"),
        ("geoquery", "query: answer(river(loc_2(stateid(ohio))))"),
        ("translation", "translation: he is sleeping now"),
        ("paraphrase", "paraphrase: yes"),
        ("entailment", "entailment: yes"),
        ("morphemes", "morphemes: un-do"),
        ("letter_to_phoneme", "pronunciation: F OW N"),
    ],
)
def test_ready_models_show_the_thing_itself(name, line):
    model, data = ready(name)
    explanation = model.explain(data)
    assert tables(model, data, None, explanation.result)[0] == line
    assert line in str(explanation).split("\n")
    assert line.partition(": ")[2] in explanation._repr_html_()
    assert not re.search("shown|worded", json.dumps(explanation.to_dict()))


def test_a_negative_objective_shows_no():
    model, data = ready("paraphrase")
    data["bias"] = [-5]
    assert model.show(model.solve(data), data) == {"paraphrase": ["no"]}


def test_a_parse_has_true_costs_and_words():
    model, data = ready("dependency_parsing")
    text = str(model.explain(data))
    assert "head[2] (chase) is 0, not 1 (Dogs), which costs 0.5" in text
    assert "1 (Dogs) would break root_relation (dependencies.ccm:17) for m = 2 (chase)" in text
    assert re.search(r"Dogs +2 \(chase\) +nsubj", tables(model, data, None, model.solve(data))[0])


def test_the_decoder_finds_one_root_where_the_scores_want_many():
    data = {
        "n": 8,
        "upos": ["NOUN"] * 8,
        "Relation": ["root", "dep"],
        "attach": [[5 + m / 10, *((m * h) % 3 for h in range(1, 9))] for m in range(8)],
        "label": [[[0, 0]] * 9] * 8,
    }
    model = ccm.load("dependency_parsing")
    result = model.solve(data)
    assert (result.method, result["head"].count(0)) == ("edmonds", 1)
    assert result.objective == pytest.approx(model.solve(data, solver="highs").objective)


@pytest.mark.parametrize(
    ("statement", "lines"),
    [
        ("show t: [word[i] for i in W where keep[i]]", ["a c"]),
        ("def k(i) = keep[i] show t: [word[i] for i in W where not k(i)]", ["<b>"]),
        ('show t: i, word[i], keep[i] for i in W where i > 0 with separator = "/"', None),
        ("show t: objective, objective < 0, none, count(keep[i] for i in W)", ["3 no 2"]),
        ("show t: [[word[j] for j in 0..i] for i in W where keep[i]]", ["a a <b> c"]),
        ("input to[W]: int = 2 show t: [word[i] for i in W] with along = to", ["a c"]),
        ("show t: [word[i] for i in W where i > 5]", [""]),
    ],
)
def test_show(statement, lines):
    model = ccm.parse(KEEP + statement)
    assert model.show(model.solve(WORDS), WORDS) == {"t": lines or ["1/<b>/no", "2/c/yes"]}
    assert "<b>" not in model.explain(WORDS)._repr_html_()
    formatted = ccm.parse(format_source(Source(KEEP + statement)))
    assert formatted.explain(WORDS).shown == model.explain(WORDS).shown


def test_a_show_never_costs_the_answer():
    model = ccm.parse(KEEP + "show t: word[7]")
    assert model.explain({"s": [1]}).shown == {}
    with pytest.warns(ccm.CCMWarning, match="cannot show `t`"):
        assert model.explain(WORDS).result["keep"] == [True, False, True]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("show t: W", "set"),
        ("show i in 0..3: i", "the name of a set"),
        ("show i in W: keep[i]", "a member's name"),
        ("show t: 1 with separator = 2", "quoted string"),
        ("show t: 1 with along = 2", "successors"),
        ("show t: 1 with seperator = 2", "did you mean `separator`"),
    ],
)
def test_faulty_shows(statement, message):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.parse(KEEP + statement)


def test_the_new_words_stay_free():
    model = ccm.parse(
        "var show: bool var objective: bool maximize show - objective show show: objective"
    )
    assert model.explain().shown == {"show": ["no"]}


def test_a_count_gets_no_words():
    model = ccm.parse(KEEP + "set N = 0..3 var n: N constraint: n == count(keep[i] for i in W)")
    assert tables(model, WORDS, None, model.solve(WORDS))[0] == "n  2"


def test_whatever_is_printed_can_be_typed_back():
    names = ["Dole", "N.C.", "in", "none", "pick", "k", "Items", 'a "b"', 'it\'s "c"', "7", "é"]
    model = ccm.parse(
        "set Items set Kinds input k: int = 1 var pick[Items]: Kinds score s[i in Items] on pick[i]"
        ' constraint: forall i in Items: pick[i] == "usual"'
    )
    scores = {name: {"usual": 0} | {n: int(n == name) for n in names} for name in names}
    data = {"Items": names, "Kinds": ["usual", *names], "s": scores}
    printed = re.findall(r"  (pick.*) is usual, not (.*), which", str(model.explain(data)))
    assert len(printed) == len(names)
    free = model.without("line 1")
    for name, (entry, value) in zip(names, printed):
        (difference,) = free.why_not(data, f"{entry} != {value}").differences
        assert (difference.index, difference.best) == ((name,), name)
    with pytest.raises(ccm.ModelError, match="`Dol` is not declared"):
        free.why_not(data, "pick[Dol] == usual")


def test_the_repl_takes_members_without_quotes():
    session = session_of("entity_relation")
    assert "costs 1.15" in answer(session, ":why-not ent[Dole] == location")
    assert "(rel[Dole, Elizabeth] == born_in) >= 1" in answer(
        session, "rel[Dole, Elizabeth] == born_in"
    )
    answer(session, "constraint: ent[Dole] == location")
    assert 'ent["Dole"] == location' in answer(session, ":show")


def test_the_repl_checks_and_compiles(tmp_path):
    session = session_of("entity_relation")
    answer(session, ':set ent = {"Dole": "location", "Elizabeth": "person", "N.C.": "person"}')
    answer(session, ':set rel = {"Dole": {"Elizabeth": "spouse_of"}}')
    assert re.search(
        r"^ok, with 2 variables(.|\n)*spouses .*broken in 1", answer(session, ":check")
    )
    assert "birthplace" in answer(session, ":compile")
    answer(session, ":off birthplace")
    assert "birthplace" not in answer(session, ":compile")
    assert "wrote" in answer(session, f":compile {tmp_path / 'm.lp'}")
    assert "spouses" in (tmp_path / "m.lp").read_text()
    with pytest.raises(ccm.CCMError, match=r"\.lp or \.mps"):
        answer(session, ":compile m.txt")
    answer(session, ':set ent_score = {"Dole": "x"}')
    assert "error: instance 1" in answer(session, ":check")


@pytest.mark.parametrize(
    ("row", "is_right"),
    [("a = not b", True), ("not a = b", True), ("a + ¬b = 2a", True), ("a <= not b", False)],
)
def test_a_checked_row_may_negate(row, is_right):
    assert Report(Rule("a xor b", [row]), 10).check()[0].is_equivalent == is_right


def test_the_hint_for_an_equals_sign_works():
    with pytest.raises(ccm.ModelError, match="`==`, and put `not …` in parentheses"):
        Rule("a = not b")
    assert Report(Rule("a == (not b)", ["a + b = 1"]), 10).check()[0].is_equivalent
