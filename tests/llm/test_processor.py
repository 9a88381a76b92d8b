"""What the processor lets through, against brute force with the rules written in Python."""

import itertools
import json
import random
import re
import warnings
from pathlib import Path

import pytest

import ccm
import ccm.llm

torch = pytest.importorskip("torch")
pytest.importorskip("llguidance")
import jsonschema  # noqa: E402
from tiny_language_models import byte_tokenizer, network, piece_tokenizer  # noqa: E402

from ccm.llm.grammar import decimals  # noqa: E402


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def nullable(schema):
    return {"anyOf": [schema, {"type": "null"}]}


def lists(items):
    return [list(p) for n in range(len(items) + 1) for p in itertools.permutations(items, n)]


BOOLEAN, NUMBER = {"type": "boolean"}, {"type": "number", "minimum": 0, "maximum": 2000}
TEXT = {"type": "string", "maxLength": 4}
TOPICS, TAGS = ["bill", "billing", 'a "é"'], ["vip", "vi", "spam"]

# Each has a schema, its rules, the same rules in Python, and values to try, in the order written.
CASES = {
    "choices": (
        record(
            refund=BOOLEAN,
            topic={"enum": TOPICS},
            stars=nullable({"type": "integer", "minimum": 1, "maximum": 12}),
        ),
        """constraint: refund -> topic == billing
           constraint: topic == billing -> stars == 1 or stars >= 11
           constraint: topic == bill <-> stars == none
           constraint: not refund penalty 5""",
        lambda refund, topic, stars: (
            (not refund or topic == "billing")
            and (topic != "billing" or stars in (1, 11, 12))
            and (topic == "bill") == (stars is None)
        ),
        {"refund": [False, True], "topic": TOPICS, "stars": [None, 0, 1, 2, 10, 11, 12, 13]},
    ),
    "lists": (
        record(tags={"type": "array", "items": {"enum": TAGS}, "maxItems": 2}, open=BOOLEAN),
        """constraint: vip in tags -> vi in tags and open
           constraint: not open -> spam in tags""",
        lambda tags, open: (
            ("vip" not in tags or ("vi" in tags and open)) and (open or "spam" in tags)
        ),
        {"tags": lists(TAGS), "open": [False, True]},
    ),
    "objects": (
        record(
            big=BOOLEAN,
            order=record(
                gift=nullable(record(price=NUMBER, wrap=BOOLEAN)), größe={"enum": [1, 10]}
            ),
        ),
        """constraint: big <-> order.gift.price > 100
           constraint: order.gift.wrap -> big
           constraint: order.gift == none -> order.größe == 1""",
        lambda big, order: (
            big == bool(order["gift"] and order["gift"]["price"] > 100)
            and (big or not (order["gift"] and order["gift"]["wrap"]))
            and bool(order["gift"] or order["größe"] == 1)
        ),
        {
            "big": [False, True],
            "order": [
                {"gift": gift, "größe": size}
                for gift in [None]
                + [{"price": p, "wrap": w} for p in (100, 100.5) for w in (False, True)]
                for size in (1, 10)
            ],
        },
    ),
    "thresholds": (
        record(refund=BOOLEAN, odd=BOOLEAN, amount=nullable(NUMBER), note=TEXT),
        """constraint: refund -> 2 * amount < 999 and note != ""
           constraint: odd <-> amount in {0.25, 1500}
           constraint: length(note) > 2 -> odd
           constraint: odd -> refund""",
        lambda refund, odd, amount, note: (
            (not refund or (amount is not None and amount < 499.5 and note != ""))
            and odd == (amount in (0.25, 1500))
            and (len(note) <= 2 or odd)
            and (refund or not odd)
        ),
        {
            "refund": [False, True],
            "odd": [False, True],
            "amount": [None, -1, 0.25, 499.49, 499.5, 1500, 2001],
            "note": ["", 'é"', "a, b", "a, bc"],
        },
    ),
    "numbers that read each other": (
        record(count={"type": "integer", "minimum": 1, "maximum": 3}, total=NUMBER, paid=NUMBER),
        "constraint: paid <= total constraint: paid >= 10 * count or paid == 0",
        lambda count, total, paid: paid <= total and (paid >= 10 * count or paid == 0),
        {"total": [0, 15, 30.5], "paid": [0, 5, 15, 30, 31], "count": [1, 2, 3]},
    ),
    "defaults, numbered items and facts": (
        record(
            seats={"type": "array", "items": {"enum": [1, 10]}, "minItems": 1},
            plan={"enum": ["free", "paid"], "readOnly": True},
            age=nullable({"type": "integer", "exclusiveMinimum": 0}) | {"default": 30},
            more={"type": "array", "items": TEXT, "maxItems": 1},
        ),
        """constraint: seats[10] <-> plan == "paid"
           constraint: plan == "paid" -> age >= 17.5""",
        lambda seats, plan, age, more: (
            (10 in seats) == (plan == "paid") and (plan == "free" or (age or 0) >= 18)
        ),
        {
            "seats": lists([1, 10]),
            "plan": ["free", "paid"],
            "age": [None, 0, 17, 18],
            "more": [["a"]],
        },
    ),
    "text that a rule matches": (
        record(urgent=BOOLEAN, note=TEXT),
        'constraint: urgent <-> starts_with(note, "a")',
        lambda urgent, note: urgent == note.startswith("a"),
        {"note": ["", "ab", "ba"], "urgent": [False, True]},
    ),
}


def answers(name):
    tried = CASES[name][3]
    return [dict(zip(tried, values)) for values in itertools.product(*tried.values())]


def spelt(answer):
    return json.dumps(answer, ensure_ascii=False)


def is_right(name, answer):
    schema, _, keeps_rules, _ = CASES[name]
    return jsonschema.Draft202012Validator(schema).is_valid(answer) and keeps_rules(**answer)


@pytest.fixture(scope="module", params=["pieces", "straddling"])
def tokenizer(request):
    texts = [spelt(answer) for name in CASES for answer in answers(name)]
    if request.param == "pieces":
        return piece_tokenizer(texts)
    return byte_tokenizer(texts, 420, splits_words=False)


@pytest.fixture(scope="module")
def models():
    return {
        name: ccm.from_schema(schema, rules, inputs={"more"} & schema["properties"].keys())
        for name, (schema, rules, *_) in CASES.items()
    }


def can_write(processor, tokenizer, text):
    """Whether the longest allowed tokens spell the text, and may then end."""
    texts, rest, row = processor._vocabulary.texts, text.encode(), [1]
    while True:
        scores = processor(torch.tensor([row]), torch.zeros(1, len(tokenizer)))[0]
        allowed = scores.isfinite().nonzero().flatten().tolist()
        if not rest:
            return allowed == [tokenizer.eos_token_id]
        if not (fitting := [token for token in allowed if rest.startswith(texts[token])]):
            return False
        row.append(max(fitting, key=lambda token: len(texts[token])))
        rest = rest[len(texts[row[-1]]) :]


def at_random(processor, tokenizer, count):
    """Texts from random scores, which favour the ends of values a little."""
    rows, generator = torch.ones(count, 1, dtype=torch.long), torch.Generator().manual_seed(0)
    words = tokenizer.batch_decode([[k] for k in range(len(tokenizer))])
    favour = torch.tensor([0.1 * bool(re.search('[",}]', word)) for word in words])
    while rows[:, -1].any() and rows.shape[1] < 200:
        scores = torch.rand(count, len(tokenizer), generator=generator) + favour
        rows = torch.cat([rows, processor(rows, scores).argmax(1, keepdim=True)], 1)
    return tokenizer.batch_decode(rows, skip_special_tokens=True)


@pytest.mark.parametrize("name", CASES)
def test_it_writes_just_the_answers_that_keep_the_rules(models, tokenizer, name):
    processor = ccm.llm.RulesProcessor(models[name], tokenizer)
    tried = answers(name)
    right = [answer for answer in tried if is_right(name, answer)]
    wrong = [answer for answer in tried if answer not in right]
    assert right
    for answer in right + random.Random(0).sample(wrong, min(len(wrong), 30)):
        assert can_write(processor, tokenizer, spelt(answer)) == (answer in right), answer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CASES)
def test_random_tokens_never_reach_a_dead_end(models, tokenizer, name):
    texts = at_random(ccm.llm.RulesProcessor(models[name], tokenizer), tokenizer, 30)
    assert len(set(texts)) > 3
    for text in texts:
        assert is_right(name, json.loads(text)), text


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
def test_generate_keeps_each_prompts_own_data(tokenizer, kind):
    schema = record(refund=BOOLEAN, amount=NUMBER, topic={"enum": TOPICS})
    rules = """input limit: real
        constraint: refund <-> amount <= limit
        constraint: refund <-> topic == billing"""
    data = [{"amount": 20.5, "limit": 100}, {"amount": 20.5, "limit": 10}]
    processor = ccm.llm.RulesProcessor(ccm.from_schema(schema, rules=rules), tokenizer, data)
    net = network(kind, len(tokenizer) + 7)  # Networks often have spare rows for tokens.
    prompts = tokenizer(["a", "a longer one"], padding=True, return_tensors="pt")
    for options in (
        {},
        {"no_repeat_ngram_size": 1},
        {"do_sample": True, "top_k": 3, "num_return_sequences": 3},
        {"num_beams": 3, "num_return_sequences": 2},
    ):
        rows = net.generate(**prompts, logits_processor=[processor], max_new_tokens=80, **options)
        rows = rows[:, prompts.input_ids.shape[1] :] if kind == "gpt2" else rows
        for k, text in enumerate(tokenizer.batch_decode(rows, skip_special_tokens=True)):
            answer, is_first = json.loads(text), k < len(rows) / 2
            assert answer["amount"] == 20.5
            assert answer["refund"] == (answer["topic"] == "billing") == is_first


def test_a_draft_that_is_taken_back_changes_nothing(models, tokenizer):
    processor = ccm.llm.RulesProcessor(models["choices"], tokenizer)
    net, prompt = network("gpt2", len(tokenizer)), tokenizer("a", return_tensors="pt")
    options = {"logits_processor": [processor], "max_new_tokens": 80}
    plain = net.generate(**prompt, **options)
    drafted = net.generate(**prompt, **options, assistant_model=network("llama", len(tokenizer)))
    assert drafted.tolist() == plain.tolist()


def test_a_number_cannot_round_across_a_threshold(tokenizer):
    model = ccm.from_schema(record(x={"type": "number"}), rules="constraint: -1 < x < 500")
    processor = ccm.llm.RulesProcessor(model, tokenizer)
    for number in "499.99", "-0.5", "0":
        assert can_write(processor, tokenizer, f'{{"x": {number}}}')
    for number in "499.99999999999999999", "499.9999999999", "1e999", "-1", "-0.9999999999":
        assert not can_write(processor, tokenizer, f'{{"x": {number}}}')


def test_rounding_in_a_rule_lets_no_wrong_number_end(tokenizer):
    rule = "constraint: x + 1000000000000.0 < 1000000000005.0"
    processor = ccm.llm.RulesProcessor(ccm.from_schema(record(x=NUMBER), rule), tokenizer)
    assert can_write(processor, tokenizer, '{"x": 4.9}')
    assert not can_write(processor, tokenizer, '{"x": 4.999999}')


def test_the_pattern_for_a_range_matches_just_its_numbers():
    pick = random.Random(0)

    def number():
        return round(pick.choice([0, 1, 10, 2000]) * pick.uniform(-1, 1), pick.randrange(3))

    for _ in range(100):
        low, high = sorted(number() + pick.choice([0, 1e-8, -1e-8]) for _ in range(2))
        pattern = re.compile(decimals(low, high))
        for near, step, places in itertools.product(
            (low, high, number()), (0, 1, -1, 0.1, -0.01, 1e-8, -1e-8), (0, 1, 2, 9)
        ):
            text = f"{round(near + step, places) + 0:.{places}f}"
            assert bool(pattern.fullmatch(text)) == (low <= float(text) <= high), (low, high, text)
    assert re.fullmatch(decimals(1 / 3, 1 / 3), repr(1 / 3))


def test_a_value_that_breaks_a_rule_by_itself_cannot_end(tokenizer):
    model = ccm.from_schema(record(code=TEXT), rules='constraint: ends_with(code, "a")')
    processor = ccm.llm.RulesProcessor(model, tokenizer)
    assert can_write(processor, tokenizer, '{"code": "ba"}')
    with warnings.catch_warnings(action="error"):
        assert not can_write(processor, tokenizer, '{"code": "ab"}')
    with pytest.warns(ccm.CCMWarning, match="cut short"):
        assert not can_write(processor, tokenizer, '{"code": "bbbb"}')


def test_a_known_text_is_written_as_it_is(tokenizer):
    model, note = ccm.from_schema(record(note={"type": "string"})), 'a "😀"\n\\ ' * 20
    processor = ccm.llm.RulesProcessor(model, tokenizer, {"note": note})
    assert can_write(processor, tokenizer, spelt({"note": note}))
    assert not can_write(processor, tokenizer, spelt({"note": "a"}))


def test_the_manuals_examples_run(tokenizer, tmp_path, monkeypatch):
    """With a tiny network under the real one's name."""
    page = (Path(__file__).parents[2] / "docs/guides/language-models.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tokenizer, "chat_template", "{{ messages[0].content }}")
    for part in tokenizer, network("llama", len(tokenizer)):
        part.save_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    names = {"__name__": "__main__"}
    for block in re.findall(r"^```py(?:thon)?\n(.*?)^```", page, re.M | re.S):
        if ">>>" not in block:
            exec(block, names)
    assert names["model"].check(names["ticket"]).feasible
    assert names["result"].status == "optimal"


def test_bad_input_is_named(models, tokenizer):
    make, model = ccm.llm.RulesProcessor, models["thresholds"]
    peeking = ccm.from_schema(record(code={"type": "string", "pattern": "(?=a)b"}))
    wide = ccm.from_schema(
        record(**{f"x{k}": NUMBER for k in range(13)}),
        rules="constraint: " + " or ".join(f"x{k} > 1" for k in range(13)),
    )
    rows = torch.ones(3, 1, dtype=torch.long)
    for message, call in {
        "from_schema": lambda: make("a.ccm", tokenizer),
        "schema": lambda: make(ccm.parse("var x: bool"), tokenizer),
        "fast": lambda: make(model, "gpt2"),
        "a mapping": lambda: make(model, tokenizer, [1]),
        "did you mean `amount`": lambda: make(model, tokenizer, {"amuont": 3}),
        "rules for prompt 1": lambda: make(model, tokenizer, [{}, {"amount": 1500}]),
        "2 prompts": lambda: make(model, tokenizer, [{}, {}])(rows, torch.zeros(3, 9)),
        "`code` cannot be generated": lambda: make(peeking, tokenizer),
        "`a` has no field": lambda: make(ccm.from_schema(record(a=record(), b=TEXT)), tokenizer),
        "8,192 combinations": lambda: make(wide, tokenizer),
    }.items():
        with pytest.raises(ccm.CCMError, match=message):
            call()
