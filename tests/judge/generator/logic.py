"""Models of free formulas and arithmetic."""

ITEMS = ("tent", "rope", "stove", "Map", "é x", "7")


def formulas(draft):
    """Labels, Booleans and an integer under rules of every kind."""
    size, labels, flags, numbers = draft.pick(
        (2, 3, True, "-1..2"), (3, 3, True, None), (3, 2, True, "-1..2"), (4, 2, False, "0..3")
    )
    draft.positions(size, start=draft.pick(0, 0, 1))
    draft.label_type(labels)
    draft.inputs()
    draft.tags()
    tables = ["emit[i in T] on y[i]"]
    if flags:
        draft.var("b", ["T"], "bool", "bool", draft.pick(None, "false", "true"))
        tables.append("odds[i in T] on b[i]")
    if numbers:
        draft.var("k", [], numbers, "int")
        tables.append("amount on k")
    draft.objective(*tables)
    draft.rules()


def arithmetic(draft):
    """Integer variables, with gaps and negative values in their sets."""
    size, each, single = draft.pick(
        (2, "-2..2", "-3..5"),
        (3, "0..2", "-2..2"),
        (2, "{-3, 0, 1, 4}", "{5, -1, 2}"),
        (3, "-1..1", "{2}"),
    )
    draft.positions(size)
    draft.inputs()
    draft.var("x", ["T"], each, "int", draft.pick(None, "0", "-4", "none"))
    draft.var("k", [], single, "int")
    if single != "-3..5":
        draft.var("a", [], "bool", "bool")
    draft.objective(*draft.pick([], ["gain[i in T] on x[i]", "amount on k"]))

    def thirds():
        left = f"sum(x[i] / 3 for i in T) + {draft.pick('0.1', '2 / 3', 'log(3)')} * k"
        return f"{left} {draft.pick('<', '>', '<=', '!=')} {draft.pick('1', '1 / 3', '0.3', '0')}"

    def products():
        sign = draft.pick("<=", "!=", ">")
        return f"forall i, j in T where i < j: x[i] * x[j] {sign} k {draft.pick('*', '-')} w[i]"

    if draft.chance(0.4):
        draft.rules(thirds, products, counts=[1], only=True)
    draft.rules()


def strings(draft):
    """String functions of one or several variables."""
    draft.positions(4)
    draft.label_type(4)
    draft.inputs()
    draft.tags()
    draft.objective("emit[i in T] on y[i]")
    scope = (("i", "T"),)

    def test():
        return draft.string_test(scope, draft.pick(1, 2))

    draft.rules(
        lambda: f"forall i in T: {test()} {draft.pick('->', 'or', 'xor')} {test()}",
        lambda: f"count({test()} for i in T) {draft.pick('<=', '==', '>')} {draft.pick(1, 2)}",
        lambda: f"sum(length({draft.string(scope, 2)}) for i in T) % 3 != {draft.pick(0, 1)}",
        only=True,
    )


def ranks(draft):
    """Labels, integers and tuples in the order of a set."""
    draft.positions(3, start=draft.pick(0, 1))
    draft.label_type(3)
    draft.write(f"set Rank = {{{', '.join(draft.rng.sample(draft.labels, 3))}}}")
    draft.inputs()
    draft.input("least", ["T"], "Tag", "label")
    draft.var("y", ["T"], "Tag", "label")
    draft.var("k", [], "0..2", "int")
    draft.objective("emit[i in T] on y[i]", "rung on position(k, {2, 0, 1}) as 0..2")

    def order():
        return draft.pick("Tag", "Rank", '{"-"} + Rank')

    def rank(value):
        return f"position({value}, {order()})"

    draft.rules(
        lambda: f"forall i in T: {rank('y[i]')} {draft.pick('>=', '!=')} {rank('least[i]')}",
        lambda: f"forall i, j in T where i < j: {rank('y[i]')} <= {rank('y[j]')} + k",
        lambda: f"sum({rank('y[i]')} * w[i] for i in T) > {rank(draft.pick(*draft.labels))}",
        lambda: f"forall i in T, t in Tag where {rank('t')} == position(i, T): y[i] != t",
        lambda: "forall i in T: position(y[i], {least[i]} + Rank) != k",
        lambda: "forall i in T: position(k + count(y[i] == least[i]), -i..3) % 2 == flag[i]",
        lambda: "forall i in T: position((y[i], k), {(t, n) for t in Rank, n in 0..2}) % 4 > 0",
        lambda: f"forall i in T: {rank('if flag[i] or k > 0 then y[i] else least[i]')} != 1",
        only=True,
    )


def pointers(draft):
    """Variables whose values index inputs, other variables and themselves."""
    draft.positions(3, start=draft.pick(0, 1))
    draft.inputs()
    draft.input("jump", ["T"], "T", "int")
    draft.input("distance", ["T", "T"], "int", "int", draft.pick(None, "1"))
    draft.var("to", ["T"], "T", "int", draft.pick(None, "0"))
    if draft.chance(0.5):
        draft.label_type(2)
        draft.tags()
    else:
        draft.var("b", ["T"], "bool", "bool", draft.pick(None, "false"))
    draft.objective("link[i in T] on to[i]")
    draft.rules(
        lambda: (
            f"forall i in T: to[to[i]] {draft.pick('==', '!=', '>=')} {draft.pick('i', 'jump[i]')}"
        ),
        lambda: f"forall i in T: w[to[jump[to[i]]] + {draft.small()}] <= distance[i, to[i]]",
        lambda: "alldifferent(to[i] for i in T)",
    )


def keyed(draft):
    """Sets of strings from the data, as an index and as a variable's type."""
    draft.size = 3
    draft.starts |= {"T": None, "Bins": None}
    draft.sets["T"] = lambda rng, n: rng.sample(ITEMS, n)
    draft.sets["Bins"] = lambda rng, n: ["left", "B-x", "top"][: 2 + (n < 3 or rng.random() < 0.5)]
    draft.write("set T", "set Bins")
    draft.inputs()
    draft.input("home", ["T"], "Bins", "key")
    draft.input("room", ["Bins"], "int", "int")
    draft.var("bin", ["T"], "Bins", "key")
    draft.var("open", ["Bins"], "bool", "bool")
    draft.objective("fit[i in T] on bin[i]", "rent[u in Bins] on open[u]")
    draft.rules(
        lambda: "forall i in T: open[bin[i]]",
        lambda: "forall u in Bins: sum(w[i] for i in T where bin[i] == u) <= room[u] + 1",
        lambda: f"forall i in T: length(bin[i] + i) {draft.pick('<', '>=')} {draft.pick(6, 7, 8)}",
        lambda: 'exists i in T: starts_with(upper(bin[i]), "B") or bin[i] == home[i]',
        lambda: "forall i, j in T where i < j: bin[i] == bin[j] -> flag[i] xor flag[j]",
    )
