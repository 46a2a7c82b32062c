"""A table once its cells are read: columns of numbers or text, each with a role."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.recipe import Notation
from tracker.core.sweep import Role
from tracker.data.io.cells import as_text, numeric_codes
from tracker.data.io.layout import failed_notes

PREDICTED = ("segment", "distance", "outlier")
ADDED = (*PREDICTED, "segment_name", "anomaly_score", "reason")
# Reasons for a role that later steps act on.
INDEX, TEXT, EMBEDDING = "an unnamed index", "text", "an embedding"
IDLE = "the numbers alone give the same segments"
CONSTANT, UNRELATED = "constant", "discrete, and unrelated to the other columns"


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str
    numbers: Floats | None = None
    text: pa.ChunkedArray | None = None
    is_date: bool = False
    from_numbers: bool = False  # its text spells numbers in one way: 1 for 1.0 and 01
    notation: Notation | None = None  # how its numbers were written
    codes: tuple[float, ...] = ()  # the numbers that stood for "missing"
    element: tuple[str, int] | None = None  # its list column, and its place in that

    def __len__(self) -> int:
        return len(self.labels() if self.numbers is None else self.numbers)

    def gaps(self) -> Flags:
        if self.numbers is not None:
            return np.isnan(self.numbers)
        assert self.text is not None
        return np.asarray(self.text.is_null())

    def rows(self, rows: slice | Flags | Ints) -> Column:
        if self.numbers is not None:
            return replace(self, numbers=self.numbers[rows])
        text = self.labels()
        if isinstance(rows, slice):
            return replace(self, text=text[rows])
        return replace(self, text=text.filter(rows) if rows.dtype == bool else text.take(rows))

    def without(self, codes: tuple[float, ...]) -> Column:
        if not codes or self.numbers is None:
            return self
        numbers = np.where(np.isin(self.numbers, numeric_codes(codes)), np.nan, self.numbers)
        return replace(self, codes=codes, numbers=numbers)

    def labels(self) -> pa.ChunkedArray:
        if self.text is not None:
            return self.text
        return as_text(pa.chunked_array([pa.array(self.numbers, from_pandas=True)]))


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    source: str | None  # a digest of the file's path
    columns: list[Column]
    named_columns: bool
    as_written: dict[str, str]
    remarks: list[str]  # on how it was read
    failed: Counter[str]  # by column, the cells that held an error
    row_numbers: Ints  # from 1, in the table as it was given
    missing: tuple[str, ...]  # the values that were read as gaps
    query: str | None
    dialect: str | None
    notations: dict[str, Notation]  # of the columns that the query read
    most_gaps: int = 0  # that a row may have; set with the rows that are left out
    left_out: Counter[str] = field(default_factory=Counter)  # rows, by reason
    stands_for: Floats | None = None  # in a sample: how many rows of the table each row does

    @property
    def notes(self) -> list[str]:
        dropped = (f"Rows left out for {why}: {n:,}." for why, n in self.left_out.items() if n)
        return [*self.remarks, *failed_notes(self.failed), *dropped]

    def with_role(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    @property
    def features(self) -> dict[str, Column]:
        return {column.name: column for column in self.with_role("feature")}

    @property
    def weights(self) -> Floats | None:
        given = next((column.numbers for column in self.with_role("weight")), None)
        if given is None or self.stands_for is None:
            return self.stands_for if given is None else given
        return given * self.stands_for

    @property
    def is_embedding(self) -> bool:
        return {column.reason for column in self.with_role("feature")} == {EMBEDDING}

    def ids(self) -> Column:
        """What names each row: the first id column, or else its number."""
        return next(
            iter(self.with_role("id")), Column("row", "id", "", self.row_numbers.astype(float))
        )

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, rows: Flags | Ints) -> Table:
        return replace(
            self,
            columns=[column.rows(rows) for column in self.columns],
            row_numbers=self.row_numbers[rows],
            stands_for=None if self.stands_for is None else self.stands_for[rows],
        )


def filled_rows(columns: list[Column]) -> Flags:
    """Those that have anything in them."""
    present = np.zeros(len(columns[0]), bool)
    for column in columns:
        present |= ~column.gaps()
    return present


def stacked(tables: list[Table]) -> Table:
    """Samples of one table, one under the other."""

    def column(parts: tuple[Column, ...]) -> Column:
        if parts[0].numbers is not None:
            return replace(parts[0], numbers=np.concatenate([np.asarray(p.numbers) for p in parts]))
        chunks = [chunk for part in parts for chunk in part.labels().chunks]
        return replace(parts[0], text=pa.chunked_array(chunks, pa.string()))

    return replace(
        tables[0],
        columns=list(map(column, zip(*(table.columns for table in tables), strict=True))),
        row_numbers=np.concatenate([table.row_numbers for table in tables]),
        stands_for=np.concatenate([np.asarray(table.stands_for) for table in tables]),
    )
