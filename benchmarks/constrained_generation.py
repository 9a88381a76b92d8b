"""Sample JSON from a small language model under a schema's rules, its grammar alone, and nothing.

    python benchmarks/constrained_generation.py [--samples N] [--others N] [--batch N]

The grammar alone is llguidance's for the whole schema. Pydantic and a Python function judge the
answers. Added time is the CPU time in the processor, with its set-up, over the rest of `generate`.
"""

import argparse
import json
import time
from typing import Literal

import llguidance.hf
import pydantic
import torch
import transformers as hf
from llguidance import LLMatcher

import ccm
import ccm.llm


class Ticket(pydantic.BaseModel, strict=True, extra="forbid"):
    summary: str = pydantic.Field(max_length=40)
    action: Literal["refund", "reset password", "escalate", "none"]
    topic: Literal["billing", "bug", "account", "other"]
    amount: float | None = pydantic.Field(ge=0, le=10_000)
    priority: int = pydantic.Field(ge=1, le=5)
    tags: list[Literal["angry", "security", "repeat"]] = pydantic.Field(max_length=2)
    needs_human: bool


RULES = """
constraint: action == refund -> topic == billing and amount < 500
constraint: action == "reset password" -> topic == account
constraint: amount != none <-> topic == billing
constraint: security in tags -> priority >= 4
constraint: needs_human <-> action == escalate or priority == 5
constraint: summary != ""
"""
MESSAGES = [
    "I was charged $49.99 twice this month. Please give me my money back.",
    "You billed me $1,200 for a plan that I never ordered! Refund it now.",
    "I forgot my password and cannot log in.",
    "The app crashes whenever I open the settings page.",
    "Somebody else logged into my account and changed my email.",
    "Do you have an office in Oslo?",
    "This is the third time that I write: the export button still does nothing.",
    "My invoice says 730 euros, but we agreed on 650.",
    "Thanks, everything works now.",
    "Please close my account and return the remaining $15.",
]
REQUEST = (
    "Reply with only a JSON object for this support ticket, with the keys summary (a few words), "
    "action (refund, reset password, escalate or none), topic (billing, bug, account or other), "
    "amount (a number or null), priority (1 to 5), tags (a list from angry, security, repeat) and "
    "needs_human (true or false).\nTicket: "
)


def keeps_rules(t):
    return (
        (t.action != "refund" or (t.topic == "billing" and t.amount is not None and t.amount < 500))
        and (t.action != "reset password" or t.topic == "account")
        and (t.amount is not None) == (t.topic == "billing")
        and ("security" not in t.tags or t.priority >= 4)
        and t.needs_human == (t.action == "escalate" or t.priority == 5)
        and t.summary != ""
    )


def verdicts(text):
    """Whether it holds JSON, whether that fits the schema, and whether it keeps the rules."""
    try:
        answer = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except ValueError:
        return False, False, False
    try:
        return True, True, keeps_rules(Ticket.model_validate(answer))
    except pydantic.ValidationError:
        return True, False, False


class GrammarAlone:
    def __init__(self, vocabulary):
        style = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = LLMatcher.grammar_from_json_schema(Ticket.model_json_schema(), style)
        self.start, self.matchers = LLMatcher(vocabulary, grammar, log_level=0), []

    def __call__(self, input_ids, scores):
        for matcher, token in zip(self.matchers, input_ids[:, -1].tolist()):
            matcher.try_consume_tokens([token])
        self.matchers = self.matchers or [self.start.deep_copy() for _ in input_ids]
        bias = [bytearray(matcher.compute_logit_bias()) for matcher in self.matchers]
        mask = torch.stack([torch.frombuffer(each, dtype=torch.uint8) for each in bias])
        return scores.masked_fill(mask == 0, -torch.inf)


class Timed:
    def __init__(self, make):
        start = time.process_time()
        self.processor = make()
        self.seconds = time.process_time() - start

    def __call__(self, input_ids, scores):
        start = time.process_time()
        scores = self.processor(input_ids, scores)
        self.seconds += time.process_time() - start
        return scores


def run(name, make, count, batch, network, tokenizer):
    torch.manual_seed(0)
    texts, inside, start = [], 0.0, time.process_time()
    for first in range(0, count, batch):
        messages = [MESSAGES[k % len(MESSAGES)] for k in range(first, min(first + batch, count))]
        prompts = tokenizer.apply_chat_template(
            [[{"role": "user", "content": REQUEST + message}] for message in messages],
            add_generation_prompt=True,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        )
        timed = Timed(make)
        rows = network.generate(
            **prompts, logits_processor=[timed], do_sample=True, max_new_tokens=150
        )
        inside += timed.seconds
        texts += tokenizer.batch_decode(
            rows[:, prompts["input_ids"].shape[1] :], skip_special_tokens=True
        )
    rest = time.process_time() - start - inside
    parsed, fitting, coherent = map(sum, zip(*map(verdicts, texts)))
    print(
        f"{name:14}{count:8}{len(set(texts)):9}{parsed:7}{fitting:7}{coherent:7}"
        f"{rest:9.1f}{inside:13.2f}{inside / rest:8.1%}",
        flush=True,
    )


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--samples", type=int, default=200, help="under the rules")
    cli.add_argument("--others", type=int, default=60, help="for each of the other two")
    cli.add_argument("--batch", type=int, default=20)
    cli.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = cli.parse_args()
    tokenizer = hf.AutoTokenizer.from_pretrained(args.model, padding_side="left")
    network = hf.AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32)
    model, vocabulary = (
        ccm.from_schema(Ticket, rules=RULES),
        llguidance.hf.from_tokenizer(tokenizer),
    )
    rules_processor = ccm.llm.RulesProcessor  # Imports are not timed.
    print("               samples distinct   JSON schema  rules  model s  processor s   added")
    for name, make, count in (
        ("rules", lambda: rules_processor(model, tokenizer), args.samples),
        ("grammar alone", lambda: GrammarAlone(vocabulary), args.others),
        ("no processor", lambda: lambda _, scores: scores, args.others),
    ):
        if count:
            run(name, make, count, args.batch, network, tokenizer)


if __name__ == "__main__":
    main()
