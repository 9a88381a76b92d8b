"""Pages and notebook fragments, read back through an HTML parser."""

from collections import namedtuple
from html.parser import HTMLParser

import pytest
from judge import generator

import ccm
from ccm.cli.explain import solved_page
from ccm.render import figures

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

Element = namedtuple("Element", "name attributes texts")

MODEL = """\
input n: int
set Words = 1..n
input word[Words]: str
set Tag = {O, "B-PER", "I-PER"}
var tag[Words]: Tag outside "O"
var head[Words]: 0..n
score emit[i in Words] on tag[i]
score arc[i in Words] on head[i]
constraint bio: forall i in Words: tag[i] == "I-PER" -> tag[i-1] != O
constraint is_tree: tree(head)
"""
DATA = {
    "n": 3,
    "word": ["Ada", "Lovelace", "wrote"],
    "emit": [[1, 0.75, "-inf"], [0, 0, 2], [3, 0, 0]],
    "arc": [[0, 0, 2, 0], [0, 2, 0, 1.5], [3, 0, 0, 0]],
}


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.elements, self.open, self.texts = [], [], []
        self.feed(markup)
        assert not self.open

    def handle_starttag(self, name, attributes):
        self.elements.append(Element(name, dict(attributes), []))
        self.open += [] if name == "meta" else self.elements[-1:]

    def handle_endtag(self, name):
        assert self.open.pop().name == name

    def handle_data(self, text):
        for each in (self, *self.open):
            each.texts.append(text)

    def find(self, name, kind=None):
        found = [each for each in self.elements if each.name == name]
        return ["".join(e.texts) for e in found if kind in (None, e.attributes.get("class"))]


def page_of(model, *instances):
    return Page(solved_page(model, zip(instances, model.solve_many(instances))))


def test_the_heat_map_marks_both_choices():
    page = page_of(ccm.parse(MODEL), DATA)
    assert page.find("td", "local") == ["1", "2"]
    assert page.find("td", "final") == ["0.75", "2", "3", "2", "1.5", "3"]
    assert page.find("th", "changed") == ["tag[1] Ada", "head[2] Lovelace"]
    assert "−∞" in page.find("td")


def test_tags_are_spans_and_heads_are_arcs():
    page = page_of(ccm.parse(MODEL), DATA)
    assert page.find("span", "span") == ["LovelacePER", "Ada LovelacePER"]
    assert page.find("text") == DATA["word"]
    assert len(page.find("path", "arc")) == 3 + 1


def test_a_result_draws_itself():
    page = Page(ccm.parse(MODEL).solve(DATA)._repr_html_())
    assert page.find("span", "span") == ["B-PER I-PERPER"]
    assert len(page.find("path", "arc")) == 3
    assert page.find("td") == ["2", "3", "0"]


@pytest.mark.parametrize(
    ("tags", "chunks"),
    [
        ("B-X I-X B-X O I-Y I-Z", ["0 1X", "2X", "4Y", "5Z"]),
        ("U-X B-X L-X S-X B I E", ["0X", "1 2X", "3X", "4 5 6"]),
        ("title title O date", ["0 1title", "3date"]),
    ],
)
def test_chunks(tags, chunks):
    (line,) = figures.spans(list("0123456"), tags.split())
    assert Page(line).find("span", "span") == chunks


def test_the_model_keeps_its_text():
    (listing,) = Page(ccm.parse(MODEL)._repr_html_()).find("pre")
    assert listing.splitlines() == [
        f"{n:2}  {line}" for n, line in enumerate(MODEL.splitlines(), 1)
    ]


def test_a_page_has_a_section_for_each_outcome():
    stuck = DATA | {"emit": [["-inf", "-inf", 0]] * 3}
    page = page_of(ccm.parse(MODEL), DATA, stuck, {"n": 1})
    solved, infeasible, faulty = page.find("section")
    assert "O would break bio (line 9) for i = 2" in solved
    assert "emit[1, O] is -inf" in infeasible
    assert "the data has no table `emit`" in faulty


@pytest.mark.parametrize("text", ["<script>alert(1)</script>", '"><img src=x>', "</style>&lt;"])
def test_users_text_stays_text(text):
    model = ccm.parse(
        f"# {text}\nset Keys\ninput word[Keys]: str\nset Tag = {{O, 'B-{text}', '{text}'}}\n"
        "var tag[Keys]: Tag\nvar head[Keys]: Keys\nscore emit[k in Keys] on tag[k]\n"
        f"constraint: circuit(head)\nconstraint: forall k in Keys: tag[k] != '{text}'"
    )
    data = {"id": text, "Keys": [text, "b"], "word": [text, text], "emit": [[0, 1, 2]] * 2}
    shown = [model, model.solve(data), model.explain(data), ccm.Result("error", error=text)]
    shown += [model.why_not(data, f"tag['{text}'] == '{label}'") for label in ("O", text)]
    for page in [*(Page(each._repr_html_()) for each in shown), page_of(model, data)]:
        assert text in "".join(page.texts)
        assert not {"script", "img", "link"} & {each.name for each in page.elements}
        assert not any({"src", "href"} & each.attributes.keys() for each in page.elements)
        assert not any("alert" in style for style in page.find("style"))


def test_a_large_array_shows_its_changes():
    model = ccm.parse("set S var x[S]: bool score s[i in S] on x[i] constraint: not x[900]")
    page = Page(model.explain({"s": [1] * 1000})._repr_html_())
    assert page.find("th", "changed") == ["x[900]"]
    assert "200 of 1,000 shown" in page.find("p")


def test_generated_models_render():
    for seed in range(100, 110):
        text, data = generator.case(seed)
        found = ccm.parse(text).explain(data)
        for shown in (found, found.result):
            assert found.result.status in Page(shown._repr_html_()).find("span")
