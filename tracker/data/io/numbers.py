"""Is this column numbers, and which? One rule for every way that people write them."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.options import Reading
from tracker.core.recipe import DURATION, Notation
from tracker.data.io import affixes
from tracker.data.io.cells import (
    FAILED,
    FALSE,
    FLAGGED_GAP,
    MISSING,
    TRUE,
    among,
    as_text,
    matches,
    numeric_codes,
)
from tracker.errors import KtrackError, spell


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"


_THOUSANDS = {".": ",", ",": "."}
_PATTERNS = {decimal: _pattern(decimal, mark) for decimal, mark in _THOUSANDS.items()}
_SURVEYED_ROWS = 2_000
# Units of time, but flags of a statistical office where other cells have none.
_FLAGS_OR_UNITS = {"s", "d", "n"}


class Numbers(NamedTuple):
    values: Floats  # NaN where missing or bad
    bad: Flags  # neither a number nor missing
    notation: Notation = Notation()
    fault: str | None = None  # why the column cannot be trusted, though its cells are numbers
    failed: int = 0  # cells that hold an error or infinity


def is_number(cells: pa.Array, *, dressed: bool = False) -> Flags:
    """`dressed` also admits units and magnitudes, which words could pass for."""
    parts = affixes.split(cells)
    known = parts.where([each.is_number if dressed else each.is_plain for each in parts.affixes])
    return known & (matches(parts.digits, _PATTERNS["."]) | matches(parts.digits, _PATTERNS[","]))


def is_typed_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    return any(test(kind) for test in tests)


class NumberReader:
    """Reads the columns of one table, whole or a batch at a time.

    `learned` is how a sweep read them; it settles what the table leaves open.
    """

    def __init__(
        self,
        reading: Reading,
        separator: str | None,
        units: Mapping[str, str] | None = None,
        learned: Mapping[str, Notation] | None = None,
    ) -> None:
        self.reading, self.separator, self.stated_units = reading, separator, units or {}
        self.learned = learned
        self.seen: dict[str, Notation] = {}  # in this table so far
        self.failed: Counter[str] = Counter()
        self.marks: dict[str, str] = {}  # of the columns that can be read only one way
        self.row_numbers: Ints | None = None  # where the rows stand in their table, from 1

    def survey(self, columns: Mapping[str, pa.ChunkedArray]) -> None:
        for name, column in columns.items():
            head = column.slice(0, _SURVEYED_ROWS)
            if pa.types.is_floating(head.type) and self.separator:
                self.marks[name] = "."
            elif pa.types.is_string(head.type):
                text = self.present(head)
                digits = affixes.split(text).digits
                own = _own_mark(text, *(matches(digits, each) for each in _PATTERNS.values()))
                if own and is_number(text, dressed=True).mean() > 0.9:
                    self.marks[name] = own

    def present(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """The cells that are not missing, as text."""
        text = as_text(column)
        return text.filter(~self._missing(text))

    def read(self, name: str, column: pa.ChunkedArray) -> Numbers:
        """What it finds holds for later batches only once `require` has accepted it."""
        known = self.seen.get(name) or Notation()
        expected = (self.learned or {}).get(name) or Notation()
        if is_typed_number(column.type) or (self.learned is not None and column.type == pa.bool_()):
            values, mark = _floats(column), "." if self.separator else None
            found = Numbers(values, np.zeros(len(values), bool), Notation(mark))
            if pa.types.is_integer(column.type):
                found = found._replace(notation=Notation())
            # A sweep that has no notation for them counted durations in their own resolution.
            if pa.types.is_duration(column.type) and (not self.learned or name in self.learned):
                found = found._replace(values=_seconds(column), notation=Notation(unit=DURATION))
        else:
            found = self._read_text(name, as_text(column), known.unit or expected.unit)
        unit, wanted = (
            found.notation.unit or self.stated_units.get(name),
            known.unit or expected.unit,
        )
        if unit and (wanted or (unit == DURATION and self.learned)) and unit != wanted:
            where = "earlier rows have" if known.unit else "the sweep had"
            fault = f"Column '{name}' is in {unit}, where {where} {wanted or 'plain numbers'}."
            found = found._replace(fault=f"{fault} Convert it first.")
        gaps = np.isinf(found.values)
        failed = found.failed + int(np.count_nonzero(gaps))
        for code in numeric_codes(self.reading.missing):
            gaps |= found.values == code
        return found._replace(
            values=np.where(gaps, np.nan, found.values) if gaps.any() else found.values,
            notation=Notation(found.notation.decimal or known.decimal, unit or known.unit),
            failed=failed,
        )

    def require(self, name: str, column: pa.ChunkedArray, numbers: Numbers, row: int = 0) -> Floats:
        """The values of a column that has to be numbers; its first row is `row` of the table."""
        if numbers.fault:
            raise KtrackError(numbers.fault)
        if numbers.bad.any():
            first, count = int(numbers.bad.argmax()), int(numbers.bad.sum())
            cell = str(column[first].as_py()).strip()[:40]
            row += first + 1 if self.row_numbers is None else int(self.row_numbers[first])
            more = f" (and {count - 1:,} more)" if count > 1 else ""
            raise KtrackError(
                f"Column '{name}' holds numbers, but row {row:,} has '{cell}'{more}. "
                f"Correct it, count it as missing with {spell('missing', cell)}, or leave the "
                f"column out with {spell('ignore', name)}."
            )
        self.seen[name] = numbers.notation
        self.failed[name] += numbers.failed
        return numbers.values

    def notation(self, name: str) -> Notation:
        """What new rows should be read by."""
        seen = self.seen.get(name) or Notation()
        return replace(seen, decimal=seen.decimal or self._likely_mark(name))

    def _likely_mark(self, name: str) -> str | None:
        """For a column that does not show its own: the sweep's, unless the table differs from
        that elsewhere."""
        learned = {each: notation.decimal for each, notation in (self.learned or {}).items()}
        differs = any((learned.get(each) or mark) != mark for each, mark in self.marks.items())
        marks = set(self.marks.values())
        shared = marks.pop() if len(marks) == 1 else None
        return self.reading.decimal or (None if differs else learned.get(name)) or shared

    def _missing(self, text: pa.ChunkedArray) -> Flags:
        marked = among(text, (*MISSING, *FAILED, *self.reading.missing))
        return np.asarray(marked | np.asarray(text.is_null()) | matches(text, FLAGGED_GAP))

    def _read_text(self, name: str, text: pa.ChunkedArray, unit: str | None) -> Numbers:
        settled = self.reading.decimal or self.seen.get(name, Notation()).decimal
        if (mark := settled or self.marks.get(name)) and (mark == "." or not _has(text, ".")):
            with suppress(pa.ArrowInvalid):  # most columns are plain numbers
                values = _floats(text if mark == "." else pc.replace_substring(text, ",", "."))
                return Numbers(values, np.zeros(len(text), bool), Notation(mark))
        missing, failed = self._missing(text), int(among(text, FAILED).sum())
        text = pc.if_else(missing, None, text)
        if unit == DURATION and _has(text, ":"):
            import pandas as pd

            spans = pa.array(pd.to_timedelta(text.to_pandas(), errors="coerce"))
            values = _seconds(spans)
            return Numbers(values, np.isnan(values) & ~missing, Notation(unit=DURATION))
        if self.learned is not None and (missing | among(text, TRUE | FALSE)).all():
            values = np.where(missing, np.nan, among(text, TRUE))
            return Numbers(values, np.zeros(len(text), bool), failed=failed)

        parts = affixes.split(text)
        unit, fitting, mixed = _shared_unit(name, parts, ~missing, unit)
        digits = pc.if_else(fitting, parts.digits, None)
        fits = {mark: matches(digits, pattern) for mark, pattern in _PATTERNS.items()}
        mark, doubt = self._mark(name, text, digits, fits, settled)
        digits = pc.replace_substring(pc.if_else(fits[mark], digits, None), _THOUSANDS[mark], "")
        values = _floats(pc.replace_substring(digits, mark, "."))
        factors = [(-1) ** each.is_negative * 10.0**each.power for each in parts.affixes]
        values = values * np.array(factors)[parts.which]
        shown = mark if not doubt and matches(parts.digits, "[.,]").any() else None
        bad = ~(missing | fits["."] | fits[","]) if doubt else np.isnan(values) & ~missing
        return Numbers(values, bad, Notation(shown, unit), mixed or doubt, failed)

    def _mark(
        self,
        name: str,
        text: pa.ChunkedArray,
        digits: pa.ChunkedArray,
        fits: dict[str, Flags],
        settled: str | None,
    ) -> tuple[str, str | None]:
        """The column's decimal mark, and what is wrong if it has two or none."""
        mark = settled or _own_mark(text, *fits.values()) or self._likely_mark(name)
        other = fits[_THOUSANDS[mark or "."]] & ~fits[mark or "."]
        if other.any():
            return mark or ".", (
                f"Column '{name}' changes its decimal mark: '{text[int(other.argmax())]}' among "
                f"numbers written with '{mark or '.'}'. Write them all one way."
            )
        if mark:
            return mark, None
        # A lone point is a decimal point, unless something hints at thousands: semicolons,
        # euros, numbers kept as text, or 950 beside 1.100.
        hinted = self.separator in (";", None) or matches(text, r"€|^\d{3}$").any()
        suspect = digits.filter(
            matches(digits, rf"^[+-]?[1-9]\d?\d?[,{'.' * bool(hinted)}]\d{{3}}$")
        )
        if not len(suspect):
            return ".", None
        return ".", (
            f"In column '{name}', '{suspect[0]}' may be a decimal or a number of thousands. "
            f"Name the decimal mark with {spell('decimal', '.')} or {spell('decimal', ',')}"
        )


def _shared_unit(
    name: str, parts: affixes.Split, present: Flags, expected: str | None
) -> tuple[str | None, Flags, str | None]:
    """The column's unit, the cells that are numbers in it, and a fault if it mixes currencies."""
    counts: Counter[str | None] = Counter()
    cells = np.bincount(parts.which[present], minlength=len(parts.affixes)).tolist()
    for each, count in zip(parts.affixes, cells, strict=True):
        counts[each.unit] += count * each.is_number
    flags = _FLAGS_OR_UNITS - {expected} if counts[None] else set()
    currencies = sorted({str(each.unit) for each in parts.affixes if each.is_money})
    # A word after a few of the numbers is a slip.
    common = (u for u, n in counts.items() if u not in flags and 2 * n > sum(cells))
    unit = currencies[0] if currencies else next(common, None)
    allowed = {None, unit, expected, *flags, *currencies}
    fault = f"Column '{name}' mixes {' and '.join(currencies)}. Convert it to one currency first."
    fitting = parts.where([each.is_number and each.unit in allowed for each in parts.affixes])
    return unit, fitting, fault if len(currencies) > 1 else None


def _own_mark(text: pa.ChunkedArray, with_point: Flags, with_comma: Flags) -> str | None:
    """The decimal mark under which more of the column's values are numbers."""
    if with_point.sum() != with_comma.sum():
        return "." if with_point.sum() > with_comma.sum() else ","
    return "." if matches(text, r"^[(-]?[$£]\d+[.,]").any() else None


def _has(text: pa.ChunkedArray, character: str) -> bool:
    return bool(pc.any(pc.match_substring(text, character)).as_py())


def _floats(column: pa.ChunkedArray) -> Floats:
    column = column.cast(pa.int64()) if pa.types.is_duration(column.type) else column
    return np.asarray(column.cast(pa.float64(), safe=False))


def _seconds(durations: pa.ChunkedArray) -> Floats:
    return np.asarray(np.asarray(durations) / np.timedelta64(1, "s"))
