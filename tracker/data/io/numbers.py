"""Is this column numbers, and which? One rule for every way that people write them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags, Floats
from tracker.core.options import Reading
from tracker.errors import KtrackError, spell

_MISSING_WORDS = ("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "<na>")
MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "\\N", "NaN", "NaT", "None", "Null"}
    | {*_MISSING_WORDS, *map(str.upper, _MISSING_WORDS)}
)
# What surrounds or groups the digits without changing the value.
_DRESSING = "(?:US|R|C|A)?[$€£¥₹₩₽₺%]|^(?:USD|EUR|GBP|CHF)|(?:USD|EUR|GBP|CHF|kr|zł)$|^'"
_DIGIT_GROUPING = "(\\d)[ \u00a0\u202f\u2009'’](\\d{3})"
_UNIT = re.compile(r"(?<=\d)(\s+[^\d\s]{1,12}|°[CF]?|[kcm]?m[²³]?|[km]?g|lbs?|m?s|[kKMG]B)$")
_CODE = re.compile(r"(-[1-9]\d*|9+[789])(\.9+)?")
_SPACES = " \t\u00a0\u202f\u2009"


def _pattern(decimal: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}"
    return rf"^[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?$"


_THOUSANDS = {".": ",", ",": "."}
_PATTERNS = {decimal: _pattern(decimal, mark) for decimal, mark in _THOUSANDS.items()}
_EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Numbers(NamedTuple):
    values: Floats  # NaN where missing or bad
    bad: Flags  # neither a number nor missing
    doubt: str | None = None  # a value that reads both ways, if nothing settles which


def is_number(cells: pa.Array) -> Flags:
    bare = _bare(cells)
    return _matches(bare, _PATTERNS["."]) | _matches(bare, _PATTERNS[","])


def as_text(column: pa.ChunkedArray, missing: tuple[str, ...] = ()) -> pa.ChunkedArray:
    """Trimmed text, null where missing."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")  # as Python, and so pandas' CSV, spells them
    try:
        text = pc.utf8_trim(column.cast(pa.string()), _SPACES)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.chunked_array([cells], pa.string())
    return pc.if_else(pc.is_in(text, pa.array(["", "nan", *missing])), None, text)


def as_quantities(column: pa.ChunkedArray, missing: tuple[str, ...] = ()) -> pa.ChunkedArray:
    """Text to read numbers from: null where missing, and without a unit that every value has."""
    text = as_text(column, (*MISSING, *missing))
    first = text.slice(0, 2_000).drop_null().slice(0, 1).to_pylist()
    unit = _UNIT.search("".join(first))
    if unit and pc.all(pc.ends_with(text, unit[0])).as_py():
        return pc.utf8_slice_codeunits(text, 0, -len(unit[0]))
    return text


def is_typed_number(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def numeric_codes(missing: tuple[str, ...]) -> list[float]:
    """The numbers among the values that were declared missing."""
    codes = (code.replace("−", "-").replace(",", ".") for code in missing)
    return [float(code) for code in codes if re.fullmatch(r"[+-]?(inf|\d*\.?\d+)", code)]


def likely_codes(values: Floats) -> tuple[float, ...]:
    """What seems to stand for "missing": a repeated -200, or 98 and 99, apart from all else."""
    found: list[float] = []
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not _CODE.fullmatch(f"{end:.7g}"):
            continue
        # Surveys number their reasons for a gap: 97, 98, 99.
        near = (np.abs(values - end) <= 2) & (values * end > 0)
        codes = np.unique(values[near]).tolist()
        others = values[np.isfinite(values) & ~near]
        others = others[~np.isin(others, found)]
        are_codes = len(codes) <= 3 and all(_CODE.fullmatch(f"{code:.7g}") for code in codes)
        if are_codes and near.sum() >= 3 and len(np.unique(others[:1_000])) > 3:
            only_negative = end < 0 <= others.min() and others.max() > 10 and len(codes) == 1
            if only_negative or np.abs(others - end).min() > np.ptp(others):
                found += codes
    return tuple(found)


class NumberReader:
    """Reads the columns of one table, which between them settle its decimal mark."""

    def __init__(self, reading: Reading, separator: str | None) -> None:
        self.reading = reading
        self.separator = separator
        self.marks: set[str] = set()

    @property
    def decimal(self) -> str | None:
        if self.reading.decimal:
            return self.reading.decimal
        return next(iter(self.marks)) if len(self.marks) == 1 else None

    def survey(self, columns: Mapping[str, pa.ChunkedArray]) -> None:
        """Learn the table's decimal mark from the columns that can be read only one way."""
        for column in columns.values():
            head = column.slice(0, 2_000)
            if pa.types.is_floating(head.type) and self.separator:
                self.marks.add(".")
            elif pa.types.is_string(head.type):
                text = as_quantities(head).drop_null()
                if is_number(text).sum() > 0.9 * len(text):
                    self.marks.update(filter(None, [_own_mark(text, _bare(text))]))

    def read(self, column: pa.ChunkedArray) -> Numbers:
        if is_typed_number(column.type):
            values, doubt = _floats(column), None
            bad = np.isinf(values)
        else:
            values, bad, doubt = self._read_text(as_quantities(column, self.reading.missing))
        for code in numeric_codes(self.reading.missing):
            declared = values == code
            values, bad = np.where(declared, np.nan, values), bad & ~declared
        return Numbers(np.where(bad, np.nan, values) if bad.any() else values, bad, doubt)

    def require(self, name: str, column: pa.ChunkedArray, numbers: Numbers, row: int = 0) -> Floats:
        """The values of a column that has to be numbers; its first row is `row` of the table."""
        if numbers.bad.any():
            first, count = int(numbers.bad.argmax()), int(numbers.bad.sum())
            cell = str(column[first].as_py()).strip()[:40]
            more = f" (and {count - 1:,} more)" if count > 1 else ""
            raise KtrackError(
                f"Column '{name}' holds numbers, but row {row + first + 1:,} has '{cell}'{more}. "
                f"Correct it, count it as missing with {spell('missing', cell)}, or leave the "
                f"column out with {spell('ignore', name)}."
            )
        if numbers.doubt:
            raise KtrackError(
                f"In column '{name}', '{numbers.doubt}' may be a decimal or a number of thousands. "
                f"Name the decimal mark with {spell('decimal', '.')} or {spell('decimal', ',')}"
            )
        return numbers.values

    def _read_text(self, text: pa.ChunkedArray) -> Numbers:
        if self.decimal == ".":
            try:
                values = _floats(text)
                return Numbers(values, np.isinf(values))
            except pa.ArrowInvalid:
                pass  # not plain numbers: undress them
        bare, doubt = _bare(text), None
        decimal = self.reading.decimal or _own_mark(text, bare) or self.decimal
        if decimal is None:
            suspect = bare.filter(_matches(bare, _EITHER_WAY))
            # A lone point is a decimal point, unless something hints at thousands: semicolons,
            # euros, numbers kept as text, or 950 beside 1.100.
            hinted = self.separator in (";", None) or _matches(text, r"€|^\d{3}$").any()
            suspect = suspect.filter(_matches(suspect, "[.,]" if hinted else ","))
            decimal, doubt = ".", suspect[0].as_py() if len(suspect) else None
        fits = _matches(bare, _PATTERNS[decimal])
        digits = pc.replace_substring(pc.if_else(fits, bare, None), _THOUSANDS[decimal], "")
        values = _floats(pc.replace_substring(digits, decimal, "."))
        return Numbers(values, ~np.isfinite(values) & np.asarray(text.is_valid()), doubt)


def _floats(column: pa.ChunkedArray) -> Floats:
    return np.asarray(column.cast(pa.float64(), safe=False))


def _matches(text: pa.Array, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _bare(text: pa.Array) -> pa.Array:
    """Only the sign, digits, points and commas of what looks like a number."""
    if not _matches(text, r"[^0-9.,eE+-]|-$").any():
        return text
    text = pc.utf8_trim(pc.replace_substring_regex(text, _DRESSING, ""), _SPACES)
    for pattern, replacement in (
        (_DIGIT_GROUPING, r"\1\2"),
        (_DIGIT_GROUPING, r"\1\2"),  # matches cannot overlap, so millions need a second pass
        (rf"^[−–-][{_SPACES}]*", "-"),
        (r"^\((.*)\)$|^([\d.,]+)-$", r"-\1\2"),  # accountants' negatives
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def _own_mark(text: pa.Array, bare: pa.Array) -> str | None:
    """The decimal mark under which more of the column's values are numbers."""
    point, comma = (int(_matches(bare, pattern).sum()) for pattern in _PATTERNS.values())
    if point != comma:
        return "." if point > comma else ","
    return "." if _matches(text, r"^[(-]?[$£]\d+[.,]").any() else None
