"""Columns that are the coordinates of one vector, and mean nothing one by one."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats
from tracker.data.io.numbers import is_typed_number
from tracker.errors import KtrackError

# Fewer columns of unit length are likelier shares or sines, which have meanings of their own.
_FEWEST_COLUMNS = 32
# A shorter list, such as a latitude and a longitude, is so many ordinary columns.
_SHORTEST_LIST = 8
_LISTS = pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list


def list_length(cells: pa.ChunkedArray) -> int | None:
    """If the column holds lists of numbers that all have one length, that length."""
    if not any(test(cells.type) for test in _LISTS) or not is_typed_number(cells.type.value_type):
        return None
    lengths = set(pc.list_value_length(cells).unique().to_pylist()) - {None, 0}
    return sum(lengths) if len(lengths) <= 1 else None


def picked(
    cells: Mapping[str, pa.ChunkedArray], elements: Mapping[str, tuple[str, int]]
) -> dict[str, pa.ChunkedArray]:
    """A column for each element, which is given as its list column and its place there."""
    lists = {}
    for name, last in dict(elements.values()).items():
        if name not in cells or list_length(cells[name]) not in (last + 1, 0):
            raise KtrackError(f"Column '{name}' must hold lists of {last + 1:,} numbers.")
        lists[name] = pc.if_else(pc.equal(pc.list_value_length(cells[name]), 0), None, cells[name])
    return {each: pc.list_element(lists[name], place) for each, (name, place) in elements.items()}


def among(numbers: Mapping[str, Floats], elements: Mapping[str, tuple[str, int]]) -> set[str]:
    """Those of the columns that are coordinates of an embedding."""
    lengths = Counter(name for name, _ in elements.values())
    listed = (each for each, (name, _) in elements.items() if lengths[name] >= _SHORTEST_LIST)
    return {*_of_unit_length(numbers), *filter(numbers.__contains__, listed)}


def _of_unit_length(numbers: Mapping[str, Floats]) -> list[str]:
    """The columns that are named alike, such as e0 to e383, and give rows of length 1."""
    alike = defaultdict(list)
    for name in numbers:
        alike[re.sub(r"\d+", "", name)].append(name)

    def is_vector(names: list[str]) -> bool:
        squares = np.sum([numbers[name][:1_000].clip(-2, 2) ** 2 for name in names], axis=0)
        return len(names) >= _FEWEST_COLUMNS and np.mean(np.abs(squares - 1) < 0.02) > 0.5

    return [name for names in alike.values() if is_vector(names) for name in names]
