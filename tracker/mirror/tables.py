"""The one schema of MLflow's database that ktrack writes itself, and new SQLite files.

`python -m tracker.mirror.tables` writes `empty.sql` again, from the installed MLflow.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.store.engines import create_engine, set_journal
from tracker.system.files import replacing

# A test shows that on this revision, both transports write the same rows.
REVISION = "a8f7c2d654e9"
EMPTY = Path(__file__).with_name("empty.sql")
_HEADING = "-- MLflow's tables (Apache License 2.0), as `mlflow db upgrade` makes them. Generated."


def revision(engine: sa.Engine) -> str | None:
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table("alembic_version"):
            return None
        found: str | None = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    return found


def is_installed() -> bool:
    """Whether it is the installed MLflow's too: a later migration would also name it."""
    spec = find_spec("mlflow")  # which imports nothing
    assert spec
    migrations = Path(str(spec.origin)).parent.glob("store/db_migrations/versions/*.py")
    return sum(REVISION.encode() in file.read_bytes() for file in migrations) == 1


def create(file: Path, alive: Callable[[], None]) -> None:
    """It appears whole: MLflow cannot open a file that a kill has left half migrated."""
    with replacing(file) as draft:
        with closing(sqlite3.connect(draft)) as connection:
            connection.execute("PRAGMA page_size = 16384")  # large pages fill faster
            # Copying its tables spares the seconds and the 200 MB that importing MLflow takes.
            known = is_installed()
            connection.executescript(EMPTY.read_text(encoding="utf-8") if known else "VACUUM")
        if not known:
            _migrate(draft, alive)
        with create_engine(sa.URL.create("sqlite", database=str(draft))).connect() as opened:
            set_journal(opened, new=True)


def dump() -> str:
    with tempfile.TemporaryDirectory() as folder:
        _migrate(file := Path(folder, "mlflow.db"), lambda: None)
        with closing(sqlite3.connect(file)) as connection:
            lines = "\n".join([_HEADING, *connection.iterdump()]).splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _migrate(file: Path, alive: Callable[[], None]) -> None:
    """In a process of its own, since MLflow keeps a file open, and Windows then cannot move it."""
    command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", f"sqlite:///{file.name}"]
    environment = {"MLFLOW_DISABLE_TELEMETRY": "true", **os.environ}
    with subprocess.Popen(command, cwd=file.parent, env=environment) as process:
        while process.poll() is None:
            alive()
            time.sleep(0.1)
    if process.returncode:
        raise KtrackError("`mlflow db upgrade` could not create its tables")


if __name__ == "__main__":
    EMPTY.write_text(dump(), encoding="utf-8")
