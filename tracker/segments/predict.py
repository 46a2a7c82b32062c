"""Labelling a table, into a frame or a file."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tracker.core.options import Reading
from tracker.data.io.source import Source
from tracker.data.io.sources import open_source
from tracker.data.io.write import write
from tracker.data.table import PREDICTED
from tracker.errors import KtrackError
from tracker.numerics.threads import ahead
from tracker.segments.drift import Drift
from tracker.segments.segmenter import Segmenter
from tracker.system.files import mode_of


def to_file(segmenter: Segmenter, data: Any, reading: Reading, path: Path) -> Drift:
    source, drift = open_source(data, reading), Drift(segmenter.recipe)
    if source.path and path.exists() and path.samefile(source.path):
        raise KtrackError(f"{path} is the input; write the labelled rows to another file.")
    if path.is_file() and _is_unlabelled(path):
        raise KtrackError(f"{path} is a table that `predict` did not write; write to another file.")
    tables = segmenter.label(source, reading, drift)
    if source.separator and path.suffix.lower() == ".parquet":
        tables = (_with_numbers(table, segmenter, reading, source) for table in tables)
    write(ahead(tables), path, mode_of(source.path))
    return drift


def to_frame(segmenter: Segmenter, data: Any, reading: Reading) -> tuple[pd.DataFrame, Drift]:
    source, drift = open_source(data, reading), Drift(segmenter.recipe)
    table = pa.concat_tables(segmenter.label(source, reading, drift))
    if source.separator:
        table = _with_numbers(table, segmenter, reading, source)
    first = table.column_names.index("segment")
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    added = table.select(range(first, table.num_columns)).to_pandas(types_mapper=nullable.get)
    if isinstance(data, pd.DataFrame):
        names = zip(data.columns, table.column_names, strict=False)
        given = data.rename(columns={old: new for old, new in names if old in added})
    else:
        given = table.select(range(first)).to_pandas()
    return pd.concat([given, added.set_axis(given.index)], axis=1), drift


def _is_unlabelled(path: Path) -> bool:
    """A table without segments is somebody's data, not an old output."""
    try:
        names = next(open_source(path, Reading(skip_bad_rows=True)).batches()).schema.names
    except (KtrackError, StopIteration, pa.ArrowException):
        return False
    return not set(PREDICTED) <= set(names)


def _with_numbers(
    table: pa.Table, segmenter: Segmenter, reading: Reading, source: Source
) -> pa.Table:
    """A CSV's cells pass through as text, but in a typed table the features should be numbers."""
    reader = segmenter.number_reader(reading, source)
    numeric = {name for name, categories in segmenter.recipe.columns.items() if not categories}
    cells = {name: table[name] for name in table.column_names if name in numeric}
    reader.survey(cells)
    numbers = {
        name: pa.array(reader.read(name, column).values, from_pandas=True)
        for name, column in cells.items()
    }
    return pa.table({name: numbers.get(name, table[name]) for name in table.column_names})
