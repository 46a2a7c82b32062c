"""Labelled rows back to a file, a batch at a time."""

import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tracker.data.io.cells import as_text
from tracker.data.io.numbers import is_number
from tracker.errors import KtrackError
from tracker.system.files import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}


def write(tables: Iterator[pa.Table], path: Path, mode: int) -> None:
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix not in _SEPARATORS and path.suffix.lower() != ".parquet":
        raise KtrackError(f"Cannot write {path.name}: end the name in .csv, .tsv or .parquet.")
    first = next(tables)
    tables = itertools.chain([first], tables)
    with replacing(path, mode=mode) as draft:
        if suffix == ".parquet":
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(draft, first.schema, use_dictionary=False) as writer:
                for table in tables:
                    writer.write_table(table)
            return
        with pa.output_stream(draft) as stream:
            header = io.StringIO()
            names = _defused(pa.chunked_array([first.column_names])).to_pylist()
            csv.writer(header, delimiter=_SEPARATORS[suffix], lineterminator="\n").writerow(names)
            stream.write(header.getvalue().encode())
            for table in tables:
                stream.write(_csv(table, _SEPARATORS[suffix]))


def _csv(table: pa.Table, separator: str) -> pa.Buffer:
    table = pa.table([_defused(column) for column in table.columns], table.column_names)

    def render(quoting: str) -> pa.Buffer:
        sink = pa.BufferOutputStream()
        options = pyarrow.csv.WriteOptions(
            include_header=False, delimiter=separator, quoting_style=quoting
        )
        pyarrow.csv.write_csv(table, sink, options)
        return sink.getvalue()

    # Arrow quotes all text or none, and refuses "none" if a cell needs quotes.
    try:
        return render("none")
    except pa.ArrowInvalid:
        return render("needed")


def _defused(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe, a spreadsheet's mark for text, before whatever it would run."""
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        column = as_text(column)
    if not pa.types.is_string(column.type):
        return column
    risky = pc.match_substring_regex(column, r"^\s*([=@]|[+-].*[^\d.,eE+\s-]|[+-][\d.,]*[+-])")
    if not pc.any(risky).as_py():
        return column
    risky = pc.and_(risky, ~is_number(column.fill_null("")))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)
