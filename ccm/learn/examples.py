"""Annotated instances: checked, given their label sets, and worked through in chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ccm.data import frames
from ccm.data.containers import describe, opened
from ccm.data.labels import are_names, position
from ccm.data.sets import Instance, misspelling
from ccm.errors import CCMError, DataError, Fault, LimitError
from ccm.ground.context import Context
from ccm.inference import batch
from ccm.language.check.program import Call, Expr, Input, Meso, Named, Program, Score, Set, Var
from ccm.learn.tagging import names_in_features

CHUNK = 2048
T = TypeVar("T")


class ExampleError(DataError):
    """A fault in the example at position `number`, counted from 0, of the list called `source`."""

    number = 0
    source = "examples"


def read_examples(
    context: Context, examples: Iterable[Instance], common: Instance | None, name: str = "examples"
) -> list[Instance]:
    """The examples as a list, each with the common data. `name` is the argument's, for errors."""
    bound = {**names_in_features(context.program, examples), **context.bound}
    examples = frames.rows(examples)
    if isinstance(examples, Mapping | str) or not isinstance(examples, Iterable):
        raise DataError(f"`{name}` must be an iterable of instances, not {describe(examples)}")
    listed = list(examples)
    if not listed:
        raise DataError(f"`{name}` is empty")
    return batch.prepare(replace(context, trained=None, bound=bound), listed, common)


def in_chunks(
    work: Callable[[Sequence[Instance], int], T],
    examples: Sequence[Instance],
    name: str = "examples",
    size: int = CHUNK,
    order: Sequence[int] | None = None,
) -> Iterator[T]:
    """`work(chunk, how many came before it)` for all examples, or for those that `order` lists.

    A chunk that fails is halved, until it is small enough or the faulty example stands alone.
    """

    numbers = range(len(examples)) if order is None else order

    def run(start: int, stop: int) -> Iterator[T]:
        try:
            result = work([examples[number] for number in numbers[start:stop]], start)
        except (CCMError, Fault, RecursionError) as error:
            if stop - start == 1:
                number = numbers[start]
                raise _located(error, examples[number], number, name) from error.__cause__
        else:
            yield result
            return
        yield from run(start, middle := (start + stop) // 2)
        yield from run(middle, stop)

    for start in range(0, len(numbers), size):
        yield from run(start, min(start + size, len(numbers)))


def _located(error: Exception, example: Instance, number: int, source: str) -> Exception:
    if isinstance(error, RecursionError):
        return LimitError("this model nests too deeply")
    if not isinstance(error, DataError | Fault):
        return error
    title = f"example {number + 1}" if source == "examples" else f"`{source}` example {number + 1}"
    title += f" (id {describe(example['id'])})" if example.get("id") is not None else ""
    located = ExampleError(f"{title}: {error.message}", getattr(error, "span", None))
    located.number, located.source = number, source
    return located


def no_gold(program: Program, examples: Sequence[Instance], name: str = "examples") -> DataError:
    """The error for examples that have no gold value at all."""
    variables = [variable.name for variable in program.variables]
    names = " or ".join(f"`{variable}`" for variable in variables) or "any variable"
    return DataError(f"`{name}` has no gold value of {names}{misspelling(variables, examples[0])}")


def gold_labels(program: Program, examples: Sequence[Instance]) -> dict[str, list[Any]]:
    """For each set that is a variable's type and that examples lack, the gold labels, sorted."""
    found: dict[str, set[Any]] = {}
    for variable in program.variables:
        for declared in _label_sets(variable.values):
            names = [declared.name, *_arrays_over(declared, program)]
            lacking = [e for e in examples if all(e.get(name) is None for name in names)]
            if lacking:
                tables = [example.get(variable.name) for example in lacking]
                found.setdefault(declared.name, set()).update(_labels(tables, variable))
    return {name: _ordered(labels, program.declarations[name]) for name, labels in found.items()}


def _ordered(labels: set[Any], declared: Any) -> list[Any]:
    """Sorted, or the set's default if that has them all."""
    if declared.default and not unnamed(labels, declared.default):
        return list(declared.default)
    return sorted(labels, key=_label_order)


def unnamed(labels: Iterable[Any], members: Sequence[Any]) -> list[Any]:
    """The labels that are neither members nor, among names, positions."""
    has_names = are_names(members)
    return [x for x in labels if x not in members and not (has_names and position(x) is not None)]


def collect_sets(program: Program, examples: Sequence[Instance]) -> dict[str, list[Any]]:
    """As `gold_labels`, but a set with no label is an error, since training needs classes."""
    collected = gold_labels(program, examples)
    for name in [name for name, labels in collected.items() if not labels]:
        declared = program.declarations[name]
        names = [v.name for v in program.variables if declared in _label_sets(v.values)]
        raise DataError(
            f"the examples have no set `{name}`, nor gold values of `{names[0]}` to collect it "
            f"from{misspelling([name, *names], examples[0])}",
            declared.span,
        )
    return collected


def _label_order(label: Any) -> tuple[bool, Any]:
    return isinstance(label, str), label


def _label_sets(values: Expr) -> list[Set]:
    match values:
        case Named(declaration=Set(definition=Expr() as definition)):
            return _label_sets(definition)
        case Named(declaration=Set(components=()) as declared):
            return [declared]
        case Call(operator="union"):
            return [declared for part in values.arguments for declared in _label_sets(part)]
    return []


def _arrays_over(declared: Set, program: Program) -> Iterator[str]:
    for array in program.declarations.values():
        if isinstance(array, Input | Score | Meso):
            sets = (binder.set for binder in array.index.binders)
            if any(isinstance(each, Named) and each.declaration is declared for each in sets):
                yield array.name


def _labels(level: list[Any], variable: Var) -> set[Any]:
    """The labels in these gold arrays. Faulty ones are skipped; `read_gold` reports them."""
    for _ in variable.index.binders:
        tables = [table for table in map(opened, level) if isinstance(table, list | Mapping)]
        level = [item for t in tables for item in (t if isinstance(t, list) else t.values())]
    if not set(map(type, level)) <= {str, int}:
        level = [label for label in map(opened, level) if type(label) in (str, int)]
    return set(level)
