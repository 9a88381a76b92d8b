"""Token classifiers and tokenizers that are built here, with nothing downloaded."""

import itertools
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import ccm
from ccm.data.schemes import spans

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
import tokenizers  # noqa: E402

from ccm.huggingface import Entity, EntityTagger  # noqa: E402

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
LOGITS = {
    "Ada": [0, 5, 0, 0, 0],
    "Love": [0, 0, 3, 0, 4],
    "##lace": [0, 0, 0, 9, 0],
    "Oslo": [0, 0, 0, 3, 4],
    "##.": [5, 0, 0, 0, 0],
}
PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "left", ".", *LOGITS]
TEXT = "Ada  Lovelace left Oslo."
FOUND = [Entity("Ada  Lovelace", "PER", 0, 13), Entity("Oslo", "LOC", 19, 23)]


def tokenizer(splitter=tokenizers.pre_tokenizers.BertPreTokenizer, length=32):
    vocabulary = {piece: number for number, piece in enumerate(PIECES)}
    core = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary, unk_token="[UNK]"))
    core.pre_tokenizer = splitter()
    core.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, pad_token="[PAD]", model_max_length=length
    )


class Lookup(torch.nn.Module):
    """Scores each piece by itself, so the right answer is known."""

    device = "cpu"

    def __init__(self, tags=TAGS, table=None):
        super().__init__()
        self.config = SimpleNamespace(id2label=dict(enumerate(tags)))
        self.table = torch.tensor(table or [LOGITS.get(p, [5, 0, 0, 0, 0]) for p in PIECES])

    def forward(self, input_ids, **_):
        return SimpleNamespace(logits=self.table[input_ids])


@pytest.mark.parametrize("splitter", ["BertPreTokenizer", "WhitespaceSplit"])
def test_pieces_make_words_and_the_rule_repairs_their_tags(splitter):
    tagger = EntityTagger(Lookup(), tokenizer(getattr(tokenizers.pre_tokenizers, splitter)))
    assert list(tagger.entities_many([TEXT, "", " \n", TEXT])) == [FOUND, [], [], FOUND]
    [instance] = tagger.instances([TEXT])
    assert instance["word"] == ["Ada", "Lovelace", "left", "Oslo", "."]
    assert instance["emit"].argmax(axis=1).tolist() == [1, 4, 0, 4, 0]


def test_given_words_are_kept_whole():
    [instance] = EntityTagger(Lookup(), tokenizer()).instances([["Ada", "", "Oslo.", "left"]])
    assert instance["emit"].argmax(axis=1).tolist() == [1, 0, 4, 0]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", [3, 5, 8, 11, 16])
def test_windows_lose_and_repeat_nothing(length, side):
    text, pieces = " ".join([TEXT] * 7), tokenizer(length=length)
    pieces.truncation_side = pieces.padding_side = side
    tagger = EntityTagger(Lookup(), pieces, "ner", batch_size=3)
    long, short = tagger.entities_many([text, TEXT])
    assert [entity.text for entity in long] == ["Ada  Lovelace", "Oslo"] * 7
    assert short == FOUND


def test_more_rules_and_other_schemes():
    model = ccm.load("ner").extend('constraint: exists i in Tokens: tag[i] == "B-PER"')
    tagger = EntityTagger(Lookup(), tokenizer(), model)
    assert tagger.entities("left Oslo") == [Entity("Oslo", "PER", 5, 9)]
    with pytest.raises(ccm.DataError, match="text 1: the rules leave no answer"):
        tagger.entities("")
    bioes = EntityTagger(Lookup(["O", "B-X", "E-X", "S-X", "I-X"]), tokenizer())
    assert [entity.text for entity in bioes.entities(TEXT)] == ["Ada  Lovelace", "Oslo"]


def tiny_bert(folder):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = transformers.BertConfig(
        vocab_size=len(PIECES), num_hidden_layers=1, id2label=dict(enumerate(TAGS)), **sizes
    )
    bert, pieces = transformers.BertForTokenClassification(config).eval(), tokenizer()
    bert.save_pretrained(folder)
    pieces.save_pretrained(folder)
    return bert, pieces


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/guides/tagging.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    tiny_bert("dslim/bert-base-NER")
    names = {"ccm": ccm}
    exec(page.partition("```py\n")[2].partition("```")[0], names)
    assert names["entities"] and all(0 < each.probability < 1 for each in names["entities"])


def test_a_saved_bert(tmp_path):
    bert, pieces = tiny_bert(tmp_path)
    instance, _ = EntityTagger.from_pretrained(tmp_path).instances([TEXT, TEXT * 2])
    expected = bert(**pieces(TEXT, return_tensors="pt")).logits[0, [1, 2, 4, 5, 6]].log_softmax(-1)
    np.testing.assert_allclose(instance["emit"], expected.detach(), atol=1e-5)
    (tmp_path / "empty").mkdir()
    with pytest.raises(ccm.ModelError, match="cannot load the classifier"):
        EntityTagger.from_pretrained(tmp_path / "empty")


def unigram(pieces):
    vocabulary = [(piece, -1.0) for piece in ["<unk>", "<pad>", "<sep>", "▁", *pieces]]
    core = tokenizers.Tokenizer(tokenizers.models.Unigram(vocabulary, unk_id=0))
    core.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    return core


def byte_level():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    core = tokenizers.Tokenizer(tokenizers.models.BPE({c: k for k, c in enumerate(alphabet)}, []))
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    return core


SMALL = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
ROBERTA = {**SMALL, "intermediate_size": 4, "max_position_embeddings": 34, "pad_token_id": 1}


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("roberta", ROBERTA),
        ("xlm-roberta", ROBERTA),
        ("xlnet", {"d_model": 4, "n_layer": 1, "n_head": 1, "d_inner": 4}),
        ("gpt2", {"n_embd": 4, "n_layer": 1, "n_head": 1, "n_positions": 32}),
    ],
)
def test_networks_whose_tokenizers_state_no_limit_and_have_no_padding(family, sizes):
    core = unigram(["▁go", "▁é"]) if family.startswith("xl") else byte_level()
    core.post_processor = tokenizers.processors.TemplateProcessing(
        "$A" if family == "gpt2" else "$A s s", special_tokens=[("s", 2)]
    )
    labels = dict(enumerate(TAGS))
    config = transformers.AutoConfig.for_model(family, vocab_size=256, id2label=labels, **sizes)
    network = transformers.AutoModelForTokenClassification.from_config(config)
    tagger = EntityTagger(network, transformers.PreTrainedTokenizerFast(tokenizer_object=core))
    long, short, empty = tagger.instances([" ".join(["go", "é"] * 300), "go é", ""])
    assert (long["word"], short["word"], empty["word"]) == (["go", "é"] * 300, ["go", "é"], [])
    np.testing.assert_allclose(short["emit"], next(tagger.instances(["go é"]))["emit"], atol=1e-5)


@pytest.mark.parametrize(
    "pieces", [("阿花", "住在", "苏州"), ("ハナ", "は", "キョウト"), ("มานี", "ไป", "เลย")]
)
def test_scripts_without_spaces(pieces):
    outside, person, place = np.eye(5)[[0, 1, 3]].tolist()
    network = Lookup(table=[outside] * 4 + [person, outside, place])
    tagger = EntityTagger(
        network, transformers.PreTrainedTokenizerFast(tokenizer_object=unigram(pieces))
    )
    found = tagger.entities("".join(pieces))
    assert [entity[:2] for entity in found] == [(pieces[0], "PER"), (pieces[2], "LOC")]


def sure_of(labels, answer, **options):
    """A tagger that favours these labels for `Ada left Oslo .`, and `[PAD]` above all."""
    wanted = dict(zip(["Ada", "left", "Oslo", "."], answer.split()))
    table = [
        [9.0 * (label == "[PAD]") + 2 * (label == wanted.get(piece)) for label in labels.split()]
        for piece in PIECES
    ]
    return EntityTagger(Lookup(labels.split(), table), tokenizer(), **options)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("labels", "answer", "scheme"),
    [
        ("[PAD] O B-X I-X B-Y I-Y", "B-X I-X B-Y O", None),
        ("O I-X I-Y", "I-X I-X I-Y O", None),
        ("O X Y", "X X Y O", None),
        ("O B-X I-X B-Y I-Y", "I-X I-X I-Y O", "IOB1"),
        ("O X-B X-M X-E Y-S", "X-B X-E Y-S O", None),
        ("o b_X l_X u_X u_Y", "b_X l_X u_Y o", None),
    ],
)
def test_any_scheme_gives_entities_with_their_probabilities(labels, answer, scheme):
    tagger, text = sure_of(labels, answer, scheme=scheme), "Ada left Oslo"
    found = pickle.loads(pickle.dumps(tagger.entities(text, probabilities=True)))
    assert found == [("Ada left", "X", 0, 8), ("Oslo", "Y", 9, 13)] == tagger.entities(text)
    [data] = tagger.instances([text])
    answers = ccm.load("ner").top_k(data, 200)
    weights = np.exp([each.objective for each in answers])
    for entity, span in zip(found, [(0, 2, "X"), (2, 3, "Y")]):
        has_it = [span in spans(each["tag"], plain="X" in data["Tag"]) for each in answers]
        assert entity.probability == pytest.approx(weights[has_it].sum() / weights.sum())


def test_a_classifier_that_seems_to_be_iob1_draws_a_warning():
    with pytest.warns(ccm.CCMWarning, match='give `scheme="IOB1"`'):
        sure_of("O B-X I-X", "I-X O I-X O").entities("Ada left Oslo . Ada")


def test_the_spacy_component_keeps_the_documents_tokens():
    class Token(str):
        is_space = property(str.isspace)

    class Doc(list):
        text = TEXT

        def char_span(self, start, stop, label):
            return Entity(TEXT[start:stop], label, start, stop)

    doc = Doc(map(Token, ["Ada", "  ", "Lovelace", " ", "left", " ", "Oslo", "."]))
    for token, start in zip(doc, itertools.accumulate(map(len, doc), initial=0)):
        token.idx = start
    assert EntityTagger(Lookup(), tokenizer()).annotate(doc).ents == FOUND


def test_faults_are_named():
    with pytest.raises(ccm.ModelError, match="`LABEL_0` is no span tag"):
        EntityTagger(Lookup(["LABEL_0"]), tokenizer())
    with pytest.raises(ccm.ModelError, match=r"call `EntityTagger\.from_pretrained`"):
        EntityTagger("some/name", tokenizer())
    with pytest.raises(ccm.ModelError, match="room only for the special tokens"):
        EntityTagger(Lookup(), tokenizer(length=2)).entities(TEXT)
    with pytest.raises(ccm.DataError, match="iterable of texts"):
        next(EntityTagger(Lookup(), tokenizer()).entities_many(TEXT))
    with pytest.raises(ccm.DataError, match="a string or a list of words"):
        EntityTagger(Lookup(), tokenizer()).entities(None)
