"""Models of labelled sequences: chains, patterns and mesos."""


def chain(draft):
    """Transition tables, rules on neighbours and counting rules."""
    outside = _sequence(draft)
    start = draft.starts["T"]
    draft.write("score emit[i in T] on y[i]")
    where = "" if outside and draft.chance(0.5) else f" where i > {start}"
    moves = [
        f"move on y[i - 1], y[i] for i in T{where}{draft.options(0.2, weight=-0.5, default=0)}",
        f"step[i in T{where}] on y[i - 1], y[i]",
        f"stay on y[i] == y[i - 1] for i in T{where}",
        f"triple on y[i - 2], y[i - 1], y[i] for i in T where i > {start + 1}",
        f"opening on y[i] for i in T where i == {start}",
    ]
    draft.write(*(f"score {move}" for move in draft.rng.sample(moves, draft.pick(0, 1, 1, 2))))
    draft.rules(*_chain_rules(draft, where), counts=(0, 1, 2, 2, 3), only=draft.chance(0.8))


def patterned(draft):
    """`pattern`, alone or with other rules."""
    _sequence(draft)
    where = f" where i > {draft.starts['T']}"
    draft.write("score emit[i in T] on y[i]")
    if draft.chance(0.5):
        draft.write(f"score move on y[i - 1], y[i] for i in T{where}")
    patterns = [f'pattern(y, "{_pattern(draft)}")' for _ in draft.times(1, 1, 1, 2)]
    draft.write(f"constraint form: {' and '.join(patterns)}")
    draft.rules(*_chain_rules(draft, where), counts=(0, 0, 1, 2))


def predicted(draft):
    """Mesos, with every option."""
    size, labels = draft.pick((3, 3), (4, 2))
    draft.positions(size, start=draft.pick(0, 0, 1))
    draft.label_type(labels)
    draft.inputs()
    draft.tags()
    draft.var("b", ["T"], "bool", "bool", draft.pick(None, "false"))
    for _ in draft.times(1, 1, 2, 3):
        _meso(draft)
    if draft.chance(0.5):
        draft.write("score emit[i in T] on y[i]")
    draft.rules(counts=(0, 1, 1, 2))


def _sequence(draft):
    size, labels = draft.pick((5, 3), (4, 3), (4, 4), (7, 2))
    draft.positions(size, start=draft.pick(0, 0, 0, 1))
    draft.label_type(labels)
    draft.inputs()
    draft.write("set Moves: (Tag, Tag)")
    names = [label.strip('"') for label in draft.labels]
    draft.sets["Moves"] = lambda rng, _n: [
        [a, b] for a in names for b in names if rng.random() < 0.7
    ]
    return draft.tags()


def _chain_rules(draft, where):
    label, pick = draft.literal_label, draft.pick

    def count():
        return f"count(y[i] == {label()} for i in T{pick('', '', ' where flag[i]')})"

    def sign():
        return pick("<=", "<=", ">=", "==", "!=", "<")

    return (
        lambda: f"forall i in T{where}: y[i] == {label()} -> y[i - 1] in {draft.label_set()}",
        lambda: f"forall i in T{where}: (y[i - 1], y[i]) in Moves",
        lambda: f"forall i in T{where}: y[i] != y[i - 1] {pick('->', 'or')} flag[i]",
        lambda: f"forall i in T: flag[i] -> y[i] {pick('==', '!=')} {label()}",
        lambda: f"{count()} {sign()} {pick(1, 1, 2, 'size(T) // 2')}",
        lambda: f"{count()} {sign()} {count()}",
        lambda: f"forall t in Tag: count(y[i] == t for i in T) {pick('<= 2', '>= 1', '!= 1')}",
        lambda: f"forall t in Tag: count(y[i] == t and y[i - 1] != t for i in T{where}) <= 1",
        lambda: f"sum(w[i] * (y[i] == {label()}) for i in T) {sign()} {draft.small()}",
        lambda: f"(exists i in T: y[i] == {label()}) -> exists i in T: y[i] == {label()}",
        lambda: f"forall i in T: y[i] == {label()} -> exists j in T where j < i: y[j] == {label()}",
        lambda: f"forall i, j in T where i < j: y[i] == {label()} -> y[j] != {label()}",
    )


def _pattern(draft):
    """Mostly open-ended, so that some sequence of each length matches."""
    a, b = _piece(draft, 2), _piece(draft, 2)
    rest = draft.pick(".*", f"{_label(draft)}*", f"[^{_label(draft)}]*")
    return draft.pick(
        f"{a} {rest}", f"{rest} {a} {b}?", f"({a} | {b} | {_label(draft)})*", f"{a} | {b} {rest}"
    )


def _label(draft):
    name = draft.literal_label().strip('"')
    return draft.pick(name, name, f"'{name}'")


def _piece(draft, depth):
    if depth == 0 or draft.chance(0.25):
        a, b = _label(draft), _label(draft)
        return draft.pick(a, a, a, ".", f"[{a} {b}]", f"[^{a}]")
    a, b = _piece(draft, depth - 1), _piece(draft, depth - 1)
    return draft.pick(
        f"({a} {b})", f"({a} | {b})", f"({a} {b}*)", f"({a})+", f"({a})?", f"({a} {b})*"
    )


def _meso(draft):
    label = draft.literal_label()
    index, members = draft.pick(
        ("[i in T]", "y[i - 1], y[i], y[i + 1]"),
        ("[i in T]", "y[i], y[i + 1]"),
        ("[i in T]", "y[i]"),
        ("[i in T]", "y[i], b[i], b[i - 1]"),
        ("[i in T]", "(y[j] for j in i - 1..i + 1)"),
        ("[i in T]", "b[i], (y[j] for j in T where j >= i)"),
        ("[i in T where flag[i]]", f"y[i] == {label}, b[i], y[i]"),
        ("[i in T]", "y[i - 1] == y[i], y[i]"),
        ("[i, j in T where i < j]", "y[i], y[j]"),
        ("", "(y[j] for j in T)"),
        ("", "count(b[j] for j in T)"),
    )
    only_labels = "b[" not in members and "==" not in members
    options = draft.options(
        0.5,
        domains=draft.pick(0, 0, 2, "all"),
        constraints=draft.pick(0, 2, 3, "all"),
        parts=draft.pick("true", "true", "false", "{1}", "{2, 3}", "1..2"),
        ties=draft.pick("true", "true", "false"),
        keep=draft.label_set() if only_labels else "{}",
        ignore=draft.label_set() if only_labels else draft.pick("{false}", f"{{{label}}}"),
        weight=draft.pick("learned", "-1", "0", "0.3", "w[i]" if index else "1"),
    )
    draft.write(f"meso {draft.fresh('guess')}{index} on {members}{options}")
