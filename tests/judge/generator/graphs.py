"""Models of trees, tours, pairs and edges."""

from judge.generator.expressions import Array


def tree(draft):
    """Dependency trees. Four words have only some heads each, or there would be 625 ways."""
    size, start, heads = draft.pick(
        (3, 1, "0..total"),
        (3, 1, "0..total"),
        (3, 0, "-1..size(T)"),
        (4, 1, "0..min(total, 3)"),
        (4, 1, "{0, 1, 3, 4}"),
    )
    draft.positions(size, start)
    draft.write(f"set Nodes = {heads}")
    draft.inputs()
    draft.var("head", ["T"], "Nodes", "int", draft.pick("0", "-1"))
    if size == 3 and draft.chance(0.3):
        draft.var("a", [], "bool", "bool")
    arcs = draft.pick(
        "arc[i in T] on head[i]", "arc[i in T, h in Nodes where h != i] on head[i] == h"
    )
    _objective(draft, arcs)
    both = "tree(head) and projective(head)"
    draft.write(
        "constraint: " + draft.pick("tree(head)", "tree(head)", both, both, "projective(head)")
    )
    root = start - 1
    if draft.chance(0.5):
        sign = draft.pick("==", "==", "<=")
        draft.write(f"constraint one_root: count(head[i] == {root} for i in T) {sign} 1")
    draft.rules(
        lambda: f"forall h in T: count(head[i] == h for i in T) <= {draft.pick('1', 'abs(w[h])')}",
        lambda: f"forall i in T: abs(head[i] - i) <= {draft.pick(1, 2)}",
        lambda: f"forall i in T where flag[i]: head[head[i]] {draft.pick('==', '!=')} {root}",
        lambda: "forall i in T: w[head[i]] >= w[i] or flag[i]",
        counts=(0, 0, 1, 2),
    )


def circuit(draft):
    """Tours that may skip stops."""
    size, successors = draft.pick((4, "T"), (4, "T"), (3, "T"), (3, "0..size(T) + 1"))
    draft.positions(size, start=draft.pick(0, 1))
    draft.inputs()
    draft.input("distance", ["T", "T"], "real", "real", "2")
    draft.var("next", ["T"], successors, "int", draft.pick(None, "0"))
    if draft.chance(0.3):
        draft.write("minimize sum(distance[i, next[i]] for i in T)")
    else:
        _objective(draft, "leg[i in T] on next[i]")
    everywhere = draft.pick("", "", " and forall i in T: next[i] != i")
    draft.write(f"constraint tour: circuit(next){everywhere}")
    draft.rules(
        lambda: "forall i in T where flag[i]: next[i] != i",
        lambda: f"count(next[i] != i for i in T) {draft.pick('<=', '==', '>=')} {draft.pick(2, 3)}",
        lambda: f"sum(distance[i, next[i]] for i in T) < {draft.pick(0.3, 1, 2)}",
        counts=(0, 0, 1, 2),
    )


def pairs(draft):
    """A two-dimensional variable with a `where`."""
    size, where = draft.pick((4, "i < j"), (4, "i < j"), (3, "i != j"), (3, "j <= i"))
    draft.positions(size, start=draft.pick(0, 0, 1))
    draft.inputs()
    outside = draft.pick(None, "false", "false", "true")
    draft.write(
        f"var link[i, j in T where {where}]: bool" + (f" outside {outside}" if outside else "")
    )
    draft.write(f"def has(i, j) = {where}")
    if outside:
        draft.arrays.append(Array("link", ("T", "T"), "bool", outside, True, None))
    draft.var("k", [], "0..2", "int")
    _objective(draft, f"pair[i, j in T where {where}] on link[i, j]")
    triples = "forall i, j, m in T where has(i, j) and has(j, m) and has(i, m):"
    draft.rules(
        lambda: f"{triples} link[i, j] and link[j, m] -> link[i, m]",
        lambda: f"{triples} count(link[i, j], link[j, m], link[i, m]) != 2",
        lambda: (
            f"forall i in T: count(link[i, j] for j in T where has(i, j)) <= {draft.pick(1, 'k')}"
        ),
        lambda: (
            f"forall i, j in T: has(i, j) and link[i, j] -> w[i] {draft.pick('<=', '!=')} w[j] + k"
        ),
        lambda: "forall j in T where flag[j]: exists i in T: has(i, j) and link[i, j]",
    )


def clusters(draft):
    """Pairs that form clusters, by two indices or as a set, with twins, loops and gaps."""
    size, where = draft.pick(
        (4, " where i < j"),
        (3, " where i != j"),
        (3, " where j <= i"),
        (2, ""),
        (5, " where j == (i + 1) % size(T)"),
        (5, " where 0 < abs(i - j) <= 2 and i < j"),
        (5, None),
        (5, None),
    )
    draft.positions(size, start=draft.pick(0, 0, 1))
    draft.inputs()
    index, start = f"i, j in T{where}", draft.starts["T"]
    if where is None:
        draft.write("set E: (T, T)")
        draft.sets["E"] = lambda rng, n: rng.sample(
            [[u + start, v + start] for u in range(n) for v in range(n)], n + n // 2
        )
        index = "(i, j) in E"
    elif draft.chance(0.3):
        draft.write(f"set E = {{(i, j) for {index}}}")
        index = "(i, j) in E"
    draft.write(f"var link[{index}]: bool outside false")
    draft.var("a", [], "bool", "bool")
    _objective(draft, f"pair[{index}] on link[i, j]")
    draft.write("constraint same: clusters(link)")
    draft.rules(
        lambda: f"count(link[i, j] for {index}) {draft.pick('<=', '==', '>=')} {draft.pick(2, 3)}",
        lambda: "forall i in T: count(link[i, j] or link[j, i] for j in T where i != j) <= 2",
        lambda: f"forall {index}: link[i, j] -> a or flag[i] == flag[j]",
        lambda: "forall i in T where flag[i]: exists j in T: link[i, j]",
        counts=(0, 0, 1, 2),
    )


def edges(draft):
    """A set of tuples from the data or from a comprehension, as an index and as a type."""
    draft.positions(3)
    draft.label_type(2)
    draft.inputs()
    if draft.chance(0.6):
        draft.write("set E: (T, T)")
        draft.sets["E"] = lambda rng, n: rng.sample([[u, v] for u in range(n) for v in range(n)], n)
    else:
        draft.write("set E = {(u, v) for u, v in T where u < v}")
    draft.tags()
    draft.write("var use[(u, v) in E]: bool", "var spot: {(0, 1), (1, 2), (2, 0)}")
    draft.write(f"set Agree = {{(u, v) for u, v in Tag where u {draft.pick('==', '!=', '<=')} v}}")
    draft.objective("emit[i in T] on y[i]", "gain[(u, v) in E] on use[u, v]", "place on spot")
    draft.rules(
        lambda: f"forall (u, v) in E: use[u, v] {draft.pick('->', '<->')} (y[u], y[v]) in Agree",
        lambda: f"forall e in E: use[e] {draft.pick('->', 'or', 'xor')} spot == e",
        lambda: "forall i in T: count(use[u, v] for (u, v) in E where u == i or v == i) <= 1",
        lambda: "forall i, j in T where (i, j) in E and use[i, j]: y[i] != y[j]",
        lambda: f"spot {draft.pick('in', 'not in')} E",
    )


def _objective(draft, table):
    """Often the one table alone, which is the shape that dedicated algorithms take."""
    if draft.chance(0.6):
        draft.write(f"score {table}")
    else:
        draft.objective(table)
