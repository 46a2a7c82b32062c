"""SQLAlchemy engines that fail fast and keep passwords to themselves, and locks on them."""

import logging
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa

from tracker.errors import KtrackError

# psycopg logs the errors that it then raises, and Python would print both.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


def parse_url(text: str, setting: str) -> sa.URL:
    # No message repeats the URL: when it is malformed, nobody can tell where its password is.
    malformed = KtrackError(
        f"{setting} must look like postgresql://user@host/database or sqlite:///file, "
        "with any @ or / in a password written as %40 or %2F."
    )
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise malformed from None
    backend = url.drivername.partition("+")[0]
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    if backend in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql+psycopg")
    raise malformed


def create_engine(url: sa.URL) -> sa.Engine:
    """Without a pool, so that no idle connection goes stale or outlives its use."""
    if url.drivername != "sqlite":
        limits = {"connect_timeout": 4, "tcp_user_timeout": 20_000, "keepalives_idle": 10}
        options = {name: value for name, value in limits.items() if name not in url.query}
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
    engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"timeout": 120})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None  # callers say BEGIN, so that DDL is transactional too
        connection.execute("PRAGMA foreign_keys = ON")

    return engine


@contextmanager
def exclusive(engine: sa.Engine, name: str, waiting: Callable[[], None]) -> Iterator[None]:
    """A lock among all users of a database, which ends with its process if that is killed."""
    if engine.name == "sqlite":
        from filelock import FileLock, Timeout

        lock = FileLock(f"{engine.url.database}.{name.partition('/')[0]}.lock")
        while not lock.is_locked:
            waiting()
            with suppress(Timeout):
                lock.acquire(timeout=0.5)
        try:
            yield
        finally:
            lock.release()
        return
    attempt = sa.select(sa.func.pg_try_advisory_lock(zlib.crc32(f"ktrack/{name}".encode())))
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        while not connection.scalar(attempt):
            waiting()
            time.sleep(0.1)
        yield
