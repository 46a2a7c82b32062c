"""Parquet, whose row groups can be read apart."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.limits import check_unpacked
from tracker.core.options import Reading
from tracker.data.io.file import File
from tracker.data.io.names import unique_names
from tracker.data.io.source import PIECE_CELLS, Source, batch_rows, plain


def open_parquet(file: File, reading: Reading) -> Source:
    with _opened(file, []) as opened:
        schema, metadata = opened.schema_arrow, opened.metadata
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    texts = [name for name in names if str(schema.field(name).type).endswith("string")]
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    # A list counts with all its elements.
    cells = sum(g.column(j).num_values for g in groups[:1] for j in range(g.num_columns))
    width = max(cells // max(groups[0].num_rows, 1) if groups else 0, 1)
    batches = partial(_batches, file, names, texts, batch_rows(width))

    def whole() -> pa.Table:
        with _opened(file, texts) as opened:
            return _spelt_out(file, opened.read(names))

    def pieces() -> list[Source]:
        runs: list[list[int]] = []
        rows = [PIECE_CELLS]
        for at, group in enumerate(groups):
            if rows[-1] * width >= PIECE_CELLS:
                runs.append([])
                rows.append(0)
            runs[-1].append(at)
            rows[-1] += group.num_rows
        return [source.piece(partial(batches, r), n) for r, n in zip(runs, rows[1:], strict=True)]

    source = Source(
        batches=batches,
        whole=whole,
        pieces=pieces if file.is_plain else None,
        is_portable=file.is_plain,
        schema=plain(schema.empty_table().select(names)).schema,
        rows=metadata.num_rows,
        as_written=dict(zip(unique_names(names), names, strict=True)),
    )
    return source


def _opened(file: File, texts: list[str]) -> Any:
    from pyarrow.parquet import ParquetFile

    content = file.stored() if file.is_plain else pa.BufferReader(file.read())
    return ParquetFile(content, buffer_size=1 << 20, pre_buffer=False, read_dictionary=texts)


def _batches(
    file: File, names: list[str], texts: list[str], rows: int, groups: list[int] | None = None
) -> Iterator[pa.RecordBatch]:
    with _opened(file, texts) as opened:
        # Pieces are read side by side already.
        for batch in opened.iter_batches(rows, groups, names, use_threads=groups is None):
            yield _spelt_out(file, batch)


def _spelt_out(file: File, table: Any) -> Any:
    """The file holds each text once, however many rows have it."""
    coded = (c for c in pa.table(table).columns if pa.types.is_dictionary(c.type))
    parts = (part for c in coded for part in c.chunks if "string" in str(part.type))
    lengths = (pc.sum(pc.binary_length(p.dictionary).take(p.indices)) for p in parts)
    check_unpacked(file.name, file.size, sum(length.as_py() or 0 for length in lengths))
    return plain(table)
