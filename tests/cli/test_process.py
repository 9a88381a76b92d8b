"""The command as a process: pipes, terminals, signals and full disks."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from subprocess import PIPE

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and devices")


@contextmanager
def started(command, folder, **options):
    arguments = [sys.executable, "-m", "ccm", *command.split()]
    environment = os.environ | {"PYTHONUNBUFFERED": "", "TERM": "xterm"}
    pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "bufsize": 0}
    options = {"env": environment, **pipes, **options}
    with subprocess.Popen(arguments, cwd=folder, preexec_fn=_allow_ctrl_c, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def _allow_ctrl_c():
    # A shell's background job, which the tests may be, inherits SIGINT as ignored.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def instances(count):
    return "".join(f'{{"id": {k}, "boards": {40 + k % 9}}}\n' for k in range(count)).encode()


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def test_results_stream_and_a_closed_pipe_is_quiet(tmp_path):
    with started("solve tables_and_chairs - --json --batch-size 1", tmp_path) as process:
        process.stdin.write(instances(1))
        assert json.loads(process.stdout.readline())["id"] == 0
        process.stdout.close()
        process.stdin.write(instances(1))
        assert (process.wait(60), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_keeps_the_old_output_and_resumes(tmp_path, sent, status):
    output, partial = tmp_path / "out.jsonl", tmp_path / "out.jsonl.partial"
    output.write_text("old")
    command = "solve tables_and_chairs - -o out.jsonl --batch-size 1"
    with started(command, tmp_path) as process:
        process.stdin.write(instances(2))
        wait_for(lambda: partial.exists() and partial.read_text().count("\n") == 2, process)
        process.send_signal(sent)
        assert (process.wait(60), process.stderr.read()) == (status, b"")
    assert output.read_text() == "old"
    with started(f"{command} --resume", tmp_path) as process:
        process.communicate(instances(4), 60)
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == [0, 1, 2, 3]
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("options", ["--json", "-o out.jsonl"])
def test_a_result_is_not_held_back_while_the_input_is_silent(tmp_path, options):
    journal = tmp_path / "out.jsonl.partial"
    with started(f"solve tables_and_chairs - {options}", tmp_path) as process:
        process.stdin.write(instances(1))
        if options == "--json":
            assert json.loads(process.stdout.readline())["id"] == 0
        else:
            wait_for(lambda: journal.exists() and journal.read_text().endswith("\n"), process)
            assert json.loads(journal.read_text())["id"] == 0


def test_ctrl_c_stops_a_solver(tmp_path):
    (tmp_path / "cut.ccm").write_text("""
        input n: int
        var side[1..n]: bool
        maximize sum((i * j % 7 - 3) * (side[i] != side[j]) for i, j in 1..n where i < j)
    """)
    with started("solve cut.ccm - --json --solver highs --batch-size 1", tmp_path) as process:
        process.stdin.write(b'{"n": 3}\n{"n": 90}\n')
        assert json.loads(process.stdout.readline())["status"] == "optimal"
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (130, b"")


def test_workers_get_the_plugin_and_keep_the_order(tmp_path):
    (tmp_path / "m.ccm").write_text("extern f input boards: int var x: 0..boards maximize f(x)")
    (tmp_path / "plugin.py").write_text("RATE = 2\ndef f(x):\n    return RATE * x\n")
    with started("solve m.ccm - --json --plugin plugin.py --jobs 2 --batch-size 2", tmp_path) as p:
        printed, complaints = p.communicate(instances(5), 60)
    assert complaints == b""
    assert [json.loads(line)["objective"] for line in printed.splitlines()] == [80, 82, 84, 86, 88]


def test_a_full_disk_is_a_message(tmp_path):
    with open("/dev/full", "wb") as full, started("solve ner", tmp_path, stdout=full) as process:
        assert process.communicate(timeout=60)[1] == b"error: No space left on device\n"
        assert process.returncode == 2


def test_a_disk_that_fills_names_the_output_and_resumes(tmp_path):
    import resource

    output, command = tmp_path / "out.jsonl", "solve tables_and_chairs - -o out.jsonl"
    output.write_text("old")
    with started(command, tmp_path) as process:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        complaint = process.communicate(instances(30), 60)[1]
    assert complaint == b"error: out.jsonl: cannot write this file: File too large\n"
    assert (process.returncode, output.read_text()) == (2, "old")
    with started(f"{command} --resume", tmp_path) as process:
        process.communicate(instances(30), 60)
    assert [json.loads(line)["id"] for line in output.read_text().splitlines()] == [*range(30)]


def test_a_long_solve_shows_how_it_stands(tmp_path):
    (tmp_path / "m.ccm").write_text(
        "var x[1..80]: bool\n"
        "maximize count(x[i] != x[j] for i, j in 1..80 where i < j and (i * j + i + j) % 7 < 3)"
    )
    screen, terminal = os.openpty()
    with started("solve m.ccm", tmp_path, stderr=terminal):
        os.close(terminal)
        shown = b""
        while not re.search(rb"objective \d+, bound \d+", shown):
            shown += os.read(screen, 4096)
        os.close(screen)
    assert b"\n" not in shown


def test_a_terminal_gets_a_progress_bar(tmp_path):
    screen, terminal = os.openpty()
    with started("solve tables_and_chairs - --json", tmp_path, stderr=terminal) as process:
        os.close(terminal)
        process.stdin.write(instances(3))
        process.stdin.close()
        shown = b""
        with suppress(OSError):  # Reading fails once the process has ended.
            while True:
                shown += os.read(screen, 4096)
        os.close(screen)
        assert b"3 done" in shown
        assert [json.loads(line)["id"] for line in process.stdout] == [0, 1, 2]


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        ("--version >&-", 2, "error: standard input or output is closed\n"),
        ("solve ner - <&-", 2, "error: <stdin>: cannot read the file: it is closed\n"),
        ("solve ner -o out.csv <&- >&- 2>&- && test -s out.csv", 0, ""),
        ("solve missing 2>/dev/full", 2, ""),
    ],
)
def test_closed_streams(tmp_path, command, status, complaint):
    line = f'"{sys.executable}" -m ccm {command}'
    done = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (status, complaint)
