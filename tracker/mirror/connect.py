"""Choosing the transport for a tracking URI, and creating MLflow's store where there is none."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.mirror import tables
from tracker.mirror.bulk import BulkTransport
from tracker.mirror.records import Transport
from tracker.settings import Settings
from tracker.store import locks
from tracker.store.engines import create_engine, file_of, parse_url, set_journal

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from tracker.mirror.client import ClientTransport


def is_database(uri: str) -> bool:
    return uri.startswith(("sqlite", "postgres"))


def is_server(uri: str) -> bool:
    return uri.startswith(("http:", "https:"))


def is_databricks(uri: str) -> bool:
    return uri.partition(":")[0] == "databricks"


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


def for_mlflow(uri: str, setting: str = "MLFLOW_TRACKING_URI") -> str:
    """The URI as MLflow needs it: a database with the driver that ktrack installs."""
    if re.match(r"https?://[^/?#]*[/?#].*@", uri):  # part of a password would be taken for the host
        raise KtrackError(f"write any / ? # or @ in {setting}'s password as %2F %3F %23 %40")
    if not is_database(uri):
        return uri
    url = parse_url(uri, setting)
    return url.render_as_string(hide_password=False) if not file_of(url) or "~" in uri else uri


def mlflow_client(settings: Settings) -> MlflowClient:
    from mlflow import MlflowClient

    registry = settings.registry_uri and for_mlflow(settings.registry_uri, "MLFLOW_REGISTRY_URI")
    return MlflowClient(for_mlflow(settings.mlflow_uri), registry)


def client(settings: Settings, alive: Callable[[], None]) -> ClientTransport:
    from tracker.mirror.client import ClientTransport

    uri, name = settings.mlflow_uri, settings.experiment
    if is_databricks(uri) and not name.startswith("/"):  # its experiments are workspace paths
        name = f"/Shared/{name}"
    # A server or a file store decides for itself where artifacts go.
    artifacts = settings.artifacts.as_uri() if is_database(uri) else None
    return ClientTransport(mlflow_client(settings), name, artifacts, alive)


def connect(
    settings: Settings, alive: Callable[[], None], note: Callable[[str], None]
) -> Transport:
    if not is_database(settings.mlflow_uri):
        return client(settings, alive)
    engine = _engine(settings)
    _create_file(engine, alive)
    if tables.revision(engine) != tables.REVISION:
        with locks.hold(engine, "create", alive):
            if tables.revision(engine) != tables.REVISION:
                slow = client(settings, alive)  # which makes any tables that are missing
                if (found := tables.revision(engine)) != tables.REVISION:
                    note(
                        f"Writing to MLflow run by run, which is slow: its database has schema "
                        f"{found}, and this ktrack writes only {tables.REVISION} in bulk."
                    )
                    return slow
    return _bulk(engine, settings, alive)


def nearby(settings: Settings) -> Transport:
    """The transport to an SQLite file, if it needs neither MLflow, the network nor much waiting."""
    engine = _engine(settings, patience=1)
    if tables.is_installed():
        _create_file(engine, lambda: None)
        if tables.revision(engine) == tables.REVISION:
            transport = _bulk(engine, settings, lambda: None)
            if transport.artifacts.startswith("file:"):
                return transport
    raise KtrackError("this takes MLflow's own process")


def _create_file(engine: sa.Engine, alive: Callable[[], None]) -> None:
    if (file := file_of(engine.url)) and not file.exists():
        with locks.hold(engine, "create", alive):
            if not file.exists():
                tables.create(file, alive)


def _bulk(engine: sa.Engine, settings: Settings, alive: Callable[[], None]) -> BulkTransport:
    transport = BulkTransport(engine, settings.experiment, settings.artifacts.as_uri(), alive)
    if file := file_of(engine.url):
        with engine.connect() as connection:
            set_journal(connection)
        if file == settings.home / "mlflow.db":
            transport.follow_move()
    return transport


def _engine(settings: Settings, patience: int = 120) -> sa.Engine:
    return create_engine(parse_url(settings.mlflow_uri, "MLFLOW_TRACKING_URI"), patience=patience)
