"""Training rows: for each learned table, its features and gold classes in a chunk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccm.data import ragged
from ccm.data.ragged import Array
from ccm.ground.frame import Frame
from ccm.ground.mesos import MesoSite, meso_site
from ccm.ground.scores import score_site
from ccm.language.check.program import Learn, Meso, Score
from ccm.learn.features.extraction import Extracted, extract
from ccm.learn.gold import Gold
from ccm.learn.learned import Values, axes_of, clause_of, groups_of
from ccm.learn.problems import reads_only


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of one classifier."""

    features: Extracted
    targets: Array
    """Each row's class; -1 where it is latent, or is not among the table's classes."""
    weights: Array | None = None
    """How much each row counts, where that is not 1."""

    @staticmethod
    def stacked(parts: Sequence[Rows]) -> Rows:
        """The rows of all parts, one after another."""
        features = Extracted.stacked([part.features for part in parts])
        targets = np.concatenate([part.targets for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return Rows(features, targets, np.concatenate(weights) if weights else None)


class TableRows:
    """Gathers a table's rows chunk by chunk, for each value of `per`.

    With `everything`, it also keeps the rows that have no class.
    """

    def __init__(self, table: Score | Meso, seed: int, everything: bool = False) -> None:
        self.table = table
        self.axes: tuple[Values, ...] | None = None
        """For a score, the members of each axis."""
        self.classes: dict[Values, int] = {}
        """For a meso, the number of each joint value that was seen."""
        self._everything = everything
        self._random = np.random.default_rng([seed, *table.name.encode()])
        self._parts: dict[Values, list[Rows]] = {}

    def read(self, gold: Gold) -> dict[Values, Rows]:
        """A chunk's rows. Keeping them is left to `add`, since a chunk that fails is read again."""
        table, learn = self.table, clause_of(self.table)
        read = self._score_targets if isinstance(table, Score) else self._meso_targets
        frame, targets = read(gold)
        wanted = _sampled(gold, learn, frame, self._random)
        kept = np.flatnonzero(wanted if self._everything else wanted & (targets >= 0))
        frame, targets = frame.take(kept), targets[kept]
        features = extract(gold.grounder, learn, frame)
        return {
            values: Rows(features.take(rows) if learn.per else features, targets[rows])
            for values, rows in groups_of(gold.grounder, learn, frame)
        }

    def add(self, chunk: dict[Values, Rows]) -> None:
        """Keep what `read` gave."""
        for values, rows in chunk.items():
            self._parts.setdefault(values, []).append(rows)

    @property
    def groups(self) -> list[Values]:
        """The values of `per` that have rows."""
        return list(self._parts)

    def of(self, values: Values) -> Rows:
        """All rows for one value of `per`."""
        return Rows.stacked(self._parts[values])

    def _score_targets(self, gold: Gold) -> tuple[Frame, Array]:
        assert isinstance(self.table, Score)
        self.axes = axes_of(gold.grounder, self.table, self.axes)
        site = score_site(gold.grounder, self.table)
        targets, usable = np.zeros(site.frame.size, np.intp), np.ones(site.frame.size, bool)
        for node, axis in zip(site.positions, self.axes):
            positions = node.values(gold.assignment)
            usable &= (positions >= 0) & reads_only(node, gold.observed)
            targets = targets * len(axis) + positions
        return site.frame, np.where(usable, targets, -1)

    def _meso_targets(self, gold: Gold) -> tuple[Frame, Array]:
        assert isinstance(self.table, Meso)
        site = meso_site(gold.grounder, self.table)
        codes, values, usable = _joint_values(gold, site)
        firsts, groups = ragged.group(site.widths[usable], *codes[usable].T)
        joint = (tuple(values[c] for c in row if c >= 0) for row in codes[usable][firsts].tolist())
        numbers = [self.classes.setdefault(each, len(self.classes)) for each in joint]
        targets = np.full(site.frame.size, -1)
        targets[usable] = np.array(numbers, np.intp)[groups]
        return site.frame, targets


def _joint_values(gold: Gold, site: MesoSite) -> tuple[Array, list[object], Array]:
    """The gold values of a meso's members.

    Gives codes (rows × members, padded with -1), the value of each code, and for each row whether
    all its members are observed.
    """
    owner, rank = ragged.owners(site.widths), ragged.spans(0, site.widths)
    codes = np.full((site.frame.size, site.widths.max(initial=0)), -1)
    codes[owner, rank] = 0
    values: list[object] = [None]
    usable = np.ones(site.frame.size, bool)
    for member in site.members:
        node = gold.grounder.node(member.expr, member.frame)
        distinct, inverse = np.unique(node.values(gold.assignment), return_inverse=True)
        codes[owner[member.slots], rank[member.slots]] = len(values) + inverse
        values += gold.grounder.symbols.unpack(distinct)
        usable[owner[member.slots][~reads_only(node, gold.observed)]] = False
    return codes, values, usable


def _sampled(gold: Gold, learn: Learn, frame: Frame, random: np.random.Generator) -> Array:
    """The rows that `sample` keeps. One whose probability depends on a latent value stays."""
    if learn.sample is None:
        return np.ones(frame.size, bool)
    node = gold.grounder.number(learn.sample, frame)
    chance = np.where(reads_only(node, gold.observed), node.values(gold.assignment), 1)
    if (wrong := (chance < 0) | (chance > 1)).any():
        message = f"`sample` must be a probability, not {chance[wrong][0]:g}"
        raise gold.grounder.error(message, learn.sample, frame, int(wrong.argmax()))
    return random.random(frame.size) < chance
