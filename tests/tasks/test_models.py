"""The ready models and their examples."""

import numpy as np
import pytest

import ccm
from ccm import library


def example(name):
    return next(ccm.read(library.example_path(name)))


@pytest.mark.parametrize("name", library.names())
def test_each_has_a_summary_and_an_example_that_solves(name):
    assert library.model_path(name).read_text("utf-8").startswith("# ")
    assert library.summary(name).endswith(".")
    model, data = ccm.load(name), example(name)
    best = model.solve(data)
    assert best.status == "optimal"
    assert model.solve(data, solver="highs").objective == pytest.approx(best.objective)
    assert model.evaluate(data, best.values).feasible


def test_entity_relation_overrules_both_classifiers():
    best = ccm.load("entity_relation").solve(example("entity_relation"))
    assert best.objective == pytest.approx(6.25)
    assert best["ent"] == {"Dole": "person", "Elizabeth": "person", "N.C.": "location"}
    related = {
        (first, second): relation
        for first, row in best["rel"].items()
        for second, relation in row.items()
        if relation not in (None, "irrelevant")
    }
    assert related == {("Dole", "Elizabeth"): "spouse_of", ("Elizabeth", "N.C."): "born_in"}


def test_ner_repairs_the_best_local_tags():
    data = example("ner")
    local = [data["Tag"][k] for k in np.argmax(data["emit"], axis=1)]
    assert local == ["B-PER", "I-LOC", "O", "O", "I-LOC"]
    best = ccm.load("ner").solve(data)
    assert best["tag"] == ["B-PER", "I-PER", "O", "B-LOC", "I-LOC"]
    assert best.objective == pytest.approx(-2.4)


def test_tables_and_chairs_is_not_its_rounded_relaxation():
    model = ccm.load("tables_and_chairs")
    best = model.solve(example("tables_and_chairs"))
    assert (best.objective, best.values) == (40, {"tables": 5, "chairs": 0})
    assert model.solve({"boards": 46}).values == {"tables": 4, "chairs": 2}
