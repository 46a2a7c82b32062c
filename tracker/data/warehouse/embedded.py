"""The databases that are one file: SQLite and DuckDB."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracker.data.io import duck
from tracker.data.io.cells import as_text
from tracker.data.io.names import unique_names
from tracker.data.io.source import batch_rows
from tracker.data.warehouse.database import Database, creation
from tracker.errors import KtrackError
from tracker.system.files import located
from tracker.system.read_only import sqlite_cursor


class _File(Database):
    path: Path

    def __init__(self, path: Path) -> None:
        self.path, self.label = path, f"{self.dialect}:///{located(path)}"


class SQLite(_File):
    dialect = "sqlite"
    TABLES = (
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB "
        "'sqlite_*'"
    )

    def errors(self) -> type[Exception]:
        return sqlite3.Error

    def read(self, sql: str) -> Iterator[pa.RecordBatch]:
        uri, query = self.path.resolve().as_uri() + "?mode=ro", sql.rstrip("; \t\r\n")
        with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
            cursor = sqlite_cursor(connection)
            names = unique_names(column[0] for column in cursor.execute(sql).description or ())
            # Each cell has a type of its own, and a column of Arrow needs the widest of them.
            aliases = [f"c{j}" for j in range(len(names))]
            given = f"WITH given({', '.join(aliases)}) AS ({query}\n) SELECT"
            widest = (
                f"max(typeof({c}) IN ('text', 'blob')) * 2 + max(typeof({c}) = 'real')"
                for c in aliases
            )
            ranks = cursor.execute(f"{given} {', '.join(widest)} FROM given").fetchone()
            kinds = [(pa.int64(), pa.float64(), pa.string())[min(rank or 0, 2)] for rank in ranks]
            casts = {
                pa.float64(): "{} * 1.0",
                pa.string(): "iif(typeof({0}) = 'blob', hex({0}), {0} || '')",
            }
            cells = (
                casts.get(kind, "{}").format(c) for c, kind in zip(aliases, kinds, strict=True)
            )
            cursor.execute(f"{given} {', '.join(cells)} FROM given")
            record = pa.struct(zip(names, kinds, strict=True))
            while rows := cursor.fetchmany(batch_rows(4 * len(names))):
                yield pa.RecordBatch.from_struct_array(pa.array(rows, record))

    def write(self, table: str, rows: pa.RecordBatchReader, replace: bool) -> None:
        columns = {field.name: _affinity(field.type) for field in rows.schema}
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
        with closing(sqlite3.connect(self.path, timeout=60)) as connection, connection:
            for statement in ("BEGIN IMMEDIATE", *creation(table, columns, replace)):
                connection.execute(statement)
            for batch in rows:
                connection.executemany(insert, zip(*map(_values, batch.columns), strict=True))


class DuckDB(_File):
    dialect = "duckdb"

    def errors(self) -> type[Exception]:
        import duckdb

        return duckdb.Error

    def read(self, sql: str) -> Iterator[pa.RecordBatch]:
        with closing(duck.connect(self.path, read_only=True)) as connection:
            if [each.type.name for each in connection.extract_statements(sql)] != ["SELECT"]:
                raise KtrackError("ktrack runs one SELECT that changes nothing.")
            yield from duck.batches(connection.sql(sql))

    def write(self, table: str, rows: pa.RecordBatchReader, replace: bool) -> None:
        with closing(duck.connect(self.path)) as connection:
            connection.register("ktrack_rows", rows)
            connection.execute(f"CREATE {'OR REPLACE ' * replace}TABLE {table} AS FROM ktrack_rows")


def _affinity(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return "INTEGER"
    if pa.types.is_decimal(kind):
        return "NUMERIC"
    return "REAL" if pa.types.is_floating(kind) else "BLOB" if kind == pa.binary() else "TEXT"


def _values(column: pa.Array) -> Any:
    is_plain = column.type == pa.string() or _affinity(column.type) not in ("TEXT", "NUMERIC")
    return (column if is_plain else as_text(column)).to_pylist()
