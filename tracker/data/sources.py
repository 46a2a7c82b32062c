"""Opening whatever the user points at as Arrow data."""

import csv
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tracker.data import builtin, layout
from tracker.errors import KtrackError, first_line, suggestion
from tracker.limits import check_table
from tracker.specs import Reading

_BATCH_CELLS = 1_000_000


@dataclass
class Source:
    name: str  # what the dataset is called
    label: str  # how a command would name it, without any folder
    read: Callable[[], pa.Table]
    batches: Callable[[], Iterator[pa.RecordBatch]]
    notes: Callable[[], list[str]] = list
    separator: str | None = None
    named_columns: bool = True


def open_source(data: Any, reading: Reading) -> Source:
    """`data` is a path, a built-in name, a pandas or polars frame, an Arrow table or an array."""
    if not isinstance(data, str | os.PathLike):
        return _in_memory("table", "DATA", data)
    path = Path(data).expanduser()
    if not path.is_file():
        if isinstance(data, str) and builtin.is_builtin(data):
            return _in_memory(data.partition(":")[0], data, builtin.load(data))
        what = "is a folder" if path.is_dir() else "does not exist"
        raise KtrackError(f"{path} {what}. Give a file, or one of: {', '.join(builtin.NAMES)}.")
    with explaining(path.name):
        return _OPENERS.get(path.suffix.lower(), _delimited)(path, reading)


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
    if hasattr(data, "to_frame"):  # a series
        data = data.to_frame()
    if not hasattr(data, "columns"):
        return _array(name, label, data)
    check_table(*data.shape)
    table = _plain(_from_pandas(data) if hasattr(data, "iloc") else pa.table(data))
    rows = _batch_rows(table.num_columns)
    return Source(name, label, lambda: table, lambda: iter(table.to_batches(rows)))


def _from_pandas(frame: Any) -> pa.Table:
    def convert(series: Any) -> pa.Array:
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # numbers and text in one column
            return pa.array(series.astype("string"), from_pandas=True)

    names = layout.unique_names(frame.columns)
    return pa.table([convert(series) for _, series in frame.items()], names)


def _array(name: str, label: str, data: Any) -> Source:
    try:
        array = np.asarray(data)
    except ValueError:
        raise KtrackError("The rows of the array differ in length.") from None
    if array.dtype.names:
        return _in_memory(name, label, pa.table({n: array[n] for n in array.dtype.names}))
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf":
        raise KtrackError(
            f"Expected rows × columns of numbers, not {array.ndim} dimensions of {array.dtype}."
        )
    array = array[:, None] if array.ndim == 1 else array
    names = layout.unique_names([""] * min(array.shape[1], 1_000_000))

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

    file = pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]

    def read() -> pa.Table:
        check_table(file.metadata.num_rows, len(names))
        return _plain(file.read(names))

    def batches() -> Iterator[pa.RecordBatch]:
        return map(_plain, file.iter_batches(_batch_rows(len(names)), columns=names))

    return Source(_stem(path), path.name, read, batches)


def _workbook(path: Path, reading: Reading) -> Source:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = book.sheet_names
        if reading.sheet is not None and reading.sheet not in sheets:
            hint = suggestion(reading.sheet, sheets)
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
        found = layout.find(rows, reading.header)
        body = load(sheet, skip_rows=found.first_row).to_arrow()
    except fastexcel.FastExcelError as error:
        raise ValueError(first_line(error)) from None
    source = _in_memory(_stem(path), path.name, pa.table(body.columns, found.names))
    notes = _layout_notes(found)
    if len(sizes) > 1:
        notes.append(f"Read sheet '{sheet}' of {len(sheets)}; --sheet picks another.")
    source.notes, source.named_columns = lambda: notes, found.has_header
    return source


def _delimited(path: Path, reading: Reading) -> Source:
    from tracker.data.delimited import Delimited

    file = Delimited(path, reading)

    def notes() -> list[str]:
        skipped = [f"Lines left out for their number of cells: {file.skipped:,}."]
        return _layout_notes(file.layout) + (skipped if file.skipped else [])

    named = file.layout.has_header
    return Source(_stem(path), path.name, file.read, file.batches, notes, file.separator, named)


def _layout_notes(found: layout.Layout) -> list[str]:
    above = found.first_row - found.has_header
    notes = [f"Rows passed over above the table: {above}."] if above else []
    return notes if found.has_header else [*notes, "No header: the first row is data."]


_OPENERS = {
    ".npy": _npy,
    ".parquet": _parquet,
    ".pq": _parquet,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _workbook),
}
