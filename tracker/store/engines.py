"""SQLAlchemy engines that fail fast and keep passwords to themselves."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.system.files import user_path

# psycopg logs the errors that it then raises, and Python would print both.
logging.getLogger("psycopg").addHandler(logging.NullHandler())

# How the names of file systems begin whose files other machines may have open.
_NETWORK = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "davfs", "fuse."),
    *("ceph", "gluster", "lustre", "gpfs", "beegfs", "9p", "virtiofs", "vboxsf"),
)
# Behind a pooler, the next transaction may be in a session that lacks the prepared statement.
UNPREPARED = {"prepare_threshold": None}


def parse_url(text: str, setting: str) -> sa.URL:
    # No message repeats the URL: when it is malformed, nobody can tell where its password is.
    malformed = KtrackError(
        f"{setting} must look like postgresql://user@host/database or sqlite:///file, "
        "with any @ or / in a password written as %40 or %2F."
    )
    try:
        url = sa.make_url(text)
    except sa.exc.ArgumentError, ValueError:
        raise malformed from None
    backend = url.drivername.partition("+")[0]
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite", database=str(user_path(str(url.database))))
    if backend in ("postgres", "postgresql") and "@" not in f"{url.host}{url.database}":
        return url.set(drivername="postgresql+psycopg")
    raise malformed


def file_of(url: sa.URL) -> Path | None:
    """Where an SQLite database is; None for PostgreSQL."""
    return Path(str(url.database)) if url.drivername == "sqlite" else None


def is_read_only(file: Path | None) -> bool:
    """SQLite needs to write beside its file, too."""
    places = (file, file.parent) if file and file.exists() else ()
    return not all(os.access(place, os.W_OK) for place in places)


def create_engine(url: sa.URL, *, in_memory: bool = False, patience: int = 120) -> sa.Engine:
    """Without a pool, so that no idle connection goes stale or outlives its use.

    `in_memory` works on a copy of an SQLite file; `patience` is its seconds of waiting for a lock.
    """
    options: dict[str, Any] = {
        "poolclass": sa.StaticPool if in_memory else sa.NullPool,
        "json_serializer": lambda value: msgspec.json.encode(value).decode(),
    }
    if (file := file_of(url)) is None:
        limits = {"connect_timeout": 4, "tcp_user_timeout": 20_000, "keepalives_idle": 10}
        unset = {name: value for name, value in limits.items() if name not in url.query}
        return sa.create_engine(url, connect_args=unset | UNPREPARED, **options)

    def connect() -> sqlite3.Connection:
        uri = file.resolve().as_uri()
        if is_read_only(file):  # even reading would create the log's files, if they are not there
            uri += "?mode=ro" if Path(f"{file}-wal").exists() else "?immutable=1"
        connection = sqlite3.connect(uri, uri=True, timeout=patience)
        if in_memory:
            with closing(connection) as original:
                original.backup(connection := sqlite3.connect(":memory:", check_same_thread=False))
        # Callers say BEGIN, so that DDL is transactional too.
        connection.isolation_level = None
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    return sa.create_engine(url, creator=connect, **options)


def set_journal(connection: sa.Connection, *, new: bool = False) -> None:
    """A new SQLite file gets the write-ahead log, so that readers hold up no writer. The log needs
    memory that all users share, so a file on a network drive does without, also if moved there."""
    file = file_of(connection.engine.url)
    if file and not is_read_only(file):
        if _is_on_network(file.resolve()):
            connection.exec_driver_sql("PRAGMA journal_mode = DELETE")
        elif new:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")


def _is_on_network(file: Path) -> bool:
    import psutil

    kinds = {Path(each.mountpoint): each.fstype for each in psutil.disk_partitions(all=True)}
    kind = next((kinds[folder] for folder in file.parents if folder in kinds), "")
    # Windows resolves a mapped drive to its share.
    return file.drive.startswith("\\\\") or kind.startswith(_NETWORK)
