"""The prompt in a terminal: history, completion, highlighting and entries of several lines."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style

from ccm import library
from ccm.cli.repl import entries
from ccm.cli.repl.commands import COMMANDS
from ccm.cli.repl.session import Session, State
from ccm.cli.terminal import plain, say
from ccm.language.check.program import Program, Set, spelled_out
from ccm.language.syntax.diagnosis import RESERVED, STATEMENTS
from ccm.language.syntax.highlight import CLAUSES, NAME_CHARACTER, CCMLexer
from ccm.lsp import glossary
from ccm.model import context_of

# The terminal's own colours suit both light and dark backgrounds.
_STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "pygments.keyword": "ansimagenta",
        "pygments.operator.word": "ansimagenta",
        "pygments.literal": "ansigreen",
        "pygments.name.function": "ansicyan",
        "pygments.comment": "ansibrightblack",
    }
)
_LAST_WORD = re.compile(rf"""(?:"[^"\n]*"|'[^'\n]*'|[^"'])*?(["'][^"'\n]*|{NAME_CHARACTER}*)""")
_INDENT = "    "


def typed_entries(session: Session) -> Iterator[str]:
    """Entries until Ctrl-D. Ctrl-C drops the one being typed."""
    prompt: PromptSession[str] = PromptSession(
        "ccm> ",
        multiline=True,
        prompt_continuation=" ... ",
        history=_history(),
        completer=SessionCompleter(session),
        complete_while_typing=False,
        lexer=PygmentsLexer(CCMLexer),
        style=_STYLE,
        include_default_pygments_style=False,
        key_bindings=_keys(),
    )
    say("Type a formula, a statement or :help. Ctrl-D leaves.")
    while True:
        try:
            yield prompt.prompt()
        except KeyboardInterrupt:
            continue
        except EOFError:
            return


def _history() -> History:
    with suppress(OSError):
        path = platformdirs.user_state_path("ccm", ensure_exists=True) / "history"
        path.touch(mode=0o600)
        path.open("ab").close()
        return FileHistory(path)
    return InMemoryHistory()


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        margin = buffer.document.leading_whitespace_in_current_line
        buffer.insert_text("\n" + (margin or _INDENT))

    @keys.add("enter", filter=~is_searching)
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_ready(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.cursor_position = len(buffer.text)
            new_line(event)

    return keys


def is_ready(text: str) -> bool:
    """Whether Enter submits the text: after one complete line, or else after an empty one."""
    if "\n" in text and not entries.is_command(text):
        return not text.rpartition("\n")[2].strip()
    return not entries.is_unfinished(text)


class SessionCompleter(Completer):
    """Commands and their arguments; elsewhere the model's names and labels, and the language's."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        """Names for a formula; for a command, its name or what its argument takes."""
        text, state = document.text_before_cursor.lstrip(), self.session.state
        if not entries.is_command(text):
            yield from _names(state, text)
            return
        name, space, rest = text[1:].partition(" ")
        wanted = COMMANDS[name].argument if name in COMMANDS else ""
        if not space:
            yield from _matching(name, COMMANDS)
        elif wanted == "RULE":
            yield from _matching(rest, (rule.name for rule in state.rules if rule.name))
        elif wanted == "MODEL" or wanted.startswith("FILE"):
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), event)
            yield from _matching(rest, library.names() if wanted == "MODEL" else ())
        else:
            yield from _names(state, rest)


def _names(state: State, text: str) -> Iterator[Completion]:
    found = _LAST_WORD.fullmatch(text)
    word, program = found[1] if found else "", context_of(state.whole).program
    labels = [label for label in _labels(program, state) if '"' not in label]
    if word[:1] in ('"', "'"):
        yield from _matching(word, (word[0] + label + word[0] for label in labels))
        return
    yield from _matching(word, program.declarations)
    for label in labels:
        if label.startswith(word) and label not in program.declarations:
            yield Completion(f'"{label}"', -len(word))
    words = (*STATEMENTS, *RESERVED, *CLAUSES, *glossary.WORDS) if word else ()
    yield from _matching(word, (each for each in words if each not in program.declarations))


def _labels(program: Program, state: State) -> list[str]:
    """The strings in sets that the model spells out or the data lists."""
    sets = [spelled_out(variable.values) for variable in program.variables]
    for name, declared in program.declarations.items():
        if isinstance(declared, Set):
            written = declared.definition
            sets.append(spelled_out(written) if written else state.instance.get(name))
    members = (member for each in sets if isinstance(each, list | tuple) for member in each)
    return list(dict.fromkeys(m for m in members if isinstance(m, str) and plain(m) == m))


def _matching(start: str, words: Iterable[str]) -> Iterator[Completion]:
    return (Completion(word, -len(start)) for word in words if word.startswith(start))
