"""A schema of ten fields: ccm beside an `itertools` search over all its answers.

The search has the rules as a Python function, and runs them only on an answer that would beat the
best so far. Both must find the same answers. Times are microseconds of CPU for one instance.
"""

import argparse
import itertools
import random
from typing import Literal

from harness import best_times, figure, print_header, print_row
from pydantic import BaseModel, Field

import ccm


class Ticket(BaseModel):
    amount: float
    category: Literal["billing", "bug", "account", "shipping", "other"]
    team: Literal["finance", "engineering", "support"]
    priority: int = Field(ge=1, le=4)
    mood: Literal["calm", "annoyed", "angry"]
    action: Literal["none", "reply", "reset password"] | None
    refund: bool
    escalate: bool
    spam: bool
    repeat: bool


RULES = """
constraint limit: refund -> category == billing and amount < 500
constraint money: category == billing <-> team == finance
constraint bugs: team == engineering -> category == bug
constraint urgent: escalate -> priority >= 3
constraint temper: mood == angry and repeat -> escalate
constraint junk: spam -> action == none and priority == 1 and not refund
constraint reset: action == "reset password" -> category == account
"""


def holds(amount, category, team, priority, mood, action, refund, escalate, spam, repeat):
    return (
        (not refund or (category == "billing" and amount < 500))
        and (category == "billing") == (team == "finance")
        and (team != "engineering" or category == "bug")
        and (not escalate or priority >= 3)
        and (not (mood == "angry" and repeat) or escalate)
        and (not spam or (action == "none" and priority == 1 and not refund))
        and (action != "reset password" or category == "account")
    )


def search(fields, data):
    answers = itertools.product(*(field.options for field in fields))
    totals = map(sum, itertools.product(*(data[field.score] for field in fields)))
    best, highest, amount = None, -float("inf"), data["amount"]
    for answer, total in zip(answers, totals):
        if total > highest and holds(amount, *answer):
            best, highest = answer, total
    return best


def search_allowed(fields, data, given):
    domains = [(given[each.name],) if each.name in given else each.options for each in fields]
    kept = [each for each in itertools.product(*domains) if holds(data["amount"], *each)]
    return [set(column) for column in zip(*kept)]


def search_repair(fields, answer):
    amount, *old = answer.values()
    kept = {
        each.name: [float(option == value) for option in each.options]
        for each, value in zip(fields, old)
    }
    return search(fields, {"amount": amount} | {f"{name}_score": row for name, row in kept.items()})


def argmax(fields, data):
    best = (max(zip(data[each.score], itertools.count(), each.options))[2] for each in fields)
    return {"amount": data["amount"]} | {each.name: value for each, value in zip(fields, best)}


def main():
    cli = argparse.ArgumentParser(description=__doc__)
    cli.add_argument("--instances", type=int, default=200)
    count, rng = cli.parse_args().instances, random.Random(0)
    model = ccm.from_schema(Ticket, RULES)
    fields = [field for field in model.fields if field.is_variable]
    instances = [
        {"amount": rng.uniform(0, 1000)}
        | {field.score: [rng.gauss(0, 1) for _ in field.options] for field in fields}
        for _ in range(count)
    ]
    answers, starts = [argmax(fields, data) for data in instances], []
    for data, answer in zip(instances, answers):
        best = search(fields, data)
        assert tuple(model.answer(model.solve(data), data).model_dump().values())[1:] == best
        assert model.check(answer).feasible == holds(**answer)
        fewest = sum(a != b for a, b in zip(search_repair(fields, answer), [*answer.values()][1:]))
        assert len(model.repair(answer).changes) == fewest
        # As while generating: the first fields are written, and the others open.
        facts = {"amount": data["amount"]}
        start = {field.name: value for field, value in zip(fields[: rng.randrange(9)], best)}
        starts.append((facts, start, model.split(start)[1]))
        found = model.allowed(facts, starts[-1][2])
        taken = [set(map(field.option, found[field.name])) for field in fields]
        assert taken == search_allowed(fields, facts, start)

    runs = {
        "`solve`": lambda: [model.solve(data) for data in instances],
        "`check`": lambda: [model.check(answer) for answer in answers],
        "`allowed`": lambda: [model.allowed(facts, given) for facts, _, given in starts],
        "`repair`": lambda: [model.repair(answer) for answer in answers],
        "Search for the best answer": lambda: [search(fields, data) for data in instances],
        "Search for the allowed values": lambda: [search_allowed(fields, *s[:2]) for s in starts],
        "Argmax, which ignores the rules": lambda: [argmax(fields, data) for data in instances],
        "The rules in Python, on one answer": lambda: [holds(**answer) for answer in answers],
    }
    times = dict(zip(runs, best_times(list(runs.values()), repeats=5)))
    size = len(list(itertools.product(*(field.options for field in fields))))
    broken = sum(not holds(**answer) for answer in answers)
    print(f"{size:,} answers; argmax breaks a rule in {broken} of {count} instances\n")
    print_header("", "Microseconds", "Share of the search")
    for name, seconds in times.items():
        share = seconds / times["Search for the best answer"]
        print_row(name, figure(1e6 * seconds / count), f"{share:.2%}")


if __name__ == "__main__":
    main()
