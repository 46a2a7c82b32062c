"""A source cut into pieces whose rows are counted, so that each row has its number."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

import pyarrow as pa

from tracker.core.limits import check_rows, check_table
from tracker.core.options import Reading
from tracker.data.io import totals
from tracker.data.io.numbers import NumberReader
from tracker.data.io.source import Source, explaining, width_of
from tracker.data.io.spool import spooled
from tracker.system.progress import Progress
from tracker.system.threads import Threads


@dataclass(frozen=True)
class Pieces:
    source: Source  # for reading it whole after all
    each: list[Source]
    rows: int
    width: int
    notes: list[str]
    # The cluster if it can read them, else this machine.
    workers: Threads


@dataclass(frozen=True)
class _Counted:
    rows: int
    width: int
    notes: list[str]
    may_end_in_total: bool


def cut(
    source: Source, reading: Reading, workers: Threads, here: Threads, progress: Progress
) -> Pieces:
    check_rows(source.rows or 0)
    with explaining(source.label):
        source = source if source.pieces else spooled(source, source.batches)
        pieces = (
            [replace(each, label=source.label) for each in source.pieces()] if source.pieces else []
        )
    workers = workers if source.is_portable else here
    unknown = [at for at, each in enumerate(pieces) if each.rows is None or at == len(pieces) - 1]
    found = workers.map(_count, None, [pieces[at] for at in unknown])
    counted = dict(
        zip(unknown, progress.through("Counting rows", found, len(unknown)), strict=True)
    )
    rows = [counted[at].rows if at in counted else each.rows or 0 for at, each in enumerate(pieces)]
    width = max((each.width for each in counted.values()), default=0) or len(source.schema or ())
    check_rows(sum(rows))
    check_table(0, width)
    notes = [*source.notes(), *(note for each in counted.values() for note in each.notes)]
    numbered = zip(pieces, rows, accumulate(rows, initial=0), strict=False)
    pieces = [replace(each, rows=count, first=first) for each, count, first in numbered if count]
    whole = Pieces(source, pieces, sum(rows), width, list(dict.fromkeys(notes)), workers)
    return (
        _without_totals(whole, reading)
        if unknown and counted[unknown[-1]].may_end_in_total
        else whole
    )


def _count(_: None, piece: Source) -> _Counted:
    rows, last = 0, None
    with explaining(piece.label):
        for batch in filter(len, piece.batches()):
            rows, last = rows + len(batch), batch
    if last is None:
        return _Counted(0, 0, [], False)
    return _Counted(rows, width_of(last), piece.notes(), bool(totals.labelled(last)))


def _without_totals(whole: Pieces, reading: Reading) -> Pieces:
    """No piece can tell by itself whether a closing row is the total of all others."""
    source, notes = whole.source, list(whole.notes)
    with explaining(source.label):
        reader = NumberReader(reading, source.separator, source.units)
        closing = whole.rows - sum(map(len, totals.without(source.batches, reader, notes)))
    *others, last = whole.each
    kept = (last.rows or 0) - closing
    last = replace(last, batches=partial(_first_rows, last, kept), rows=kept)
    return replace(whole, each=[*others, last], rows=whole.rows - closing, notes=notes)


def _first_rows(piece: Source, count: int) -> Iterator[pa.RecordBatch]:
    for batch in piece.batches():
        yield batch.slice(0, max(count, 0))
        count -= len(batch)
