"""Everything that training adds to a model."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ccm.data.containers import frozen
from ccm.data.sets import Instance
from ccm.errors import DataError, Fault
from ccm.ground.context import Context
from ccm.ground.expressions import Grounder
from ccm.language.check.program import Meso, Weight
from ccm.learn.learned import LearnedTable, Table, data_sets, generator_sets, learned_tables


@dataclass(frozen=True, eq=False)
class Trained:
    """Learned sets, tables, penalties and weights, keyed by name so that they survive `extend`.

    The tag schemes stand among the sets, since each says how a set of labels is to be read.
    """

    sets: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, LearnedTable] = field(default_factory=dict)
    penalties: Mapping[str, float] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)
    """With any inputs that a recipe has tuned."""
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Any JSON that a system around the model has learned, such as a translator's lexicon."""

    @property
    def scalars(self) -> dict[str, float]:
        """The penalties and the weights."""
        return {**self.penalties, **self.weights}

    @property
    def names(self) -> set[str]:
        """The keys that it adds to an instance."""
        return {*self.sets, *self.tables, *self.scalars}

    def complete(self, context: Context, instances: Sequence[Instance]) -> list[Instance]:
        """The instances with whatever was learned and they lack."""
        defaults = {**self.sets, **self.scalars}
        completed = [with_defaults(each, defaults) for each in instances]
        whole = Grounder(context, completed)
        for table in learned_tables(context.program):
            lacking = [each for each in completed if each.get(table.name) is None]
            if lacking and table.name in self.tables:
                if isinstance(table, Meso):
                    self._check_members(table, lacking)
                is_whole = len(lacking) == len(completed)
                self._add(whole if is_whole else Grounder(context, lacking), table, lacking)
        return list(completed)

    def without(self, names: Collection[str | None]) -> Trained:
        """Less what was learned for the statements with these names."""

        def kept(learned: Mapping[str, Any]) -> dict[str, Any]:
            return {name: each for name, each in learned.items() if name not in names}

        keys = {Weight.key(name) for name in names if name}
        weights = {key: each for key, each in self.weights.items() if key not in keys}
        return Trained(self.sets, kept(self.tables), kept(self.penalties), weights, self.extras)

    def _check_members(self, meso: Meso, instances: Sequence[Instance]) -> None:
        """Refuse a reordered set: a meso's classes give values to its members by position."""
        for name in (each.name for expr in generator_sets(meso) for each in data_sets(expr)):
            if isinstance(saved := self.sets.get(name), list) and any(
                each[name] is not saved and frozen(each[name]) != frozen(saved)
                for each in instances
            ):
                message = f"`{name}` must be as in training, in the same order, for `{meso.name}`"
                raise DataError(f"{message}; leave it out, and the saved set is used", meso.span)

    def _add(self, grounder: Grounder, table: Table, instances: list[dict[str, Any]]) -> None:
        try:
            predicted = self.tables[table.name].predict(grounder, table)
        except Fault as fault:
            raise DataError(fault.message, table.span) from None
        for instance, entries in zip(instances, predicted):
            instance[table.name] = entries
        # The predicted arrays follow the order of each set. A set that was inferred from the keys
        # of an object is therefore written out, which fixes its order.
        for declared, given in grounder.given_sets.items():
            for number, instance in enumerate(instances if given.has_keys else ()):
                if given.is_keyed(number):
                    instance[declared.name] = given.members[number]


def with_defaults(instance: Instance, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in which the defaults stand for the keys that are missing or null."""
    return {**instance, **{k: value for k, value in defaults.items() if instance.get(k) is None}}
