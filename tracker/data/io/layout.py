"""Finding the table in a grid of text cells: its header, and where its data starts and ends."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags
from tracker.core.limits import check_table
from tracker.core.options import Reading
from tracker.data.io.numbers import MISSING, is_number

_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean):?")


class Layout(NamedTuple):
    names: list[str]
    first_row: int  # the index of the first row below any title and header
    has_header: bool
    as_written: list[str]  # the names before they were trimmed


def unique_names(names: Iterable[object]) -> list[str]:
    """Trimmed names; a blank one becomes x<position>, and a repeated one is numbered."""
    unique: dict[str, None] = {}
    for position, raw in enumerate(names, 1):
        name = stem = " ".join(str(raw).split()) or f"x{position}"
        copy = 1
        while name in unique:
            name = f"{stem}_{(copy := copy + 1)}"
        unique[name] = None
    return list(unique)


def find(rows: Sequence[Sequence[str]], reading: Reading) -> Layout:
    """`rows` are the first rows of a file, at least one of them not blank."""
    header, missing = reading.header, {*MISSING, *reading.missing}
    written, rows = rows, [[cell.strip() for cell in row] for row in rows]
    width = Counter(len(row) for row in rows[::-1] if any(row)).most_common(1)[0][0]
    check_table(0, width)
    cells = [[*row[:width], *[""] * (width - len(row))] for row in rows]
    filled = np.array([[cell not in missing for cell in row] for row in cells])
    number = is_number(pa.array([cell for row in cells for cell in row])).reshape(filled.shape)
    used = np.flatnonzero([any(row) for row in rows])
    body = used[len(used) // 2 :]
    numeric = number[body].sum(axis=0) * 2 > filled[body].sum(axis=0)
    words = (filled & ~number)[:, numeric].sum(axis=1)

    # The first row of data has numbers where the body has them; what is above is header or title.
    lengths = np.array([len(row) for row in rows])
    typical = number[body][:, numeric].sum(axis=1).max()
    is_data = (number[:, numeric].sum(axis=1) * 2 > typical) & (lengths >= width - 1) & (words == 0)
    start = int(is_data.argmax()) if is_data.any() else min(len(rows), int(used[0]) + 20)
    named = np.array([sum(map(bool, row)) for row in cells])
    distinct = [len(set(row) - {""}) for row in cells]
    above = [int(i) for i in used if i < start and named[i] * 2 > filled[body].sum(axis=1).max()]
    # A row that is mostly numbers is data with a slip in it, which must not become the names.
    above = [i for i in above if words[i] and (header or not _is_like(cells, number, i, numeric))]
    if above and header is not False:
        at = _best_header(above, list(zip(words, distinct, strict=True)), width)
    elif header or (header is None and is_data.any() and _counts_up(cells, number, start)):
        at = start
    elif header is None and not is_data.any():  # all text: the first full row
        at = int(named.argmax())
    else:
        complete = (i for i in used if lengths[i] == width and named[i] * 2 > width)
        first = int(min(start, next(complete, start)))
        return Layout(unique_names([""] * width), first, False, [])

    names = list(written[at])
    if names[0] == "#" and len(names) == width + 1:
        names.pop(0)  # numpy writes its header as a comment
    if len(names) == width - 1 and filled[body, -1].any() and _are_row_names(cells, body):
        names.insert(0, "")  # R leaves the row names' column unnamed
    while len(names) > width and not names[-1].strip():
        names.pop()
    if not filled[body, len(names) :].any():
        names += [""] * (width - len(names))  # a separator ends every row but the header
    has_units = at + 1 < start and words[at + 1] and _are_units(cells[at + 1], numeric)
    return Layout(unique_names(names), at + 1 + bool(has_units), True, names)


def totals(table: pa.Table) -> dict[int, str]:
    """Position → label of the closing rows of totals, which would pass for enormous customers."""
    found = {}
    for position in reversed(range(max(table.num_rows - 5, 1), table.num_rows)):
        row = table.slice(position, 1).to_pylist()[0]
        name, cell = next(((n, c) for n, c in row.items() if c not in (None, "")), (None, None))
        if name is None:
            continue
        is_label = isinstance(cell, str) and _TOTAL.fullmatch(cell.strip())
        # If other rows have the word too, it is a value: a rating may be "Average".
        if not is_label or pc.index(table[name], cell).as_py() < position:
            break
        found[position] = str(cell)
    return found


def _is_like(cells: list[list[str]], number: Flags, row: int, numeric: Flags) -> bool:
    """Whether a row has numbers where the data has, and those are not names such as years."""
    return bool(number[row, numeric].mean() >= 0.5) and not _counts_up(cells, number, row)


def _best_header(candidates: list[int], fullness: list[tuple[int, int]], width: int) -> int:
    """The fullest row. Of equals the last, unless that one is a row of units below the names."""
    best = max(reversed(candidates), key=lambda i: fullness[i])
    has_units = width > 2 and best - 1 in candidates and fullness[best - 1] == fullness[best]
    return int(best - 1 if has_units else best)


def _are_units(row: list[str], numeric: Flags) -> bool:
    """Whether nothing in the numeric columns is a number, even a mistyped one."""
    return not any(re.match(r"[+-]?[.,]?\d", row[j]) for j in np.flatnonzero(numeric))


def _counts_up(cells: list[list[str]], number: Flags, at: int) -> bool:
    """Whether row `at` alone reads 0, 1, 2 or 2019, 2020, 2021: names that happen to be numbers."""

    def counts(i: int) -> bool:
        row = [cell for cell, is_one in zip(cells[i], number[i], strict=True) if is_one]
        if len(row) < 2 or not all(cell.isdecimal() for cell in row):
            return False
        values = list(map(int, row))
        years = values == sorted(set(values)) and values[0] >= 1900 and values[-1] <= 2100
        first = values[0] if len(values) > 3 else 0
        return years or values == list(range(first, first + len(values)))

    return counts(at) and not any(map(counts, range(at + 1, len(cells))))


def _are_row_names(cells: list[list[str]], body: Iterable[int]) -> bool:
    firsts = [cells[i][0] for i in body]
    return len(set(firsts)) == len(firsts)
