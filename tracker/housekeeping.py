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
    """Send MLflow what it lacks of every sweep."""
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror

    stored = sweeps(settings)
    with Mirror(settings, enabled=bool(stored)) as mirror:
        return [mirror.ask(Actions.sync, sweep.id) for sweep in stored]


def delete(result: Result, *, mlflow: bool) -> Deleted:
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror
    from tracker.report.output import folder_of
    from tracker.store.writes import delete_sweep

    sweep = result.history.sweep
    with Mirror(result.settings, enabled=mlflow) as mirror, result.store.mirroring(sweep.id):
        if mlflow:  # first, since afterwards nothing would say which of MLflow's runs to remove
            try:
                mirror.ask(Actions.forget, sweep.uid)
            except KtrackError as error:
                advice = f"{spell('mlflow', False)} deletes it from the store alone"
                raise KtrackError(f"{error} The sweep is still stored; {advice}.") from None
        deleted = delete_sweep(result.store, sweep.id)
    shutil.rmtree(folder_of(sweep, result.settings), ignore_errors=True)
    return deleted


def upgrade(settings: Settings) -> dict[str, str | None]:
    store = Store(settings.db_url)
    before = schema.revision(store)
    schema.upgrade(store)
    return {"store": store.location, "from": before, "to": schema.revision(store)}


def ui(settings: Settings, port: int | None, ready: Callable[[str], None]) -> None:
    """Call `ready` with the link to the runs, then serve until interrupted."""
    from tracker.mirror import server
    from tracker.mirror.actions import Actions
    from tracker.mirror.process import Mirror

    with Mirror(settings) as mirror:
        for sweep in sweeps(settings):
            mirror.ask(Actions.sync, sweep.id)
        experiment = mirror.ask(Actions.prepare_ui)
    server.serve(settings, port, experiment, ready)
