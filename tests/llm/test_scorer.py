"""Option scores against one plain forward pass for each option."""

import math

import pytest

import ccm
import ccm.llm

torch = pytest.importorskip("torch")
from tiny_language_models import byte_tokenizer, network  # noqa: E402

TEXTS = ["Answer: yes", "Answer: no", "a refund request", "a refund", "reset it"] * 3
PROMPTS = ["Answer:", "a much longer question than the other one:", "é?"]
OPTIONS = [" yes", " no", " refund request", " refund denied", " reset password", " 日本"]


@pytest.fixture(scope="module")
def tokenizer():
    return byte_tokenizer(TEXTS)


def tokens(tokenizer, text):
    return tokenizer(text, add_special_tokens=False).input_ids


@torch.no_grad()
def plainly(net, context, option):
    if net.config.is_encoder_decoder:
        logits = net(torch.tensor([context]), labels=torch.tensor([option])).logits[0]
    else:
        logits = net(torch.tensor([context + option])).logits[0, len(context) - 1 :]
    return sum(logits.log_softmax(-1)[k, token].item() for k, token in enumerate(option))


@pytest.mark.parametrize("batch_size", [1, 2, 16])
@pytest.mark.parametrize("kind", ["gpt2", "llama", "mamba", "t5"])
def test_batches_of_options_score_as_each_does_alone(tokenizer, kind, batch_size):
    net = network(kind, len(tokenizer))
    scorer = ccm.llm.OptionScorer(net.train(), tokenizer, batch_size)
    found = list(scorer.scores_many(iter(PROMPTS), OPTIONS))
    assert net.training
    for prompt, scores in zip(PROMPTS, found, strict=True):
        context = tokens(tokenizer, prompt)
        expected = {o: plainly(net.eval(), context, tokens(tokenizer, o)) for o in OPTIONS}
        assert scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_an_option_does_not_collect_the_longer_ones_that_start_with_it(tokenizer, kind):
    net, options = network(kind, len(tokenizer)), ["1", "10", "12", "100", "2"]
    scorer, context = ccm.llm.OptionScorer(net, tokenizer), tokens(tokenizer, "Answer:")
    p = {o: math.exp(plainly(net, context, tokens(tokenizer, o))) for o in options}
    p["1"] -= p["10"] + p["12"]
    p["10"] -= p["100"]
    scores = scorer.scores("Answer:", map(int, options))
    assert scores == pytest.approx({int(o): math.log(p[o]) for o in options}, abs=1e-5)
    ended = {o: plainly(net, context, [*tokens(tokenizer, o), 0]) for o in options}
    assert scorer.scores("Answer:", options, end="</s>") == pytest.approx(ended, abs=1e-4)


def test_a_token_may_span_the_end_of_the_prompt(tokenizer):
    scorer = ccm.llm.OptionScorer(network("gpt2", len(tokenizer)), tokenizer)
    spaced = scorer.scores("Answer: ", {True: "yes", False: "no"})
    assert spaced == pytest.approx(scorer.scores("Answer:", {True: " yes", False: " no"}))


def test_a_chat_starts_with_one_start_token_and_an_option_has_no_end_token():
    tokenizer = byte_tokenizer(TEXTS, starts=True)
    tokenizer.chat_template = "<s>{{ messages[0].content }}{{ ':' if add_generation_prompt }}"
    net = network("llama", len(tokenizer))
    scorer = ccm.llm.OptionScorer(net, tokenizer)
    expected = plainly(net, [1, *tokens(tokenizer, "Answer:")], tokens(tokenizer, " yes"))
    for prompt in "Answer:", [{"role": "user", "content": "Answer"}]:
        assert scorer.scores(prompt, [" yes"])[" yes"] == pytest.approx(expected, abs=1e-4)
    net = network("t5", len(tokenizer))
    expected = plainly(net, tokenizer("Answer:").input_ids, [1, *tokens(tokenizer, " yes")])
    found = ccm.llm.OptionScorer(net, tokenizer).scores("Answer:", [" yes"])
    assert found[" yes"] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_a_saved_folder_loads(tokenizer, kind, tmp_path):
    net = network(kind, len(tokenizer))
    net.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    loaded = ccm.llm.OptionScorer.from_pretrained(tmp_path).scores("Answer:", OPTIONS)
    assert loaded == pytest.approx(ccm.llm.OptionScorer(net, tokenizer).scores("Answer:", OPTIONS))


def test_bad_input_is_named(tokenizer, tmp_path):
    scorer = ccm.llm.OptionScorer(network("gpt2", len(tokenizer)), tokenizer)
    for message, call in {
        "from_pretrained": lambda: ccm.llm.OptionScorer("gpt2", tokenizer),
        "cannot load": lambda: ccm.llm.OptionScorer.from_pretrained(tmp_path),
        "list of labels": lambda: scorer.scores("Answer:", "yes"),
        "no options": lambda: scorer.scores("Answer:", []),
        "two options": lambda: scorer.scores("Answer:", [1, "1"]),
        "too short": lambda: scorer.scores("", ["yes"]),
        "the model reads 512": lambda: scorer.scores("z" * 600, ["yes"]),
        "no chat template": lambda: scorer.scores([{"role": "user", "content": "a"}], ["yes"]),
        "must be text": lambda: scorer.scores(None, ["yes"]),
        "must be a list": lambda: scorer.scores_many("Answer:", ["yes"]),
    }.items():
        with pytest.raises(ccm.CCMError, match=message):
            call()
