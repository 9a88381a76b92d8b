"""`ccm solve`."""

import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice, tee
from operator import attrgetter
from typing import IO, Annotated, Any

import typer

from ccm.cli import common as shared
from ccm.cli import output as outputs
from ccm.cli.explain import CONFLICTS_SHOWN, say_conflict, solved_page
from ccm.cli.grouping import Grouping
from ccm.cli.inputs import Inputs, Options
from ccm.cli.interrupts import prompt_interrupts
from ccm.cli.journal import journal_for
from ccm.cli.json_lines import json_line
from ccm.cli.queries import Query
from ccm.cli.result_tables import headline, tables
from ccm.cli.standing import Standing
from ccm.cli.stats import reporting
from ccm.cli.table_output import SUFFIXES, TableOutput, check_rows
from ccm.cli.terminal import plain, progress, say
from ccm.data.files import JSON_SUFFIXES
from ccm.data.text import Record, suffix_of
from ccm.errors import CCMError, CCMWarning, counted
from ccm.ground.axes import axes_of
from ccm.ground.pairs import pair_arrays
from ccm.inference import batch
from ccm.model import Model, context_of, imports_of
from ccm.render.writing import atomic, check_writable
from ccm.result import Result

Solved = tuple[Record, Result]
SolveMany = Callable[[Iterator[Any]], Iterator[Result]]


def solve(
    model: shared.ModelArgument,
    data: shared.DataArgument = None,
    rules: shared.RulesOption = None,
    strict: shared.StrictOption = None,
    common: shared.CommonOption = None,
    given: shared.GivenOption = None,
    solver: shared.SolverOption = "auto",
    time_limit: shared.TimeLimitOption = None,
    gap: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Stop once the answer is this near to the bound."),
    ] = None,
    hint: Annotated[
        str | None, typer.Option(metavar="FILE_OR_JSON", help="Values to start from, maybe wrong.")
    ] = None,
    relax: shared.RelaxOption = False,
    stages: shared.StagesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Give a line of JSON each.")] = False,
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write JSON Lines, CoNLL, CSV, TSV or Parquet."
        ),
    ] = None,
    rows: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Write a row for each instance, or entry of a variable."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from where a run with this -o stopped.")
    ] = False,
    html: Annotated[
        str | None, typer.Option("--html", metavar="FILE", help="Also draw the answers on a page.")
    ] = None,
    batch_size: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most instances to read ahead.")
    ] = 4096,
    jobs: Annotated[
        int,
        typer.Option(
            min=1, metavar="N", help="Workers: threads where instances are cheap, else processes."
        ),
    ] = 1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Solve on this Dask scheduler's workers.")
    ] = None,
    amortize: Annotated[
        bool, typer.Option("--amortize", help="Reuse earlier answers where they are provably best.")
    ] = False,
    top: Annotated[int | None, typer.Option(min=1, metavar="K", help="Give the K best.")] = None,
    marginals: Annotated[
        bool, typer.Option("--marginals", help="Give each value's probability.")
    ] = False,
    clusters: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also give the clusters that this array's pairs form."),
    ] = None,
    stats: Annotated[
        bool, typer.Option("--stats", help="Show what settled each instance, and the time spent.")
    ] = False,
    columns: shared.ColumnsOption = None,
    encoding: shared.EncodingOption = shared.ENCODING,
    reader: shared.ReaderOption = None,
    rename: shared.RenameOption = None,
    table: shared.TableOption = None,
    plugin: shared.PluginOption = None,
    limit: shared.LimitOption = None,
) -> None:
    """Find the best answer for each instance.

    Without DATA, a ready model solves its example.

    In JSON, an infinity is the string "inf" or "-inf". `--top` adds `rank`, `--clusters` adds
    `clusters`, and `--stats` adds `method`. With `--batch-size 1`, each answer comes before the
    next line is read. An output file whose name ends in .gz is gzipped.

    A table's rows are, by default, the members of a `clusters` variable; or the tokens, or the
    entries of arrays that share one index; or else the instances. A table, like `--html`, holds all
    results in memory.
    """
    if resume and not outputs.is_file(output):
        raise CCMError("`--resume` needs the `-o FILE` of the run that stopped")
    shared.check_page(html, output)
    is_query = top is not None or marginals
    is_steered = gap is not None or hint is not None or stages is not None
    for_one_answer = resume or html or jobs > 1 or scheduler or stats or is_steered
    if is_query and ((top and marginals) or for_one_answer):
        raise CCMError(
            "`--top` and `--marginals` go neither together nor with `--resume`, `--html`, "
            "`--jobs`, `--scheduler`, `--stats`, `--gap`, `--hint` or `--stages`"
        )
    loaded = shared.load_model(model, plugin, limit, rules, strict)
    if clusters and marginals:
        raise CCMError("`--clusters` needs an answer, so it does not go with `--marginals`")
    grouping = Grouping(loaded, clusters or ())
    if rows is not None:
        check_rows(context_of(loaded).program, rows)
    _warn_of_json(output, rows, as_json, is_query)
    inputs = Inputs(loaded, model, data, common, Options(columns, encoding, reader, rename, table))
    paths = model, rules, *imports_of(loaded), *inputs.paths, given, hint, *(plugin or ())
    for path in filter(outputs.is_file, (output, html)):
        shared.refuse_overwriting(path, *paths)
        check_writable(path or "")
    run = _Run(loaded, inputs.common, inputs.values(given), grouping, rows)
    solve_many = partial(
        (loaded.bind(run.common) if run.common else loaded).solve_many,
        solver=solver,
        time_limit=time_limit,
        given=run.given,
        batch_size=batch_size,
        jobs=jobs,
        amortize=amortize,
        gap=gap,
        hint=inputs.values(hint, "--hint"),
        relax=relax,
        stages=stages,
    )
    solve_many(())  # A wrong option is reported before any file is touched.
    run.page = None if html is None else []
    records = inputs.records()
    with prompt_interrupts(), ExitStack() as stack:
        if is_query:
            query = Query(loaded, run.common, run.given, solver, time_limit, relax, top, grouping)
            raise typer.Exit(query.run(records, output, as_json))
        if scheduler is not None:
            solve_many = partial(solve_many, executor=stack.enter_context(_dask_client(scheduler)))
        if stats:
            run.methods = Counter()
            stack.enter_context(reporting(run.methods))
        if as_json or output is not None or rows is not None:
            run.write(records, solve_many, output, as_json, resume, flush_each=batch_size == 1)
        else:
            run.show(records, solve_many)
    if html is not None:
        run.draw(html)
    raise typer.Exit(run.exit_status())


def _warn_of_json(output: str | None, rows: str | None, as_json: bool, is_query: bool) -> None:
    """If a table is asked for, and something else makes the output JSON Lines."""
    suffix = suffix_of(output or "")
    cause = "`--top` or `--marginals`" if is_query else "`--json`" if as_json else None
    if rows is not None and (cause or suffix in JSON_SUFFIXES):
        warnings.warn(f"`--rows` does not apply with {cause or output}", CCMWarning, stacklevel=2)
    elif cause and suffix in SUFFIXES:
        warnings.warn(f"with {cause}, {output} holds JSON Lines", CCMWarning, stacklevel=2)


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise CCMError("`--scheduler` needs Dask; install ccm with its `dask` extra") from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise CCMError(f"cannot reach the Dask scheduler at {address}: {error}") from None


def _solved(
    records: Iterator[Record], solve_many: SolveMany, standing: Standing
) -> Iterator[Solved]:
    """Each record with its result, whose error names the record's line."""
    ahead, behind = tee(records)
    # A line that could not be read goes along as None, whose result is an error too.
    for result, record in zip(solve_many(map(attrgetter("data"), ahead)), behind):
        standing.clear()
        if record.error is not None:
            result.error = str(record.error)
        elif result.error is not None:
            result.error = shared.located(record, result.error)
        yield record, result


@dataclass
class _Run:
    """One batch, and the count of its outcomes."""

    model: Model
    common: dict[str, Any] | None
    given: dict[str, Any] | None
    grouping: Grouping
    rows: str | None
    page: list[tuple[Any, Result]] | None = None
    statuses: Counter[str] = field(default_factory=Counter)
    methods: Counter[str] | None = None
    """What settled the instances, if that is to be shown."""

    @cached_property
    def standing(self) -> Standing:
        return Standing(context_of(self.model).program.minimize)

    @contextmanager
    def watching(self, wants_bar: bool) -> Iterator[None]:
        """Show how the batch and its present instance stand, if there is a terminal."""
        bar = progress("solving", self.statuses.total, wants_bar, lambda: self.standing.text)
        with bar, self.standing.followed(has_own_line=not wants_bar):
            yield

    def show(self, records: Iterator[Record], solve_many: SolveMany) -> None:
        """Print tables. An instance is named unless it is the only one."""
        records, lookahead = tee(records)
        is_batch = len([*islice(lookahead, 2)]) > 1
        del lookahead  # `tee` keeps every record that one of its iterators has yet to read.
        with self.watching(is_batch and not sys.stdout.isatty()):
            for record, result in _solved(records, solve_many, self.standing):
                if result.error is None:
                    name = shared.title_of(record, result.id)
                    title = f"{name}: {headline(result)}" if is_batch else headline(result)
                    title += "" if self.methods is None else f", by {result.method}"
                    shown = tables(self.model, record.data or {}, self.common, result)
                    shown += self.grouping.tables(result, record.data or {}, self.common)
                    say("\n" * bool(self.statuses) + "\n\n".join([title, *shown]))
                self.note(record, result, readable=True)
        if is_batch:
            say(f"\n{self.summary()}")

    def write(
        self,
        records: Iterator[Record],
        solve_many: SolveMany,
        output: str | None,
        as_json: bool,
        resume: bool,
        flush_each: bool,
    ) -> None:
        """A file's results are also kept for `--resume` as they come."""
        first = next(records)
        records = chain([first], records)
        table = None
        if not as_json and outputs.wants_table(output, first, self.rows):
            table = TableOutput(self.model, self.common, self.grouping, self.rows, first)
        encode = table.add if table else self.format(first, None if as_json else output)
        to_file = outputs.is_file(output)
        is_json = encode is outputs.as_json
        with ExitStack() as stack:
            journal = None
            if output is not None and to_file:
                is_resumable = is_json and not output.lower().endswith(".gz")
                journal = stack.enter_context(journal_for(output, resume, is_resumable))
            stream = stack.enter_context(outputs.sink(output))
            stack.enter_context(self.watching(to_file or not sys.stdout.isatty()))
            for record, result in journal.replay(records) if journal else ():
                if result.objective is not None and (table or self.grouping.names):
                    self.restore(record, result)
                stream.write(encode(record, result))
                self.note(record, result, readable=False)
            # Nobody sees an output file before it is complete, so its journal is what is flushed.
            visible: IO[bytes] = journal.file if journal else stream
            stack.enter_context(outputs.flushing(visible))
            for record, result in _solved(records, solve_many, self.standing):
                line = encode(record, result)
                stream.write(line)
                if journal:
                    visible.write(line if is_json else outputs.as_json(record, result))
                # A message on standard error must come after its result.
                if flush_each or result.status in ("error", "infeasible"):
                    visible.flush()
                self.note(record, result, readable=False)
            if table:
                content = table.encoded(suffix_of(output or ""))
                is_shown = stream.isatty()
                stream.write(
                    plain(content.decode(errors="replace")).encode() if is_shown else content
                )
        if to_file:
            say(f"{self.summary()}; wrote {output}", err=True)

    def format(self, first: Record, output: str | None) -> outputs.Format:
        """CoNLL or JSON Lines."""
        if not outputs.wants_conll(output, first):
            is_plain = self.methods is None and not self.grouping.names
            return outputs.as_json if is_plain else self.as_longer_json
        if self.grouping.names:
            raise CCMError("CoNLL has no column for `--clusters`; add `--json`")
        return outputs.as_conll(self.model, first)

    def restore(self, record: Record, result: Result) -> None:
        """Let a result that was read back from JSON give its indices and its clusters."""
        context = context_of(self.model)
        [instance] = batch.prepare(context, [record.data], self.common)
        pair_arrays(context).attach(result, instance)
        axes_of(context).attach(result, instance)

    def as_longer_json(self, record: Record, result: Result) -> bytes:
        """The result with the clusters, or what settled it, as asked."""
        method = {} if self.methods is None else {"method": result.method}
        return json_line(result.to_dict() | self.grouping.fields(result) | method)

    def note(self, record: Record, result: Result, readable: bool) -> None:
        """Count a result, and say what went wrong with it."""
        self.statuses[result.status] += 1
        if self.methods is not None:
            self.methods[result.method or "nothing"] += 1
        if self.page is not None and result.error is None:
            self.page.append((record.data, result))
        if result.error is not None:
            say(f"error: {result.error}", err=True)
        elif result.status == "infeasible" and self.statuses["infeasible"] <= CONFLICTS_SHOWN:
            say_conflict(self.model, record, self.common, self.given, readable)

    def draw(self, path: str) -> None:
        page = solved_page(self.model, self.page or [], self.common, self.given)
        with atomic(path) as draft:
            draft.write_text(page, "utf-8", errors="backslashreplace")

    def summary(self) -> str:
        counts = ", ".join(f"{count:,} {status}" for status, count in self.statuses.most_common())
        return f"{counted(self.statuses.total(), 'instance')}: {counts}"

    def exit_status(self) -> int:
        if self.statuses["error"]:
            return 2
        return 1 if self.statuses["infeasible"] or self.statuses["unknown"] else 0
