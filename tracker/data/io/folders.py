"""Several Parquet or CSV files as one table."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import unquote

import pyarrow as pa

from tracker.core.options import Reading
from tracker.data.io import totals
from tracker.data.io.delimited import open_text
from tracker.data.io.file import File
from tracker.data.io.names import Names, folded
from tracker.data.io.numbers import NumberReader
from tracker.data.io.parquet import open_parquet
from tracker.data.io.source import Batches, NoRows, Source, explaining
from tracker.errors import KtrackError

PARQUET, TEXT = (".parquet", ".pq"), (".csv", ".tsv", ".data", ".dat")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def joined(files: list[File], root: str, reading: Reading) -> Source:
    """Columns are matched by name. A folder called `year=2026` adds that column."""
    if len({file.suffix in PARQUET for file in files}) > 1:
        raise KtrackError("The files are not all of one kind. Name some, as in 'folder/*.parquet'.")
    members = [
        _Member(file, file.path.as_posix().removeprefix(root).lstrip("/"), reading)
        for file in files
    ]
    # A Parquet file's footer tells all; a text file is left for whoever will read it.
    is_parquet = files[0].suffix in PARQUET
    opened = [each.open() for each in members] if is_parquet else []
    first = opened[0] if opened else next(filter(None, (each.open() for each in members)), None)
    if first is None:
        raise KtrackError("The files have no rows.")
    schemas: list[pa.Schema] = [each.schema for each in opened if each] or [
        next(first.batches()).schema
    ]
    added = {name: pa.string() for each in members for name in each.added}
    kinds = {name: _common(name, schemas) for name in schemas[0].names}
    schema = pa.schema(kinds | {name: kind for name, kind in added.items() if name not in kinds})
    whole = replace(first, categorical=frozenset(added.keys() - kinds.keys()), schema=schema)

    if is_parquet:
        pieces = [
            whole.piece(partial(member.conformed, piece.batches, schema), piece.rows)
            for member, own in zip(members, filter(None, opened), strict=True)
            for piece in (own.pieces() if own.pieces else [own.piece(own.batches, own.rows)])
        ]
    else:
        pieces = [
            replace(whole.piece(partial(each.conformed, each.rows, schema)), notes=each.notes.copy)
            for each in members
        ]
    return replace(
        whole,
        batches=lambda: (batch for piece in pieces for batch in piece.batches()),
        whole=None,
        notes=lambda: list(dict.fromkeys(note for each in members for note in each.notes)),
        pieces=pieces.copy,
        rows=sum(piece.rows or 0 for piece in pieces) if is_parquet else None,
    )


@dataclass
class _Member:
    file: File
    name: str  # its path below the folder
    reading: Reading
    notes: list[str] = field(default_factory=list)

    @property
    def added(self) -> dict[str, str | None]:
        pairs = (part.split("=", 1) for part in self.name.split("/")[:-1] if "=" in part)
        return {unquote(k): None if value == _HIVE_NULL else unquote(value) for k, value in pairs}

    def open(self) -> Source | None:
        opener = open_parquet if self.file.suffix in PARQUET else open_text
        with suppress(NoRows), explaining(self.name):
            return opener(self.file, self.reading)
        return None

    def rows(self) -> Iterator[pa.RecordBatch]:
        if source := self.open():
            notes: list[str] = []
            reader = NumberReader(self.reading, source.separator)
            yield from totals.without(source.batches, reader, notes)
            self.notes[:] = [f"{self.name}: {note}" for note in source.notes() + notes]

    def conformed(self, batches: Batches, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with explaining(self.name):
            for batch in batches():
                yield batch if batch.schema == schema else self._conformed(batch, schema)

    def _conformed(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        added = {n: pa.repeat(pa.scalar(v, pa.string()), len(batch)) for n, v in self.added.items()}
        own = added | dict(zip(batch.column_names, batch.columns, strict=True))
        names = Names(own)
        found = {name: names.find(name) for name in schema.names}
        lacking = [f"lacks the column '{name}'" for name in found if not found[name]]
        extra = [f"has a column '{name}'" for name in own.keys() - set(found.values())]
        if lacking or extra:
            raise KtrackError(f"{self.name} {(lacking or extra)[0]}, unlike the first file.")
        return pa.record_batch([own[str(found[f.name])].cast(f.type) for f in schema], schema)


def _common(name: str, schemas: list[pa.Schema]) -> pa.DataType:
    """Whole numbers in one file may be floats in the next, for a gap among them."""
    kinds = {own.type for each in schemas for own in each if folded(own.name) == folded(name)}
    with suppress(pa.ArrowException):
        alone = [pa.schema({name: kind}) for kind in kinds]
        return pa.unify_schemas(alone, promote_options="permissive").types[0]
    return pa.string()
