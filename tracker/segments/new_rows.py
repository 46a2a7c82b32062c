"""Reading another table as a sweep read its own."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tracker.core.options import Reading
from tracker.core.recipe import Recipe
from tracker.data import embeddings
from tracker.data.io import layout, totals
from tracker.data.io.cells import as_text
from tracker.data.io.names import Names
from tracker.data.io.numbers import NumberReader
from tracker.data.io.source import Source, explaining
from tracker.data.sources import open_source
from tracker.data.table import ADDED, Column
from tracker.data.warehouse.database import table_name
from tracker.data.warehouse.tables import database_at
from tracker.errors import KtrackError, suggestion


def open_like(recipe: Recipe, data: Any, reading: Reading, *, every_row: bool) -> Source:
    """With the columns that the sweep's query derived. `every_row` lifts that query's filter, if
    its rows are those of its table."""
    reading = replace(reading, missing=(*reading.missing, *recipe.missing))
    database = database_at(data)
    dialect = database and database.dialect
    if (
        recipe.query
        and dialect
        and dialect == recipe.dialect
        and not (reading.table or reading.query)
    ):
        reading = replace(reading, query=recipe.query)
    source = open_source(data, reading, recipe.notations)
    if (
        not recipe.query
        or recipe.dialect not in (None, dialect)
        or (reading.query and not every_row)
    ):
        return source

    from tracker.data.io.query import Query, deriving, queried

    query = Query(recipe.query, recipe.dialect or "duckdb")
    with explaining(source.label):
        present = {
            name.lower()
            for batch in itertools.islice(source.batches(), 1)
            for name in batch.column_names
        }
    derived = query.derived() if every_row else None
    wanted = {recipe.elements.get(name, (name,))[0].lower() for name in recipe.columns}
    is_ready = wanted <= present and (reading.query or not query.inputs <= present)
    if is_ready or (derived is not None and not wanted & set(map(str.lower, derived))):
        return source
    if recipe.dialect:
        if reading.query or len(query.tables) > 1:
            return source
        sql = query.on(table_name(str(reading.table)), every_row=derived is not None)
        return open_source(data, replace(reading, table=None, query=sql))
    if derived is None:
        return queried(source, recipe.query, reading, recipe.notations)
    lacking = [name for name in derived if not (reading.query and name.lower() in present)]
    return deriving(source, query, lacking, reading, recipe.notations)


def find(wanted: list[str], present: list[str], label: str, named: bool) -> dict[str, str]:
    """Feature → the new table's column. Without a header, position is all there is."""
    known = Names(present)
    # In a table that was labelled before, a feature called `distance` has been renamed.
    found = {
        name: f"{name}_input" if name in ADDED and f"{name}_input" in present else known.find(name)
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


class Batch(NamedTuple):
    table: pa.Table  # as it was given
    columns: dict[str, Column]  # as they were read, without any closing rows of totals


class NewRows:
    """`optional` names further columns to read if they are there, and says which are numbers.
    In those that are `strict`, as in features, a cell that is no number is an error."""

    def __init__(
        self,
        recipe: Recipe,
        source: Source,
        reading: Reading,
        optional: dict[str, bool],
        strict: Collection[str] = (),
        *,
        closing_totals: bool = True,
    ) -> None:
        self.closing_totals, self.strict = closing_totals, {*recipe.columns, *strict}
        self.recipe, self.source, self.optional = recipe, source, optional
        reading = replace(reading, missing=(*reading.missing, *recipe.missing))
        self.reader = NumberReader(reading, source.separator, source.units, recipe.notations)
        self.numeric = [name for name, categories in recipe.columns.items() if not categories]
        self.names: dict[str, str] = {}
        self.rows = 0

    def __iter__(self) -> Iterator[Batch]:
        source, reader, sums = self.source, self.reader, totals.Sums(len(self.numeric))
        with explaining(source.label):
            batches = itertools.chain((each for each in source.batches() if len(each)), [None])
            for batch, following in itertools.pairwise(batches):
                cells = self._cells(table := pa.Table.from_batches([batch]))
                lenient = (reader.read(name, cells[name]).values for name in self.numeric)
                end = (
                    sums.data_rows(table, lenient)
                    if following is None and self.closing_totals
                    else len(table)
                )
                columns = {name: self._read(name, own.slice(0, end)) for name, own in cells.items()}
                if self.closing_totals:
                    sums.add([np.asarray(columns[name].numbers) for name in self.numeric])
                yield Batch(table, columns)
                self.rows += len(table)
        if not self.rows:
            raise KtrackError(f"{source.label} has no rows.")

    def notes(self) -> list[str]:
        return self.source.notes() + layout.failed_notes(self.reader.failed)

    def _cells(self, table: pa.Table) -> dict[str, pa.ChunkedArray]:
        given = dict(zip(table.column_names, table.columns, strict=True))
        given |= embeddings.picked(given, self.recipe.elements)
        if not self.names:
            wanted, label = list(self.recipe.columns), self.source.label
            self.names = find(wanted, list(given), label, self.source.named_columns)
            others = Names(given.keys() - set(self.names.values()))
            self.names = {n: found for n in self.optional if (found := others.find(n))} | self.names
            self.reader.survey({name: given[found] for name, found in self.names.items()})
        return {name: given[found] for name, found in self.names.items()}

    def _read(self, name: str, cells: pa.ChunkedArray) -> Column:
        is_feature = name in self.recipe.columns
        if not (not self.recipe.columns[name] if is_feature else self.optional[name]):
            return Column(name, "feature", "", text=as_text(cells, self.reader.reading.missing))
        numbers = self.reader.read(name, cells)
        values = (
            self.reader.require(name, cells, numbers, self.source.first + self.rows)
            if name in self.strict
            else numbers.values
        )
        return Column(name, "feature", "", values).without(self.recipe.codes.get(name, ()))
