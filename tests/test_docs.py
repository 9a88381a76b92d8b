"""Runs the examples of README.md and docs/, each page in an empty folder, from top to bottom.

| Fence | What happens |
| --- | --- |
| `python` | It runs, with the names of earlier blocks; as a doctest if it has `>>>` |
| `ccm` | It must parse |
| `console` | Each `$ ccm ...` line runs, and must print what follows it; `...` matches any text |
| `sh` | Each `ccm ...` line must succeed, where DATA/conll04 is a tiny made-up corpus |
| `repl` | The lines after `ccm> ` go to `ccm repl`, which must print the others |
| any, with `title="NAME"` | It is first written to that file |

Without PyTorch, a page stops where it would import it. A `py` fence needs a pretrained network, so
its module's tests run it, with a tiny one under that name.
"""

import dataclasses
import doctest
import json
import re
import shlex
import textwrap
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ccm
from ccm.cli import app
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_model
from ccm.tasks import phonemes

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^( *)```(?P<language>\w*)(?P<info>.*)\n(?P<body>(?s:.*?))^\1```$", re.M)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
RELATED = {
    "tokens": ["Ada", "King", "of", "Oslo"],
    "tags": ["B-Peop", "L-Peop", "O", "U-Loc"],
    "relations": [{"head": 0, "tail": 1, "type": "Live_In"}],
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_python(code, names, page, line):
    if not re.search("^>>>", code, re.M):
        exec(compile("\n" * line + code, page, "exec"), names)
        return
    test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
    failed = runner.run(test, out=report.append, clear_globs=False).failed
    assert not failed, "".join(report)
    names.update(test.globs)


def run_console(session, place):
    for entry in re.split(r"^\$ ", session.replace("\\\n", " "), flags=re.M)[1:]:
        command, _, shown = entry.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "ccm", f"{place}: only ccm runs here; use an `sh` block for `{command}`"
        done = CliRunner().invoke(app, arguments, prog_name="ccm", catch_exceptions=False)
        matches = doctest.OutputChecker().check_output(shown.strip(), done.output.strip(), FLAGS)
        assert matches, f"{place}: `{command}` printed\n{done.output}"
        is_fault_shown = re.search("^error", shown, re.M | re.I)
        assert done.exit_code < 2 or is_fault_shown, f"{place}: `{command}` failed\n{done.output}"


def run_repl(session, place):
    typed = re.findall("^ccm> (.*\n)", session, re.M)
    shown = re.sub("^ccm> .*\n", "", session, flags=re.M)
    done = CliRunner().invoke(app, ["repl"], input="".join(typed), catch_exceptions=False)
    assert doctest.OutputChecker().check_output(shown, done.output, FLAGS), (
        f"{place}\n{done.output}"
    )


def run_shell(script, place):
    Path("DATA/conll04").mkdir(parents=True, exist_ok=True)
    for part in "train", "dev", "test":
        Path(f"DATA/conll04/conll04_{part}.json").write_text(json.dumps([RELATED] * 3))
    for command in re.findall("^ccm (.*)", script, re.M):
        done = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
        assert done.exit_code == 0, f"{place}: `{command}` failed\n{done.output}"


def every_eighth_word(read=phonemes.read_cmudict):
    """Training on the whole dictionary would take longer than all other examples together."""
    return dict(list(read().items())[::8])


@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(phonemes, "read_cmudict", every_eighth_word)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in FENCE.finditer(text):
        body, line = textwrap.dedent(block["body"]), text.count("\n", 0, block.start()) + 1
        if title := re.search(r'title="(.+?)"', block["info"]):
            Path(title[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(title[1]).write_text(body, "utf-8")
        match block["language"]:
            case "python":
                if re.search(r"^(>>> )?(import|from) (ccm\.)?torch\b", body, re.M):
                    pytest.importorskip("torch")
                run_python(body, names, page, line)
            case "ccm":
                parse_model(Source("\n" * line + body, str(page)))
            case "console":
                run_console(body, f"{page.name}:{line}")
            case "sh":
                run_shell(body, f"{page.name}:{line}")
            case "repl":
                run_repl(body, f"{page.name}:{line}")


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


@each_page
def test_links_lead_somewhere(page):
    text = re.sub("`.*?`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", prose(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_stated_limits_are_the_real_ones():
    stated = re.findall(
        r"^\| `(max_\w+)` \| ([\d,]+) ", prose(ROOT / "docs/reference/language.md"), re.M
    )
    limits = {name: int(value.replace(",", "")) for name, value in stated}
    assert limits == dataclasses.asdict(ccm.Limits())
