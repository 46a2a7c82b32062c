"""What MLflow's process does. It asks MLflow what it has, so the store keeps no mirror state."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tracker.core.sweep import Sweep
from tracker.errors import KtrackError
from tracker.mirror import connect, records
from tracker.mirror.records import PARENT, STATE, SWEEP_UID, Found, Transport
from tracker.report import output
from tracker.selection.analysis import analyse
from tracker.settings import Settings
from tracker.store import reads
from tracker.store.database import Store


class Synced(NamedTuple):
    sweep: str
    runs_sent: int


class Actions:
    def __init__(self, settings: Settings, alive: Callable[[], None]) -> None:
        self.settings, self.alive = settings, alive

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.db_url)

    @cached_property
    def mlflow(self) -> Transport:
        return connect.connect(self.settings, self.alive)

    def open(self) -> str:
        return self.mlflow.experiment_id

    def sync(self, sweep_id: int, finish: bool = True) -> Synced:
        sweep, due = self._lookup(sweep_id)
        if not due:
            return Synced(sweep.name, 0)
        with self.store.mirroring(sweep_id, self.alive):
            sweep, due = self._lookup(sweep_id)  # it may have been sent or deleted meanwhile
            return Synced(sweep.name, self._send(sweep, finish) if due else 0)

    def forget(self, uid: str) -> None:
        """In every experiment, since the one in the settings may have changed."""
        for parent in self.mlflow.find(SWEEP_UID, uid, everywhere=True):
            # The report has rows in it. A logged model stays, since it may be registered.
            self.mlflow.discard(parent.id, ["report.html", "charts"])
            runs = [*self.mlflow.find(PARENT, parent.id, everywhere=True), parent]
            self.mlflow.remove(run.id for run in runs if not run.deleted)

    def prepare_ui(self) -> str:
        experiment = self.open()
        connect.client(self.settings, self.alive).save_view()
        return experiment

    def log_model(self, sweep_id: int, k: int, folder: Path, name: str | None) -> dict[str, str]:
        self.sync(sweep_id)
        parent = self._parent(reads.sweep_state(self.store, sweep_id)[0])
        if parent is None or parent.deleted:
            raise KtrackError("the sweep's run was deleted there; restore it first")
        under = f"model-k{k}"
        self.mlflow.upload(parent.id, folder, under)
        uris = {"model_uri": f"runs:/{parent.id}/{under}"}
        if name:
            version = connect.client(self.settings, self.alive).register(name, parent.id, under)
            uris["registered_uri"] = f"models:/{name}/{version}"
        return uris

    def _lookup(self, sweep_id: int) -> tuple[Sweep, bool]:
        """The sweep, and whether MLflow may lack anything of it."""
        sweep, decisions = reads.sweep_state(self.store, sweep_id)
        parent = self._parent(sweep)
        current = parent and parent.finished and parent.state == sweep.state(decisions)
        return sweep, not (current or (parent and parent.deleted))

    def _parent(self, sweep: Sweep) -> Found | None:
        return self._known(SWEEP_UID, sweep.uid).get(sweep.uid)

    def _known(self, tag: str, value: str) -> dict[str, Found]:
        """By run key. A kill between a request and its answer can leave a second, empty copy."""
        found = sorted(
            self.mlflow.find(tag, value), key=lambda r: (not r.deleted, r.finished, r.id)
        )
        known = {run.key: run for run in found}
        self.mlflow.remove(run.id for run in found if not (run.deleted or run is known[run.key]))
        return known

    def _send(self, sweep: Sweep, finish: bool) -> int:
        # `sweep` was read before the runs are, so a list that lacks some is never "finished".
        parent, write = self._parent(sweep), self.mlflow.write
        parent_id = parent.id if parent else write([records.running_parent(sweep)], {})[0]
        known = self._known(PARENT, parent_id) if parent else {}
        done = {key for key, run in known.items() if run.finished or run.deleted}
        lacking = reads.runs_of(self.store, sweep.id, lambda s: records.key(sweep, s) not in done)
        write([records.child(sweep, run, parent_id) for run in lacking], known)

        if finish and sweep.finished_at:
            analysis = analyse(reads.history(self.store, sweep.id))
            if output.is_wanted(sweep, self.settings):
                self.mlflow.upload(parent_id, output.kept(analysis, self.settings).parent)
            record = records.finished_parent(analysis, output.description(analysis))
            state = analysis.sweep.state(len(analysis.history.decisions))
            # The state goes last: it says that everything else is there.
            for each in record, replace(record, metrics=[], tags={STATE: state}, dataset=None):
                write([each], {sweep.uid: Found(sweep.uid, parent_id, False, False)})
        return len(lacking)
