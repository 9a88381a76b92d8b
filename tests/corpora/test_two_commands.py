"""`ccm train` and `ccm eval` on tiny corpora in each published format, all made up for the test."""

import gzip
import io
import itertools
import json
import re
import shlex
import tarfile
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ccm
from ccm import library
from ccm.cli import app
from ccm.corpora import systems
from ccm.corpora.reading import CORPUS_READERS
from ccm.corpora.recipes import recipe_of
from ccm.tasks.translation import Translator

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")


def run(line, status=0, text=None):
    done = CliRunner().invoke(app, shlex.split(line), input=text, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def write(folder, files):
    for name, content in files.items():
        path, raw = Path(folder, name), content.encode() if isinstance(content, str) else content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(raw) if name.endswith(".gz") else raw)


def tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def both(pattern, text, train="train", test="test"):
    """The test part repeats the training part, so that a model can get all of it right."""
    return {pattern.format(train): text * 3, pattern.format(test): text}


def tree(*rows):
    lines = (
        "\t".join(map(str, [k, form, form, tag, tag, "_", head, relation, "_", "_", *more]))
        for k, (form, tag, head, relation, *more) in enumerate(map(str.split, rows), 1)
    )
    return "\n".join(lines) + "\n\n"


def timeml(relation):
    return f"""<TimeML><TEXT>Bo <EVENT eid="e1">ate</EVENT> {relation}
    Cy <EVENT eid="e2">left</EVENT>
    <TIMEX3 tid="t1" value="2001">in 2001</TIMEX3>.</TEXT>
    <MAKEINSTANCE eiid="ei1" eventID="e1"/><MAKEINSTANCE eiid="ei2" eventID="e2"/>
    <TLINK eventInstanceID="ei1" relatedToEventInstance="ei2" relType="{relation}"/>
    <TLINK eventInstanceID="ei1" relatedToTime="t1" relType="BEFORE"/>
    <TLINK eventInstanceID="ei2" relatedToTime="t1" relType="IS_INCLUDED"/></TimeML>"""


def opinion(text, holder, expression):
    spans = {"Source": [[""], [holder]], "Polar_expression": [[""], [expression]]}
    return {"sent_id": "a", "text": text, "opinions": [spans]}


TREES = tree(
    "Old ADJ 2 amod", "dogs NOUN 3 nsubj", "eat VERB 0 root", "fish NOUN 3 obj", "now ADV 3 advmod"
)
ROLES = tree("Bo PROPN 2 nsubj _ ARG0", "ate VERB 0 root eat.01 V", "fish NOUN 2 obj _ ARG1")
ROLES += tree("Bo PROPN 2 nsubj _ ARG0", "ate VERB 0 root eat.01 V", ". PUNCT 2 punct _ _")
MODIFIED = tree("ate VBD 0 root eat.01 V", "at IN 3 case _ _", "noon NN 1 obl _ ARGM-TMP")
MODIFIED += tree("ate VBD 0 root eat.01 V", "in IN 3 case _ _", "Oslo NNP 1 obl _ ARGM-LOC")
PASSAGE = "# newdoc\n" + tree("Cy NNP 2 nsubj _ ARG0", "left VBD 0 root leave.01 V")
PASSAGE += tree(
    "Bo NNP 2 nsubj _ ARG0 ARG0", "ate VBD 0 root eat.01 V _", "sang VBD 2 conj sing.01 _ V"
)
NESTED = "#begin document (a)\na 0 0 her (1|(2)\na 0 1 aunt 1)\na 0 2 sang _\n"
CHUNKS = "Ada NNP B-PER\nKing NNP I-PER\nsang VBD O\n\nOslo NN B-LOC\nslept VBD O\n\n"
RELATED = {
    "tokens": ["Ada", "King", "of", "Oslo"],
    "tags": ["B-Peop", "L-Peop", "O", "U-Loc"],
    "relations": [{"head": 0, "tail": 1, "type": "Live_In"}],
}
MENTIONS = "#begin document (a)\n" + "".join(
    f"a\t0\t{k}\t{word}\t_\t({cluster})\n" for k, (word, cluster) in enumerate(zip("ABAB", "1212"))
)
TIMES = {f"{name}.tml": timeml(name) for name in ("before", "after")}
NEWS = {
    f"{part}/{k}": ["wheat harvest", "tanker port"][k % 2]
    for part, size in (("training", 40), ("test", 2))
    for k in range(size)
}
TOPICS = "".join(
    f"{name} {'grain' if 'wheat' in text else 'ship'}\n" for name, text in NEWS.items()
)
FACTS = """state('alba','al','aton',10,5).
state('borea','bo','bton',20,7).
border('alba','al',['borea']).
border('borea','bo',['alba']).
"""
QUESTIONS = """ID,NL,MR
0,states next to alba,answer(state(next_to_2(stateid(alba))))
1,the area of alba,answer(area_1(stateid(alba))
2,the area of borea,answer(area_1(stateid(borea)))
"""
SHORTENED = {"text": "Old dogs eat fish now", "summaries": ["dogs eat fish now"]}
PAIRS = [("he sleeps here now .", "hij slaapt hier nu ."), ("she eats here .", "zij eet hier .")]
PAIRS += [("he eats bread now .", "hij eet brood nu ."), ("she sleeps now .", "zij slaapt nu .")]

CORPORA = {
    # Under the models' names: the files, the test part's size, and the first metric.
    "pos_tagging unsupervised_tagging": (both("x-{}.conllu.gz", TREES), 1, "upos accuracy"),
    "dependency_parsing csi_parsing": (both("x-{}.conllu", TREES * 8), 8, "deprel las"),
    "ner chunking csi_ner csi_chunking structured_ner combined_chunking": (
        both("{}.txt", CHUNKS * 4),
        8,
        "tag span_f1",
    ),
    "citations": (
        {
            "cora.txt": "Bo 1\n",
            "cora.tagged.txt": "".join(
                f"<author> Bo . </author> <date> {1990 + k} </date>\n" for k in range(10)
            ),
        },
        2,
        "field accuracy",
    ),
    "entity_relation": (
        {f"c_{part}.json": json.dumps([RELATED] * 3) for part in ("train", "test")}
        | {"c_types.json": "{}"},
        3,
        "rel micro_f1",
    ),
    "srl": (both("up-{}.conllu", ROLES, train="dev"), 2, "role argument_f1"),
    "extended_srl": (both("up-{}.conllu", ROLES + MODIFIED, train="dev"), 4, "role argument_f1"),
    "aggregation": (both("up-{}.conllu", PASSAGE, train="dev"), 1, "together micro_f1"),
    "parser_agreement": (both("x-{}.conllu", TREES * 2), 2, "head uas"),
    "nested_ner": ({f"conll/{k}.conll": NESTED for k in range(10)}, 1, "entity entity_f1"),
    "taxonomy": ({"cats.txt": TOPICS, "documents.tar.gz": tar(NEWS)}, 2, "has label_f1"),
    "opinion": (
        {
            f"{p}.json": json.dumps([opinion("We love it", "0:2", "3:7")] * 4)
            for p in ("train", "test")
        },
        4,
        "link linked_span_f1",
    ),
    "coref_best_link coref_all_link": (
        {f"conll/{k}.conll": MENTIONS for k in range(10)} | {"README.md": "Hello"},
        1,
        "link b_cubed",
    ),
    "temporal timeline": (
        {f"{part}/{name}": text for part in ("train", "test") for name, text in TIMES.items()},
        2,
        "rel micro_f1",
    ),
    "temporal": (
        both(
            "{}.txt",
            "before ate left 1 2 BEFORE\nafter ate left 1 2 AFTER\n",
            "timebank",
            "platinum",
        )
        | {"texts.tar.gz": tar({f"deep/{name}": text for name, text in TIMES.items()})},
        2,
        "rel micro_f1",
    ),
    "compression": (
        {
            "x-train.conllu": TREES * 8,
            "bnc.jsonl": "".join(
                json.dumps({"id": f"d{k}.0"} | SHORTENED) + "\n" for k in range(10)
            ),
        },
        2,
        "keep truncated_f1",
    ),
    "multi_label": ({"cats.txt": TOPICS, "documents.tar.gz": tar(NEWS)}, 2, "topic micro_f1"),
    "morphemes": ({"gold.txt": "undo:un-do u-ndo\nflies:fly-s\n" * 10}, 2, "tag span_f1"),
    "letter_to_phoneme": (
        {
            "x.dict": "".join(
                f"{w} {' '.join(w.upper())}\n"
                for w in map("".join, itertools.product("bk", repeat=7))
            )
        },
        12,
        "sound instance_accuracy",
    ),
    "word_alignment": (
        both("{}.f", "<s snum=1> le chat </s>\n", train="trial")
        | both("{}.e", "<s snum=1> the cat </s>\n", train="trial")
        | both("{}.align", "0-0 1-1\n", train="trial"),
        1,
        "link aer",
    ),
    "paraphrase entailment": (
        both(
            "msr_{}.txt",
            "Quality\t#1 ID\t#2 ID\t#1 String\t#2 String\n"
            '1\t1\t2\t"Bo ate fish\tBo ate fish.\n0\t3\t4\tBo ate fish\tBo left early\n',
        ),
        2,
        "decision accuracy",
    ),
    "transliteration": (
        both("wd_{}", "dom\tд о м\t1\nlis\tл и с\t1\nkut\tк у т\t2\n", "64", "20"),
        9,
        "decision accuracy",
    ),
    "geoquery": (
        {"EN.csv": QUESTIONS, "geobase.pl": FACTS, "splits/question/test.txt": "2\r\n"},
        1,
        "answer accuracy",
    ),
    "translation": (
        both("{}.tok.en", "".join(f"{english}\n" for english, _ in PAIRS))
        | both("{}.tok.nl.gz", "".join(f"{dutch}\n" for _, dutch in PAIRS)),
        4,
        "target bleu",
    ),
}
CASES = [(name, *case) for names, case in CORPORA.items() for name in names.split()]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # eflomal takes no seed.
    monkeypatch.setattr(systems, "find_spec", lambda name: None if name == "eflomal" else name)


@pytest.mark.parametrize(("name", "files", "size", "metric"), CASES, ids=[c[0] for c in CASES])
def test_a_ready_model_learns_from_its_corpus(name, files, size, metric):
    if name == "translation":
        pytest.importorskip("sacrebleu")
    write("corpus", files)
    run(f"train {name} corpus -o m.ccmz")
    report = json.loads(run("eval m.ccmz corpus --json --no-calibration").stdout)
    subject, own = next(iter(report["metrics"].items()))
    first, sides = next(iter(own.items()))
    assert (report["examples"], f"{subject} {first}") == (size, metric)
    assert sides["constrained"] == pytest.approx(0 if first == "aer" else 1)


def test_every_model_that_learns_is_tested_and_documented():
    page = (Path(__file__).parents[2] / "docs/reference/models.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \| .*? \| .*? \| `(\w+)` \| (\w+) \|", page, re.M)
    assert {name for name, *_ in rows} == {name for name, *_ in CASES}
    for name, reader, method in rows:
        recipe = recipe_of(ccm.load(name))
        assert (recipe.reader, recipe.method) == (reader * (reader in CORPUS_READERS), method)
    for name in library.names():
        text = library.model_path(name).read_text("utf-8")
        assert f"`{name}`" in page or not re.search(r"^ +learn\b", text, re.M), name


def test_a_copy_and_python_do_as_the_commands_do():
    write("corpus", CORPORA["entity_relation"][0])
    run("models entity_relation --copy mine")
    assert "epoch" in run("train mine/entity_relation.ccm corpus -o m.ccmz").stderr
    assert "epoch" not in run("train entity_relation corpus -o l.ccmz --method local").stderr
    report = ccm.corpora.evaluate(ccm.corpora.train("entity_relation", "corpus"), "corpus")
    assert report.to_dict() == json.loads(run("eval m.ccmz corpus --json").stdout)
    solved = run("solve m.ccmz corpus/c_test.json --json").stdout.splitlines()
    assert json.loads(solved[0])["values"]["ent"] == ["person", "location"]


@pytest.mark.parametrize("name", ["entity_relation", "citations", "srl", "opinion", "morphemes"])
def test_a_models_own_instances_are_still_read_as_they_are(name):
    write("corpus", CORPORA[name][0])
    examples = ccm.corpora.read("corpus", name)
    write(".", {"own.jsonl": "".join(json.dumps(each) + "\n" for each in examples)})
    write(
        ".", {"own.txt": Path("own.jsonl").read_text(), "split/test.jsonl": json.dumps(examples[0])}
    )
    assert ccm.corpora.read("own.jsonl", name) == ccm.corpora.read("own.txt", name) == examples
    assert ccm.corpora.read("split", name, "test") == examples[:1]


def test_a_reader_serves_any_model():
    write("corpus", CORPORA["citations"][0])
    model = "set T set F input token[T]: str var field[T]: F "
    write(".", {"m.ccm": model + "score s[i in T] on field[i] learn from shape(token[i])"})
    options = "corpus/cora.tagged.txt --reader cora --rename word=token"
    assert "trained on 10 examples" in run(f"train m.ccm {options} -o m.ccmz").stderr
    assert "2 examples" in run(f"eval m.ccmz {options} --part test").stdout
    assert "`cora`" in run("eval m.ccmz corpus --reader coar", status=2).stderr


def test_parts_are_apart_and_make_the_whole():
    write("corpus", CORPORA["citations"][0])
    years = [
        [each["word"][-1] for each in ccm.corpora.read("corpus", "citations", part)]
        for part in ("train", "dev", "test", "all")
    ]
    assert list(map(len, years)) == [6, 2, 2, 10]
    assert sorted(years[0] + years[1] + years[2]) == years[3]


def test_two_corpora_in_a_folder_are_not_mixed():
    write("c", both("ned.{}", CHUNKS, test="testb") | both("esp.{}", CHUNKS * 2, test="testb"))
    assert "c/esp`" in run("train ner c -o m.ccmz", status=2).stderr.replace("\\", "/")
    assert "trained on 6 examples" in run("train ner c/ned -o m.ccmz").stderr
    assert "no dev part, only" in run("eval m.ccmz c/ned --part dev", status=2).stderr


def test_the_original_form_of_conll04_and_the_others_agree():
    rows = ["Peop 0 O NNP/NNP Ada/King", "O 1 O IN of", "Loc 2 O NNP Oslo"]
    original = "".join(f"7 {row} O O O\n" for row in rows) + "\n0 2 Live_In\n\n"
    spans = [{"type": "Peop", "start": 0, "end": 2}, {"type": "Loc", "start": 3, "end": 4}]
    spert = {key: RELATED[key] for key in ("tokens", "relations")} | {"entities": spans}
    write(".", {"a.corp": original, "b.json": json.dumps([RELATED]), "c.json": json.dumps([spert])})
    found = [ccm.corpora.read(name, "entity_relation") for name in ("a.corp", "b.json", "c.json")]
    assert found[0] == found[1] == found[2]
    assert found[0][0]["rel"] == [[None, "lives_in"], ["irrelevant", None]]


def test_decisions_are_counted_by_the_objectives_sign():
    model = ccm.parse("input gain: real var x: bool constraint: x maximize gain * x")
    cases = [(1, True), (2, True), (-1, True), (3, False), (-2, False)]
    report = ccm.measure(model, [{"gain": gain, "positive": label} for gain, label in cases])
    found = {name: sides["constrained"] for name, sides in report.metrics["decision"].items()}
    assert found == pytest.approx({"accuracy": 3 / 5, "f1": 2 / 3})


def test_an_argument_that_is_no_candidate_counts_as_missed():
    write("corpus", CORPORA["srl"][0])
    test = ccm.corpora.read("corpus", "srl", "test")
    test[0]["missed"] = ["ARG2"]
    report = ccm.corpora.evaluate(ccm.corpora.train("srl", "corpus"), test)
    assert report.metrics["role"]["argument_f1"]["constrained"] == pytest.approx(6 / 7)


def test_tuned_inputs_come_after_training_and_are_saved():
    text = "input bonus: real = 0 var x: bool score s on x learn maximize bonus * x\n"
    recipe = '# /// recipe\n# method = "crf"\n# tuned = {bonus = 9}\n# ///\n'
    examples = [{"x": k == 0} for k in range(4)]
    ccm.corpora.train(ccm.parse(text + recipe), examples).save("m.ccmz")
    tuned, plain = ccm.load("m.ccmz"), ccm.parse(text).fit(examples, method="crf")
    assert tuned.solve({})["x"] and not plain.solve({})["x"]
    assert tuned.solve({}, {"bonus": 0}).objective == pytest.approx(plain.solve({}).objective)
    assert "bonus" not in ccm.corpora.train(tuned, examples, method="local").predict({})
    with pytest.raises(ccm.ModelError, match="`bonus` must be a finite number"):
        ccm.corpora.train(ccm.parse(text + recipe.replace("9", "nan")), examples)


def test_a_saved_translator_translates_raw_text():
    write(".", {"eng-nld.txt": "".join(f"{e.capitalize()}\t{d}\n" for e, d in PAIRS)})
    run("train translation eng-nld.txt -o t.ccmz")
    assert run("translate t.ccmz", text="Zij eet hier.\n\n").stdout == "she eats here .\n\n"
    assert "no trained translator" in run("translate translation", status=2, text="hij").stderr
    with zipfile.ZipFile("t.ccmz") as old, zipfile.ZipFile("bad.ccmz", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"tokenizes": true', b'"tokenizes": 1'))
    assert "damaged" in run("translate bad.ccmz", status=2, text="hij").stderr


def test_saving_keeps_all_that_a_translator_has():
    translator = Translator([(d, e) for e, d in PAIRS], [range(len(d.split())) for _, d in PAIRS])
    translator.weights["length"] = 0.7
    translator.model().save("t.ccmz")
    again = Translator.of(ccm.load("t.ccmz"))
    assert again.instance("zij eet brood") == translator.instance("zij eet brood")


@pytest.mark.parametrize(
    ("reader", "files", "message"),
    [
        ("mrpc", {"a.txt": "1\tBo\n"}, "a.txt:1: expected 1 or 0"),
        ("morphemes", {"a.txt": "do:do\nun do\n"}, "a.txt:2: expected"),
        ("transliteration", {"a": "dom\n"}, "a:1: expected a name"),
        ("parallel", {"a.en": "a\nb\n", "a.de": "a\n"}, "has 1 lines"),
        ("parallel", {"a.en": "a\n"}, "beside it, and found 0"),
        ("conll04", {"a.json": '[{"tokens": 3}]'}, "sentence 1: expected `tokens`"),
        ("conll04", {"a.json": json.dumps([RELATED | {"tags": ["O"] * 4}])}, "no entity"),
        ("reuters", {"cats.txt": "test/1 ship\n"}, "lacks the document `test/1`"),
        ("reuters", {"cats.txt": "", "a.tar": "no"}, "no tar archive"),
        ("geoquery", {"EN.csv": QUESTIONS}, "needs `geobase.pl`"),
        ("geoquery", {"EN.csv": "ID,NL,MR\n0,a,f(g(", "geobase.pl": FACTS}, "EN.csv:2"),
        ("compression", {"a.jsonl": json.dumps(SHORTENED)}, "treebank"),
        ("hansards", {"a.f": "le\n"}, "needs `a.e`"),
        ("litbank", {"README": ""}, r"no file like `\*conll`"),
        ("cora", {"a.txt": b"caf\xe9\n"}, "--encoding latin-1"),
    ],
)
def test_a_faulty_corpus_is_named(reader, files, message):
    write("corpus", files)
    with pytest.raises(ccm.DataError, match=message):
        ccm.corpora.read("corpus", reader=reader)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('# reader = "cora"\n', "end with `# ///`"),
        ("# reader = cora\n# ///\n", "not valid TOML.*line 3"),
        ('# raeder = "cora"\n# ///\n', "`reader`"),
        ('# metrics = "aer"\n# ///\n', "a list of strings"),
        ("# options = {seed = 1}\n# ///\n", "`seed` is no option"),
        ("# tuned = {x = 1}\n# ///\n", "`x`, which is no real input"),
    ],
)
def test_a_faulty_recipe_is_named(lines, message):
    with pytest.raises(ccm.ModelError, match=message):
        ccm.corpora.train(ccm.parse(f"var x: bool\n# /// recipe\n{lines}"), "corpus")
