"""DuckDB, kept from fetching extensions and from letting a query open files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracker.data.io.source import batch_rows, plain


def connect(path: Path | None = None, *, read_only: bool = False, files: bool = False) -> Any:
    import duckdb

    closed = {"autoinstall_known_extensions": False, "enable_external_access": files}
    connection = duckdb.connect(path or ":memory:", read_only, dict(closed))
    connection.execute("SET enable_progress_bar = false")
    return connection


def batches(relation: Any) -> Iterator[pa.RecordBatch]:
    with explaining():
        yield from map(plain, relation.to_arrow_reader(batch_rows(len(relation.columns))))


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def explaining() -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.Error as error:
        raise ValueError(str(error)) from None
