"""Opening whatever the user points at as Arrow data."""

import csv
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.limits import check_table, check_unpacked
from tracker.core.options import Reading
from tracker.data.io import builtin, layout
from tracker.errors import KtrackError, first_line, suggestion
from tracker.system.files import user_path

_BATCH_CELLS = 1_000_000


@dataclass
class Source:
    name: str  # what the dataset is called
    label: str  # how a command would name it; never an absolute path, which reports would carry
    read: Callable[[], pa.Table]
    batches: Callable[[], Iterator[pa.RecordBatch]]
    notes: Callable[[], list[str]] = list
    separator: str | None = None
    named_columns: bool = True
    as_written: dict[str, str] = field(default_factory=dict)  # name → the same before trimming
    categorical: frozenset[str] = frozenset()  # columns that a frame declares to be categories
    path: Path | None = None


def open_source(data: Any, reading: Reading) -> Source:
    """`data` is a path, a built-in name, a pandas or polars frame, an Arrow table or an array."""
    if not isinstance(data, str | os.PathLike):
        with explaining("the table"):
            return _in_memory("table", "DATA", data)
    path = user_path(data)
    if not path.is_file():
        if isinstance(data, str) and builtin.is_builtin(data):
            return _in_memory(data.partition(":")[0], data, builtin.load(data))
        what = "is a folder" if path.is_dir() else "does not exist"
        raise KtrackError(f"{path} {what}. Give a file, or one of: {', '.join(builtin.NAMES)}.")
    with explaining(path.name):
        source = _OPENERS.get(path.suffix.lower(), _delimited)(path, reading)
    return replace(source, path=path, label=path.name if path.is_absolute() else str(path))


@contextmanager
def explaining(label: str) -> Iterator[None]:
    """Turn a reading library's complaint into one line."""
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, ValueError, csv.Error) as error:
        raise KtrackError(f"Cannot read {label}: {first_line(error)}") from None


def _stem(path: Path) -> str:
    return Path(path.name.removesuffix(".gz")).stem


def _plain(table: Any) -> Any:
    """Clean names, and one type for all text."""
    text_like = (
        pa.types.is_large_string, pa.types.is_string_view, pa.types.is_dictionary, pa.types.is_null
    )  # fmt: skip
    columns = [
        column.cast(pa.string()) if any(test(column.type) for test in text_like) else column
        for column in table.columns
    ]
    return table.from_arrays(columns, layout.unique_names(table.column_names))


def _batch_rows(width: int) -> int:
    return max(1, _BATCH_CELLS // max(width, 1))


def _in_memory(name: str, label: str, data: Any) -> Source:
    # Asked of the type, since a frame has an attribute for each column.
    if hasattr(type(data), "collect"):  # a lazy frame
        data = data.collect()
    if hasattr(type(data), "to_frame"):  # a series
        data = data.to_frame()
    if not hasattr(data, "columns"):
        return _array(name, label, data)
    check_table(*data.shape)
    given = _from_pandas(data) if hasattr(type(data), "iloc") else pa.table(data)
    table, rows = _plain(given), _batch_rows(given.num_columns)
    source = Source(name, label, lambda: table, lambda: iter(table.to_batches(rows)))
    source.as_written = dict(zip(table.column_names, given.column_names, strict=True))
    kinds = zip(table.column_names, given.schema.types, strict=True)
    source.categorical = frozenset(name for name, kind in kinds if pa.types.is_dictionary(kind))
    source.named_columns = not all(isinstance(name, int) for name in data.columns)
    return source


def _from_pandas(frame: Any) -> pa.Table:
    def convert(series: Any) -> pa.Array:
        with suppress(pa.ArrowException, OverflowError):
            array = pa.array(series, from_pandas=True)
            if not isinstance(getattr(array.type, "value_type", array.type), pa.BaseExtensionType):
                return array
        # Numbers mixed with text, periods, intervals.
        return pa.array(series.astype("string"), from_pandas=True)

    return pa.table([convert(series) for _, series in frame.items()], list(map(str, frame.columns)))


def _array(name: str, label: str, data: Any) -> Source:
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise KtrackError("The rows of the array differ in length.") from None
    if array.dtype.kind not in "biuf" and array.ndim <= 2:  # records, dicts, or rows with None
        import pandas as pd

        frame = pd.DataFrame(data)
        named = not isinstance(frame.columns, pd.RangeIndex)
        source = _in_memory(name, label, frame if named else frame.rename(columns=lambda _: ""))
        source.named_columns = named
        return source
    if array.ndim not in (1, 2):
        raise KtrackError(f"Expected rows × columns, not {array.ndim} dimensions.")
    array = array[:, None] if array.ndim == 1 else array
    check_table(0, array.shape[1])
    names = layout.unique_names([""] * array.shape[1])

    def batch(rows: Any) -> pa.RecordBatch:
        return pa.record_batch(list(np.ascontiguousarray(rows.T, dtype=np.float64)), names)

    def batches() -> Iterator[pa.RecordBatch]:
        step = _batch_rows(len(names))
        return (batch(array[start : start + step]) for start in range(0, len(array), step))

    def read() -> pa.Table:
        check_table(*array.shape)
        return pa.Table.from_batches(batches(), batch(array[:0]).schema)

    return Source(name, label, read, batches, named_columns=False)


def _npy(path: Path, reading: Reading) -> Source:
    return _array(_stem(path), path.name, np.load(path, mmap_mode="r", allow_pickle=False))


def _parquet(path: Path, reading: Reading) -> Source:
    import pyarrow.parquet

    schema, size = pyarrow.parquet.read_schema(path), path.stat().st_size
    names = [name for name in schema.names if not name.startswith("__index_level_")]
    texts = [name for name in names if "string" in str(schema.field(name).type)]
    options = {"buffer_size": 1 << 20, "pre_buffer": False, "read_dictionary": texts}
    file = pyarrow.parquet.ParquetFile(path, **options)

    def spelt_out(table: Any) -> Any:
        """The file holds each text once, however many rows have it."""
        coded = (c for c in pa.table(table).columns if pa.types.is_dictionary(c.type))
        parts = (part for c in coded for part in c.chunks if "string" in str(part.type))
        lengths = (pc.sum(pc.binary_length(p.dictionary).take(p.indices)) for p in parts)
        check_unpacked(path.name, size, sum(length.as_py() or 0 for length in lengths))
        return _plain(table)

    def read() -> pa.Table:
        check_table(file.metadata.num_rows, len(names))
        return spelt_out(file.read(names))

    def batches() -> Iterator[pa.RecordBatch]:
        return map(spelt_out, file.iter_batches(_batch_rows(len(names)), columns=names))

    written = dict(zip(layout.unique_names(names), names, strict=True))
    return Source(_stem(path), path.name, read, batches, as_written=written)


def _workbook(path: Path, reading: Reading) -> Source:
    import fastexcel

    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        check_unpacked(path.name, path.stat().st_size, unpacked)
    try:
        book = fastexcel.read_excel(path)
        sheets = book.sheet_names
        if reading.sheet is not None and reading.sheet not in sheets:
            hint = suggestion(str(reading.sheet), sheets)
            raise KtrackError(f"{path.name} has no sheet '{reading.sheet}'. {hint}")

        def load(sheet: str, **options: Any) -> Any:
            return book.load_sheet(sheet, header_row=None, schema_sample_rows=None, **options)

        # A cover or notes sheet may come first; the table is the first sheet of any substance.
        sizes = {name: load(name).total_height for name in sheets if reading.sheet in (None, name)}
        sheet = next(name for name, rows in sizes.items() if rows >= min(max(sizes.values()), 20))
        head = load(sheet, n_rows=300, skip_rows=0, dtypes="string").to_arrow()
        rows = [[cell or "" for cell in row.values()] for row in head.to_pylist()]
        if not any(map(any, rows)):
            raise KtrackError(f"Sheet '{sheet}' of {path.name} is empty.")
        found = layout.find(rows, reading)
        body = load(sheet, skip_rows=found.first_row).to_arrow()
    except fastexcel.FastExcelError as error:
        raise ValueError(first_line(error)) from None
    source = _in_memory(
        _stem(path), path.name, pa.table([_as_shown(c) for c in body.columns], found.names)
    )
    notes = _layout_notes(found)
    if len(sizes) > 1:
        notes.append(f"Read sheet '{sheet}' of {len(sheets)}; --sheet picks another.")
    source.notes, source.named_columns = lambda: notes, found.has_header
    source.as_written = dict(zip(found.names, found.as_written, strict=False))
    return source


def _as_shown(column: pa.Array) -> pa.Array:
    """A workbook knows only floats and moments, but ids should not come out as 1e+10."""
    if pa.types.is_floating(column.type) or pa.types.is_timestamp(column.type):
        with suppress(pa.ArrowInvalid):
            simpler = column.cast(pa.int64() if pa.types.is_floating(column.type) else pa.date32())
            return simpler if simpler.cast(column.type).equals(column) else column
    return column


def _delimited(path: Path, reading: Reading) -> Source:
    from tracker.data.io.delimited import Delimited

    file = Delimited(path, reading)

    def notes() -> list[str]:
        skipped = [f"Lines left out for their number of cells: {file.skipped:,}."]
        return _layout_notes(file.layout) + (skipped if file.skipped else [])

    named = file.layout.has_header
    written = dict(zip(file.names, file.layout.as_written, strict=False))
    return Source(
        _stem(path), path.name, file.read, file.batches, notes, file.separator, named, written
    )


def _layout_notes(found: layout.Layout) -> list[str]:
    above = found.first_row - found.has_header
    notes = [f"Rows passed over above the data: {above}."] if above else []
    return notes if found.has_header else [*notes, "No header: the first row is data."]


_OPENERS = {
    ".npy": _npy,
    ".parquet": _parquet,
    ".pq": _parquet,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
}
