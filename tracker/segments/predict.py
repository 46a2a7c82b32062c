"""Labelling a table, into a frame, a file, a folder or a database."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from tracker.core.options import Reading
from tracker.data.io.source import Source
from tracker.data.io.write import write
from tracker.data.pieces import cut
from tracker.data.sources import open_source
from tracker.data.table import PREDICTED
from tracker.data.warehouse import tables
from tracker.data.warehouse.database import Database
from tracker.errors import KtrackError, spell
from tracker.segments.anomalies import Scored
from tracker.segments.drift import Drift
from tracker.segments.new_rows import Batch, NewRows
from tracker.segments.segmenter import Placed, Segmenter
from tracker.system.dask import workers_at
from tracker.system.files import mode_of, new_folder
from tracker.system.progress import Progress
from tracker.system.threads import Threads, in_parallel, usable_cores

if TYPE_CHECKING:
    import pandas as pd


class Labelling:
    def __init__(self, segmenter: Segmenter, source: Source, reading: Reading, rate: float) -> None:
        self.segmenter, self.source, self.reading, self.rate = segmenter, source, reading, rate
        self.rows = NewRows(segmenter.recipe, source, reading, segmenter.optional)
        self.drift, self.threads = Drift(segmenter.recipe, rate), usable_cores()

    def to_folder(self, path: Path, scheduler: str | None, progress: Progress) -> None:
        """A Parquet file for each piece, written by whoever reads that piece."""
        self._require_apart(path)
        with new_folder(path) as draft, workers_at(scheduler, None, progress) as workers:
            pieces = cut(self.source, self.reading, workers, Threads(), progress)
            if not pieces.each:
                raise KtrackError(f"{self.source.label} has no rows.")
            self.source.notes = pieces.notes.copy
            shared = self.segmenter, self.reading, self.rate, mode_of(self.source.path)
            parts = [(each, draft / f"part-{i:05}.parquet") for i, each in enumerate(pieces.each)]
            done = pieces.workers.map(_write_part, shared, parts)
            for drift, failed in progress.through("Labelling", done, len(parts)):
                self.drift.merge(drift)
                self.rows.reader.failed += failed
            if not all(part.exists() for _, part in parts):
                raise KtrackError(
                    f"The workers do not share the folder {path.parent} with this machine."
                )

    def to_file(self, path: Path) -> None:
        self._require_apart(path)
        require_replaceable(path, PREDICTED)
        typed = path.suffix.lower() in (".parquet", ".xlsx")
        write(self.tables(typed=typed), path, mode_of(self.source.path))

    def to_database(self, database: Database, name: str | None, replace: bool) -> None:
        if not name:
            raise KtrackError(f"Name the table to write with {spell('into')}.")
        is_same = self.source.label == database.label
        if is_same and name.rpartition(".")[2].lower() == self.source.name.lower():
            raise KtrackError(f"'{name}' is the input; write the labelled rows to another table.")
        if not replace:
            tables.check_free(database, name)
        tables.write_table(database, name, self.tables(typed=True), replace)

    def to_frame(self, data: Any) -> pd.DataFrame:
        """`data` is what the source was opened from."""
        import pandas as pd

        table = pa.concat_tables(self.tables(typed=True))
        is_own = isinstance(data, pd.DataFrame) and not self.source.query
        first = table.column_names.index("segment") - len(self.source.derived) * is_own
        nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
        added = table.select(range(first, table.num_columns)).to_pandas(types_mapper=nullable.get)
        if is_own:
            given = data.rename(columns={n: _free(n, data) for n in data if n in added})
        else:
            given = table.select(range(first)).to_pandas()
        return pd.concat([given, added.set_axis(given.index)], axis=1)

    def tables(self, *, typed: bool) -> Iterator[pa.Table]:
        """The source's columns with the segments added. `typed` turns features that were read
        from text into numbers."""
        with threadpool_limits(1, "blas"):
            for batch, placed, scored in in_parallel(
                self._examine, self._batches(), self.threads, 1
            ):
                self.drift.add(placed.scaled, placed.gaps, placed.usable, scored.flagged)
                self.drift.unlabelled += len(batch.table) - len(placed.found)
                yield self._labelled(self._typed(batch) if typed else batch.table, placed, scored)

    def _require_apart(self, path: Path) -> None:
        if (given := self.source.path) is None:
            return
        if given.exists() and path.exists() and path.samefile(given):
            raise KtrackError(f"{path} is the input; write the labelled rows to another file.")
        if path.resolve().is_relative_to(given.resolve()) or path.resolve().full_match(
            given.resolve()
        ):
            raise KtrackError(f"{path} would become part of {given}; write somewhere else.")

    def _batches(self) -> Iterator[Batch]:
        """A word that is new in nearly every row names this delivery; it is no anomaly."""
        scorer, features, dropped = self.segmenter.scorer, self.segmenter.recipe.columns, set()
        for batch in self.rows:
            for watched in scorer.detector.watched if scorer and not self.rows.rows else ():
                column = batch.columns.get(watched.column)
                is_word = not (watched.is_number or watched.column in features)
                if (
                    scorer
                    and is_word
                    and column
                    and len(column) >= 20
                    and scorer.others(watched, column).mean() > 0.9
                ):
                    dropped.add(watched.column)
            yield batch._replace(
                columns={n: c for n, c in batch.columns.items() if n not in dropped}
            )

    def _examine(self, batch: Batch) -> tuple[Batch, Placed, Scored]:
        placed = self.segmenter.place(batch.columns)
        return batch, placed, self.segmenter.score(placed, batch.columns, self.rate)

    def _typed(self, batch: Batch) -> pa.Table:
        table = batch.table
        for name in self.rows.numeric if self.source.separator else ():
            own, values = self.rows.names[name], np.asarray(batch.columns[name].numbers)
            closing = self.rows.reader.read(name, table[own].slice(len(values))).values
            numbers = pa.array(np.concatenate([values, closing]), from_pandas=True)
            table = table.set_column(table.column_names.index(own), own, numbers)
        return table

    def _labelled(self, table: pa.Table, placed: Placed, scored: Scored) -> pa.Table:
        added = {
            "segment": self.segmenter.numbers[placed.found],
            "distance": placed.distance,
            "outlier": scored.flagged,
        }
        if any(self.segmenter.names):
            added["segment_name"] = pa.array(self.segmenter.names, pa.string()).take(placed.found)
        added |= {"anomaly_score": scored.scores.round(4), "reason": scored.reasons}
        new = pa.table(added)
        if not (usable := np.pad(placed.usable, (0, len(table) - len(new)))).all():
            new = new.take(pa.array(np.arange(len(table)), mask=~usable))
        # A table that was labelled before keeps its old labels.
        names = [_free(n, table.column_names) if n in added else n for n in table.column_names]
        return pa.table([*table.columns, *new.columns], [*names, *added])


def _write_part(
    shared: tuple[Segmenter, Reading, float, int], part: tuple[Source, Path]
) -> tuple[Drift, Counter[str]]:
    (segmenter, reading, rate, mode), (piece, path) = shared, part
    labelling = Labelling(segmenter, piece, reading, rate)
    labelling.rows.closing_totals, labelling.threads = False, 1
    write(labelling.tables(typed=True), path, mode)
    return labelling.drift, labelling.rows.reader.failed


def _free(name: str, taken: Any) -> str:
    while name in taken:
        name += "_input"
    return name


def require_replaceable(path: Path, added: tuple[str, ...]) -> None:
    """A table without these columns, or with further sheets, is somebody's data."""
    if not (path.is_file() and path.stat().st_size):
        return
    try:
        source = open_source(path, Reading(skip_bad_rows=True))
        names = next(source.batches()).schema.names
        is_ours = set(added) <= set(names) and not any("--sheet" in n for n in source.notes())
    except KtrackError, StopIteration, pa.ArrowException:
        is_ours = path.suffix.lower() != ".xlsx"
    if not is_ours:
        raise KtrackError(
            f"{path} is a table that this command did not write; write to another file."
        )
