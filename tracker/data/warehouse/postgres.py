"""PostgreSQL. Rows travel by COPY, which Arrow parses many times faster than Python could."""

import io
import itertools
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tracker.data.io.cells import as_text
from tracker.data.io.names import unique_names
from tracker.data.io.source import batch_rows
from tracker.data.warehouse.database import Database, creation
from tracker.errors import KtrackError
from tracker.system.read_only import postgres_cursor

_TYPES = {
    "bigint": pa.int64(),
    "integer": pa.int32(),
    "smallint": pa.int16(),
    "double precision": pa.float64(),
    "real": pa.float32(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp without time zone": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
_SETTINGS = {
    "DateStyle": "ISO",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
    "synchronize_seqscans": "off",  # so that every pass gives the rows in one order
}


class Postgres(Database):
    dialect = "postgres"

    def __init__(self, rest: str) -> None:
        self.url = f"postgresql://{rest}"
        try:
            parts = psycopg.conninfo.conninfo_to_dict(self.url)
        except psycopg.Error:
            parts = {"host": "@"}
        # No message repeats a malformed URL, since nobody can tell where its password is.
        if "@" in f"{parts.get('host')}{parts.get('dbname')}{parts.get('port')}":
            raise KtrackError(
                "A database URL looks like postgresql://user@host/database, with any @ or / in a "
                "password written as %40 or %2F."
            )
        address, _, query = rest.partition("?")
        user, at, place = address.rpartition("@")
        kept = "&".join(each for each in query.split("&") if each and "password=" not in each)
        self.label = f"postgresql://{user.partition(':')[0]}{at}{place}{'?' * bool(kept)}{kept}"

    def errors(self) -> type[Exception]:
        return psycopg.Error

    def read(self, sql: str) -> Iterator[pa.RecordBatch]:
        with closing(self._connect()) as connection:
            with postgres_cursor(connection, sql) as cursor:
                for setting in _SETTINGS.items():
                    connection.execute("SELECT set_config(%s, %s, true)", setting)
                columns = cursor.execute(sql).description
            names = unique_names(column.name for column in columns)
            kinds = dict(zip(names, map(_kind, columns), strict=True))
            query = sql.rstrip("; \t\r\n")
            with connection.cursor().copy(f"COPY ({query}\n) TO STDOUT (FORMAT csv)") as lines:
                rest = iter(lines)
                while block := b"".join(itertools.islice(rest, batch_rows(len(names)))):
                    yield _parsed(block, kinds)

    def write(self, table: str, rows: pa.RecordBatchReader, replace: bool) -> None:
        columns = {field.name: _column_type(field.type) for field in rows.schema}
        with self._connect() as connection, connection.cursor() as cursor:
            for statement in creation(table, columns, replace):
                cursor.execute(statement)
            with cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
                for batch in rows:
                    cells = [_as_copied(column) for column in batch.columns]
                    options = pyarrow.csv.WriteOptions(include_header=False)
                    pyarrow.csv.write_csv(
                        pa.table(cells, list(columns)), sink := io.BytesIO(), options
                    )
                    copy.write(sink.getvalue())

    def _connect(self) -> Any:
        patience: Any = {} if "connect_timeout=" in self.url else {"connect_timeout": 5}
        return psycopg.connect(self.url, client_encoding="utf8", **patience)


def _kind(column: psycopg.Column) -> pa.DataType:
    known = psycopg.postgres.types.get(column.type_code)
    name = known.regtype if known else ""
    if known and known.array_oid == column.type_code:
        return pa.list_(pa.float64()) if name in ("real", "double precision") else pa.string()
    if name == "numeric" and 0 < (column.precision or 0) <= 38:
        return pa.decimal128(column.precision, column.scale or 0)
    return pa.float64() if name == "numeric" else _TYPES.get(name, pa.string())


def _parsed(block: bytes, kinds: dict[str, pa.DataType]) -> pa.RecordBatch:
    table = pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=list(kinds), block_size=len(block)),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types={n: pa.string() if pa.types.is_list(k) else k for n, k in kinds.items()},
            null_values=[""],
            true_values=["t"],
            false_values=["f"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = [
        pc.split_pattern(pc.utf8_trim(column, "{}"), ",") if pa.types.is_list(kind) else column
        for column, kind in zip(table.columns, kinds.values(), strict=True)
    ]
    return pa.record_batch([c.combine_chunks() for c in columns], list(kinds)).cast(
        pa.schema(kinds)
    )


def _column_type(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if pa.types.is_decimal(kind) or kind == pa.uint64():
        return "numeric"
    otherwise = "bigint" if pa.types.is_integer(kind) else "text"
    return next((name for name, known in _TYPES.items() if known == kind), otherwise)


def _as_copied(column: pa.Array) -> pa.Array:
    is_plain = column.type == pa.string() or _column_type(column.type) != "text"
    return column if is_plain else as_text(column)
