"""Closing rows of totals, which would pass for enormous customers."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats
from tracker.data.io.numbers import NumberReader
from tracker.data.io.source import Batches

_LABEL = re.compile(
    r"(?i)(grand |overall )?(totals?|totale|sum|summe|gesamt|insgesamt|average|avg|mean|all)\b.*"
)
_MOST_ROWS = 5


def labelled(table: pa.Table) -> list[str]:
    """The labels of the last rows, as far as those call themselves a total or a mean."""
    labels: list[str] = []
    for position in reversed(range(max(len(table) - _MOST_ROWS, 1), len(table))):
        row = table.slice(position, 1).to_pylist()[0]
        name, cell = next(((n, c) for n, c in row.items() if c not in (None, "")), ("", ""))
        is_label = isinstance(cell, str) and _LABEL.fullmatch(cell.strip())
        # If other rows have the word too, it is a value: a rating may be "Average".
        if name and (not is_label or pc.index(table[name], cell).as_py() < position):
            break
        labels.insert(0, cell.strip())
    return labels if any(labels) else []


def without(batches: Batches, reader: NumberReader, notes: list[str]) -> Iterator[Any]:
    """The rows that are data. They are read twice only if the last one is labelled as a total."""

    def numbers(batch: Any) -> Iterator[Floats]:
        table = pa.table(batch)
        return (reader.read(name, table[name]).values for name in table.column_names)

    ended: Iterator[Any] = chain((each for each in batches() if len(each)), [None])
    for count, (batch, following) in enumerate(pairwise(ended)):
        if following is None and (labels := labelled(batch)):
            sums = Sums(batch.num_columns)
            for earlier in islice(filter(len, batches()), count):
                sums.add(list(numbers(earlier)))
            if closing := len(batch) - sums.data_rows(batch, numbers(batch)):
                notes += [
                    f"Left out the closing '{each}' row." for each in labels[-closing:] if each
                ]
                batch = batch.slice(0, len(batch) - closing)
        yield batch


class Sums:
    """Of each column of numbers, over the rows so far."""

    def __init__(self, width: int) -> None:
        self.sums, self.counts, self.largest = np.zeros((3, width))

    def add(self, columns: Sequence[Floats]) -> None:
        for j, values in enumerate(columns):
            values = values[~np.isnan(values)] if np.isnan(values.sum()) else values
            self.sums[j] += values.sum()
            self.counts[j] += len(values)
            self.largest[j] = max(self.largest[j], values.max(initial=0))

    def data_rows(self, table: pa.Table, numbers: Iterator[Floats]) -> int:
        """How many rows of the last batch are data. `numbers` gives its columns, leniently read."""
        if not (labels := labelled(table)):
            return len(table)
        columns, end = list(numbers), len(table) - len(labels)
        self.add([values[:end] for values in columns])
        for at, label in enumerate(labels, end):
            if label and self._is_summary(np.array([values[at] for values in columns])):
                return at
            self.add([values[at : at + 1] for values in columns])
        return len(table)

    def _is_summary(self, row: Floats) -> bool:
        known = ~np.isnan(row) & (self.counts > 1)
        # Each figure is as exact as its last digit, and a sum of rounded parts a little less.
        digits = [len(np.format_float_positional(value).partition(".")[2]) for value in row]
        slack = 0.5 * 10.0 ** -np.array(digits) + 1e-3 * np.abs(row)
        is_sum = np.abs(row - self.sums) <= slack
        is_mean = np.abs(row - self.sums / np.maximum(self.counts, 1)) <= slack
        # Beside sums, a row of totals may hold ratios that are neither.
        is_giant = (is_sum & known & (row > 2 * self.largest)).any()
        return bool(is_giant or 2 * ((is_sum | is_mean) & known).sum() > known.sum())
