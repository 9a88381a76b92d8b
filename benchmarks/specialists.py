"""The decoder that an expert would write for each workload alone. speed.py times them beside ccm.

    pip install numba PyMaxflow ufal.chu-liu-edmonds

ccm depends on none of these packages. Each specialist takes what the instances share, and gives a
function from an instance to its objective and values. Where no algorithm fits the whole model, a
cheap answer is checked first and the tuned ILP of baselines.py settles the rest; those cases do
not pay for reading values out.
"""

import itertools
import re

import baselines
import numba
import numpy as np
from specialists_graphs import coref, dedupe, matching, ontology, routing, tracking


@numba.njit
def viterbi(emit, first, move, switch):
    """The path y that maximises first[y₀] + Σ emit[i, yᵢ] + move[yᵢ₋₁, yᵢ] − switch[i]·[yᵢ₋₁ ≠ yᵢ].

    emit is (n, k), first (k,), move (k, k), and switch (n,) is never negative. The forward pass
    keeps no back-pointers, so that its inner loop is vectorised.
    """
    n, k = emit.shape
    best, path = np.full((n, k), -np.inf), np.empty(n, np.int64)
    for b in range(k):
        best[0, b] = emit[0, b] + first[b]
    for i in range(1, n):
        for a in range(k):
            so_far = best[i - 1, a] - switch[i]
            for b in range(k):
                score = so_far + move[a, b]
                best[i, b] = score if score > best[i, b] else best[i, b]
        for b in range(k):
            best[i, b] = max(best[i, b], best[i - 1, b] + move[b, b]) + emit[i, b]
    path[-1] = best[-1].argmax()
    for i in range(n - 1, 0, -1):
        top, b = -np.inf, path[i]
        path[i - 1] = b
        for a in range(k):
            score = best[i - 1, a] + move[a, b] - (switch[i] if a != b else 0.0)
            if score > top:
                top, path[i - 1] = score, a
    return best[-1, path[-1]], path


@numba.njit
def argmax_or_viterbi(emit, first, move, switch):
    """As `viterbi`, where each transition scores 0 or is forbidden: argmax is tried first."""
    objective, path = 0.0, np.empty(len(emit), np.int64)
    for i in range(len(emit)):
        top = 0
        for b in range(1, emit.shape[1]):
            top = b if emit[i, b] > emit[i, top] else top
        if (move[path[i - 1], top] if i else first[top]) < 0:
            return viterbi(emit, first, move, switch)
        objective, path[i] = objective + emit[i, top], top
    return objective, path


def tagger(common, decode):
    tags, free = common["Tag"], np.zeros(10_000)
    is_allowed = [[b[0] != "I" or a[1:] == b[1:] for b in tags] for a in ["O", *tags]]
    bio = np.where(is_allowed, 0.0, -np.inf)
    first, move = bio[0], bio[1:] + common.get("move", 0)

    def solve(d):
        objective, path = decode(d["emit"], first, move, free)
        return objective, [tags[t] for t in path.tolist()]

    return solve


def ner(common):
    return tagger(common, argmax_or_viterbi)


def chain(common):
    return tagger(common, viterbi)


@numba.njit
def segments(span):
    """Semi-Markov Viterbi. span is (starts, widths, types), and type 0 is no entity."""
    n, widths, _ = span.shape
    best, back = np.zeros(n + 1), np.zeros((n + 1, 2), np.int64)
    for end in range(1, n + 1):
        best[end] = best[end - 1]
        for w in range(min(widths, end)):
            start = end - 1 - w
            for t in range(1, span.shape[2]):
                score = best[start] + span[start, w, t] - span[start, w, 0]
                if score > best[end]:
                    best[end], back[end, 0], back[end, 1] = score, w, t
    end, entity = n, np.zeros((n, widths), np.int64)
    while end:
        w, t = back[end]
        end -= w + 1
        entity[end, w] = t
    return best[n] + span[:, :, 0].sum(), entity


def spans(common):
    types = np.array(["O", "LOC", "MISC", "ORG", "PER"], object)

    def solve(d):
        objective, entity = segments(d["span"])
        return objective, types[entity].tolist()

    return solve


def or_else_ilp(task, common, cheap):
    """`cheap` gives None where its answer would break a rule."""

    def as_lists(d):
        return {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in d.items()}

    shared = as_lists(common)
    return lambda d: cheap(d) or (baselines.solve(task, "tuned", shared | as_lists(d)), None)


def entrel(common):
    takes = [None, (0, 0), (0, 2), (2, 2), (1, 2), (0, 1)]

    def cheap(d):
        ent, rel = d["ent_score"].argmax(1).tolist(), d["rel_score"].argmax(2).tolist()
        for i, row in enumerate(rel):
            for j, r in enumerate(row):
                if r and (takes[r] != (ent[i], ent[j]) or rel[j][i]):
                    return None
        return d["ent_score"].max(1).sum() + d["rel_score"].max(2).sum(), (ent, rel)

    return or_else_ilp("entrel", common, cheap)


def srl(common):
    roles, core = common["Role"], {f"ARG{k}" for k in range(5)}

    def cheap(d):
        role, start, end = (
            [roles[r] for r in d["role_score"].argmax(1).tolist()],
            d["start"],
            d["end"],
        )
        used = [c for c, r in enumerate(role) if r != "O"]
        for c in used:
            r = role[c]
            if (
                (r in core and role.count(r) > 1)
                or (r[:2] == "R-" and r[2:] not in role)
                or (r[:2] == "C-" and r[2:] not in role[:c])
            ):
                return None
        pairs = itertools.combinations(used, 2)
        if not used or any(start[a] <= end[b] and start[b] <= end[a] for a, b in pairs):
            return None
        return d["role_score"].max(1).sum(), role

    return or_else_ilp("srl", common, cheap)


def citation(common):
    fields = np.arange(13)
    first = np.where(np.isin(fields, (0, 3)), common["first"], -np.inf)
    year, mark = re.compile(r"(19|20)\d\d"), re.compile(r"\W+")
    not_pages, not_date = 5 * (fields != 8), 3 * (fields != 2)

    def cheap(d):
        words = d["word"]
        emit = d["emit"] - np.outer([w.lower() in ("pp", "pages") for w in words], not_pages)
        emit -= np.outer([bool(year.fullmatch(w)) for w in words], not_date)
        switch = np.array([0.0] + [0.0 if mark.fullmatch(w) else 4.5 for w in words])
        objective, path = viterbi(emit, first, common["move"], switch)
        path = path.tolist()
        runs = [field for field, _ in itertools.groupby(path)]
        return (objective, path) if len(runs) == len(set(runs)) else None

    return or_else_ilp("citation", common, cheap)


def parse(common):
    from ufal.chu_liu_edmonds import chu_liu_edmonds

    def cheap(d):
        table = np.zeros((d["n"] + 1,) * 2)
        table[1:] = d["arc"]
        table[1:, 0] -= 1e4  # Only the one root that every tree needs is worth this price.
        head, objective = chu_liu_edmonds(table)
        determined = [h for h, pos in zip(head[1:], d["pos"]) if pos == "DET" and h]
        return (objective + 1e4, head[1:]) if len(determined) == len(set(determined)) else None

    return or_else_ilp("parse", common, cheap)


SPECIALISTS = {
    make.__name__: make
    for make in (
        *(ner, entrel, srl, citation, parse, chain, spans),
        *(coref, dedupe, matching, ontology, routing, tracking),
    )
}
