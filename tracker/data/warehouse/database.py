"""What ktrack needs of a user's database, whichever kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from tracker.data.io.duck import quoted
from tracker.errors import KtrackError, first_line


class Database(ABC):
    dialect: str  # as sqlglot names it
    path: Path | None = None
    label: str  # its URL, without a password
    TABLES = (
        "SELECT table_name FROM information_schema.tables WHERE table_schema = current_schema()"
    )

    @abstractmethod
    def read(self, sql: str) -> Iterator[pa.RecordBatch]:
        """On a connection that can change nothing."""

    @abstractmethod
    def write(self, table: str, rows: pa.RecordBatchReader, replace: bool) -> None:
        """Create the table in one transaction. `table` is quoted."""

    @abstractmethod
    def errors(self) -> type[Exception]:
        """What its driver raises."""

    def tables(self) -> list[str]:
        with self.explaining():
            return sorted(name for batch in self.read(self.TABLES) for name in batch[0].to_pylist())

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except self.errors() as error:
            raise KtrackError(f"{self.label}: {first_line(error)}") from None


def table_name(given: str) -> str:
    """`schema.table`, quoted."""
    return ".".join(map(quoted, given.split(".")))


def creation(table: str, columns: dict[str, str], replace: bool) -> list[str]:
    listed = ", ".join(f"{quoted(name)} {kind}" for name, kind in columns.items())
    return [f"DROP TABLE IF EXISTS {table}"] * replace + [f"CREATE TABLE {table} ({listed})"]
