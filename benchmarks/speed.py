"""ccm beside each specialist, as a Markdown table of microseconds of CPU for an instance.

    pip install numba PyMaxflow ufal.chu-liu-edmonds
    python benchmarks/speed.py FOLDER [WORKLOAD ...] [--all]

harness.py describes FOLDER. All sides start from scores in NumPy arrays and end with lists of
values. "argmax" ignores the rules, and "is optimal" is the share of instances where it gives ccm's
answer all the same. A ratio over 1 means that ccm is quicker than the specialist. The run stops
unless each objective is the stated optimum, and ccm proves each of its own.

A repeated call finds its rules ground already if they read only the same sets, which flatters
`routing`, `matching` and `dedupe`. The core's cost model was tuned on these workloads.
"""

import statistics
from collections import Counter

import numpy as np
from harness import (
    HEADLINE,
    OTHERS,
    Workload,
    best_times,
    command_line,
    figure,
    present,
    print_header,
    print_row,
)
from specialists import SPECIALISTS

import ccm

UNARY = {
    "ner": {"tag": "emit"},
    "entrel": {"ent": "ent_score", "rel": "rel_score"},
    "srl": {"role": "role_score"},
    "citation": {"field": "emit"},
    "parse": {"head": "arc"},
    "chain": {"tag": "emit"},
    "coref": {"link": "pair"},
    "spans": {"entity": "span"},
    "tracking": {"match": "overlap"},
    "ontology": {"has": "log_odds"},
    "routing": {"queue": "fit"},
    "matching": {"match": "log_odds"},
    "dedupe": {"link": "log_odds"},
}
"""For each variable of a task, the table that scores its values."""
BOOLEAN_SCORES = {"pair", "overlap", "log_odds"}


def argmax(task):
    """The trivial baseline: the position of each variable's best value."""

    def best(table):
        if table in BOOLEAN_SCORES:
            return lambda d: (d[table] > 0).tolist()
        return lambda d: d[table].argmax(-1).tolist()

    first, *rest = map(best, UNARY[task].values())
    return (lambda d: (first(d), rest[0](d))) if rest else first


def share_of_argmax(workload, results):
    """The share of the answers in which each variable has a value with its best unary score."""
    labels = {
        "tag": workload.common.get("Tag"),
        "role": workload.common.get("Role"),
        "ent": ["Peop", "Org", "Loc", "Other"],
        "rel": ["NoRel", "Kill", "Live_In", "Located_In", "OrgBased_In", "Work_For"],
        "entity": ["O", "LOC", "MISC", "ORG", "PER"],
        "field": [
            *("author", "booktitle", "date", "editor", "institution", "journal", "location"),
            *("note", "pages", "publisher", "tech", "title", "volume"),
        ],
    }

    def is_argmax(instance, variable, table, values):
        scores, values = instance[table], np.array(values, object)
        scores = np.stack([0 * scores, scores], -1) if table in BOOLEAN_SCORES else scores
        exists = np.not_equal(values, None)
        scores, values = scores[exists], values[exists]
        chosen = list(map(labels[variable].index if variable in labels else int, values))
        return (scores[np.arange(len(scores)), chosen] == scores.max(-1)).all()

    tables = UNARY[workload.task].items()
    return statistics.fmean(
        all(is_argmax(instance, variable, table, result[variable]) for variable, table in tables)
        for instance, result in zip(workload.instances, results)
    )


def measure(workload, repeats):
    """Print the workload's row. Gives its two ratios, or None if ccm refuses it."""
    instances, trivial = workload.instances, argmax(workload.task)
    specialist = SPECIALISTS[workload.task](workload.common)
    if not np.allclose([specialist(d)[0] for d in instances], workload.optima, rtol=0, atol=1e-3):
        raise SystemExit(f"{workload.name}: the specialist misses an optimum")
    rivals = [lambda: [trivial(d) for d in instances], lambda: [specialist(d) for d in instances]]

    def microseconds(runs):
        return [seconds / len(instances) * 1e6 for seconds in best_times(runs, repeats)]

    try:
        model = workload.bound_model()
        results = [model.solve(d) for d in instances]
    except ccm.CCMError as error:
        plain, theirs = map(figure, microseconds(rivals))
        print_row(workload.name, plain, "–", theirs, *"––––", f"refused: {error.message}")
        return None
    workload.check(results)
    workload.check(model.solve_many(instances))
    share = share_of_argmax(workload, results)
    methods = Counter(result.method for result in results).most_common()
    del results  # The garbage collector would otherwise visit them during the timed runs.
    ours = [
        lambda: [model.solve(d).values for d in instances],
        lambda: [result.values for result in model.solve_many(instances)],
    ]
    plain, theirs, single, many = microseconds(rivals + ours)
    ratios = theirs / single, theirs / many
    settled = ", ".join(f"{method} {count / len(instances):.1%}" for method, count in methods)
    figures = map(figure, (theirs, single, many, *ratios))
    print_row(workload.name, figure(plain), f"{share:.1%}", *figures, settled)
    return ratios


def main():
    cli = command_line(__doc__)
    cli.add_argument("--all", action="store_true", help="run every workload")
    cli.add_argument("--repeats", type=int, default=15, help="the best of so many runs counts")
    args = cli.parse_args()
    names = present(args.folder, HEADLINE + OTHERS if args.all else args.workloads)
    print_header(
        *("workload", "argmax", "is optimal", "specialist", "`solve`", "`solve_many`"),
        *("ratio of `solve`", "ratio of `solve_many`", "settled by"),
    )
    ratios = {name: measure(Workload.load(args.folder, name), args.repeats) for name in names}
    solved = [name for name in names if ratios[name]]
    groups = {f"the {len(solved)} solved": solved} if solved else {}
    if set(HEADLINE) <= set(solved):
        groups = {"the six": HEADLINE} | (groups if len(solved) > len(HEADLINE) else {})
    for title, group in groups.items():
        means = map(statistics.geometric_mean, zip(*map(ratios.get, group)))
        print_row(f"geometric mean of {title}", *[""] * 5, *map(figure, means), "")


if __name__ == "__main__":
    main()
