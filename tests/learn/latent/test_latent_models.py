"""The ready models with latent structures, and GeoQuery's executor."""

import itertools

import pytest

import ccm
from ccm import library
from ccm.tasks.geoquery import Geography, unattested

FACTS = """\
/* An invented country. */
state('norland','no','aston',900.0e+3,300,1,'aston','bray','c','d').
state('south end','se','corby',2.0e+6,100,2,'corby','b','c','d').
state('isle','is','dunn',50000,20,3,'dunn','b','c','d').
city('norland','no','aston',100000).
city('norland','no','bray',400000).
city('south end','se','corby',700000).
river('wend',900,['norland','south end']).
river('rill',40,['norland']).
border('norland','no',['south end']).
border('south end','se',['norland']).
highlow('norland','no','tor',800,'fen',2).
highlow('south end','se','knoll',90,'shore',0).
"""


@pytest.fixture
def world(tmp_path):
    (tmp_path / "facts.pl").write_bytes(FACTS.replace("\n", "\r\n").encode("utf-8-sig"))
    return Geography(tmp_path / "facts.pl")


def example(name):
    return next(ccm.read(library.example_path(name)))


def links(reach):
    return [(i, j) for i, j in enumerate(reach) if j != [-1, *reach][i]]


def test_transliteration_drops_a_crossing_link():
    best = ccm.load("transliteration").solve(example("transliteration"))
    assert links(best["reach"]) == [(0, 0), (2, 1), (3, 3)]
    assert best.objective == pytest.approx(0.8)


def test_transliteration_searches_all_one_to_one_alignments_that_do_not_cross():
    model, data = ccm.load("transliteration"), example("transliteration")
    found = [links(result["reach"]) for result in model.top_k(data, 100)]
    subsets = [list(itertools.combinations(range(4), size)) for size in range(5)]
    expected = [list(zip(a, b)) for same in subsets for a in same for b in same]
    assert sorted(found) == sorted(expected)


def test_paraphrase_links_a_word_once_and_where_its_edge_survives():
    best = ccm.load("paraphrase").solve(example("paraphrase"))
    assert (best["link"], best["edge"]) == ([False, True, True, True], [True, True])
    assert best.objective > 0


def test_geoquery_keeps_to_the_types():
    data = example("geoquery")
    best = ccm.load("geoquery").solve(data)
    assert Geography.query(data, best) == "answer(river(loc_2(stateid(ohio))))"


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("answer(capital(loc_2(stateid('south end'))))", ["corby"]),
        ("count(major(city(all)))", [2]),
        ("largest(state(all))", ["norland"]),
        ("largest_one(density_1(state(all)))", ["south end"]),
        ("len(shortest(river(traverse_2(stateid(norland)))))", [40]),
        ("most(state(loc_1(river(all))))", ["norland"]),
        ("exclude(state(all), next_to_2(state(all)))", ["isle"]),
        ("sum(area_1(state(all)))", [420]),
        ("place(higher_2(placeid(knoll)))", ["tor"]),
        ("population_1(cityid(bray, no))", [400000]),
        ("population_1(cityid(bray, se))", []),
        ("next_to_2(count(river(all)))", []),
    ],
)
def test_queries(world, query, answer):
    assert world.execute(query) == answer


@pytest.mark.parametrize(
    "query", ["", "count(", "colour(state(all))", "count(all, all)", "state", "state(all) city"]
)
def test_malformed_queries(world, query):
    with pytest.raises(ccm.DataError):
        world.execute(query)


def test_malformed_facts(tmp_path):
    (tmp_path / "facts.pl").write_text(FACTS + "city('norland').\n")
    with pytest.raises(ccm.DataError, match="line 14: a malformed `city`"):
        Geography(tmp_path / "facts.pl")


def test_an_entry_of_the_lexicon_needs_its_word_and_its_function_in_one_question():
    parsed = [
        ("How dense is the US?", "answer(density_1(countryid(usa)))"),
        ("Which town is longest?", "answer(len(river(all)))"),
    ]
    assert set(unattested([])) - set(unattested(parsed)) == {
        ("density_1", "dens"),
        ("countryid", "us$"),
    }


def test_geoquery_learns_from_answers(world):
    answers = {
        "How many people live in Bray?": [400000],
        "How many people live in Norland?": [900000],
        "How many rivers are in Norland?": [2],
        "Which states border Norland?": ["south end"],
        "Which state has the largest population?": ["south end"],
    }
    examples = [world.instance(text) | {"answer": answer} for text, answer in answers.items()]
    trained = ccm.load("geoquery").fit(examples, method="response", feedback=world.feedback)
    for text, answer in [
        ("How many people live in Corby?", [700000]),
        ("Which states border South End?", ["norland"]),
    ]:
        question = world.instance(text)
        assert world.execute(world.query(question, trained.solve(question))) == answer
