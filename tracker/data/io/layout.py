"""Finding the table in a grid of text cells: its header, and where its data starts and ends."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tracker.core.limits import check_table
from tracker.core.options import Reading
from tracker.data.io.affixes import stated_unit
from tracker.data.io.cells import FAILED, FLAGGED_GAP, MISSING, among, matches
from tracker.data.io.names import unique_names
from tracker.data.io.numbers import is_number

HEAD_ROWS, TAIL_ROWS = 300, 100


class Layout(NamedTuple):
    names: list[str]
    first_row: int  # the index of the first row below any title and header
    has_header: bool
    as_written: list[str]  # the names before they were trimmed
    units: dict[str, str]

    def notes(self, footer: Iterable[Sequence[str]]) -> list[str]:
        above = self.first_row - self.has_header
        below = [text for row in footer if (text := " ".join(" ".join(row).split()))]
        notes = [f"Rows passed over above the data: {above}."] * bool(above)
        notes += [f"Rows of notes passed over below the data: {len(below)}."] * bool(below)
        return notes + ["No header: the first row is data."] * (not self.has_header)


def find(rows: Sequence[Sequence[str]], reading: Reading) -> Layout:
    """`rows` are the first rows of a file, at least one of them not blank."""
    grid = _Grid(rows, {*MISSING, *FAILED, *reading.missing})
    header = [] if reading.header is False else grid.header(surely=bool(reading.header))
    if not header:
        return Layout(unique_names([""] * grid.width), grid.first_complete(), False, [], {})
    names = list(rows[header[0]])
    if names[0] == "#" and len(names) == grid.width + 1:
        names.pop(0)  # numpy writes its header as a comment
    if len(names) == grid.width - 1 and grid.used_columns[-1] and grid.has_row_names():
        names.insert(0, "")  # R leaves the row names' column unnamed
    while len(names) > grid.width and not names[-1].strip():
        names.pop()
    if len(header) > 1 and not grid.names_all(header[:1]):
        names = _joined([grid.cells[i] for i in header])
    if not grid.used_columns[len(names) :].any():
        names += [""] * (grid.width - len(names))  # a separator ends every row but the header
    unique, below = unique_names(names), grid.cells[header[-1]] if len(header) > 1 else []
    units = {n: unit for n, cell in zip(unique, below, strict=False) if (unit := stated_unit(cell))}
    return Layout(unique, header[-1] + 1, True, names, units)


def footer_start(rows: Sequence[Sequence[str]], width: int) -> int:
    """Where, among the last rows of a file, the notes under the table begin."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    numbers = [is_number(pa.array(cells, pa.string()), dressed=True) for cells in filled]
    has_numbers, start = any(each.any() for each in numbers), len(rows)
    for at in reversed(range(1, len(rows))):
        cells, number = filled[at], numbers[at]
        is_prose = has_numbers and not number.any() and not MISSING.intersection(cells[1:])
        if cells and (number[0] or not (is_prose or len(cells) <= min(2, width - 1))):
            break
        # A lone word may be a row that lacks its values.
        if not cells or re.search(r":|^[*†‡©(\[]" + "| " * (len(cells) == 1), cells[0]):
            start = at
    return start


def failed_notes(counts: Mapping[str, int]) -> list[str]:
    listed = [f"{count:,} in '{name}'" for name, count in counts.items() if count]
    more = f", and more in {len(listed) - 5} columns" * (len(listed) > 5)
    note = "Cells with an error such as #DIV/0!, or with infinity, count as missing"
    return [f"{note}: {', '.join(listed[:5])}{more}."] if listed else []


class _Grid:
    """Data has numbers where the lower half of the rows has them; above it are header and title."""

    def __init__(self, rows: Sequence[Sequence[str]], missing: set[str]) -> None:
        rows = [[cell.strip() for cell in row] for row in rows]
        self.width = width = Counter(len(r) for r in rows[::-1] if any(r)).most_common(1)[0][0]
        check_table(0, width)
        self.cells = [[*row[:width], *[""] * (width - len(row))] for row in rows]
        self.lengths = np.array(list(map(len, rows)))
        self.named = np.array([sum(map(bool, row)) for row in self.cells])
        self.used = np.flatnonzero([any(row) for row in rows])
        self.body = body = self.used[len(self.used) // 2 :]
        flat = pa.array([cell for row in self.cells for cell in row])
        filled = ~(among(flat, missing) | matches(flat, FLAGGED_GAP)).reshape(-1, width)
        plain, dressed = (is_number(flat, dressed=d).reshape(-1, width) for d in (False, True))
        self.number = plain | (dressed & ((dressed & ~plain)[body].mean(axis=0) > 0.2))
        self.used_columns = np.asarray(filled[body].any(axis=0))
        self.fullest = filled[body].sum(axis=1).max()
        self.numeric = self.number[body].sum(axis=0) * 2 > filled[body].sum(axis=0)
        self.words = (filled & ~self.number)[:, self.numeric].sum(axis=1)
        numbers = self.number[:, self.numeric].sum(axis=1)
        is_data = (numbers * 2 > numbers[body].max()) & (self.lengths >= width - 1)
        is_data &= self.words == 0
        self.start = int(is_data.argmax()) if is_data.any() else None

    def header(self, *, surely: bool) -> list[int]:
        """The rows of the header, top down."""
        end = min(len(self.cells), int(self.used[0]) + 20) if self.start is None else self.start
        above = [int(i) for i in self.used if i < end and self.named[i] >= min(2, self.fullest)]
        # A row that is mostly numbers is data with a slip in it, which must not become the names.
        above = [i for i in above if self.words[i] and (surely or not self._is_like_data(i))]
        if self.start is not None and self._counts_up(self.start):
            is_named = any(self.names_all([i]) for i in above if i == self.start - 1)
            above += [] if is_named else [self.start]
        full = [i for i in above if self.named[i] * 2 > self.fullest]
        if not full:
            return [int(self.named.argmax())] if self.start is None else [self.start] * surely
        distinct = {i: len(set(self.cells[i]) - {""}) for i in full}
        best = max(reversed(full), key=lambda i: (self.words[i] or self.width, distinct[i]))
        block = [best]
        while (
            (up := block[0] - 1) >= 0 and self.named[up] > 1 and self.lengths[up] >= self.width - 1
        ):
            block.insert(0, up)
        # Of full rows, the first has the names and the others explain them. Two columns could as
        # well be a list of settings.
        complete = [i for i in block if i in above and self.names_all([i]) and self.width > 2]
        sufficient = [i for i in block if self.names_all(range(i, best + 1))]
        header = list(range((complete or sufficient[-1:] or [best])[0], best + 1))
        while (below := header[-1] + 1) < end and self._is_part_of_header(below, header):
            header.append(below)
        return header

    def names_all(self, rows: Iterable[int]) -> bool:
        """Whether these rows give each column a name of its own."""
        cells = [self.cells[i] for i in rows]
        names = np.array(cells[0] if len(cells) == 1 else _joined(cells))[self.used_columns]
        return len(set(names) - {""}) == len(names)

    def first_complete(self) -> int:
        start = len(self.cells) if self.start is None else self.start
        is_complete = (self.lengths == self.width) & (self.named * 2 > self.width)
        return min(start, int(is_complete.argmax())) if is_complete.any() else start

    def has_row_names(self) -> bool:
        return len({self.cells[i][0] for i in self.body}) == len(self.body)

    def _is_part_of_header(self, row: int, header: list[int]) -> bool:
        """Units or sub-headings; but what begins with a digit may be a mistyped number."""
        slips = (
            re.match(r"[+-]?[.,]?\d", self.cells[row][j]) for j in np.flatnonzero(self.numeric)
        )
        is_needed = not self.names_all(header) and not self._is_like_data(row)
        return bool(self.words[row]) and len(header) < 3 and (is_needed or not any(slips))

    def _is_like_data(self, row: int) -> bool:
        return bool(self.number[row, self.numeric].mean() >= 0.5) and not self._counts_up(row)

    def _counts_up(self, at: int) -> bool:
        """Whether this row alone reads 0, 1, 2 or 2019, 2020, 2021, perhaps several times over:
        names that happen to be numbers."""

        def counts(i: int) -> bool:
            row = [
                cell for cell, is_one in zip(self.cells[i], self.number[i], strict=True) if is_one
            ]
            if not all(cell.isdecimal() for cell in row) or len(set(row)) < 2:
                return False
            values = list(map(int, row))
            once = sorted(set(values))
            first = once[0] if len(values) > 3 else 0
            steps = once == list(range(first, first + len(once)))
            years = once[0] >= 1900 and once[-1] <= 2100
            repeats = len(values) // len(once) if at else 1
            return (years and values in (once[::-1] * repeats, once * repeats)) or (
                steps and values == once * repeats
            )

        return counts(at) and not any(map(counts, range(at + 1, len(self.cells))))


def _own_or_left(left: str, own: str) -> str:
    return own or left


def _joined(rows: list[list[str]]) -> list[str]:
    """Names from several rows. A merged cell holds its text in its first column alone."""
    names = rows[0]
    for row in rows[1:]:
        spread: list[str] = list(itertools.accumulate(names, _own_or_left))
        counts = Counter(spread)
        names = [
            above if own and counts[above] == 1 else f"{above} {cell}".strip() if cell else own
            for own, above, cell in zip(names, spread, row, strict=True)
        ]
    return names
