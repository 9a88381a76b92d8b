"""The core on several threads, and stopped in mid-call."""

import contextlib
import gc
import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from core import routes
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.inference import timing

TAGGER = """
set T
set Tag = {O, "B-X", "I-X", "B-Y", "I-Y"}
input word[T]: str
var tag[T]: Tag outside O
score emit[i in T] on tag[i]
constraint: forall i in T:
    starts_with(tag[i], "I-") -> after(tag[i-1], "-") == after(tag[i], "-")
constraint names: forall i in T: shape(word[i]) == "Xx" -> tag[i] != O penalty 0.5
constraint twins: forall i, j in T where i < j and lower(word[i]) == lower(word[j]):
    tag[i] == tag[j] penalty length(word[i]) / 10
"""
PARSER = """
input n: int
var head[1..n]: 0..n
score arc[m in 1..n] on head[m]
constraint: tree(head) and projective(head)
"""


def sentences(count):
    """New words keep coming, so the string functions keep calling Python."""
    rng = np.random.default_rng(0)
    for number in range(count):
        n = rng.integers(9)
        word = ["".join(rng.choice(list("aAbB"), rng.integers(1, 7))) for _ in range(n)]
        yield {"id": number, "word": word, "emit": rng.normal(size=(n, 5))}


def test_two_jobs_give_what_one_gives_with_faulty_instances_among_them():
    instances = list(sentences(600))
    instances[0], instances[77], instances[599] = None, {"id": 77}, {"word": ["a"], "emit": [[1]]}
    for number in range(5, 590, 50):
        instances[number]["word"] = [1] * 20
    expected = list(ccm.parse(TAGGER).solve_many(instances))
    assert sum(result.status == "error" for result in expected) == 15
    assert [result.id for result in expected[1:-1]] == list(range(1, 599))
    for jobs, batch_size in [(2, 4096), (2, 7), (5, 64)]:
        found = ccm.parse(TAGGER).solve_many(instances, jobs=jobs, batch_size=batch_size)
        assert list(found) == expected


def test_two_jobs_give_what_one_gives_where_the_lp_takes_over():
    rng, model = np.random.default_rng(0), ccm.parse(routes.QUEENS)
    instances = [{"s": rng.random((n, n)) + 3 * rng.random(n)} for n in [3, 14, 2, 4, 12] * 3]
    expected = list(map(model.solve, instances))
    assert {"lp", "dp"} <= {result.method for result in expected}
    for jobs in (1, 2):
        with timing.recording() as record:
            found = list(model.solve_many(instances, jobs=jobs))
        assert record.reasons.keys() == {routes.RAN_LONG}
        assert [result.values for result in found] == [result.values for result in expected]
        assert [r.objective for r in found] == pytest.approx([r.objective for r in expected])


def test_python_threads_share_a_model():
    instances, model = list(sentences(300)), ccm.parse(TAGGER)
    expected = list(ccm.parse(TAGGER).solve_many(instances))
    calls = [
        lambda: list(map(model.solve, instances)),
        lambda: list(map(model.solve, instances[::-1]))[::-1],
        lambda: list(model.solve_many(instances, batch_size=16)),
        lambda: list(model.solve_many(instances, jobs=2)),
    ]
    with ThreadPoolExecutor(8) as pool:
        for future in [pool.submit(call) for call in calls * 2]:
            assert future.result() == expected


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_dropped_iterator_reads_no_further(jobs):
    model, instances, read = ccm.parse(TAGGER), list(sentences(50)), itertools.count()
    endless = (instances[number % 50] for number in read)
    results = model.solve_many(endless, jobs=jobs, batch_size=16)
    first = list(itertools.islice(results, 50))
    del results
    gc.collect()
    assert next(read) <= 50 + 16
    assert list(model.solve_many(instances, jobs=jobs)) == first


@pytest.mark.parametrize("jobs", [1, 2])
def test_results_come_before_the_fault_of_their_source(jobs):
    def failing():
        yield from sentences(40)
        raise OSError("the disk is gone")

    found = []
    with pytest.raises(OSError, match="disk"):
        found.extend(ccm.parse(TAGGER).solve_many(failing(), jobs=jobs))
    assert [result.id for result in found] == list(range(40))


@contextlib.contextmanager
def ctrl_c(after):
    """Ticks in CPU time, and interrupts at the tick with that number.

    Signals that come while one is pending merge with it. So a native call that never looks for
    them sees one tick, and returns before the interrupt.
    """
    ticks = itertools.count(1)

    def tick(*_):
        if next(ticks) == after:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGVTALRM, tick)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")
@pytest.mark.parametrize("jobs", [None, 1, 2])
def test_ctrl_c_stops_a_long_call_and_the_model_goes_on(jobs):
    rng, model = np.random.default_rng(0), ccm.parse(PARSER)
    short, long = ({"n": n, "arc": rng.normal(size=(n, n + 1))} for n in (9, 1900))
    expected = model.solve(short)
    with pytest.raises(KeyboardInterrupt) as caught, ctrl_c(after=6):
        list(model.solve_many([short, long, long], jobs=jobs)) if jobs else model.solve(long)
    # One tick can interrupt another.
    caller = str([frame for frame in caught.traceback if frame.name != "tick"][-1].statement)
    assert "engine.solve_many(" in caller or "_core.solve(" in caller
    assert model.solve(short) == expected
    assert list(model.solve_many([short] * 20, jobs=jobs or 1)) == [expected] * 20


def test_stats_name_the_extern_that_takes_the_slow_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that what the plugin adds is undone
    for name, content in {
        "slow.ccm": "extern is_odd  var x: 0..4  maximize x  constraint: is_odd(x)",
        "quick.ccm": "var x: 0..4  maximize x  constraint: x % 2 == 1",
        "odd.py": "def is_odd(x): return x % 2 == 1",
        "data.jsonl": "{}\n" * 3,
    }.items():
        (tmp_path / name).write_text(content)
    slow, quick = (
        CliRunner().invoke(app, f"solve {arguments} data.jsonl --stats", catch_exceptions=False)
        for arguments in ("--plugin odd.py slow.ccm", "quick.ccm")
    )
    assert slow.exit_code == quick.exit_code == 0 and slow.stdout == quick.stdout
    reason = slow.stderr.partition("took the slow way because")[2]
    assert "is_odd" in reason and reason.split()[-1] == "3"
    assert "slow way" not in quick.stderr
