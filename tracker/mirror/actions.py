"""What MLflow's process does. It asks MLflow what it has, so the store keeps no record of that."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tracker.core.sweep import Analysis, Sweep
from tracker.errors import KtrackError
from tracker.mirror import connect, description, records, registry, ui
from tracker.mirror.artifacts import Artifacts, OutOfReach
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
        self.notes: list[str] = []  # for the user

    @cached_property
    def store(self) -> Store:
        return Store(self.settings.db_url)

    @cached_property
    def mlflow(self) -> Transport:
        return connect.connect(self.settings, self.alive, self.notes.append)

    def open(self) -> str:
        return self.mlflow.experiment_id

    def sync(self, sweep_id: int, finish: bool = True) -> Synced:
        sweep, due = self._lookup(sweep_id)
        if not due:
            return Synced(sweep.name, 0)
        with self.store.mirroring(sweep_id, self.alive):
            sweep, due = self._lookup(sweep_id)  # it may have been sent or deleted meanwhile
            return Synced(sweep.name, self._send(sweep, finish) if due else 0)

    def stop(self, sweep_id: int) -> None:
        """Say that the sweep was stopped, and send nothing more: somebody is waiting."""
        with self.store.mirroring(sweep_id, self.alive):
            sweep, _ = reads.sweep_state(self.store, sweep_id)
            if (parent := self._parent(sweep)) and not parent.deleted:
                self._mark(sweep, [parent, *self.mlflow.find(PARENT, parent.id)])

    def forget(self, uid: str) -> bool:
        """Whether there was a copy. In any experiment, since the settings may have changed."""
        parents = self.mlflow.find(SWEEP_UID, uid, everywhere=True)
        for parent in parents:
            try:
                artifacts = self._artifacts(parent.id)
                artifacts.erase(["report.html", "charts"])  # which have rows in them
                has_model = any(
                    name.startswith(registry.MODEL_PREFIX) for name in artifacts.names()
                )
            except OutOfReach as error:
                self.notes.append(f"A deleted sweep's report stays in MLflow: {error}.")
                has_model = bool(registry.versions(connect.mlflow_client(self.settings), parent.id))
            runs = self.mlflow.find(PARENT, parent.id, everywhere=True)
            # `mlflow gc` erases the files of deleted runs, and any registry may point to these.
            if has_model and not parent.deleted:
                self.mlflow.set_tags(parent.id, {"ktrack.deleted": "true"})
                self.notes.append(f"MLflow's run {parent.id} stays, since it holds a model.")
            else:
                runs.append(parent)
            self.mlflow.remove(run.id for run in runs if not run.deleted)
        return bool(parents)

    def prepare_ui(self) -> str:
        """The link to the runs, which lacks its host if a server has yet to be started."""
        experiment = self.open()
        self.mlflow.tag_experiment(ui.VIEW_TAGS)
        return ui.link(self.settings.mlflow_uri, experiment)

    def log_model(
        self, sweep_id: int, folder: Path, about: Mapping[str, Any], name: str | None
    ) -> dict[str, str]:
        self.sync(sweep_id)
        with self.store.mirroring(sweep_id, self.alive):  # so that no `delete` overlooks it
            parent = self._parent(reads.sweep_state(self.store, sweep_id)[0])
            if parent is None or parent.deleted:
                raise KtrackError("the sweep's run was deleted there; restore it first")
            return registry.publish(self._artifacts(parent.id), parent.id, folder, about, name)

    def _artifacts(self, run_id: str) -> Artifacts:
        return Artifacts(self.mlflow.location(run_id), self.settings)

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
        write, finish = self.mlflow.write, finish and sweep.finished_at is not None
        if parent := self._parent(sweep):
            known = self._known(PARENT, parent.id)
        else:
            (new,), known = write([records.running_parent(sweep)], {}), {}
            parent = Found(sweep.uid, new, "RUNNING", False)
        if not finish:
            self._mark(sweep, [parent])
        done = {key for key, run in known.items() if run.finished or run.deleted}
        lacking = reads.runs_of(self.store, sweep.id, lambda s: records.key(sweep, s) not in done)
        write([records.child(sweep, run, parent.id) for run in lacking], known)
        if finish:
            self._finish(analyse(reads.history(self.store, sweep.id)), parent)
        return len(lacking)

    def _mark(self, sweep: Sweep, runs: list[Found]) -> None:
        """Unfinished runs are RUNNING while some process works on the sweep, and else KILLED."""
        status = "RUNNING" if self.store.is_running(sweep.id) else "KILLED"
        if ids := [r.id for r in runs if not (r.finished or r.deleted or r.status == status)]:
            stored = reads.runs_of(self.store, sweep.id, lambda _: status == "KILLED")
            last = max(filter(None, [sweep.created_at, *(run.created_at for run in stored)]))
            self.mlflow.mark(ids, records.milliseconds(last) if status == "KILLED" else None)

    def _finish(self, analysis: Analysis, parent: Found) -> None:
        sweep, is_whole = analysis.sweep, True
        if output.is_wanted(sweep, self.settings):
            try:
                self._artifacts(parent.id).add(output.kept(analysis, self.settings).parent)
            except OutOfReach as error:
                self.notes.append(f"MLflow lacks the current report of '{sweep.name}': {error}.")
                is_whole = False
        record = records.finished_parent(analysis)
        described = description.tags(analysis, self.mlflow.tags(parent.id))
        self.mlflow.write([replace(record, tags=record.tags | described)], {sweep.uid: parent})
        if is_whole:  # the state goes last: it says that everything else is there
            self.mlflow.set_tags(parent.id, {STATE: sweep.state(len(analysis.history.decisions))})
