"""Choosing the transport for a tracking URI, and creating MLflow's store where there is none."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.mirror.bulk import TESTED_VERSIONS, BulkTransport
from tracker.mirror.records import Transport, experiment_names
from tracker.settings import Settings
from tracker.store.engines import create_engine, exclusive, file_of, parse_url
from tracker.system.files import replacing

if TYPE_CHECKING:
    from tracker.mirror.client import ClientTransport


def is_database(uri: str) -> bool:
    return uri.startswith(("sqlite", "postgres"))


def environment() -> dict[str, str]:
    """Unless the user says otherwise, MLflow calls nobody: no telemetry, no price lists."""
    return {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": "", **os.environ}


def require_apart(settings: Settings) -> None:
    """MLflow's SQLite file is put in place whole, which would wipe out a store in the same one."""
    if settings.mlflow_uri.startswith("sqlite"):
        ours = file_of(parse_url(settings.db_url, "KTRACK_DB_URL"))
        theirs = file_of(_engine(settings).url)
        if ours and theirs and ours.resolve() == theirs.resolve():
            raise KtrackError(
                f"KTRACK_DB_URL and MLFLOW_TRACKING_URI both name {ours}. Give each its own file."
            )


def client(
    settings: Settings, alive: Callable[[], None], uri: str | None = None
) -> ClientTransport:
    from tracker.mirror.client import ClientTransport

    uri = uri or settings.mlflow_uri
    if re.match(r"https?://[^/?#]*[/?#].*@", uri):  # part of a password would be taken for the host
        raise KtrackError(
            "write any / ? # or @ in MLFLOW_TRACKING_URI's password as %2F %3F %23 %40"
        )
    if not is_database(uri):  # a server decides for itself where artifacts go
        return ClientTransport(uri, settings.experiment, None, alive)
    return ClientTransport(
        database_uri(uri), settings.experiment, settings.artifacts.as_uri(), alive
    )


def database_uri(uri: str) -> str:
    """The URI with the driver that ktrack installs."""
    url = parse_url(uri, "MLFLOW_TRACKING_URI")
    return url.render_as_string(hide_password=False) if not file_of(url) or "~" in uri else uri


def preload(settings: Settings) -> None:
    """Import MLflow now if it looks like being needed, but touch nothing yet."""
    uri = settings.mlflow_uri
    with suppress(KtrackError):  # `connect` will say what is wrong with the URI
        if not is_database(uri) or _is_new_file(_engine(settings)):
            import_module("tracker.mirror.client")


def connect(settings: Settings, alive: Callable[[], None]) -> Transport:
    if not is_database(settings.mlflow_uri):
        return client(settings, alive)
    engine = _engine(settings)
    if (experiment := _experiment(engine, settings.experiment)) is None:
        with exclusive(engine, "create", alive):
            if _experiment(engine, settings.experiment) is None:
                _create(engine, settings, alive)
        experiment = _experiment(engine, settings.experiment)
    if experiment is None or not version("mlflow").startswith(TESTED_VERSIONS):
        return client(settings, alive)
    transport = BulkTransport(engine, experiment, lambda: client(settings, alive), alive)
    if engine.url.database == (settings.home / "mlflow.db").as_posix():
        transport.follow_move(settings.artifacts.as_uri())
    return transport


def _engine(settings: Settings) -> sa.Engine:
    return create_engine(parse_url(settings.mlflow_uri, "MLFLOW_TRACKING_URI"))


def _is_new_file(engine: sa.Engine) -> bool:
    return engine.name == "sqlite" and not Path(str(engine.url.database)).exists()


def _experiment(engine: sa.Engine, stem: str) -> sa.Row[Any] | None:
    """The experiment to write to, unless it has yet to be created."""
    if _is_new_file(engine):
        return None
    with engine.connect() as connection:
        if not sa.inspect(connection).has_table("experiments"):
            return None
        rows = connection.execute(sa.text("SELECT * FROM experiments")).all()
    by_name = {row.name: row for row in rows if getattr(row, "workspace", "default") == "default"}
    found = (by_name.get(name) for name in experiment_names(stem))
    return next(row for row in found if row is None or row.lifecycle_stage == "active")


def _create(engine: sa.Engine, settings: Settings, alive: Callable[[], None]) -> None:
    """MLflow's own client makes the tables and the experiment."""
    if not _is_new_file(engine):
        client(settings, alive)
        return
    # A kill halfway through MLflow's migrations leaves an SQLite file that it cannot open again,
    # so they run on a scratch file, and the store appears whole.
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder, "mlflow.db")
        sa.event.listen(sa.Engine, "connect", _configure_scratch)
        try:
            client(settings, alive, f"sqlite:///{scratch}")
        finally:
            sa.event.remove(sa.Engine, "connect", _configure_scratch)
        with (
            replacing(Path(str(engine.url.database))) as draft,
            closing(sqlite3.connect(scratch)) as source,
            closing(sqlite3.connect(draft)) as copy,
        ):
            source.backup(copy)
            copy.execute("PRAGMA journal_mode = WAL")


def _configure_scratch(connection: sqlite3.Connection, _: object) -> None:
    """It need not survive a power cut. The store inherits its pages; large ones fill faster."""
    pragmas = ("page_size = 16384", "synchronous = OFF", "journal_mode = MEMORY")
    connection.executescript("".join(f"PRAGMA {pragma};" for pragma in pragmas))
