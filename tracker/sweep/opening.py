"""The table that roles and recipe are settled on: all of it, or a pilot sample if it is big."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Ints
from tracker.core.candidate import AUTO
from tracker.core.limits import is_big
from tracker.core.options import Options
from tracker.data.io.source import Source, explaining
from tracker.data.pieces import Pieces, cut
from tracker.data.roles import read_table
from tracker.data.sources import open_source
from tracker.data.table import Table
from tracker.numerics.sampling import tickets
from tracker.segments.align import Earlier
from tracker.system.progress import Progress
from tracker.system.threads import Threads

_PILOT_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 5_000, 100_000


def opened(
    data: Any, options: Options, earlier: Earlier | None, workers: Threads
) -> tuple[Table, Pieces | None]:
    source = earlier.open(data, options) if earlier else open_source(data, options)
    progress, big, row_numbers = Progress(options.progress), None, None
    if options.algorithm == AUTO:
        pieces = cut(source, options, workers, Threads(options.workers), progress)
        source, big = pieces.source, pieces if is_big(pieces.rows, pieces.width) else None
    if big:
        chance = min(max(_PILOT_CELLS / big.width, _FEWEST_ROWS), _MOST_ROWS) / big.rows
        drawn = big.workers.map(_uniform, chance, big.each)
        parts, numbers = zip(*progress.through("A first look", drawn, len(big.each)), strict=True)
        pilot, row_numbers = pa.concat_tables(parts).combine_chunks(), np.concatenate(numbers)
        source = replace(
            source.changed(pilot.to_batches, notes=big.notes.copy), whole=lambda: pilot
        )
    if earlier:
        return earlier.read(source, options, row_numbers), big
    return read_table(source, options, row_numbers=row_numbers), big


def _uniform(chance: float, piece: Source) -> tuple[pa.Table, Ints]:
    numbers = piece.first + 1 + np.arange(piece.rows or 0)
    drawn, parts, at = tickets(numbers) < chance, [], 0
    with explaining(piece.label):
        for batch in piece.batches():
            if at + len(batch) > len(drawn):
                raise ValueError("it changed while it was being read")
            parts.append(batch.take(np.flatnonzero(drawn[at : at + len(batch)])))
            at += len(batch)
    return pa.Table.from_batches(parts), numbers[:at][drawn[:at]]
