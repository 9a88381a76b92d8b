"""Saved models: the source, its imports and what was learned, in one `.ccmz` file."""

from __future__ import annotations

import math
import os
import uuid
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ccm.data.containers import frozen
from ccm.errors import CCMError, LimitError, ModelError
from ccm.ground.context import Context
from ccm.language.check.program import Program, Score, Set
from ccm.language.check.statements import check_program
from ccm.language.source import Source
from ccm.learn.features.extraction import Extracted
from ccm.learn.features.fingerprints import KEY, KeyTable
from ccm.learn.features.vocabulary import Vocabulary
from ccm.learn.learned import (
    LearnedMeso,
    LearnedScore,
    LearnedTable,
    Part,
    Table,
    Values,
    learned_tables,
)
from ccm.learn.local.classifiers import KINDS, Classifier
from ccm.learn.storage.archive import Reader, TooLarge, Writer, require, typed
from ccm.learn.tagging import taggings
from ccm.learn.trained import Trained
from ccm.limits import Limits

FORMAT, VERSION = "ccm model", 2
"""The newest version that is read. A file gets the oldest that no reader would misread."""
BYTES_PER_CELL = 80
"""A file may unpack to this many times `max_cells` bytes."""

Loaded = tuple[list[Source], dict[str, Source], Trained | None, Any]


def save(
    path: str,
    sources: Sequence[Source],
    imports: Mapping[str, Source],
    context: Context,
    schema: Any = None,
) -> None:
    """Write the file whole or not at all. `schema` is any JSON."""
    check_destination(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as stream:
            with zipfile.ZipFile(stream, "w") as archive:
                _write(Writer(archive), sources, imports, context, schema)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        raise ModelError(f"cannot write the model: {error.strerror}", path=path) from None
    finally:
        draft.unlink(missing_ok=True)


def check_destination(path: str) -> None:
    """Refuse a path to which no model can be saved."""
    if not path.lower().endswith(".ccmz"):
        raise ModelError("the name of a saved model must end in `.ccmz`", path=path)
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ModelError("cannot write the model: its folder does not exist", path=path)


def _write(
    writer: Writer,
    sources: Sequence[Source],
    imports: Mapping[str, Source],
    context: Context,
    schema: Any,
) -> None:
    trained = context.trained
    assert isinstance(trained, Trained | None)
    # A reader of version 1 may pass over `weights`, and would then solve without tuned inputs.
    is_tuned = trained and trained.weights.keys() - set(context.program.scalars)

    def source(each: Source) -> dict[str, Any]:
        text = each.text.encode("utf-8", "surrogatepass")
        return {"path": each.path, "file": writer.bytes(text, ".ccm")}

    manifest: dict[str, Any] = {
        "format": FORMAT,
        "version": 2 if is_tuned else 1,
        "sources": list(map(source, sources)),
        "imports": {path: source(each) for path, each in imports.items()},
        "trained": None,
    }
    if trained:
        tables = {name: _table_entry(writer, table) for name, table in trained.tables.items()}
        sets, penalties = dict(trained.sets), dict(trained.penalties)
        manifest["trained"] = {"sets": sets, "penalties": penalties, "tables": tables}
        if trained.weights:
            manifest["trained"]["weights"] = dict(trained.weights)
        if trained.extras:
            manifest["trained"]["extras"] = dict(trained.extras)
    if schema is not None:
        manifest["schema"] = schema
    writer.manifest(manifest)


def _table_entry(writer: Writer, table: LearnedTable) -> dict[str, Any]:
    parts = [_part_entry(writer, values, part) for values, part in table.parts.items()]
    if isinstance(table, LearnedScore):
        return {"axes": table.axes, "parts": parts}
    assert isinstance(table, LearnedMeso)
    return {"classes": table.classes, "parts": parts}


def _part_entry(writer: Writer, values: Values, part: Part) -> dict[str, Any]:
    vocabulary = part.vocabulary
    tables = *vocabulary.categories.values(), vocabulary.terms
    classifiers = [each.for_saving() for each in part.classifiers]
    return {
        "per": values,
        "categories": {name: len(table) for name, table in vocabulary.categories.items()},
        "numbers": dict(vocabulary.numbers),
        "keys": writer.array(np.concatenate([table.keys for table in tables])),
        "classifiers": [{"kind": each.kind, **each.save(writer)} for each in classifiers],
    }


def load(path: str, limits: Limits) -> Loaded:
    """The sources, their imports, what was learned and the schema. Nothing is trusted or run."""
    allowance = BYTES_PER_CELL * limits.max_cells
    try:
        with open(path, "rb") as stream:
            return _read_file(stream, allowance, limits, path)
    except OSError as error:
        raise ModelError(f"cannot read this model: {error.strerror}", path=path) from None


def _read_file(stream: Any, allowance: int, limits: Limits, path: str) -> Loaded:
    try:
        with zipfile.ZipFile(stream) as archive:
            return _read(Reader(archive, allowance), limits, path)
    except CCMError:
        raise
    except TooLarge:
        message = f"this saved model unpacks to more than {allowance:,} bytes; raise max_cells"
        raise LimitError(message, path=path) from None
    except zipfile.BadZipFile as error:
        message = f"this is no saved model, or it is cut short or damaged ({error})"
        raise ModelError(message, path=path) from None
    except Exception as error:  # zipfile, NumPy and skops each have many ways to refuse a file.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"this saved model is damaged: {cause}", path=path) from None


def _read(reader: Reader, limits: Limits, path: str) -> Loaded:
    manifest = reader.manifest()
    require(manifest["format"] == FORMAT, "it is of another format")
    if (version := typed(manifest["version"], int)) > VERSION:
        raise ModelError(
            f"this saved model has format version {version}, and this ccm reads up to "
            f"{VERSION}; upgrade ccm",
            path=path,
        )

    def source(entry: Any) -> Source:
        text = reader.bytes(entry["file"]).decode("utf-8", "surrogatepass")
        return Source(text, None if entry["path"] is None else typed(entry["path"], str))

    def imported(name: str) -> Source:
        require(name in imports, f"it lacks its import `{name}`")
        return imports[name]

    sources = list(map(source, typed(manifest["sources"], list)))
    imports = {name: source(entry) for name, entry in typed(manifest["imports"], dict).items()}
    program = check_program(sources, limits, imported)
    entry = manifest["trained"]
    trained = None if entry is None else _trained(reader, entry, program, path)
    return sources, imports, trained, manifest.get("schema")


def _trained(reader: Reader, entry: Any, program: Program, path: str) -> Trained:
    sets, penalties = typed(entry["sets"], dict), typed(entry["penalties"], dict)
    declared = {table.name: table for table in learned_tables(program)}
    learned = {rule.title for rule in program.constraints if rule.learned}
    schemes = {tagging.scheme.name for tagging in taggings(program)}
    for name in sets.keys() - schemes:
        require(isinstance(program.declarations.get(name), Set), f"`{name}` is no set")
    for name, penalty in penalties.items():
        require(name in learned and math.isfinite(penalty), f"`{name}` is no learned penalty")
    weights, names = typed(entry.get("weights", {}), dict), program.real_inputs
    for name, weight in weights.items():
        require(name in names and math.isfinite(weight), f"`{name}` is no learned weight")
    tables = {}
    for name, table in typed(entry["tables"], dict).items():
        require(name in declared, f"`{name}` is no learned table")
        tables[name] = _table(reader, table, declared[name], path)
    return Trained(sets, tables, penalties, weights, typed(entry.get("extras", {}), dict))


def _table(reader: Reader, entry: Any, declared: Table, path: str) -> LearnedTable:
    parts = {
        _values(each["per"]): _part(reader, each, path) for each in typed(entry["parts"], list)
    }
    table: LearnedTable
    if isinstance(declared, Score):
        table = LearnedScore(parts, tuple(map(_values, typed(entry["axes"], list))))
        fits = len(table.axes) == len(declared.axes)
    else:
        table = LearnedMeso(parts, tuple(map(_values, typed(entry["classes"], list))))
        fits = all(len(part.classifiers) == 1 for part in parts.values())
    fits = fits and all(_works(part, table.width) for part in parts.values())
    require(fits, f"what was learned for `{declared.name}` does not fit it")
    return table


def _works(part: Part, width: int) -> bool:
    """Whether the classifiers take this vocabulary's rows, and score that many classes."""
    blank = part.vocabulary.encode(Extracted(1))
    with np.errstate(invalid="ignore"):
        scores = np.hstack([classifier.scores(blank) for classifier in part.classifiers])
    return scores.shape == (1, width) and bool(np.isfinite(scores).all())


def _values(entry: Any) -> Values:
    values = frozen(typed(entry, list))
    hash(values)  # A JSON object among them is unhashable, and so is refused here.
    return values


def _part(reader: Reader, entry: Any, path: str) -> Part:
    sizes, widths = typed(entry["categories"], dict), typed(entry["numbers"], dict)
    counts = [typed(count, int) for count in (*sizes.values(), *widths.values())]
    keys = reader.array(entry["keys"], "u", 1)
    fits = min(counts, default=1) > 0 and sum(sizes.values()) <= len(keys) and keys.dtype == KEY
    require(fits, "its features do not fit their keys")
    reader.spend(8 * sum(widths.values()))
    *tables, terms = np.split(keys, np.cumsum(list(sizes.values()), dtype=np.intp))
    require(all((k[1:] > k[:-1]).all() for k in (*tables, terms)), "its keys are out of order")
    vocabulary = Vocabulary(dict(zip(sizes, map(KeyTable, tables))), widths, KeyTable(terms))
    classifiers = [_classifier(reader, each, path) for each in typed(entry["classifiers"], list)]
    return Part(vocabulary, classifiers)


def _classifier(reader: Reader, entry: Any, path: str) -> Classifier:
    if (kind := typed(entry["kind"], str)) not in KINDS:
        message = (
            f"this saved model needs the classifier {kind!r}, which this ccm lacks; upgrade ccm"
        )
        raise ModelError(message, path=path)
    return KINDS[kind].load(entry, reader)
