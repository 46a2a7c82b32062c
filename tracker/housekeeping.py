"""Jobs on the store as a whole: listing, querying, syncing, deleting, upgrading, the UI."""

import shutil
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tracker.core.listing import Listed, leaderboard
from tracker.errors import KtrackError, spell
from tracker.settings import Settings
from tracker.store import reads, schema
from tracker.store.database import Store
from tracker.store.query import query

if TYPE_CHECKING:
    from tracker.mirror.actions import Synced
    from tracker.result import Result
    from tracker.store.writes import Deleted


def sweeps(settings: Settings | None = None, **filters: Any) -> list[Listed]:
    """The stored sweeps. The keywords are `ktrack list`'s options."""
    try:
        found = reads.list_sweeps(schema.open_store((settings or Settings()).db_url))
    except schema.NoStore:
        found = []
    return leaderboard(found, **filters)


def sql(settings: Settings, statement: str) -> Iterator[dict[str, object]]:
    return query(schema.open_store(settings.db_url), statement)


def sync(settings: Settings) -> list[Synced]:
    """Send MLflow what it lacks of every sweep, and remove what it still has of deleted ones."""
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror
    from tracker.store.writes import drop_tombstone

    try:
        store = schema.open_store(settings.db_url)
    except schema.NoStore:
        return []
    stored, deleted = reads.list_sweeps(store), reads.tombstones(store)
    with Mirror(settings, enabled=bool(stored or deleted)) as mirror:
        for uid in deleted:
            if mirror.ask(Actions.forget, uid):  # else it may be at another tracking URI
                drop_tombstone(store, uid)
        return [mirror.ask(Actions.sync, sweep.id) for sweep in stored]


def delete(result: Result, *, mlflow: bool) -> Deleted:
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror
    from tracker.report.output import folder_of
    from tracker.store.writes import delete_sweep

    sweep = result.history.sweep
    with Mirror(result.settings, enabled=mlflow) as mirror, result.store.mirroring(sweep.id):
        if mlflow:  # first, so that a failure changes nothing
            try:
                mirror.ask(Actions.forget, sweep.uid)
            except KtrackError as error:
                advice = f"{spell('mlflow', False)} leaves its copy to the next `ktrack sync`"
                raise KtrackError(f"{error} The sweep is still stored; {advice}.") from None
        deleted = delete_sweep(result.store, sweep.id, tombstone=not mlflow)
    shutil.rmtree(folder_of(sweep, result.settings), ignore_errors=True)
    return deleted


def upgrade(settings: Settings) -> dict[str, str | None]:
    store = Store(settings.db_url)
    before = schema.revision(store)
    schema.upgrade(store)
    return {"store": store.location, "from": before, "to": schema.revision(store)}


def ui(settings: Settings, port: int | None, ready: Callable[[str], None]) -> None:
    """Call `ready` with the link to the runs, then serve until interrupted."""
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror
    from tracker.mirror.ui import serve

    sync(settings)
    with Mirror(settings) as mirror:
        runs = mirror.ask(Actions.prepare_ui)
    serve(settings, port, runs, ready)
