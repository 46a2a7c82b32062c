"""A table once its cells are read: columns of numbers or text, each with a role."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.recipe import Notation
from tracker.core.sweep import Role
from tracker.data.io.cells import as_text, numeric_codes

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
    notes: list[str]
    row_numbers: Floats  # from 1, in the table as it was given
    missing: tuple[str, ...]  # the values that were read as gaps
    query: str | None
    dialect: str | None
    notations: dict[str, Notation]  # of the columns that the query read
    most_gaps: int = 0  # that a row may have; set with the rows that are left out

    def with_role(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    @property
    def features(self) -> dict[str, Column]:
        return {column.name: column for column in self.with_role("feature")}

    @property
    def weights(self) -> Floats | None:
        return next((column.numbers for column in self.with_role("weight")), None)

    @property
    def is_embedding(self) -> bool:
        return {column.reason for column in self.with_role("feature")} == {EMBEDDING}

    def ids(self) -> Column:
        """What names each row: the first id column, or else its number."""
        return next(iter(self.with_role("id")), Column("row", "id", "", self.row_numbers))

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, rows: Flags | Ints) -> Table:
        return replace(
            self,
            columns=[column.rows(rows) for column in self.columns],
            row_numbers=self.row_numbers[rows],
        )


def folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


class Names:
    """Finds the column that a name means, forgiving case, spaces and underscores."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = dict.fromkeys(names)
        self.alike: dict[str, str | None] = {}
        for name in self.all:
            self.alike[folded(name)] = None if folded(name) in self.alike else name

    def find(self, name: str) -> str | None:
        return name if name in self.all else self.alike.get(folded(name))
