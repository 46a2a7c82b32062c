"""`--query` on a file: filters and derived columns, and the same columns for new rows."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np
import pyarrow as pa
import sqlglot
from sqlglot import exp

from tracker.core.options import Reading
from tracker.core.recipe import Notation
from tracker.data.io import dates, duck
from tracker.data.io.cells import as_text, matches
from tracker.data.io.numbers import NumberReader
from tracker.data.io.source import Source, plain
from tracker.errors import KtrackError, first_line, spell

_ROWS = "ktrack_rows"


class Query:
    def __init__(self, sql: str, dialect: str = "duckdb") -> None:
        self.dialect = dialect
        try:
            tree, *others = filter(None, sqlglot.parse(sql, dialect))
        except (sqlglot.errors.SqlglotError, ValueError) as error:
            raise KtrackError(f"{spell('query')}: {first_line(error)}") from None
        if others or not isinstance(tree, exp.Query):
            raise KtrackError(f"{spell('query')} must be one SELECT.")
        has_table = tree.find(exp.Table) or not isinstance(tree, exp.Select)
        self.tree: exp.Query = tree if has_table else cast(exp.Select, tree).from_("data")

    @property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(table.name for table in _tables(self.tree)))

    @property
    def inputs(self) -> set[str]:
        """The columns that it names, in lower case."""
        named = {column.name.lower() for column in self.tree.find_all(exp.Column)}
        # A name that it gives is an input only where it is made from itself.
        return named - {
            each.alias.lower()
            for each in self.tree.find_all(exp.Alias)
            if each.alias.lower() not in {c.name.lower() for c in each.find_all(exp.Column)}
        }

    def derived(self) -> dict[str, exp.Expr] | None:
        """The columns that it computes, if each of its rows comes from one row of one table."""
        across_rows = (
            exp.AggFunc,
            exp.Window,
            exp.Join,
            exp.Group,
            exp.Subquery,
            exp.CTE,
            exp.Explode,
        )
        if not isinstance(self.tree, exp.Select) or self.tree.find(*across_rows):
            return None
        return {each.alias: each.this for each in self.tree.find_all(exp.Alias)}

    def on(self, table: str, *, every_row: bool = False) -> str:
        """The query, reading this table in place of its own."""
        tree = self.tree.copy()
        for own in _tables(tree):
            alias = exp.to_identifier(own.alias_or_name or "data", quoted=True)
            own.replace(exp.alias_(exp.to_table(table, dialect=self.dialect), alias, table=True))
        for clause in ("where", "limit", "offset", "order", "sample", "distinct") * every_row:
            tree.set(clause, None)
        return tree.sql(self.dialect)


def _tables(tree: exp.Query) -> list[exp.Table]:
    own = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    return [table for table in tree.find_all(exp.Table) if table.name.lower() not in own]


def queried(
    source: Source, sql: str, reading: Reading, learned: Mapping[str, Notation] | None
) -> Source:
    """Whatever the query calls its table, that is the source."""
    query = Query(sql)
    if len(query.tables) > 1:
        raise KtrackError(f"{spell('query')} on a file reads that file alone, under any one name.")
    typing = _Typing(source, query, reading, learned)

    def batches() -> Iterator[pa.RecordBatch]:
        # Through Arrow's C stream, an error in reading would come back as a bare string.
        failures: list[Exception] = []

        def rest() -> Iterator[pa.RecordBatch]:
            try:
                yield first
                yield from typed
            except Exception as error:
                failures.append(error)

        typed = map(typing, source.batches())
        if (first := next(typed, None)) is not None:
            rows = pa.RecordBatchReader.from_batches(first.schema, rest())
            is_read_twice = len(_tables(query.tree)) > 1 or query.tree.find(exp.CTE)
            yield from _run(query, rows.read_all() if is_read_twice else rows)
        if failures:
            raise failures[0]

    return source.changed(
        batches, separator=None, query=sql, dialect=None, notations=typing.notations, as_written={}
    )


def deriving(
    source: Source,
    query: Query,
    names: Collection[str],
    reading: Reading,
    learned: Mapping[str, Notation],
) -> Source:
    """The source's rows, all of them, with these of the query's columns added."""
    typing, own = _Typing(source, query, reading, learned), query.tree.copy()
    # Without its filter, an expression may meet a row that it cannot take.
    tried = [
        exp.Try(this=each).as_(name, quoted=True) for name, each in (query.derived() or {}).items()
    ]
    own.set("expressions", tried)
    adding = Query(Query(own.sql("duckdb")).on(_ROWS, every_row=True))

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in source.batches():
            added = pa.Table.from_batches(_run(adding, typing(batch))).combine_chunks()
            kept = [f"{name}_input" if name in names else name for name in batch.column_names]
            columns = [*batch.columns, *(added[name].chunk(0) for name in names)]
            yield pa.record_batch(columns, [*kept, *names])

    return source.changed(lambda: filter(len, batches()), derived=tuple(names))


def _run(query: Query, rows: Any) -> Iterator[pa.RecordBatch]:
    connection = duck.connect()
    if query.derived() is None:  # or groups would come in another order each time
        connection.execute("SET threads = 1")
    try:
        with duck.explaining():
            connection.register(_ROWS, rows)
            yield from duck.batches(connection.sql(query.on(_ROWS)))
    except (ValueError, OSError) as error:
        raise KtrackError(f"{spell('query')}: {first_line(error)}") from None


class _Typing:
    """Turns a batch's text into the numbers and dates that SQL computes with."""

    def __init__(
        self, source: Source, query: Query, reading: Reading, learned: Mapping[str, Notation] | None
    ) -> None:
        self.reader = NumberReader(reading, source.separator, source.units, learned)
        self.inputs, self.rows = query.inputs, 0
        self.numeric: list[str] | None = None
        self.notations: dict[str, Notation] = {}

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        cells = dict(zip(batch.column_names, pa.table(batch).columns, strict=True))
        text = {name: column for name, column in cells.items() if column.type == pa.string()}
        if self.numeric is None:
            self.reader.survey(text)
            self.numeric = [name for name in text if self._holds_numbers(name, text[name])]
        for name, column in text.items():
            if name in self.numeric:
                values = self.reader.require(
                    name, column, self.reader.read(name, column), self.rows
                )
                cells[name] = pa.chunked_array([pa.array(values, from_pandas=True)])
                self.notations[name] = self.reader.notation(name)
            elif name.lower() in self.inputs:
                cells[name] = _dates_or_text(name, as_text(column, self.reader.reading.missing))
        self.rows += len(batch)
        return plain(pa.record_batch({name: each.combine_chunks() for name, each in cells.items()}))

    def _holds_numbers(self, name: str, column: pa.ChunkedArray) -> bool:
        present, numbers = self.reader.present(column), self.reader.read(name, column)
        if name in (self.reader.learned or ()):
            return name.lower() in self.inputs
        is_code = matches(present, r"^0\d+$|^\d{16,}$").any()
        if name.lower() in self.inputs:  # a slip in it must be named, not compared as text
            return bool(numbers.bad.sum() * 20 < len(present)) and not is_code
        return bool(len(present)) and not (is_code or numbers.bad.any() or numbers.fault)


def _dates_or_text(name: str, text: pa.ChunkedArray) -> pa.ChunkedArray:
    if not dates.are_dates(text):
        return text
    for kind in (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowInvalid):
            return text.cast(kind)
    if (days := dates.days(text)) is None:
        raise KtrackError(
            f"The dates in '{name}' could be day first or month first; write 2024-01-31."
        )
    return pa.chunked_array([pa.array(np.nan_to_num(days).astype("M8[D]"), mask=np.isnan(days))])
