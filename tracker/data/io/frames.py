"""Tables that are in memory already: frames and arrays."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tracker.core.limits import check_table
from tracker.data.io.names import unique_names
from tracker.data.io.source import Source, batch_rows, plain, width_of
from tracker.errors import KtrackError


def in_memory(data: Any) -> Source:
    # Asked of the type, since a frame has an attribute for each column.
    if hasattr(type(data), "collect"):  # a lazy frame
        data = data.collect()
    if hasattr(type(data), "to_frame"):  # a series
        data = data.to_frame()
    if not hasattr(data, "columns"):
        return _array(data)
    check_table(0, data.shape[1])
    given = _from_pandas(data) if hasattr(type(data), "iloc") else pa.table(data)
    table = plain(given)
    rows = batch_rows(width_of(table.slice(0, 100)))
    written = dict(zip(unique_names(given.column_names), given.column_names, strict=True))
    kinds = zip(written, given.schema.types, strict=True)
    source = Source(
        batches=lambda: iter(table.to_batches(rows)),
        whole=lambda: table,
        rows=len(table),
        schema=table.schema,
        as_written=written,
        categorical=frozenset(name for name, kind in kinds if pa.types.is_dictionary(kind)),
        named_columns=not all(isinstance(name, int) for name in data.columns),
    )
    return _sliced(source, rows, lambda start: iter(table.slice(start, rows).to_batches()))


def _sliced(source: Source, step: int, batches_from: Callable[[int], Any]) -> Source:
    rows = source.rows or 0
    source.pieces = lambda: [
        source.piece(partial(batches_from, start), min(step, rows - start))
        for start in range(0, rows, step)
    ]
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


def _array(data: Any) -> Source:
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
        source = in_memory(frame if named else frame.rename(columns=lambda _: ""))
        source.named_columns = named
        return source
    if array.ndim not in (1, 2):
        raise KtrackError(f"Expected rows × columns, not {array.ndim} dimensions.")
    array = array[:, None] if array.ndim == 1 else array
    check_table(0, array.shape[1])
    names = unique_names([""] * array.shape[1])

    step, schema = batch_rows(len(names)), pa.schema(dict.fromkeys(names, pa.float64()))

    def batches_from(start: int) -> Iterator[pa.RecordBatch]:
        columns = np.ascontiguousarray(array[start : start + step].T, dtype=np.float64)
        yield pa.record_batch(list(columns), schema)

    def batches() -> Iterator[pa.RecordBatch]:
        return (each for start in range(0, len(array), step) for each in batches_from(start))

    source = Source(batches=batches, named_columns=False, rows=len(array), schema=schema)
    return _sliced(source, step, batches_from)
