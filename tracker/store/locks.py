"""Locks among all users of a database, which end with their process if that is killed.

Each is an open transaction. PostgreSQL's session locks would not do: a pooler in transaction mode
hands the session to the next client. On SQLite the transaction is on an empty file of its own.
"""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from tracker.store.engines import create_engine, file_of


@contextmanager
def hold(
    engine: sa.Engine, name: str, waiting: Callable[[], None], *, shared: bool = False
) -> Iterator[None]:
    with _connection(engine, name) as connection:
        while not _take(connection, name, shared):
            connection.rollback()  # which gives a pooler its connection back
            waiting()
            time.sleep(0.1)
        yield


def is_held(engine: sa.Engine, name: str) -> bool:
    with _connection(engine, name) as connection:
        return not _take(connection, name, shared=False)


@contextmanager
def _connection(engine: sa.Engine, name: str) -> Iterator[sa.Connection]:
    if file := file_of(engine.url):
        # SQLite has one writer at a time anyway, so "sync/1" and "sync/2" are one lock.
        path = file.parent / f"{file.stem}-locks" / name.partition("/")[0]
        path.parent.mkdir(parents=True, exist_ok=True)
        engine = create_engine(engine.url.set(database=str(path)))
    connection = engine.connect()
    try:
        yield connection
    finally:
        with suppress(sa.exc.DBAPIError):  # a lost connection has let go already
            connection.close()


def _take(connection: sa.Connection, name: str, shared: bool) -> bool:
    run = connection.exec_driver_sql
    if connection.dialect.name == "postgresql":
        run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")  # so that it holds up no vacuum
        run("SET LOCAL idle_in_transaction_session_timeout = 0")
        key = zlib.crc32(f"ktrack/{name}".encode())
        return bool(run(f"SELECT pg_try_advisory_xact_lock{'_shared' * shared}({key})").scalar())
    try:
        run("PRAGMA busy_timeout = 0")
        run("BEGIN" if shared else "BEGIN EXCLUSIVE")
        run("SELECT count(*) FROM sqlite_master").scalar()
    except sa.exc.OperationalError as error:
        if getattr(error.orig, "sqlite_errorname", None) != "SQLITE_BUSY":
            raise
        return False
    return True
