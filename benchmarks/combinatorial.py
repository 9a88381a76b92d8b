"""Small hard problems that no decoder is made for. `cliffs.py` times the solvers on them."""

import numpy as np

ITEMS = "set I  var x[I]: bool  score value[i in I] on x[i]\n"


def edges(random, vertices, density):
    return np.argwhere(np.triu(random.random((vertices, vertices)) < density, 1)).tolist()


def set_cover(random, needs=100, items=300):
    covers = [
        (n, i) for n in range(needs) for i in random.choice(items, 14, replace=False).tolist()
    ]
    text = """set N  set Covers: (N, I)
        constraint: forall n in N: exists (m, i) in Covers where m == n: x[i]"""
    return ITEMS + text, {"N": needs, "Covers": covers, "value": -random.integers(5, 30, items)}


def budgets(random, count=5, items=40):
    weight = random.integers(1, 1000, (count, items))
    text = """set B  input weight[B, I]: int  input room[B]: int
        constraint: forall b in B: sum(weight[b, i] * x[i] for i in I) <= room[b]"""
    value = weight.mean(axis=0) + 500 * random.random(items)
    return ITEMS + text, {"weight": weight, "room": weight.sum(axis=1) // 4, "value": value}


def independent_set(random, vertices=70):
    text = "set E: (I, I)  constraint: forall (a, b) in E: not (x[a] and x[b])"
    return ITEMS + text, {"E": edges(random, vertices, 0.12), "value": 1 + random.random(vertices)}


def max_cut(random, vertices=36):
    text = """set V  set E: (V, V)  var x[V]: bool
        constraint: forall (a, b) in E: x[a] != x[b] penalty 1"""
    return text, {"V": vertices, "E": edges(random, vertices, 0.25)}


def colouring(random, vertices=25):
    text = """set V  set E: (V, V)  set C = 1..9  var colour[V]: C  var used: C  minimize used
        constraint: forall v in V: colour[v] <= used
        constraint: forall (a, b) in E: colour[a] != colour[b]"""
    return text, {"V": vertices, "E": edges(random, vertices, 0.3)}


def list_colouring(random, vertices=40):
    text = """set V  set E: (V, V)  set C = 1..5  var colour[V]: C  score fit[v in V] on colour[v]
        constraint: forall (a, b) in E: colour[a] != colour[b]"""
    return text, {"E": edges(random, vertices, 0.2), "fit": random.normal(size=(vertices, 5))}


def clauses(random, variables, count, penalty):
    text = """set V  set C  var x[V]: bool  input atom[C, 0..2]: int  input sign[C, 0..2]: bool
        constraint: forall c in C: exists k in 0..2: x[atom[c, k]] == sign[c, k] """
    atom = [random.choice(variables, 3, replace=False).tolist() for _ in range(count)]
    return text + penalty, {"V": variables, "atom": atom, "sign": random.random((count, 3)) < 0.5}


def sat(random):
    return clauses(random, 150, 640, "")


def max_sat(random):
    return clauses(random, 45, 270, "penalty 1")


def job_shop(random, jobs=6, machines=6):
    text = """set J  set S  input machine[J, S]: int  input length[J, S]: int
        var start[J, S]: 0..200  var span: 0..200  minimize span
        def end(j, s) = start[j, s] + length[j, s]
        constraint: forall j in J, s in S: end(j, s) <= span
        constraint: forall j in J, s in S where s > 0: end(j, s - 1) <= start[j, s]
        constraint: forall j, k in J, s, t in S where j < k and machine[j, s] == machine[k, t]:
            end(j, s) <= start[k, t] or end(k, t) <= start[j, s]"""
    order = np.array([random.permutation(machines) for _ in range(jobs)])
    return text, {"machine": order, "length": random.integers(1, 20, (jobs, machines))}


def roster(random, nurses=10, days=14):
    text = """set N  set D  set Shift = {off, early, late, night}
        var shift[N, D]: Shift outside off
        score wish[n in N, d in D] on shift[n, d]
        constraint: forall d in D, s in Shift where s != off:
            count(shift[n, d] == s for n in N) == 2
        constraint: forall n in N: 8 <= count(shift[n, d] != off for d in D) <= 9
        constraint: forall n in N, d in D: shift[n, d] == night -> shift[n, d + 1] in {night, off}
        constraint: forall n in N, d in D: exists k in 0..4: shift[n, d + k] == off"""
    return text, {"wish": random.integers(0, 10, (nurses, days, 4))}


def bin_packing(random, items=20):
    text = """set I  set B = 0..11  input size[I]: int  var bin[I]: B  var open[B]: bool
        constraint: forall b in B: sum(size[i] * (bin[i] == b) for i in I) <= 100 * open[b]
        minimize count(open[b] for b in B)"""
    return text, {"size": random.integers(20, 60, items)}


def queens(_, size=10):
    text = """set R  var column[R]: R  constraint: alldifferent(column[r] for r in R)
        constraint: forall r, s in R where r < s: abs(column[r] - column[s]) != s - r"""
    return text, {"R": size}


def tour(random, cities=15):
    text = """set C  var next[C]: C  score distance[i in C] on next[i]
        constraint: circuit(next)  constraint: forall i in C: next[i] != i"""
    places = random.random((cities, 2))
    return text, {"distance": -np.hypot(*(places[:, None] - places).T)}


def facilities(random, sites=20, clients=80):
    text = """set S  set C  input need[C]: int  input room: int  var open[S]: bool  var site[C]: S
        score rent[s in S] on open[s]  score haul[c in C] on site[c]
        constraint: forall c in C, s in S: site[c] == s -> open[s]
        constraint: forall s in S: sum(need[c] * (site[c] == s) for c in C) <= room * open[s]"""
    offsets = random.random((clients, 1, 2)) - random.random((sites, 2))
    data = {"rent": -1 - random.random(sites), "haul": -np.linalg.norm(offsets, axis=2)}
    return text, data | {"need": random.integers(5, 35, clients), "room": 400}


def agents(random, count=12, tasks=300):
    text = """set A  set T  input hours[T]: real  input room: real
        var agent[T]: A  score fit[t in T] on agent[t]
        constraint: forall a in A: sum(hours[t] * (agent[t] == a) for t in T) <= room"""
    hours, fit = 1 + random.random(tasks), random.normal(size=(tasks, count))
    return text, {"A": count, "hours": hours, "room": 1.1 * hours.sum() / count, "fit": fit}


def lot_sizing(random, products=4, periods=12):
    text = """set P  set T  input demand[P, T]: int  input setup[P]: real
        var made[P, T]: 0..1000  var stock[P, T]: 0..5000 outside 0  var runs[P, T]: bool
        constraint: forall p in P, t in T: stock[p, t] == stock[p, t-1] + made[p, t] - demand[p, t]
        constraint: forall p in P, t in T: made[p, t] > 0 -> runs[p, t]
        constraint: forall t in T: sum(made[p, t] for p in P) <= 1000
        minimize sum(setup[p] * runs[p, t] + 0.7 * stock[p, t] for p in P, t in T)"""
    demand = random.integers(20, 200, (products, periods))
    return text, {"demand": demand, "setup": 200 + 400 * random.random(products)}


PROBLEMS = (
    *(set_cover, budgets, independent_set, max_cut, colouring, list_colouring),
    *(sat, max_sat, job_shop, roster, bin_packing, queens, tour, facilities, agents, lot_sizing),
)


def generated(seed):
    """Each problem's model text and data, by name."""
    return {p.__name__.replace("_", "-"): p(np.random.default_rng(seed)) for p in PROBLEMS}
