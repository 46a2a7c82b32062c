"""Who went from which segment to which between two tables."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.options import Reading
from tracker.core.segment import ARRIVED, DEPARTED, UNLABELLED, Move, Moves
from tracker.data.io.cells import as_text, matches
from tracker.data.io.names import Names
from tracker.data.io.source import Source
from tracker.data.io.write import write
from tracker.errors import KtrackError, spell, suggestion
from tracker.segments.new_rows import NewRows, open_like
from tracker.segments.predict import require_replaceable
from tracker.segments.segmenter import Segmenter
from tracker.system.files import mode_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = "old_segment", "new_segment", "move"


@dataclass
class Moved:
    summary: Moves
    by_id: pa.Table
    mode: int  # no more open than either table

    def write(self, path: Path) -> None:
        require_replaceable(path, COLUMNS)
        write(iter([self.by_id]), path, self.mode)

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A row for each id: `old_segment`, `new_segment`, and `move`, which is stayed, moved,
        arrived, departed or no segment."""
        import pandas as pd

        return self.by_id.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Counts: the old segments down the side, the new ones along the top."""
        import pandas as pd

        counts = {(each.was, each.now): each.size for each in self.summary.counts}
        old, new = self.summary.sides()
        return pd.DataFrame([[counts.get((was, now), 0) for now in new] for was in old], old, new)


def between(segmenter: Segmenter, k: int, key: str, tables: list[tuple[Any, Reading]]) -> Moved:
    (first, old_ids, was), (second, new_ids, now) = (_labelled(segmenter, key, *t) for t in tables)
    # One file's 007 is another's 7, once a spreadsheet has saved it.
    old_keys, new_keys = keys = [_unpadded(ids) for ids in (old_ids, new_ids)]
    if any(len(each.unique()) < len(each) for each in keys):
        old_keys, new_keys = old_ids, new_ids
    before = np.asarray(pc.index_in(new_keys, old_keys).fill_null(-1))
    departed = np.ones(len(was), bool)
    departed[before[before >= 0]] = False
    # 0 is "no segment", and -1 "not in that table".
    old = np.concatenate([np.append(was, -1)[before], was[departed]])
    new = np.concatenate([now, np.full(departed.sum(), -1)])
    kinds = np.select([old < 0, new < 0, old * new == 0, old == new], [0, 1, 2, 3], 4)
    added = [
        *(pa.array(numbers, mask=numbers <= 0) for numbers in (old, new)),
        pa.array([ARRIVED, DEPARTED, UNLABELLED, "stayed", "moved"]).take(kinds),
    ]
    ids = pa.concat_arrays([new_ids, old_ids.filter(departed)])

    def word(number: int, absent: str) -> str:
        return {-1: absent, 0: UNLABELLED}.get(number, str(number))

    pairs = sorted(Counter(zip(old.tolist(), new.tolist(), strict=True)).items())
    counts = [Move(word(a, ARRIVED), word(b, DEPARTED), size) for (a, b), size in pairs]
    summary = Moves(k=k, old=first.name, new=second.name, counts=counts)
    return Moved(
        summary,
        pa.table([ids, *added], [key, *COLUMNS]),
        mode_of(first.path) & mode_of(second.path),
    )


def _labelled(
    segmenter: Segmenter, key: str, data: Any, reading: Reading
) -> tuple[Source, pa.Array, Any]:
    source = open_like(segmenter.recipe, data, reading, every_row=True)
    parts, numbers = [], []
    for table, columns in NewRows(segmenter.recipe, source, reading, {}):
        if not (name := Names(table.column_names).find(key)):
            hint = suggestion(key, table.column_names)
            raise KtrackError(f"{source.label} has no column '{key}' to tell who is who. {hint}")
        placed = segmenter.place(columns)
        has_id = np.asarray((ids := as_text(table[name][: len(placed.found)])).is_valid())
        if (placed.usable & ~has_id).any():
            raise KtrackError(f"{source.label} has a row without '{name}'.")
        parts += ids.filter(has_id).chunks
        numbers.append((segmenter.numbers[placed.found] * placed.usable)[has_id])
    ids = pa.chunked_array(parts, pa.string()).combine_chunks()
    if len(ids.unique()) < len(ids):
        values, counts = pc.value_counts(ids).flatten()
        raise KtrackError(
            f"{source.label} has '{values[int(np.argmax(counts))]}' more than once in '{key}'. "
            f"Name a column that differs in every row with {spell('id')}."
        )
    return source, ids, np.concatenate(numbers)


def _unpadded(ids: pa.Array) -> pa.Array:
    is_padded = matches(ids, r"^0\d+$|^\d+\.0$").any()
    return pc.replace_substring_regex(ids, r"^0*(\d+?)(\.0)?$", r"\1") if is_padded else ids
