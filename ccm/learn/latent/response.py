"""Response-based learning: propose a structure, hear whether it works, and retrain."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, cast

import numpy as np

from ccm.data.containers import describe, opened
from ccm.data.ragged import Array
from ccm.data.sets import Instance
from ccm.errors import DataError
from ccm.ground.problem import Problem
from ccm.inference import pipeline
from ccm.inference.batch import results_of
from ccm.inference.evaluation import evaluate
from ccm.inference.outcome import Outcome
from ccm.learn import problems
from ccm.learn.latent.structures import Structures, WeightVector
from ccm.learn.latent.svm import fit_svm
from ccm.learn.latent.unlabeled import MarginOptions, Unlabeled, share_right
from ccm.learn.learned import rows_by_group
from ccm.learn.structured.descent import Optimiser, run_epochs
from ccm.learn.structured.minibatches import MiniBatch, Parameters
from ccm.learn.task import Progress, Task
from ccm.learn.trained import Trained
from ccm.result import Result

Feedback = Callable[[Instance, Result], bool]

_PERTURBED = 0.2
"""To find a new attempt, this share of a rejected structure's variables earn 1 for changing."""
_ZERO = 0
"""The row of the structure whose objective is always 0."""


@dataclass(frozen=True, kw_only=True)
class ResponseOptions(MarginOptions):
    """The options of `response`.

    Each epoch asks `feedback` about each example's best structure and, while none is accepted,
    about a random variation. It is asked once for each example and structure, and also judges
    `dev`. Gold values play no part.
    """

    feedback: Feedback | None = None
    """Whether a result is right for an instance."""
    protocol: Literal["binary", "structured", "combined"] = "combined"
    """Under `binary`, accepted structures should score above 1, and rejected ones below -1. Under
    `structured`, the last accepted one should beat the others by their number of differing
    variables. `combined` is `structured` where one was accepted, and `binary` elsewhere.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.feedback):
            given = "" if self.feedback is None else f", not {describe(self.feedback)}"
            raise DataError(
                f"`response` needs `feedback`: a function of an instance and a result{given}"
            )

    def accepts(self, instance: Instance, result: Result) -> bool:
        """What `feedback` says. It is not asked about a result with no answer."""
        if result.objective is None:
            return False
        verdict = opened(cast(Feedback, self.feedback)(instance, result))
        if not isinstance(verdict, int | float) or verdict not in (1, 0, -1):
            raise DataError(
                f"`feedback` must give true or false (or 1, and 0 or -1), not {describe(verdict)}"
            )
        return verdict == 1


def response(task: Task, options: ResponseOptions) -> Trained:
    """Learning from the world's response (Clarke et al., 2010; Goldwasser and Roth, 2011)."""
    dev = None
    if options.dev is not None:
        held_out = task.read(options.dev, "dev")
        dev = share_right(
            task, held_out, lambda number, result: options.accepts(held_out[number], result)
        )
    examples = Unlabeled(task)
    parameters = Parameters(task, examples.statistics, options.constraints)
    if not parameters.weights:
        return parameters.fixed
    batches = examples.batches(parameters, np.arange(len(task.examples)), options.batch_size)
    loop = FeedbackLoop(task, parameters, batches, options)
    trained = run_epochs(loop, options, np.random.default_rng(task.seed), dev)
    if not any(history.target for history in loop.histories):
        raise DataError(
            "`feedback` accepted no answer, so there was nothing to learn from; a `maximize` "
            "term or a fixed score can guide the first answers"
        )
    return trained


@dataclass(eq=False)
class Attempt:
    """A structure, its row among all that were seen, and the feedback on it if that was asked."""

    choice: Array
    row: int
    is_accepted: bool | None = None


class Comparison(NamedTuple):
    """The row that should win, its rival's row, and by how much."""

    winner: int
    rival: int
    margin: float


@dataclass(eq=False)
class History:
    """An example's attempts. The `target` is the one that was accepted last."""

    instance: Instance
    attempts: dict[bytes, Attempt] = field(default_factory=dict)
    target: Attempt | None = None

    def groups(self, protocol: str) -> Iterator[list[Comparison]]:
        """Groups of comparisons. The loss of a group is that of its worst comparison."""
        if self.target and protocol != "binary":
            yield list(self._against(self.target))
        elif protocol != "structured":
            for attempt in self.attempts.values():
                rows = (attempt.row, _ZERO) if attempt.is_accepted else (_ZERO, attempt.row)
                yield [Comparison(*rows, 1.0)]

    def _against(self, target: Attempt) -> Iterator[Comparison]:
        for rival in self.attempts.values():
            if not rival.is_accepted:
                yield Comparison(target.row, rival.row, np.sum(rival.choice != target.choice))


class FeedbackLoop(Optimiser):
    """An epoch asks about each example's best structure, and retrains on all feedback so far."""

    def __init__(
        self,
        task: Task,
        parameters: Parameters,
        batches: Sequence[MiniBatch],
        options: ResponseOptions,
    ) -> None:
        self.task, self.parameters, self.batches = task, parameters, batches
        self.histories = [History(example) for example in task.examples]
        ends = np.cumsum([batch.size for batch in batches]).tolist()
        self._own = [self.histories[start:end] for start, end in zip([0, *ends], ends)]
        self._options, self._vector = options, WeightVector(parameters)
        self._seen = [Structures.constant(np.zeros(1), self._vector.width)]

    def epoch(self, stage: str, random: np.random.Generator, seconds: float) -> float:
        """Run an epoch, and give the share of the examples whose answer was not accepted."""
        accepted = 0
        for done, (batch, histories) in enumerate(zip(self.batches, self._own)):
            self.task.report(Progress(stage, done, len(self.batches)))
            problem = batch.problem()
            best = pipeline.solve(problem, seconds=seconds)
            accepted += self._ask(batch, histories, problem, best, problem.mask())
        self._retrain(random)
        for batch, histories in zip(self.batches, self._own):
            self._explore(batch, histories, random, seconds)
        self._retrain(random)
        return 1 - accepted / len(self.histories)

    def _explore(
        self,
        batch: MiniBatch,
        histories: Sequence[History],
        random: np.random.Generator,
        seconds: float,
    ) -> None:
        """Find each target's strongest rival; where there is no target, try something else."""
        has_target = np.array([history.target is not None for history in histories])
        choice, owners = np.zeros(len(batch.domains), np.intp), batch.domains.instance
        for history, ids in zip(histories, _variables(batch)):
            if known := history.target or next(reversed(history.attempts.values()), None):
                choice[ids] = known.choice
        wanted = has_target[owners] | (random.random(len(choice)) < _PERTURBED)
        problem = batch.problem()
        augmented = problems.with_blocks(problem, problems.differing(problem, choice, wanted))
        if self._options.protocol == "binary":
            augmented, searched = augmented.only(~has_target), ~has_target
        else:
            searched = np.ones(batch.size, bool)
        found = pipeline.solve(augmented, seconds=seconds)
        # `feedback` sees the objective without the added terms, for which no bound is known.
        outcome, objective = Outcome(problem), evaluate(problem, found.choice).total
        usable, bound = searched & np.isfinite(found.objective), np.full(batch.size, np.inf)
        outcome.record("response", usable, found.choice, objective, bound)
        self._ask(batch, histories, problem, outcome, has_target)

    def _ask(
        self,
        batch: MiniBatch,
        histories: Sequence[History],
        problem: Problem,
        outcome: Outcome,
        unasked: Array,
    ) -> int:
        """Record the answers, get feedback on all but `unasked`, and count the accepted ones."""
        instances = [history.instance for history in histories]
        results = results_of(self.task.context, problem, outcome, instances)
        found = self._vector.structures(batch, problem, outcome.choice, outcome.objective)
        accepted = 0
        for number, attempt in self._record(batch, histories, outcome.choice, found):
            history = histories[number]
            if unasked[number]:
                continue
            if attempt.is_accepted is None:
                attempt.is_accepted = self._options.accepts(history.instance, results[number])
            if attempt.is_accepted:
                history.target, accepted = attempt, accepted + 1
        return accepted

    def _record(
        self, batch: MiniBatch, histories: Sequence[History], choice: Array, found: Structures
    ) -> list[tuple[int, Attempt]]:
        """The attempt of each example that has a structure, by its number in the batch."""
        first, new, attempts = sum(map(len, self._seen)), list[int](), []
        variables = _variables(batch)
        for number in np.flatnonzero(np.isfinite(found.offsets)).tolist():
            own, known = choice[variables[number]].astype(np.intp), histories[number].attempts
            if (key := own.tobytes()) not in known:
                known[key] = Attempt(own, first + len(new))
                new.append(number)
            attempts.append((number, known[key]))
        self._seen.append(found.take(np.array(new, np.intp)))
        return attempts

    def _retrain(self, random: np.random.Generator) -> None:
        protocol = self._options.protocol
        groups = [group for history in self.histories for group in history.groups(protocol)]
        comparisons = [(g, *each) for g, group in enumerate(groups) for each in group]
        if not comparisons:
            return
        owners, winners, rivals, margins = map(np.array, zip(*comparisons))
        self._seen = [seen := Structures.stacked(self._seen)]
        costs, duals = np.full(len(groups), float(self._options.C)), np.zeros(len(owners))
        sides = seen.take(winners), seen.take(rivals).raised(margins)
        self._vector.move_to(fit_svm(*sides, owners, costs, duals, random)[0])


def _variables(batch: MiniBatch) -> list[Array]:
    """Each example's variables."""
    return rows_by_group(batch.domains.instance, batch.size)
