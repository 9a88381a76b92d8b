"""A small corpus in each file form of the benchmark."""

import runpy
from pathlib import Path

import pytest

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "file_forms.py"))
SENTENCES = [
    'Mira/B-PER Voss/I-PER said/O "/O NA/O "/O',
    "007/B-PER left/O Oslo/B-LOC ,/O null/O",
    "Otto/B-PER Mira/B-PER paid/O 1,5/O in/O New/B-LOC York/I-LOC ;/O",
]


def corpus(texts):
    pairs = (zip(*(token.split("/") for token in text.split())) for text in texts)
    return [{"word": list(words), "tag": list(tags)} for words, tags in pairs]


@pytest.mark.parametrize("form", BENCHMARK["FORMS"])
def test_each_form_trains_and_scores_alike(form, tmp_path):
    # One of the six spans has a wrong gold label.
    test = corpus(text.replace("Oslo/B-LOC", "Oslo/B-PER") for text in SENTENCES)
    found = BENCHMARK["span_f1"](form, corpus(SENTENCES * 8), test, tmp_path)
    assert found == pytest.approx(5 / 6)
