"""A database named by a URL, as the source of rows and as their destination."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tracker.core.options import Reading
from tracker.data.io.source import Source
from tracker.data.warehouse.database import Database, table_name
from tracker.data.warehouse.embedded import DuckDB, SQLite
from tracker.errors import KtrackError, spell, suggestion
from tracker.system.files import user_path

_SUFFIXES = {
    ".duckdb": DuckDB,
    ".ddb": DuckDB,
    **dict.fromkeys((".sqlite", ".sqlite3", ".db"), SQLite),
}


def database_at(place: Any) -> Database | None:
    """None unless `place` is the URL of a database, or the path of one."""
    if not isinstance(place, str | os.PathLike):
        return None
    url = re.fullmatch(r"(postgres|postgresql|sqlite|duckdb)(?:\+\w+)?://(.*)", os.fspath(place))
    if url is None:
        kind = _SUFFIXES.get(os.path.splitext(place)[1].lower())  # noqa: PTH122
        return kind and kind(user_path(place))
    if url[1].startswith("postgres"):
        from tracker.data.warehouse.postgres import Postgres

        return Postgres(url[2])
    return (SQLite if url[1] == "sqlite" else DuckDB)(user_path(url[2].removeprefix("/")))


def open_table(database: Database, reading: Reading) -> Source:
    if database.path and not database.path.is_file():
        raise KtrackError(f"{database.path} does not exist.")
    if reading.table and reading.query:
        raise KtrackError(f"Give either {spell('table')} or {spell('query')}.")
    if reading.query:
        from tracker.data.io.query import Query

        sql, name = (
            reading.query,
            next(iter(Query(reading.query, database.dialect).tables), "query"),
        )
    else:
        name = _table(database, reading.table)
        sql = f"SELECT * FROM {table_name(name)}"

    def batches() -> Iterator[pa.RecordBatch]:
        with database.explaining():
            yield from database.read(sql)

    return Source(
        name=name.rpartition(".")[2], label=database.label, batches=batches, path=database.path,
        query=reading.query, dialect=database.dialect,
    )  # fmt: skip


def check_free(database: Database, name: str) -> None:
    """Spares the labelling of a table that could not be written. The transaction checks again."""
    if (not database.path or database.path.exists()) and name in database.tables():
        raise KtrackError(
            f"{database.label} already has a table '{name}'. Name another, or pass "
            f"{spell('replace', True)}."
        )


def write_table(database: Database, name: str, tables: Iterator[pa.Table], replace: bool) -> None:
    """All rows are labelled first: the transaction stays short, and the source may be in the same
    database."""
    first = next(tables)
    with tempfile.TemporaryFile() as spool:
        with pa.ipc.new_stream(spool, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
        spool.seek(0)
        with database.explaining():
            database.write(table_name(name), pa.ipc.open_stream(spool), replace)


def _table(database: Database, given: str | None) -> str:
    if given and "." in given:
        return given
    names = database.tables()
    alike = [name for name in names if name.lower() == (given or name).lower()]
    if given in names or len(alike) == 1:
        return given if given in names else alike[0]
    if given:
        raise KtrackError(f"{database.label} has no table '{given}'. {suggestion(given, names)}")
    listed = ", ".join(names[:12]) or "none"
    raise KtrackError(
        f"Say what to read with {spell('table')} or {spell('query')}. The tables are: {listed}."
    )
