"""The public face: `load`, `parse` and `Model`."""

from __future__ import annotations

import functools
import math
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ccm import library
from ccm.contract import Contract
from ccm.core import native
from ccm.data import frames
from ccm.data.containers import copied, describe, is_frame
from ccm.data.options import require_flag, require_whole
from ccm.data.sets import Instance
from ccm.data.tables import untabled
from ccm.errors import CCMWarning, DataError, ModelError, suggestion
from ccm.ground.build import Values
from ccm.ground.context import Context, Predictor
from ccm.ground.problem import Problem
from ccm.inference import batch, checking, parallel, pipeline, solving
from ccm.inference.evaluation import evaluate
from ccm.inference.request import Request
from ccm.inference.stages import Order, read_stages
from ccm.language import removal
from ccm.language.check.statements import check_program, read_source
from ccm.language.source import Source
from ccm.limits import Limits
from ccm.render.writing import atomic
from ccm.result import ArrayResults, Evaluation, Result

if TYPE_CHECKING:
    from ccm.explain.answers import Alternative, Explanation
    from ccm.ilp.program import ILP
    from ccm.inference.queries import Marginals
    from ccm.learn.evaluation.report import Report
    from ccm.schemas.form import Form

Functions = Mapping[str, Callable[..., Any]]
_PLAIN_NUMBERS = (float, int)


def load(
    model: str | os.PathLike[str], functions: Functions | None = None, limits: Limits | None = None
) -> Model:
    """Read a model from a `.ccm`, `.ccmz` or JSON Schema file, or take a ready model by name.

    `functions` supplies its `extern`s. Their results are remembered, so they must depend on the
    arguments alone.
    """
    path = os.fspath(model)
    if not os.path.isfile(path):
        if "\n" in path.strip():
            raise ModelError("`load` takes a path or a name; for a model's text, call `parse`")
        if path in library.names():
            path = str(library.model_path(path))
        elif not os.path.exists(path):
            hint = suggestion(Path(path).stem, library.names())
            raise ModelError(f"there is no such file or ready model{hint}", path=path)
    if path.lower().endswith(".ccmz"):
        from ccm.learn.storage import saved

        sources, imports, trained, schema = saved.load(path, limits or Limits())
        return Model(sources, functions, limits, imports, trained, None, _saved_form(schema, path))
    if path.lower().endswith(".json"):
        return from_schema(path, functions=functions, limits=limits)
    return with_warnings(Model([read_source(path)], functions, limits))


def parse(text: str, functions: Functions | None = None, limits: Limits | None = None) -> Model:
    """Read a model from text. Its imports are relative to the working directory."""
    if not isinstance(text, str):
        kind = type(text).__name__
        raise ModelError(f"`parse` takes a model's text, not {kind}; for a file, call `load`")
    return with_warnings(Model([Source.of(text)], functions, limits))


def from_schema(
    schema: Any,
    rules: str | os.PathLike[str] = "",
    *,
    inputs: Collection[str] = (),
    functions: Functions | None = None,
    limits: Limits | None = None,
) -> Model:
    """A strict model from a Pydantic class, a JSON Schema, or the path of one.

    A field with a few values becomes a variable, and `f` gets the score `f_score`. Any other, or
    one that `inputs` names, becomes an input. `rules` is the text of statements, or a `Path`.
    """
    from ccm.schemas.form import form_of

    if not isinstance(rules, str | os.PathLike):
        raise ModelError(f"`rules` takes the text of statements, not {describe(rules)}")
    form = form_of(schema, inputs)
    source = Source.of(rules) if isinstance(rules, str) else read_source(os.fspath(rules))
    sources = Source(form.declarations.text, "<schema>"), form.rules(source)
    return with_warnings(Model(sources, functions, limits, form=form))


def _saved_form(entry: Any, path: str) -> Form | None:
    if entry is None:
        return None
    from ccm.schemas.form import restored

    return restored(entry, path)


class Model(Contract):
    """A checked model, from `load`, `parse` or `from_schema`.

    It never changes, so threads may share it. It can be pickled if its `functions` can.
    """

    def __init__(
        self,
        sources: Iterable[Source],
        functions: Functions | None = None,
        limits: Limits | None = None,
        imports: Mapping[str, Source] | None = None,
        trained: Predictor | None = None,
        bound: Instance | None = None,
        form: Form | None = None,
        strict: bool | None = None,
    ) -> None:
        self._sources = tuple(sources)
        self._imports = dict(imports or {})
        program = check_program(self._sources, limits or Limits(), self._import)
        keys = program.data_keys if strict or (form and strict is None) else None
        if form:
            bound = {**form.declarations.defaults, **(bound or {})}
            keys = keys and keys - {each.name for each in form.variables}
        self._context = Context(program, dict(functions or {}), trained, bound or {}, keys)
        self._form = form
        self._twin: Model | None = None
        """The same model, but strict if this is not, or the reverse."""
        self._core: native.Engine | None = None
        """Once the first `solve` has shown that instances can go straight to it."""

    def _import(self, path: str) -> Source:
        """Imported text is kept, so that copies of the model do not depend on the files."""
        if path not in self._imports:
            self._imports[path] = read_source(path)
        return self._imports[path]

    def __reduce__(self) -> tuple[Any, ...]:
        context = self._context
        settings = context.functions, context.program.limits, self._imports
        data = context.trained, context.bound, self._form, context.keys is not None
        return Model, (self._sources, *settings, *data)

    def _with_strict(self, strict: bool | None) -> Model:
        if strict is None or require_flag("strict", strict) == (self._context.keys is not None):
            return self
        if self._twin is None:
            twin = remake(self, strict=strict)
            batch.warn_of_misspellings(twin._context, [twin._context.bound] * strict)
            self._twin = twin
        return self._twin

    def __str__(self) -> str:
        return self.source if self._form else repr(self)

    def _repr_html_(self) -> str:
        from ccm.explain import html

        return html.model_html(self._context.program)

    def __repr__(self) -> str:
        program = self._context.program
        variables = ", ".join(variable.name for variable in program.variables) or "no variables"
        return f"<ccm.Model over {variables}, with {len(program.constraints)} constraints>"

    def bind(self, common: Instance) -> Model:
        """A new model with a copy of the data that all instances share, prepared once.

        An instance's own key still wins, and so does one in a call's `common`. The models that
        `extend`, `without` and `fit` make keep the data.
        """
        if not isinstance(common, Mapping):
            raise DataError(f"`bind` takes a mapping from names to values, not {describe(common)}")
        common = batch.shared_data(self._context, common)
        model = remake(self, bound={**self._context.bound, **copied(common)})
        batch.warn_of_misspellings(model._context, [model._context.bound])
        return model

    def solve(
        self,
        data: Instance | None = None,
        common: Instance | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        given: Values | None = None,
        amortize: bool = False,
        *,
        gap: float | None = None,
        hint: Values | None = None,
        relax: bool = False,
        strict: bool | None = None,
        stages: Order | None = None,
    ) -> Result:
        """The best answer for one instance.

        `common` is data that instances share; the instance's own keys win. `given` fixes
        variables, in the form of a result's values, where None leaves one free. With `amortize`,
        the model remembers its answers, and reuses one where that is provably best.

        `gap` stops once the answer is within that share of the bound. `hint` is a start, in the
        form of `given`, that may be wrong. PuLP's solvers ignore both. With `relax`, an infeasible
        instance gets the best of the answers that break the fewest groundings of hard rules.

        `strict` refuses a key that the model does not take. It is on for a model from a schema.

        `stages` makes a pipeline: `["ent", "rel"]` decides `ent` by its own scores, and then `rel`.
        """
        if strict is not None:
            self = self._with_strict(strict)
        tried = None
        # The usual call goes straight to the core, since it takes less time than a `Request` does.
        if self._core is not None and solver == "auto" and gap is hint is stages is None:
            seconds = math.inf if time_limit is None else time_limit
            if (
                type(seconds) in _PLAIN_NUMBERS
                and (0 <= seconds < 1e9 or time_limit is None)
                and relax is False
                and not amortize
            ):
                tried = self._core.solve(data, common, given, seconds, None)
                if type(tried) is Result:
                    return tried
        order = read_stages(self._context.program, stages)
        request = Request(common, solver, time_limit, given, amortize, gap, hint, relax, order)
        context = self._context
        if context.trained is None and not solving.reason_for_arrays(context, request):
            self._core = solving.engine_of(context).native
        assert not isinstance(tried, Result)
        return solving.solve_one(
            context, {} if data is None else data, request, None if data is None else tried
        )

    def solve_many(
        self,
        instances: Iterable[Instance],
        common: Instance | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        given: Values | None = None,
        batch_size: int = 4096,
        jobs: int = 1,
        executor: Any = None,
        amortize: bool = False,
        *,
        gap: float | None = None,
        hint: Values | None = None,
        relax: bool = False,
        strict: bool | None = None,
        stages: Order | None = None,
    ) -> Iterator[Result]:
        """The results in order, reading at most `batch_size` instances ahead.

        A table has an instance in each row. A faulty instance gives a result with the status
        `error`. `time_limit` is for each instance. `jobs` threads share the work, or processes
        where it needs Python. Those, or the workers of a Dask client given as `executor`, each
        read about two batches ahead.
        """
        self, instances = self._with_strict(strict), frames.rows(instances)
        if isinstance(instances, Mapping | str) or not isinstance(instances, Iterable):
            raise DataError("`solve_many` takes an iterable of instances; for one, use `solve`")
        batch_size, jobs = require_whole("batch_size", batch_size), require_whole("jobs", jobs)
        if isinstance(common, Mapping):
            common = untabled(self._context.program, common, self._context.bound)
            if self._context.keys is not None:
                batch.warn_of_misspellings(self._context, [common])
        order = read_stages(self._context.program, stages)
        request = Request(common, solver, time_limit, given, amortize, gap, hint, relax, order)
        return self._solve_many(request, batch_size, jobs, executor, instances)

    def solve_arrays(
        self,
        arrays: Mapping[str, Any],
        masks: Mapping[str, Any] | None = None,
        common: Instance | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        given: Values | None = None,
        batch_size: int = 4096,
        jobs: int = 1,
        executor: Any = None,
        amortize: bool = False,
        *,
        gap: float | None = None,
        hint: Values | None = None,
        relax: bool = False,
        strict: bool | None = None,
        stages: Order | None = None,
    ) -> ArrayResults:
        """As `solve_many`, from arrays and to arrays whose first axis is the batch.

        `masks` maps a set to a batch × positions array, and cuts every axis over that set down to
        the positions that are not 0. Unless `strict`, other names than the model's are ignored.
        """
        from ccm.data.padding import Padded
        from ccm.inference.arrays import solve_arrays

        self = self._with_strict(strict)
        context = self._context
        common = batch.shared_data(context, common)
        if context.keys is not None:
            names = frames.as_table(arrays).columns if is_frame(arrays) else arrays
            batch.warn_of_misspellings(
                context, [common, names if isinstance(names, Mapping) else {}]
            )
        order = read_stages(self._context.program, stages)
        request = Request(common, solver, time_limit, given, amortize, gap, hint, relax, order)
        batch_size, jobs = require_whole("batch_size", batch_size), require_whole("jobs", jobs)
        padded = Padded(context.program, arrays, masks, {**context.bound, **common})
        many = functools.partial(self._solve_many, request, batch_size, jobs, executor)
        return solve_arrays(context, padded, request, jobs if executor is None else 0, many)

    def _solve_many(
        self,
        request: Request,
        batch_size: int,
        jobs: int,
        executor: Any,
        instances: Iterable[Instance],
    ) -> Iterator[Result]:
        if executor is None and jobs == 1:
            return solving.Stream(self._context, request, batch_size).results(instances)
        work = functools.partial(self._solve_part, request, batch_size)
        if executor is None:
            stream = solving.Stream(self._context, request, batch_size, jobs)
            return parallel.on_threads(stream, work, instances)
        return parallel.on_dask(self._context, work, instances, executor, batch_size)

    def _solve_part(self, request: Request, batch_size: int, part: list[Any]) -> list[Result]:
        return list(solving.Stream(self._context, request, batch_size).results(part))

    def top_k(
        self,
        data: Instance | None,
        k: int,
        common: Instance | None = None,
        solver: str = "auto",
        time_limit: float | None = None,
        given: Values | None = None,
        *,
        relax: bool = False,
    ) -> list[Result]:
        """The k best answers with distinct values, best first; fewer if there are no more.

        If the search stops short, the last result has the status `unknown`.
        """
        from ccm.inference import queries

        return queries.top_k(
            self._context, data, k, Request(common, solver, time_limit, given, relax=relax)
        )

    def marginals(
        self,
        data: Instance | None = None,
        common: Instance | None = None,
        given: Values | None = None,
        seed: int = 0,
        *,
        relax: bool = False,
    ) -> Marginals:
        """Each value's probability, if an allowed assignment weighs exp(objective)."""
        from ccm.inference import queries

        return queries.marginals(self._context, data, common, given, seed, relax)

    def evaluate(
        self, data: Instance, values: Values, common: Instance | None = None
    ) -> Evaluation:
        """The objective of a value for every variable, and the rules that they break."""
        problem = ground_instance(self, data, common, shrink=False)
        found = evaluate(problem, checking.choice_of(problem, values))
        violations: dict[str, int] = {}
        for origin, counts in found.violations.items():
            if counts[0] and origin.kind == "constraint":
                violations[origin.title] = violations.get(origin.title, 0) + int(counts[0])
        sign = -1.0 if problem.program.minimize else 1.0
        return Evaluation(
            sign * float(found.total[0]) + 0.0, bool(found.is_feasible[0]), violations
        )

    def extend(self, text: str) -> Model:
        """A new model with these statements added."""
        return with_source(self, Source.of(text))

    def without(self, *names: str) -> Model:
        """A new model less these constraints, scores or mesos, and what they have learned.

        An unnamed constraint goes by its place, such as `line 7`, or by its formula.
        """
        program = self._context.program
        return less(self, [each for name in names for each in removal.named(program, name)])

    def explain(
        self,
        data: Instance | None = None,
        common: Instance | None = None,
        given: Values | None = None,
        time_limit: float | None = None,
        *,
        relax: bool = False,
    ) -> Explanation:
        """Why the answer differs from the classifiers' own choices, or why there is none."""
        from ccm.explain.answers import explain

        return explain(self._context, data, Request(common, "auto", time_limit, given, relax=relax))

    def show(
        self, result: Result, data: Instance | None = None, common: Instance | None = None
    ) -> dict[str, list[str]]:
        """The lines of each `show` statement, for the result of this instance."""
        from ccm.explain.shows import shown

        if not isinstance(result, Result):
            raise DataError(f"`show` takes a result and then its data, not {describe(result)}")
        with batch.as_errors():
            [instance] = batch.prepare(self._context, [{} if data is None else data], common)
            return shown(self._context, instance, result)

    def why_not(
        self,
        data: Instance | None,
        formula: str,
        common: Instance | None = None,
        given: Values | None = None,
        time_limit: float | None = None,
    ) -> Alternative:
        """The best answer in which the formula holds and what it costs, or the conflict."""
        from ccm.explain.answers import why_not

        def extended(text: str) -> Context:
            return context_of(self.extend(text))

        if self._form and isinstance(formula, str):
            formula = self._form.renamed(Source.of(formula)).text
        return why_not(self._context, extended, data, formula, common, given, time_limit)

    def fit(
        self,
        examples: Iterable[Instance],
        common: Instance | None = None,
        method: str = "local",
        seed: int = 0,
        **options: Any,
    ) -> Model:
        """A new model whose learned tables, penalties and weights are trained on the examples.

        With the option `stages`, each stage is trained in turn, on the earlier ones' predictions.

        `options` are the fields of the method's class: `LocalOptions`, `DescentOptions`
        (`perceptron`), `RegularisedOptions` (`ssvm`, `crf`), `CodlOptions` and so on. Every method
        also takes `progress`, a function that is called with each step's `Progress`.
        """
        from ccm.learn.training import fit

        def extended(text: str) -> Context:
            return context_of(lenient(self).extend(text))

        added, trained = fit(
            lenient(self)._context, extended, examples, common, method, seed, **options
        )
        return remake(self.extend(added) if added else self, trained=trained)

    def predict(self, data: Instance, common: Instance | None = None) -> dict[str, Any]:
        """The learned sets, tables, penalties and weights for one instance, as data."""
        from ccm.learn.training import predict

        return predict(self._context, data, common)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, its imports and what it has learned, but no bound data, to one file.

        That is a `.ccmz` file. A model from a schema can also be saved as its text, in `.ccm`.
        """
        from ccm.learn.storage import saved

        if self._form and not self._context.trained and os.fspath(path).lower().endswith(".ccm"):
            with atomic(path) as draft:
                draft.write_text(self.source, "utf-8")
            return
        schema = self._form and self._form.entry()
        saved.save(os.fspath(path), self._sources, self._imports, self._context, schema)

    def compile(
        self,
        data: Instance | None = None,
        common: Instance | None = None,
        given: Values | None = None,
        *,
        relax: bool = False,
    ) -> ILP:
        """The complete integer linear program for one instance.

        With priorities or `relax`, it is that of the last stage, so the earlier ones are solved.
        """
        from ccm.ilp.program import ILP

        context = batch.relaxed(self._context) if require_flag("relax", relax) else self._context
        instances = batch.prepare(context, [{} if data is None else data], common)
        with batch.as_errors():
            return ILP(pipeline.narrowed(batch.ground_safely(context, instances, given=[given]))[0])


# ccm's own modules reach a model's insides through these functions, which are not public.


def measure(
    model: Model | str | os.PathLike[str],
    examples: Iterable[Instance],
    common: Instance | None = None,
    *,
    metrics: Sequence[str] | None = None,
    ignore: Collection[Any] = (),
    solver: str = "auto",
    time_limit: float | None = None,
    ablate: bool = False,
    calibration: bool | None = None,
    stages: Order | None = None,
) -> Report:
    """Solve the examples without the constraints and with them, and compare both with the gold.

    `metrics` has names such as `accuracy` or `tag=span_f1`; `ignore` has F1's negative labels.
    `ablate` also solves them without each rule in turn. `calibration` is measured where the
    probabilities are cheap; True asks for it whatever they cost, and False not at all.
    `stages` adds the answers of that pipeline.
    """
    from ccm.learn.evaluation.report import evaluate

    context = context_of(lenient(as_model(model)))
    settings = common, metrics, ignore, solver, time_limit
    return evaluate(
        context, examples, *settings, ablate=ablate, calibration=calibration, stages=stages
    )


def as_model(model: Model | str | os.PathLike[str]) -> Model:
    """The model itself, or the one that `load` gives for a name or a path."""
    if not isinstance(model, Model | str | os.PathLike):
        raise ModelError(f"expected a model, or its name or path, not {describe(model)}")
    return model if isinstance(model, Model) else load(model)


def with_warnings(model: Model, earlier: Model | None = None) -> Model:
    """Warn of what is doubtful in the model's text, unless the `earlier` one had it too."""

    def messages(each: Model) -> Iterator[str]:
        for span, message in each._context.program.warnings.items():
            place = f"{span.source.path}:" if span.source.path else "line "
            yield f"{place}{span.line}: {message}"

    for message in messages(model):
        if earlier is None or message not in messages(earlier):
            warnings.warn(message, CCMWarning, stacklevel=3 if earlier is None else 4)
    return model


def context_of(model: Model) -> Context:
    """The checked program, with its functions and what it has learned."""
    return model._context


def lenient(model: Model) -> Model:
    """The model as one that takes gold values, which a strict model from a schema refuses."""
    return model._with_strict(False)


def has_schema(model: Model) -> bool:
    return model._form is not None


def with_source(model: Model, source: Source) -> Model:
    """The model with these statements added."""
    source = model._form.rules(source) if model._form else source
    return with_warnings(remake(model, sources=[*model._sources, source]), model)


def form_in(model: Model) -> Form:
    """The schema of a model that `from_schema` made."""
    return model._schema("fields")


def sources_of(model: Model) -> tuple[Source, ...]:
    """The model's own texts: what was loaded, then each extension."""
    return model._sources


def imports_of(model: Model) -> Mapping[str, Source]:
    """The texts that the model imports, by path."""
    return model._imports


def remake(
    model: Model,
    *,
    sources: Iterable[Source] | None = None,
    imports: Mapping[str, Source] | None = None,
    functions: Functions | None = None,
    trained: Predictor | None = None,
    bound: Instance | None = None,
    strict: bool | None = None,
) -> Model:
    """A new model with the given parts replaced, and the rest kept."""
    context = model._context
    return Model(
        model._sources if sources is None else sources,
        context.functions if functions is None else functions,
        context.program.limits,
        model._imports if imports is None else imports,
        context.trained if trained is None else trained,
        context.bound if bound is None else bound,
        model._form,
        context.keys is not None if strict is None else strict,
    )


def less(model: Model, statements: Sequence[removal.Removable]) -> Model:
    """The model with these statements turned into comments, so that it saves like any other."""
    trained = model._context.trained
    return remake(
        model,
        sources=[removal.less(source, statements) for source in model._sources],
        imports={path: removal.less(source, statements) for path, source in model._imports.items()},
        trained=trained and trained.without({each.name for each in statements}),
    )


def untrained(model: Model) -> Model:
    """The model without what it has learned."""
    context = model._context
    if not context.trained:
        return model
    settings = context.functions, context.program.limits, model._imports
    strict = context.keys is not None
    return Model(model._sources, *settings, None, context.bound, model._form, strict)


def ground_instance(
    model: Model, data: Instance | None, common: Instance | None, **options: Any
) -> Problem:
    """One instance as a ground problem. The options are those of `ground_safely`."""
    instances = batch.prepare(model._context, [{} if data is None else data], common)
    return batch.ground_safely(model._context, instances, **options)
