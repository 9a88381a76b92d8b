"""Carrying out entries. Each command is a function that gives the text to show."""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ccm.cli.check import checked
from ccm.cli.compile import check_name, written
from ccm.cli.repl import entries, fixes
from ccm.cli.repl.rows import rows_of
from ccm.cli.repl.session import TYPED, Data, Session, State, rule_key
from ccm.cli.result_tables import headline, marginal_tables, tables
from ccm.cli.terminal import aligned, say
from ccm.data.formats import jsonfiles
from ccm.errors import CCMError, CCMWarning, place, show, suggestion
from ccm.explain import answers
from ccm.explain.findings import one_line
from ccm.explain.typing_back import quote_members
from ccm.language.check.program import Constraint
from ccm.language.source import Source
from ccm.language.syntax.parser import parse_model
from ccm.model import context_of, with_warnings
from ccm.render.writing import atomic

Action = Callable[[Session, str], str | tuple[State, str]]
AnAction = TypeVar("AnAction", bound=Action)


@dataclass(frozen=True)
class Command:
    """An action gives text to show, or the next state with such a text."""

    argument: str
    meaning: str
    action: Action


COMMANDS: dict[str, Command] = {}
_ALIASES = {"exit": "quit"}
_RULES = ("constraint", "maximize", "minimize", "gold")


class _Quit(Exception):
    pass


def run(session: Session, typed: Iterable[str]) -> None:
    """Answer each entry. Nothing but `:quit` and the end of the input ends a session."""
    for entry in typed:
        try:
            if text := _answer_with_warnings(session, entry):
                say(text)
        except _Quit:
            return
        except BrokenPipeError:
            raise
        except KeyboardInterrupt:
            say("interrupted", err=True)
        except CCMError as error:
            say(f"error: {error}", err=True)
        except Exception as error:
            say(f"error: {type(error).__name__}: {error}", err=True)


def _answer_with_warnings(session: Session, entry: str) -> str:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CCMWarning)
        try:
            return answer(session, entry)
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in caught):
                say(f"warning: {message}", err=True)


def answer(session: Session, entry: str) -> str:
    """Carry out one entry, and give the text to show."""
    state, entry = session.state, entry.strip()
    if entries.is_blank(entry):
        return ""
    if entries.is_command(entry) or _lacks_colon(state, entry):
        outcome = _carry_out(session, entry.removeprefix(":"))
    elif entries.is_statement(entry):
        outcome = _extend(state, entry)
    else:
        outcome = rows_of(state, entry)
    if isinstance(outcome, str):
        return outcome
    session.advance(entry, outcome[0])
    return outcome[1]


def _lacks_colon(state: State, entry: str) -> bool:
    """Whether it starts with a command's name, and can be meant as nothing else."""
    name = entry.split()[0]
    if name not in (*COMMANDS, *_ALIASES) or name in context_of(state.whole).program.declarations:
        return False
    return entry == name or not (entries.is_statement(entry) or entries.is_formula(entry))


def _extend(state: State, statements: str) -> tuple[State, str]:
    # Parse it alone first: joined to the earlier statements, a stray word could extend the last.
    nodes = parse_model(Source(statements))
    if all(node.kind in _RULES for node in nodes):
        # With their quotes, they still hold in the file that `:save` writes.
        statements = quote_members(context_of(state.whole), statements, nodes, state.instance, None)
    extended = replace(state, statements=(*state.statements, statements))
    with_warnings(extended.whole, state.whole)
    return extended, ""


def _carry_out(session: Session, line: str) -> str | tuple[State, str]:
    name, argument = [*line.split(maxsplit=1), "", ""][:2]
    name = _ALIASES.get(name, name)
    if name not in COMMANDS:
        hint = suggestion(f":{name}", (f":{known}" for known in COMMANDS))
        raise CCMError(f"there is no command `:{name}`{hint or '; `:help` lists them'}")
    wanted = COMMANDS[name].argument
    if (argument and not wanted) or (not argument and wanted[:1].isalpha()):
        raise CCMError(f"write it as `{f':{name} {wanted}'.strip()}`")
    return COMMANDS[name].action(session, argument)


def _command(usage: str, meaning: str) -> Callable[[AnAction], AnAction]:
    name, _, argument = usage.partition(" ")

    def register(action: AnAction) -> AnAction:
        COMMANDS[name] = Command(argument, meaning, action)
        return action

    return register


@_command("load MODEL", "Start from a model file or a ready model. The data stays.")
def _load(session: Session, argument: str) -> tuple[State, str]:
    old, path = session.state, _path(argument)
    state = replace(
        old, base=session.read_model(path), path=path, statements=(), off=frozenset(), fixed={}
    )
    has_own_data = old.data.origin[1] if old.data.origin else any(old.data.instances)
    if not has_own_data:
        state = replace(state, data=session.read_data(state.base, path, None), position=0)
    return state, f"loaded {path}"


@_command("reload", "Read the model and the data again, and keep what was typed.")
def _reload(session: Session, _: str) -> tuple[State, str]:
    state = session.state
    state = session.with_common(state, state.common_path) if state.common_path else state
    state = replace(state, base=session.read_model(state.path))
    data = session.read_data(state.base, *state.data.origin) if state.data.origin else state.data
    position = min(state.position, len(data.instances) - 1)
    return replace(state, data=data, position=position), "reloaded"


@_command("data FILE_OR_JSON", "Take a file's instances, or one JSON object.")
def _data(session: Session, argument: str) -> tuple[State, str]:
    if argument.startswith("{"):
        data = Data([_json(argument)])
    else:
        data = session.read_data(session.state.model, "", _path(argument))
    return _at_instance(replace(session.state, data=data), 0)


@_command("instance NUMBER", "Turn to another instance of the file, counting from 1.")
def _instance(session: Session, argument: str) -> tuple[State, str]:
    count = len(session.state.data.instances)
    if not (argument.isdecimal() and 1 <= int(argument) <= count):
        raise CCMError(f"expected a number from 1 to {count}")
    return _at_instance(session.state, int(argument) - 1)


def _at_instance(state: State, position: int) -> tuple[State, str]:
    dropped = "; `:set` and `:fix` are cleared" if state.settings or state.fixed else ""
    message = f"instance {position + 1} of {len(state.data.instances):,}{dropped}"
    return replace(state, position=position, settings={}, fixed={}), message


@_command("common FILE_OR_JSON", "Take the data that all instances share.")
def _common(session: Session, argument: str) -> tuple[State, str]:
    if argument.startswith("{"):
        return replace(session.state, common=_json(argument), common_path=None), ""
    return session.with_common(session.state, _path(argument)), ""


@_command("set NAME = JSON", "Give one key of this instance a value.")
def _set(session: Session, argument: str) -> tuple[State, str]:
    if not (parts := re.fullmatch(r'([^\s="\\]+)\s*=(.+)', argument, re.DOTALL)):
        raise CCMError("expected a name and its value, as in `:set Tokens = 3`")
    setting = _json(f'{{"{parts[1]}": {parts[2]}}}')
    return replace(session.state, settings={**session.state.settings, **setting}), ""


@_command("solve", "Show the best answer, or the conflict.")
def _solve(session: Session, _: str, relax: bool = False) -> str:
    state = session.state
    result = state.model.solve(state.instance, given=state.given, relax=relax)
    if result.objective is None:
        context = context_of(state.model)
        return str(answers.account(context, state.instance, None, state.given, result))
    return "\n\n".join([headline(result), *tables(state.model, state.instance, None, result)])


@_command("relax", "Show the best of the answers that break the fewest hard rules.")
def _relax(session: Session, _: str) -> str:
    return _solve(session, "", relax=True)


@_command("marginals", "Show the probability of each value.")
def _marginals(session: Session, _: str) -> str:
    state = session.state
    found = state.model.marginals(state.instance, given=state.given)
    return "\n\n".join(marginal_tables(state.model, state.instance, None, found))


@_command("explain", "Say why the answer differs from the local choices.")
def _explain(session: Session, _: str) -> str:
    state = session.state
    return str(state.model.explain(state.instance, given=state.given))


@_command("why-not FORMULA", "Show the best answer in which the formula holds, or the conflict.")
def _why_not(session: Session, formula: str) -> str:
    state = session.state
    return str(state.model.why_not(state.instance, formula, given=state.given))


@_command("check", "Check the model, the instances and their gold values.")
def _check(session: Session, _: str) -> str:
    state = session.state
    instances = [{**state.common, **each} for each in state.data.instances]
    instances[state.position] = dict(state.instance)
    return checked(state.model, instances if any(instances) else [])


@_command("compile [FILE]", "Show the integer linear program, or write it as .lp or .mps.")
def _compile(session: Session, argument: str) -> str:
    state, path = session.state, _path(argument)
    if path:
        check_name(path)
    ilp = state.model.compile(state.instance, given=state.given)
    return written(ilp, path) if path else str(ilp)


@_command("fix VARIABLE = VALUE", "Fix a variable, as in `:fix tag[2] = O`.")
def _fix(session: Session, argument: str) -> tuple[State, str]:
    state, context = session.state, context_of(session.state.model)
    where, value = fixes.parse_fix(context, argument)
    fixes.check_fix(context, state.instance, where, value)
    return replace(state, fixed={**state.fixed, where: value}), ""


@_command("unfix [VARIABLE]", "Free one variable, or all.")
def _unfix(session: Session, argument: str) -> tuple[State, str]:
    state = session.state
    if not argument:
        return replace(state, fixed={}), ""
    where = fixes.parse_place(context_of(state.model), argument)
    if where not in state.fixed:
        raise CCMError(f"`{place(*where)}` is not fixed")
    return replace(state, fixed={at: v for at, v in state.fixed.items() if at != where}), ""


@_command("rules", "List the rules by number, and the fixed variables.")
def _rules(session: Session, _: str) -> str:
    state = session.state
    rows = [
        [str(number), "off" if rule_key(rule) in state.off else "on", one_line(rule.span)]
        for number, rule in enumerate(state.rules, 1)
    ]
    rows += [["", "fixed", f"{place(*at)} = {show(value)}"] for at, value in state.fixed.items()]
    return aligned(rows) or "there are no rules"


@_command("off RULE", "Switch a rule off, by its name or number.")
def _off(session: Session, argument: str) -> tuple[State, str]:
    state = session.state
    return replace(state, off=state.off | {rule_key(_rule(state, argument))}), ""


@_command("on RULE", "Switch it on again.")
def _on(session: Session, argument: str) -> tuple[State, str]:
    state = session.state
    return replace(state, off=state.off - {rule_key(_rule(state, argument))}), ""


def _rule(state: State, argument: str) -> Constraint:
    names = {rule.name: rule for rule in state.rules if rule.name}
    numbers = {str(number): rule for number, rule in enumerate(state.rules, 1)}
    if rule := names.get(argument) or numbers.get(argument):
        return rule
    hint = suggestion(argument, names) or "; `:rules` lists them"
    raise CCMError(f"there is no rule `{argument}`{hint}")


@_command("undo", "Take back the last change.")
def _undo(session: Session, _: str) -> str:
    return f"undid {session.undo()}"


@_command("show", "Show the model as `:save` would write it.")
def _show(session: Session, _: str) -> str:
    return session.state.text().rstrip() or "the model is empty"


@_command("save FILE.ccm", "Write the session as a model.")
def _save(session: Session, argument: str) -> str | tuple[State, str]:
    path = _path(argument)
    if os.path.lexists(path) and os.path.realpath(path) not in session.saved:
        raise CCMError("this file exists; `:save!` replaces it", path=path)
    return _replace(session, argument)


@_command("save! FILE.ccm", "The same, even if the file exists.")
def _replace(session: Session, argument: str) -> str | tuple[State, str]:
    state, path = session.state, _path(argument)
    if not path.lower().endswith(".ccm"):
        raise CCMError("the name of a model file ends in `.ccm`", path=path)
    with atomic(path) as draft:
        draft.write_text(state.text(), "utf-8")
    session.saved.add(os.path.realpath(path))
    if state.path and os.path.realpath(state.path) == os.path.realpath(path):
        # The file now holds what was typed, which `:reload` must not add to it again.
        return _load(session, argument)[0], f"wrote and loaded {path}"
    return f"wrote {path}"


@_command("help", "Show this list.")
def _help(*_: object) -> str:
    rows = [[f":{name} {each.argument}", each.meaning] for name, each in COMMANDS.items()]
    formula = ["a -> b or c", "A formula shows its rows."]
    return aligned([formula, ["var a: bool", "A statement extends the model."], *rows])


@_command("quit", "Leave, as Ctrl-D does.")
def _quit(*_: object) -> str:
    raise _Quit


def _path(argument: str) -> str:
    if argument == "-":
        raise CCMError("standard input is for what you type; name a file")
    is_quoted = len(argument) > 1 and argument[0] == argument[-1] and argument[0] in "\"'"
    return os.path.expanduser(argument[1:-1] if is_quoted else argument)


def _json(text: str) -> dict[str, Any]:
    return jsonfiles.single_object(TYPED, text)
