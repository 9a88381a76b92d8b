"""Small models whose rows have coefficients and values of many digits, which all matter."""

import random


def case(seed):
    """A model's text and its data."""
    rng = random.Random(seed)
    size, unit = rng.randint(3, 7), 10 ** rng.choice((5, 6, 7, 7, 8, 8, 9, 11))
    weights = [[rng.randint(1, 3) * unit + rng.randint(0, 4) for _ in range(size)] for _ in "ab"]
    chosen = [rng.random() < 0.5 for _ in range(size)]
    totals = [sum(w for w, x in zip(row, chosen) if x) + rng.randint(-1, 1) for row in weights]
    low = rng.randrange(unit, 10 * unit)
    rules = [
        f"sum(a[i] * x[i] for i in I) {rng.choice(('<=', '<=', '>=', '=='))} {totals[0]}",
        f"sum(b[i] * x[i] for i in I) {rng.choice(('<=', '>='))} {totals[1]}",
        f"x[0] -> sum(b[i] * x[i] for i in I) <= {totals[1]}",
        f"sum(a[i] * x[i] for i in I) + n >= {totals[0] + low + 2} penalty 1.5",
        f"n <= {low + 1} + x[1]",
    ]
    lines = [
        f"set I  input a[I]: int  input b[I]: int  var x[I]: bool  var n: {low}..{low + 2}",
        "score v[i in I] on x[i]",
        f"maximize {rng.choice((0.25, -0.25))} * (n - {low})",
        *(f"constraint: {rule}" for rule in [rules[0], *rng.sample(rules[1:], rng.randint(0, 2))]),
    ]
    values = [round(rng.uniform(-0.5, 2), 3) for _ in range(size)]
    return "\n".join(lines) + "\n", {"a": weights[0], "b": weights[1], "v": values}
