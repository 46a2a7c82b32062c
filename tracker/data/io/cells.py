"""Cells as text, and the marks that stand for a missing value."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags


def _any_case(*words: str) -> set[str]:
    return {case(word) for word in words for case in (str, str.lower, str.upper, str.title)}


MISSING = frozenset(
    {"", "?", "-", "--", "–", "—", ".", "..", "...", "…", ":", "\\N", "[x]", "[c]", "[z]"}
    | _any_case("na", "n/a", "n.a.", "NaN", "NaT", "null", "none", "<na>")
)
# What a calculation leaves when it fails. These are missing too, but worth a note.
FAILED = frozenset(
    _any_case("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#ERROR!")
    | _any_case(*(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞")))
)
FLAGGED_GAP = r"^: ?@?[a-zA-Z]{1,3}$"  # a statistical office's, with its reason
TRUE, FALSE = _any_case("true", "t", "yes", "y"), _any_case("false", "f", "no", "n")
SPACES = " \t\u00a0\u202f\u2009"


def as_text(column: pa.ChunkedArray, missing: Iterable[str] = ()) -> pa.ChunkedArray:
    """Trimmed text, null where missing."""
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")  # as Python, and so pandas' CSV, spells them
    try:
        text = pc.utf8_trim(column.cast(pa.string()), SPACES)
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:  # lists, structs and bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.chunked_array([cells], pa.string())
    gaps = among(text, ["", "nan", *missing])
    return pc.if_else(gaps, None, text) if gaps.any() else text


def among(text: pa.ChunkedArray, values: Iterable[str]) -> Flags:
    return np.asarray(pc.is_in(text, pa.array(list(values), pa.string())))


def matches(text: pa.ChunkedArray, pattern: str) -> Flags:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def numeric_codes(missing: Iterable[str | float]) -> list[float]:
    """The numbers among the marks for "missing", as double and as single precision hold them."""
    texts = (str(code).replace("−", "-").replace(",", ".") for code in missing)
    codes = [float(text) for text in texts if re.fullmatch(r"[+-]?\d*\.?\d+(e[+-]?\d+)?", text)]
    with np.errstate(over="ignore"):
        singles = [np.float32(code) for code in codes]
    rounded = [
        float(str(one)) for one, code in zip(singles, codes, strict=True) if one.item() == code
    ]
    return sorted({*codes, *map(float, singles), *rounded})
