"""Chunks, reused groundings and workers give what one solve at a time gives."""

import itertools
import os
import signal

import numpy as np
import pytest
from judge import generator

import ccm
from ccm.ground import build, loops
from ccm.model import context_of

pytestmark = pytest.mark.filterwarnings("ignore::ccm.CCMWarning")

CLUSTERS = """
set M
var link[i, j in M where i < j]: bool
score pair[i, j in M where i < j] on link[i, j]
constraint transitive: forall i, j, k in M where i < j < k:
    count(link[i, j], link[j, k], link[i, k]) != 2
constraint crowded: forall i, j, k in M where i < j < k: not (link[i, j] and link[j, k]) penalty 0.1
"""


def clusterings(count, sizes=(4, 5, 6)):
    rng = np.random.default_rng(0)
    for number, n in zip(range(count), itertools.cycle(sizes)):
        yield {"id": number, "pair": rng.normal(size=(n, n))}


def objectives(results):
    return pytest.approx([result.objective for result in results], abs=1e-6)


def shaken(value, rng):
    if isinstance(value, list):
        return [shaken(part, rng) for part in value]
    if isinstance(value, dict):
        return {key: shaken(part, rng) for key, part in value.items()}
    return round(value + rng.normal(), 2) if isinstance(value, float) else value


@pytest.mark.parametrize("seed", range(3000, 3060))
def test_instances_of_one_size_share_groundings(seed):
    (text, data), rng = generator.case(seed), np.random.default_rng(seed)
    model = ccm.parse(text)
    scores = {score.name for score in context_of(model).program.scores} & data.keys()
    instances = [data | {name: shaken(data[name], rng) for name in scores} for _ in range(4)]
    alone = [ccm.parse(text).solve(each, solver="highs").objective for each in instances]
    assert alone == objectives(model.solve_many(instances))


def test_a_cached_size_sees_new_inputs():
    model = ccm.parse(
        "set T input w[T]: str var x[T]: bool maximize count(x[i] for i in T)\n"
        'constraint: forall i in T where w[i] == "no": not x[i]'
    )
    assert model.solve({"w": ["no", "a"]})["x"] == [False, True]
    assert model.solve({"w": ["b", "no"]})["x"] == [True, False]


def test_rules_too_large_to_hold_are_ground_in_slices(monkeypatch):
    instances = list(clusterings(4, sizes=(7, 8)))
    expected = list(ccm.parse(CLUSTERS).solve_many(instances))
    monkeypatch.setattr(build, "_MOST_MATERIALISED", 20)
    monkeypatch.setattr(loops, "SLICE", 10)
    found = list(ccm.parse(CLUSTERS).solve_many(instances))
    assert [each.objective for each in found] == objectives(expected)
    assert [each.violations for each in found] == [each.violations for each in expected]


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_endless_stream_is_read_only_a_little_ahead(jobs):
    read = itertools.count()
    endless = (instance for instance, _ in zip(clusterings(10**9), read))
    results = ccm.parse(CLUSTERS).solve_many(endless, batch_size=8, jobs=jobs)
    assert [result.id for result in itertools.islice(results, 50)] == list(range(50))
    assert next(read) <= 50 + 8 * (2 * jobs + 1)


def test_processes_keep_the_order_and_report_faults():
    model = ccm.parse(CLUSTERS + "extern one maximize one()", {"one": lambda: 1})
    instances = [*clusterings(30), {"id": "bad", "pair": [[0, "x"], [0, 0]]}, *clusterings(3)]
    found, expected = (list(model.solve_many(instances, jobs=jobs)) for jobs in (2, 1))
    assert [(each.id, each.status) for each in found] == [(e.id, e.status) for e in expected]
    assert [each.objective for each in found] == objectives(expected)
    assert "pair[0, 1" in found[30].error


def test_dask_loses_nothing_when_a_worker_is_killed():
    distributed = pytest.importorskip("distributed")
    model, found = ccm.parse(CLUSTERS), []
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
        for result in model.solve_many(clusterings(200), batch_size=10, executor=client):
            found.append(result)
            if len(found) == 40:
                os.kill(victim, signal.SIGKILL)
    assert [result.id for result in found] == list(range(200))
    assert [each.objective for each in found] == objectives(model.solve_many(clusterings(200)))
