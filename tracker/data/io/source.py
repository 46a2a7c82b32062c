"""A table that is ready to be read, wherever it comes from."""

import csv
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.limits import check_table
from tracker.core.options import FRAME
from tracker.core.recipe import Notation
from tracker.data.io.layout import Layout
from tracker.data.io.names import unique_names
from tracker.errors import KtrackError, first_line

type Batches = Callable[[], Iterator[pa.RecordBatch]]

_BATCH_CELLS = 1_000_000
# A piece is small enough to share the work out evenly, and large enough to be worth a task.
PIECE_CELLS = 8 * _BATCH_CELLS


class NoRows(KtrackError):
    pass


@dataclass(kw_only=True)
class Source:
    name: str = "table"  # what the dataset is called
    label: str = FRAME  # how a command names it
    batches: Batches
    # The same, except that text may be parsed into numbers on the way.
    whole: Callable[[], pa.Table] | None = None
    notes: Callable[[], list[str]] = list
    separator: str | None = None
    named_columns: bool = True
    as_written: dict[str, str] = field(default_factory=dict)  # name → the same before trimming
    units: dict[str, str] = field(default_factory=dict)  # from a row under the names
    categorical: frozenset[str] = frozenset()  # columns that are declared to be categories
    path: Path | None = None
    dialect: str | None = None  # of its database
    query: str | None = None  # that gave its rows
    notations: dict[str, Notation] = field(default_factory=dict)  # of the numbers that it read
    derived: tuple[str, ...] = ()  # columns that were added to it
    # Its rows as several sources that can be read side by side, and again and again.
    pieces: Callable[[], list[Source]] | None = None
    is_portable: bool = False  # whether other machines can read those for themselves
    schema: pa.Schema | None = None  # if it is known without reading a row
    rows: int | None = None  # likewise
    first: int = 0  # of a piece: the rows that come before it

    def piece(self, batches: Batches, rows: int | None = None) -> Source:
        return replace(self, batches=batches, rows=rows, whole=None, notes=list, pieces=None)

    def changed(self, batches: Batches, **more: Any) -> Source:
        """With other rows or columns, of which nothing is known beforehand."""
        unknown: dict[str, Any] = dict.fromkeys(("whole", "pieces", "schema", "rows"))
        return replace(self, batches=batches, is_portable=False, **unknown, **more)

    def read(self) -> pa.Table:
        check_table(self.rows or 0, len(self.schema or ()))
        with explaining(self.label):
            return self.whole() if self.whole else collect(self.batches())

    def laid_out(self, layout: Layout) -> Source:
        self.named_columns, self.units = layout.has_header, layout.units
        self.as_written = dict(zip(layout.names, layout.as_written, strict=False))
        return self


def collect(batches: Iterator[pa.RecordBatch]) -> pa.Table:
    kept, rows = [], 0
    for batch in batches:
        kept.append(batch)
        check_table(rows := rows + len(batch), batch.num_columns)
    return pa.Table.from_batches(kept) if kept else pa.table({})


@contextmanager
def explaining(label: str) -> Iterator[None]:
    """Turn a reading library's complaint into one line."""
    complaints = pa.ArrowException, OSError, EOFError, ValueError, csv.Error, zipfile.BadZipFile
    try:
        yield
    except KtrackError:
        raise
    except complaints as error:
        raise KtrackError(f"Cannot read {label}: {first_line(error)}") from None


def plain(table: Any) -> Any:
    """Clean names, a column for each field of a record, and one type for all text."""
    while any(map(pa.types.is_struct, table.schema.types)):
        flat = pa.table(table).flatten()
        table = flat if isinstance(table, pa.Table) else flat.combine_chunks().to_batches()[0]
    text_like = (
        pa.types.is_large_string, pa.types.is_string_view, pa.types.is_dictionary, pa.types.is_null
    )  # fmt: skip
    columns = [
        column.cast(pa.string()) if any(test(column.type) for test in text_like) else column
        for column in table.columns
    ]
    return table.from_arrays(columns, unique_names(table.column_names))


def batch_rows(width: int) -> int:
    return max(1, _BATCH_CELLS // max(width, 1))


def width_of(head: Any) -> int:
    """The cells in a row of this table or batch, counting each element of a list."""
    lists = (each for each in head.columns if "list" in str(each.type).partition("<")[0])
    longest = (pc.max(pc.list_value_length(each)).as_py() or 1 for each in lists)
    return int(head.num_columns + sum(length - 1 for length in longest))
