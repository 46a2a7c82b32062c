"""Spreadsheets: which sheet holds the table, and its cells as they were typed."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.limits import check_unpacked
from tracker.core.options import Reading
from tracker.data.io import layout
from tracker.data.io.cells import matches
from tracker.data.io.file import File
from tracker.data.io.frames import in_memory
from tracker.data.io.numbers import is_number
from tracker.data.io.source import Source
from tracker.errors import KtrackError, first_line, spell, suggestion

_NOT_DATA = re.compile(
    r"(?i)\W*(\w+ )?(notes?|summary|read ?me|meta ?data|about|cover( sheet)?|contents|legend|flags"
    r"|dictionary|code ?book|definitions|descriptions?|instructions|structure|sources?|pivot)( .*)?"
)


class _Sheet(NamedTuple):
    name: str
    height: int
    cells: int
    visible: bool
    numeric_columns: int


def open_sheet(file: File, reading: Reading) -> Source:
    import fastexcel

    content = file.read()
    if zipfile.is_zipfile(io.BytesIO(content)):
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        check_unpacked(file.name, file.size, sum(member.file_size for member in members))
    try:
        book = fastexcel.read_excel(content)
        load = partial(book.load_sheet, header_row=None, schema_sample_rows=None)
        sheet = _data_sheet(file, book.sheet_names, load, reading.sheet)
        source = _table(partial(load, sheet), reading, f"Sheet '{sheet}' of {file.name}")
    except fastexcel.FastExcelError as error:
        raise ValueError(first_line(error)) from None
    if len(book.sheet_names) > 1 and reading.sheet is None:
        note = f"Read sheet '{sheet}' of {len(book.sheet_names)}; --sheet picks another."
        source.notes = [*source.notes(), note].copy
    return source


def _data_sheet(file: File, names: list[str], load: Callable[..., Any], wanted: str | None) -> str:
    if wanted is not None and wanted not in names:
        raise KtrackError(f"{file.name} has no sheet '{wanted}'. {suggestion(str(wanted), names)}")
    if wanted is not None or len(names) == 1:
        return wanted or names[0]
    sheets = [_measured(load(n, n_rows=layout.HEAD_ROWS, dtypes="string")) for n in names]
    # Each test narrows the choice, unless it would leave nothing.
    tests: list[Callable[[_Sheet, _Sheet], object]] = [
        lambda sheet, _: sheet.cells and sheet.visible,
        lambda sheet, _: sheet.height > 10,
        lambda sheet, _: not _NOT_DATA.fullmatch(sheet.name),
        lambda sheet, largest: sheet.cells * 10 >= largest.cells,
        lambda sheet, largest: sheet is largest or sheet.numeric_columns > 1,
    ]
    for test in tests:
        largest = max(sheets, key=lambda sheet: sheet.cells)
        sheets = [sheet for sheet in sheets if test(sheet, largest)] or sheets
    if len(sheets) > 1 and sheets[0].cells:
        listed = " and ".join(f"'{each.name}' ({each.height:,} rows)" for each in sheets[:6])
        raise KtrackError(
            f"The sheets {listed} of {file.name} could each be the table. "
            f"Name one, as in {spell('sheet', sheets[0].name)}."
        )
    return sheets[0].name


def _measured(sheet: Any) -> _Sheet:
    head = sheet.to_arrow()
    filled = sum(len(column) - column.null_count for column in head.columns)
    numeric = sum(bool(is_number(column).mean() > 0.5) for column in head.columns)
    cells = filled * sheet.total_height // max(len(head), 1)
    return _Sheet(sheet.name, sheet.total_height, cells, sheet.visible == "visible", numeric)


def _table(load: Callable[..., Any], reading: Reading, label: str) -> Source:
    def grid(sheet: Any) -> list[list[str]]:
        return [[cell or "" for cell in row.values()] for row in sheet.to_arrow().to_pylist()]

    sheet = load(n_rows=layout.HEAD_ROWS, skip_rows=0, dtypes="string")
    if not any(map(any, head := grid(sheet))):
        raise KtrackError(f"{label} is empty.")
    found, height = layout.find(head, reading), sheet.total_height
    last = max(found.first_row, height - layout.TAIL_ROWS)
    tail = head[last:] if height == len(head) else grid(load(skip_rows=last, dtypes="string"))
    footer = tail[layout.footer_start(tail, len(found.names)) :]
    if (count := height - found.first_row - len(footer)) < 1:
        raise KtrackError(f"{label} has a header but no rows.")
    rows = partial(load, skip_rows=found.first_row, n_rows=count)
    body, errors = rows().to_arrow_with_errors()
    columns = list(map(_as_shown, body.columns))
    # Beside text, the library writes numbers with nine decimals at most.
    if mixed := [j for j, c in enumerate(columns) if c.type == pa.string() and is_number(c).any()]:
        exact = rows(dtypes="float").to_arrow().select(mixed).columns
        for j, numbers in zip(mixed, exact, strict=True):
            rounded = matches(columns[j], r"^-?\d+(\.\d+)?$") & (np.asarray(numbers) % 1 > 0)
            shown = pc.if_else(rounded, columns[j], None).cast(pa.float64())
            differs = pc.not_equal(shown, numbers).fill_null(False)
            columns[j] = pc.if_else(differs, numbers.cast(pa.string()), columns[j])
    source = in_memory(pa.table(columns, found.names)).laid_out(found)
    failed = [found.names[error.position[1]] for error in (errors.errors if errors else ())]
    source.notes = [*found.notes(footer), *layout.failed_notes(Counter(failed))].copy
    return source


def _as_shown(column: pa.Array) -> pa.Array:
    """A workbook knows only floats and moments, but ids should not come out as 1e+10."""
    if pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):
            simpler = column.cast(pa.int64() if pa.types.is_floating(column.type) else pa.date32())
            return simpler if simpler.cast(column.type).equals(column) else column
    return column
