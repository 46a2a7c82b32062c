"""Giving new rows the segments of a stored sweep."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Flags, Floats, Ints, Labels
from tracker.core.options import Reading
from tracker.core.recipe import Recipe
from tracker.core.segment import Segment
from tracker.data import embeddings
from tracker.data.io import layout, totals
from tracker.data.io.cells import as_text
from tracker.data.io.numbers import NumberReader
from tracker.data.io.source import Source, explaining
from tracker.data.table import PREDICTED, Column, Names, Table
from tracker.data.transformer import Transformer
from tracker.errors import KtrackError, spell, suggestion
from tracker.numerics.kmeans import nearest
from tracker.segments.drift import Drift

_ADDED = (*PREDICTED, "segment_name")


class Segmenter:
    """Arrays have one entry per segment."""

    def __init__(self, recipe: Recipe, segments: list[Segment]) -> None:
        self.recipe, self.transformer = recipe, Transformer(recipe)
        self.centroids = np.array([segment.centroid for segment in segments])
        self.numbers = np.array([segment.number for segment in segments])
        self.outlier_distances = np.array([segment.outlier_distance for segment in segments])
        self.names = [segment.name for segment in segments]

    def label(self, source: Source, reading: Reading, drift: Drift) -> Iterator[pa.Table]:
        """The source's columns with the segments added, a batch at a time."""
        reader, rows = self.number_reader(reading, source), 0
        numeric = [name for name, categories in self.recipe.columns.items() if not categories]
        sums = totals.Sums(len(numeric))
        names: dict[str, str] = {}
        with explaining(source.label):
            for batch, following in itertools.pairwise(itertools.chain(source.batches(), [None])):
                table = pa.Table.from_batches([batch])
                given = dict(zip(table.column_names, table.columns, strict=True))
                given |= embeddings.picked(given, self.recipe.elements)
                names = names or self._find(list(given), source.label, source.named_columns)
                cells = {name: given[found] for name, found in names.items()}
                if not rows:
                    reader.survey(cells)
                lenient = (reader.read(name, cells[name]).values for name in numeric)
                end = sums.data_rows(table, lenient) if following is None else len(table)
                columns = {n: self._read(n, cells[n].slice(0, end), reader, rows) for n in names}
                sums.add([c.numbers for c in columns.values() if c.numbers is not None])
                yield self._labelled(table, columns, end, drift)
                rows += len(table)
        if not rows:
            raise KtrackError(f"{source.label} has no rows.")
        drift.notes = source.notes() + layout.failed_notes(reader.failed)

    def number_reader(self, reading: Reading, source: Source) -> NumberReader:
        reading = replace(reading, missing=(*reading.missing, *self.recipe.missing))
        return NumberReader(reading, source.separator, source.units, self.recipe.notations)

    def segments_of(self, table: Table) -> Ints:
        """Each row's segment, or 0 for an outlier, which is in none of them."""
        by_name = {column.name: column for column in table.columns}
        names = self._find(list(by_name), f"{spell('align')}: {table.label}", named=True)
        columns = {name: by_name[found] for name, found in names.items()}
        for name, column in columns.items():
            if column.numbers is None and not self.recipe.columns[name]:
                raise KtrackError(f"{spell('align')}: column '{name}' no longer holds numbers.")
        found, distance, _ = nearest(self.transformer(columns), self.centroids)
        return np.where(self._too_far(found, distance), 0, self.numbers[found])

    def _too_far(self, found: Labels, distance: Floats) -> Flags:
        # The slack keeps rounding from flagging the rows of a segment without any spread.
        return np.asarray(distance > self.outlier_distances[found] * (1 + 1e-9) + 1e-12)

    def _find(self, present: list[str], label: str, named: bool) -> dict[str, str]:
        """Feature → the new table's column. Without a header, position is all there is."""
        wanted, known = self.recipe.columns, Names(present)
        # In a table that was labelled before, a feature called `distance` has been renamed.
        found = {
            name: f"{name}_input"
            if name in _ADDED and f"{name}_input" in present
            else known.find(name)
            for name in wanted
        }
        if absent := [name for name in wanted if not found[name]]:
            if not named and len(present) == len(wanted):
                return dict(zip(wanted, present, strict=True))
            listed = ", ".join(f"'{name}'" for name in absent[:10])
            others = known.all.keys() - set(found.values())
            hint = suggestion(absent[0], others) if others else ""
            hint = hint if hint.startswith("Did") else ""
            raise KtrackError(f"{label} lacks the feature {listed}. {hint}".strip())
        return {name: str(column) for name, column in found.items()}

    def _read(self, name: str, cells: pa.ChunkedArray, reader: NumberReader, row: int) -> Column:
        if self.recipe.columns[name]:
            return Column(name, "feature", "", text=as_text(cells, reader.reading.missing))
        numbers = reader.require(name, cells, reader.read(name, cells), row)
        return Column(name, "feature", "", numbers).without(self.recipe.codes.get(name, ()))

    def _labelled(
        self, table: pa.Table, columns: Mapping[str, Column], end: int, drift: Drift
    ) -> pa.Table:
        """Rows from `end` on are totals."""
        encoded = self.transformer.encode(columns, slice(None))
        if end < len(table):
            encoded = np.pad(encoded, ((0, len(table) - end), (0, 0)), constant_values=np.nan)
        gaps = np.isnan(encoded[:, self.recipe.starts])
        usable = gaps.sum(axis=1) <= self.recipe.most_gaps
        scaled = self.transformer.fill(self.transformer.scale(encoded))
        found, distance, _ = nearest(self.transformer.place(scaled), self.centroids)
        far = self._too_far(found, distance)
        drift.add(scaled, gaps, usable, far)
        added = [pa.array(values, mask=~usable) for values in (self.numbers[found], distance, far)]
        if any(self.names):
            added.append(pa.array(self.names, pa.string()).take(pa.array(found, mask=~usable)))
        names = table.column_names
        for new in _ADDED[: len(added)]:  # a table that was labelled before keeps its old labels
            old = new
            while old in names:
                old += "_input"
            names = [old if name == new else name for name in names]
        return pa.table([*table.columns, *added], [*names, *_ADDED[: len(added)]])
