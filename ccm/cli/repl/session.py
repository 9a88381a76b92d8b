"""What a session holds. Each change makes a new state, so a failed one changes nothing."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ccm.cli import common as shared
from ccm.cli.inputs import Inputs, Options
from ccm.cli.repl import fixes, texts
from ccm.data import files
from ccm.data.sets import Instance
from ccm.errors import CCMError
from ccm.explain.findings import one_line
from ccm.language.check.program import Constraint
from ccm.language.source import Source
from ccm.model import Model, context_of, less, remake, sources_of

TYPED = "<typed>"


def rule_key(rule: Constraint) -> str:
    """What identifies a rule when its file is read again."""
    return rule.name or one_line(rule.span)


@dataclass(frozen=True)
class Data:
    """The instances, and the file or the ready model that they came from."""

    instances: Sequence[Instance] = ({},)
    origin: tuple[str, str | None] | None = None


@dataclass(frozen=True)
class State:
    """A model, what was typed on top of it, and the data."""

    base: Model
    path: str | None = None
    statements: tuple[str, ...] = ()
    off: frozenset[str] = frozenset()
    data: Data = Data()
    position: int = 0
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Keys that take the place of the instance's own."""
    common: Instance = field(default_factory=dict)
    common_path: str | None = None
    fixed: fixes.Fixes = field(default_factory=dict)

    @cached_property
    def whole(self) -> Model:
        """The model with the typed statements, and with every rule."""
        typed = Source("\n".join(self.statements), TYPED)
        return remake(self.base, sources=[*sources_of(self.base), typed])

    @cached_property
    def model(self) -> Model:
        """The model to solve, without the rules that are off."""
        off = [rule for rule in self.rules if rule_key(rule) in self.off]
        return less(self.whole, off) if off else self.whole

    @property
    def rules(self) -> Sequence[Constraint]:
        """All constraints, on or off."""
        return context_of(self.whole).program.constraints

    @property
    def instance(self) -> Instance:
        """The current instance, with the common data and the settings."""
        return {**self.common, **self.data.instances[self.position], **self.settings}

    @property
    def given(self) -> dict[str, Any] | None:
        """The fixed values in the form that `solve` takes."""
        return fixes.as_given(self.fixed)

    def text(self) -> str:
        """A model file that gives the session's answers on the session's data."""
        rules = [fixes.as_constraint(*fix) for fix in self.fixed.items()]
        fixed = "\n".join(["# Fixed values", *rules]) if rules else ""
        return "\n\n".join(filter(None, (texts.as_one_file(self.model), fixed))) + "\n"


class Session:
    """The states so far, each with the entry that led to it."""

    def __init__(
        self,
        plugins: Sequence[str] | None = None,
        limits: Sequence[str] | None = None,
        options: Options | None = None,
    ) -> None:
        self.plugins, self.limits = plugins, limits
        self.options = options or Options()
        self.history = [("", State(self.read_model(None)))]
        self.saved: set[str] = set()

    @property
    def state(self) -> State:
        """The latest state."""
        return self.history[-1][1]

    def start(self, model: str | None, data: str | None, common: str | None) -> None:
        """Begin afresh from these files."""
        state = self.with_common(self.state, common)
        if model is not None:
            state = replace(state, base=self.read_model(model), path=model)
            state = replace(state, data=self.read_data(state.base, model, data))
        self.history = [("", state)]

    def advance(self, entry: str, state: State) -> None:
        """Go on to the state, if its model is sound."""
        _ = state.model
        self.history.append((entry, state))

    def undo(self) -> str:
        """Go back one state, and give the entry that is undone."""
        if len(self.history) == 1:
            raise CCMError("there is nothing to undo")
        return self.history.pop()[0]

    def read_model(self, path: str | None) -> Model:
        """The model at that path. Without one, the empty model."""
        return shared.load_model(os.devnull if path is None else path, self.plugins, self.limits)

    def read_data(self, model: Model, name: str, path: str | None) -> Data:
        """The instances at that path. Without one: the tables, a ready model's example, or none."""
        options = self.options if path or self.options.tables else Options()
        inputs = Inputs(model, name, path, None, options)
        instances = list(files.instances(inputs.records()))
        if inputs.common:
            instances = [inputs.common | instance for instance in instances]
        return Data(instances, (name, path)) if path or instances != [{}] else Data()

    def with_common(self, state: State, path: str | None) -> State:
        """The state with that file's common data, or with none."""
        common = files.read_object(path, self.options.reading(state.base)) if path else {}
        return replace(state, common=common, common_path=path)
