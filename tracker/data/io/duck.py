"""DuckDB, kept from fetching extensions and from touching any file but the one it is given."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from tracker.data.io.source import batch_rows, plain


def connect(path: Path | None = None) -> Any:
    import duckdb

    offline = {"autoinstall_known_extensions": False, "enable_external_access": bool(path)}
    connection = duckdb.connect(config=dict(offline))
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
