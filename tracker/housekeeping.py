"""Jobs on the store as a whole: listing, querying, syncing, deleting, upgrading, the UI."""

import shutil
from collections.abc import Callable
from typing import TYPE_CHECKING

from tracker.errors import KtrackError
from tracker.mirroring import PATIENT, Mirror
from tracker.progress import Progress
from tracker.settings import Settings
from tracker.specs import Row
from tracker.store import reads, schema, writes
from tracker.store.database import Store
from tracker.store.query import query

if TYPE_CHECKING:
    from tracker.result import Result


def sweeps() -> list[Row]:
    try:
        return reads.list_sweeps(schema.open_store(Settings.from_env().db_url))
    except schema.NoStore:
        return []


def sql(statement: str) -> list[Row]:
    return query(schema.open_store(Settings.from_env().db_url), statement)


def sync() -> list[Row]:
    """Send MLflow what it lacks of every sweep."""
    with _mirror(enabled=bool(sweeps())) as mirror:
        return _sync_all(mirror)


def delete(result: "Result", *, mlflow: bool) -> int:
    """Delete a sweep, and return how many runs went with it."""
    from tracker.reporting import folder_of

    with _mirror(enabled=mlflow) as mirror, result.store.mirroring(result.id):
        if mlflow:  # first, since afterwards nothing would say which of MLflow's runs to remove
            try:
                mirror.ask("forget", uid=result.history.sweep["uid"])
            except KtrackError as error:
                advice = "The sweep is still stored; --no-mlflow deletes it from the store alone."
                raise KtrackError(f"{error} {advice}") from None
        deleted = writes.delete_sweep(result.store, result.id)
    shutil.rmtree(folder_of(result), ignore_errors=True)
    return deleted


def upgrade() -> Row:
    store = Store(Settings.from_env().db_url)
    before = schema.revision(store)
    schema.upgrade(store)
    return {"store": store.location, "from": before, "to": schema.revision(store)}


def ui(port: int | None, ready: Callable[[str], None]) -> None:
    """Call `ready` with the link to the runs, then serve until interrupted."""
    from tracker.mirror import connect, server

    settings = Settings.from_env()
    with _mirror(enabled=True) as mirror:
        _sync_all(mirror)
        experiment = mirror.ask("prepare_ui")["experiment_id"]
    if not connect.is_database(settings.mlflow_uri):  # a server is running already
        scheme, _, rest = settings.mlflow_uri.partition("://")
        ready(server.runs_link(f"{scheme}://{rest.rpartition('@')[2]}", experiment))
        return
    with server.serving(settings, port) as (address, process):
        ready(server.runs_link(address, experiment))
        process.wait()


def _mirror(*, enabled: bool) -> Mirror:
    return Mirror(Settings.from_env(), Progress(shown=True), enabled=enabled, patience=PATIENT)


def _sync_all(mirror: Mirror) -> list[Row]:
    return [mirror.ask("sync", sweep_id=sweep["id"]) for sweep in sweeps()]
