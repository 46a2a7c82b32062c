"""Labelled rows back to a file, a batch at a time."""

import csv
import io
import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tracker.data.io.cells import as_text
from tracker.data.io.numbers import is_number
from tracker.errors import KtrackError
from tracker.system.files import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SHEET_ROWS = 1_048_576


def write(tables: Iterator[pa.Table], path: Path, mode: int) -> None:
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    writers: dict[str, Any] = {".parquet": _parquet, ".xlsx": _workbook}
    if suffix in _SEPARATORS:
        writers[path.suffix.lower()] = partial(_delimited, separator=_SEPARATORS[suffix])
    if not (writer := writers.get(path.suffix.lower())):
        raise KtrackError(
            f"Cannot write {path.name}: end the name in .csv, .tsv, .parquet or .xlsx."
        )
    first = next(tables)
    with replacing(path, mode=mode) as draft:
        writer(first.schema, itertools.chain([first], tables), draft)


def _parquet(schema: pa.Schema, tables: Iterator[pa.Table], path: Path) -> None:
    from pyarrow.parquet import ParquetWriter

    # Measurements neither repeat nor compress, and trying takes most of the time.
    packed = [field.name for field in schema if not pa.types.is_floating(field.type)]
    codecs = {name: "snappy" if name in packed else "none" for name in schema.names}
    with ParquetWriter(path, schema, use_dictionary=packed, compression=codecs) as writer:
        for table in tables:
            writer.write_table(table)


def _workbook(schema: pa.Schema, tables: Iterator[pa.Table], path: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "remove_timezone": True, "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet, row = book.add_worksheet("segments"), 0
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(schema) - 1, 16)
        writers = [_cell_writer(book, sheet, field.type) for field in schema]
        for j, name in enumerate(schema.names):
            sheet.write_string(0, j, name, book.add_format({"bold": True}))
        for table in tables:
            if row + len(table) >= _SHEET_ROWS:
                raise KtrackError(f"A sheet holds {_SHEET_ROWS:,} rows; write .csv or .parquet.")
            for cells in zip(*(_for_sheet(c).to_pylist() for c in table.columns), strict=True):
                row += 1
                for j, cell in enumerate(cells):
                    if cell is not None:
                        writers[j](row, j, cell)


def _cell_writer(book: Any, sheet: Any, kind: pa.DataType) -> Any:
    """By type, so that no text is taken for a formula or a link."""
    if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
        shown = "yyyy-mm-dd" + " hh:mm:ss" * pa.types.is_timestamp(kind)
        return partial(sheet.write_datetime, cell_format=book.add_format({"num_format": shown}))
    if pa.types.is_integer(kind):  # a cell keeps 15 digits
        return lambda i, j, n: (
            sheet.write(i, j, n) if abs(n) < 1e15 else sheet.write_string(i, j, str(n))
        )
    return sheet.write if _is_cell(kind) else sheet.write_string


def _is_cell(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(test(kind) for test in (*tests, pa.types.is_date, pa.types.is_timestamp))


def _for_sheet(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return column if _is_cell(column.type) or column.type == pa.string() else as_text(column)


def _delimited(schema: pa.Schema, tables: Iterator[pa.Table], path: Path, separator: str) -> None:
    with pa.output_stream(path) as stream:
        header = io.StringIO()
        names = _defused(pa.chunked_array([schema.names])).to_pylist()
        csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
        stream.write(header.getvalue().encode())
        for table in tables:
            stream.write(_csv(table, separator))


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
