"""Connecting to the store, its transactions and its locks."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import sqlalchemy as sa

from tracker.errors import KtrackError, first_line
from tracker.store import locks
from tracker.store.engines import create_engine, file_of, is_read_only, parse_url

_WRITE_LOCK = zlib.crc32(b"ktrack")


class Store:
    def __init__(self, url: str) -> None:
        self.url = parse_url(url, "KTRACK_DB_URL")
        self.engine, self.file = create_engine(self.url), file_of(self.url)
        self.location = str(self.file or self.url.set(query={}))  # which hides the password

    @property
    def is_read_only(self) -> bool:
        return is_read_only(self.file)

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        with self._explaining(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view of the store."""
        with self.connection() as connection:
            snapshot = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            connection.exec_driver_sql("BEGIN" if self.file else snapshot)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, while no other ktrack writes: what it finds missing stays missing."""
        with self.connection() as connection:
            lock = f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else lock)
            yield connection
            connection.commit()

    @contextmanager
    def lock(
        self, name: str, waiting: Callable[[], None] = lambda: None, *, shared: bool = False
    ) -> Iterator[None]:
        with ExitStack() as stack:
            with self._explaining():
                stack.enter_context(locks.hold(self.engine, name, waiting, shared=shared))
            yield

    def running(self, sweep_id: int) -> AbstractContextManager[None]:
        """Held by every process that works on the sweep."""
        return self.lock(f"run-{sweep_id}", shared=True)

    def is_running(self, sweep_id: int) -> bool:
        with self._explaining():
            return locks.is_held(self.engine, f"run-{sweep_id}")

    def mirroring(
        self, sweep_id: int, waiting: Callable[[], None] = lambda: None
    ) -> AbstractContextManager[None]:
        """While this is held, nobody else changes MLflow's copy of the sweep."""
        return self.lock(f"sync/{sweep_id}", waiting)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            cause = first_line(error.orig or error)
            raise KtrackError(f"Cannot use the store at {self.location}: {cause}") from None
