"""What stands around a number's digits: a sign, a currency, a magnitude, a unit or a flag."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags, Ints
from tracker.data.io.cells import matches

_GROUPING = "[ \u00a0\u202f\u2009'’]"
_DIGITS = rf"[.,]?\d(?:[\d.,]|{_GROUPING}\d\d\d)*(?:[eE][+-]?\d+)?"
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "PLN": "zł"}
_CURRENCY = re.compile(
    r"(?:US|CA|AU|NZ|HK|MX|[RCAS])?\$|[€£¥₹₩₽₺]|(?<![A-Z])"
    r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|zł)(?![a-z])"
)
_MAGNITUDES = {"k": 3, "m": 6, "mn": 6, "mio": 6, "million": 6, "b": 9, "bn": 9, "mrd": 9}
_MAGNITUDES |= {"billion": 9, "t": 12, "tn": 12, "trillion": 12}
# Without a currency, 5 m is a length and 5 K a temperature.
_PLAIN_MAGNITUDE = re.compile(r"[kKMB]| ?(mn|bn|Mio|Mrd|[mb]illion)\.?")
_MEASURE = re.compile(r"%|°[CF]?|[kcm]?m[²³]?|[km]?g|lbs?|oz|m?[slL]|min|[hdt]|[kKMGT]B")
# How statistical offices mark a value as provisional, estimated or revised.
FLAG = r"\s+[bcefpruz][bcdefnprsuz]{0,2}|\s*[(\[][a-zA-Z]{1,2}[)\]]|\s*[*†‡]+"


class Affix(NamedTuple):
    is_number: bool = True
    is_negative: bool = False
    power: int = 0  # of ten
    unit: str | None = None
    is_money: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it could be nothing but a number; `100m` and `5k` might name a column."""
        return self.is_number and (self.is_money or (not self.power and self.unit in (None, "%")))


class Split(NamedTuple):
    digits: pa.ChunkedArray  # with their points and commas; null where there are none
    affixes: list[Affix]
    which: Ints  # each cell's affix

    def where(self, chosen: list[bool]) -> Flags:
        """The cells whose affix is among the chosen ones."""
        return np.array(chosen, bool)[self.which]


def split(text: pa.ChunkedArray) -> Split:
    if not matches(text, r"[^0-9.,eE+-]|-$").any():
        return Split(text, [Affix()], np.zeros(len(text), np.int64))
    parts = pc.extract_regex(text, rf"^(?P<before>\D*?)(?P<digits>{_DIGITS})(?P<after>\D*)$")
    before, digits, after = (pc.struct_field(parts, i) for i in range(3))
    shapes = pc.binary_join_element_wise(before, after, "0").fill_null("")
    known = shapes.unique()
    which = np.asarray(pc.index_in(shapes, known), np.int64)
    if matches(digits, _GROUPING).any():
        digits = pc.replace_substring_regex(digits, _GROUPING, "")
    return Split(digits, list(map(affix_of, known.to_pylist())), which)


@lru_cache(1_000)
def affix_of(shape: str) -> Affix:
    """`shape` is a cell with 0 in place of its digits."""
    currencies = {_SYMBOLS.get(each, each) for each in _CURRENCY.findall(shape)}
    shape = _CURRENCY.sub("", shape).strip().removeprefix("'")
    shape, minus = re.subn(r"^[−–-](.*)|^\((.*)\)$|^(0)-$", r"\1\2\3", shape)  # also accountants'
    found = re.fullmatch(rf"\+?\s*0(.*?)(?:{FLAG})?", shape.strip())
    if not found or len(currencies) > 1:
        return Affix(is_number=False)
    after, word = found[1], found[1].strip()
    plain = Affix(is_negative=bool(minus), unit=min(currencies, default=None))
    plain = plain._replace(is_money=bool(currencies))
    if not word or currencies or _PLAIN_MAGNITUDE.fullmatch(after):
        power = _MAGNITUDES.get(word.lower().removesuffix("."), 0)
        return plain._replace(is_number=bool(power or not word), power=power)
    is_unit = _MEASURE.fullmatch(word) or re.fullmatch(r"\s+[^\W\d]\S{0,11}", after)
    # One day, two days.
    unit = re.sub(r"(?<=\w\w)s$", "", word.lower())
    return plain._replace(is_number=bool(is_unit), unit=unit)


def stated_unit(cell: str) -> str | None:
    """The currency or measure that a cell under a column's name gives."""
    word = cell.strip(" ()[]")
    is_known = _CURRENCY.fullmatch(word) or _MEASURE.fullmatch(word)
    return affix_of(f"0 {word}").unit if is_known else None
