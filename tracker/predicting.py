"""Labelling a table, into a frame or a file."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tracker.data.sources import open_source
from tracker.data.write import write
from tracker.errors import KtrackError
from tracker.segmenter import Drift, Segmenter
from tracker.specs import Reading


def to_file(segmenter: Segmenter, data: Any, reading: Reading, path: Path) -> Drift:
    source, drift = open_source(data, reading), Drift(segmenter.preparation)
    is_file = isinstance(data, str | os.PathLike) and Path(data).exists()
    if is_file and path.exists() and path.samefile(data):
        raise KtrackError(f"{path} is the input; write the labelled rows to another file.")
    tables = segmenter.label(source, reading, drift)
    if (separator := source.separator) and path.suffix.lower() == ".parquet":
        tables = (_with_numbers(table, segmenter, reading, separator) for table in tables)
    write(tables, path)
    drift.notes = source.notes()
    return drift


def to_frame(segmenter: Segmenter, data: Any, reading: Reading) -> tuple[pd.DataFrame, Drift]:
    source, drift = open_source(data, reading), Drift(segmenter.preparation)
    table = pa.concat_tables(segmenter.label(source, reading, drift))
    if source.separator:
        table = _with_numbers(table, segmenter, reading, source.separator)
    first = table.column_names.index("segment")
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    added = table.select(range(first, table.num_columns)).to_pandas(types_mapper=nullable.get)
    if isinstance(data, pd.DataFrame):
        names = zip(data.columns, table.column_names, strict=False)
        given = data.rename(columns={old: new for old, new in names if old in added})
    else:
        given = table.select(range(first)).to_pandas()
    return pd.concat([given, added.set_axis(given.index)], axis=1), drift


def _with_numbers(
    table: pa.Table, segmenter: Segmenter, reading: Reading, separator: str
) -> pa.Table:
    """A CSV's cells pass through as text, but in a typed table the features should be numbers."""
    preparation = segmenter.preparation
    reader = segmenter.number_reader(reading, separator)
    numeric = set(preparation.columns) - preparation.text_columns
    cells = {name: table[name] for name in table.column_names if name in numeric}
    reader.survey(cells)
    numbers = {
        name: pa.array(reader.read(column).values, from_pandas=True)
        for name, column in cells.items()
    }
    return pa.table({name: numbers.get(name, table[name]) for name in table.column_names})
