"""The process that sends MLflow what it lacks. Requests and answers are lines of JSON."""

import gc
import json
import os
import queue
import sys
import threading
import time
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

from tracker import reporting
from tracker.errors import KtrackError, first_line
from tracker.mirror import connect, records
from tracker.mirror.records import PARENT, STATE, SWEEP_UID, Found
from tracker.mirror.transport import Transport
from tracker.result import Result
from tracker.settings import Settings
from tracker.specs import Row
from tracker.store import reads
from tracker.store.database import Store


class Watchdog:
    """Notices a wait on MLflow: no progress reported, and no processor time used either."""

    def __init__(self) -> None:
        self.idle = False
        self.alive()

    def alive(self) -> None:
        self.since, self.cpu = time.monotonic(), time.process_time()

    def silence(self) -> float:
        if self.idle or time.process_time() - self.cpu > 0.1:
            self.alive()
        return time.monotonic() - self.since


class Actions:
    def __init__(self, settings: Settings, watchdog: Watchdog) -> None:
        self.settings, self.alive = settings, watchdog.alive
        self.store = Store(settings.db_url)

    @cached_property
    def mlflow(self) -> Transport:
        return connect.connect(self.settings, self.alive)

    def open(self) -> Row:
        return {"experiment_id": self.mlflow.experiment_id}

    def sync(self, sweep_id: int, finish: bool = True) -> Row:
        sweep, due = self._lookup(sweep_id)
        sent = 0
        if due:
            with self.store.mirroring(sweep_id, self.alive):
                sweep, due = self._lookup(sweep_id)  # it may have been sent or deleted meanwhile
                sent = self._send(sweep, finish) if due else 0
        return {"sweep": sweep["name"], "runs_sent": sent}

    def forget(self, uid: str) -> Row:
        if parent := self._parent(uid):
            # The report has rows in it. A logged model stays, since it may be registered.
            self.mlflow.discard(parent.id, ["report.html", "charts"])
            runs = [*self.mlflow.find(PARENT, parent.id).values(), parent]
            self.mlflow.remove(run.id for run in runs if not run.deleted)
        return {}

    def prepare_ui(self) -> Row:
        opened = self.open()
        connect.client(self.settings, self.alive).save_view()
        return opened

    def log_model(self, sweep_id: int, k: int, folder: str, name: str | None) -> Row:
        self.sync(sweep_id)
        parent = self._parent(reads.sweep_state(self.store, sweep_id)[0]["uid"])
        if parent is None or parent.deleted:
            raise KtrackError("the sweep's run was deleted there; restore it first")
        under = f"model-k{k}"
        self.mlflow.upload(parent.id, Path(folder), under)
        answer = {"model_uri": f"runs:/{parent.id}/{under}"}
        if name:
            version = connect.client(self.settings, self.alive).register(name, parent.id, under)
            answer["registered_uri"] = f"models:/{name}/{version}"
        return answer

    def _lookup(self, sweep_id: int) -> tuple[Row, bool]:
        """The sweep, and whether MLflow may lack anything of it."""
        sweep, decisions = reads.sweep_state(self.store, sweep_id)
        parent = self._parent(sweep["uid"])
        current = parent and parent.finished and parent.state == records.state(sweep, decisions)
        return sweep, not (current or (parent and parent.deleted))

    def _parent(self, uid: str) -> Found | None:
        return self.mlflow.find(SWEEP_UID, uid).get(uid)

    def _send(self, sweep: Row, finish: bool) -> int:
        uid = sweep["uid"]
        # Read before the runs are, so that "finished" is never said of a list that lacks some.
        result = Result(self.settings, self.store, sweep["id"]) if finish else None
        parent = self._parent(uid)
        parent_id = (
            parent.id if parent else self.mlflow.write([records.running_parent(sweep)], {})[0]
        )
        known = self.mlflow.find(PARENT, parent_id) if parent else {}
        done = {key for key, run in known.items() if run.finished or run.deleted}
        lacking = reads.sweep_runs_of(
            self.store, sweep["id"], lambda start: records.run_key(sweep, start) not in done
        )
        self.mlflow.write([records.child(sweep, run, parent_id) for run in lacking], known)

        if result and result.history.sweep["finished_at"]:
            if not sweep["options"]["quick"]:
                self.mlflow.upload(parent_id, result.report().parent)
            record = records.finished_parent(result.analysis, reporting.description(result))
            state = records.state(sweep, len(result.history.decisions))
            # The state goes last: it says that everything else is there.
            for each in record, replace(record, metrics=[], tags={STATE: state}, dataset=None):
                self.mlflow.write([each], {uid: Found(parent_id, False, False)})
        return len(lacking)


def main(patience: float) -> None:
    gc.set_threshold(200_000)  # importing and building rows make many objects, and little garbage
    # Retries would take minutes; `ktrack sync` is the retry.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MLflow prints
    requests: queue.SimpleQueue[str] = queue.SimpleQueue()
    watchdog = Watchdog()

    def answer(reply: Row) -> None:
        print(json.dumps(reply), file=answers, flush=True)

    def listen() -> NoReturn:
        for line in sys.stdin:
            requests.put(line)
        os._exit(0)  # ktrack has gone

    def watch() -> NoReturn:
        while watchdog.silence() < patience:
            time.sleep(0.25)
        answer({"error": f"no answer for {patience:.0f} seconds"})
        os._exit(1)

    for duty in (listen, watch):
        threading.Thread(target=duty, daemon=True).start()
    actions = Actions(Settings.from_env(), watchdog)
    connect.preload(actions.settings)
    while True:
        watchdog.idle = True
        action, arguments, answered = json.loads(requests.get())
        watchdog.idle = False
        if not (answered or requests.empty()):
            continue  # it was only to get ahead, and the next request covers it
        try:
            reply = getattr(actions, action)(**arguments)
        except Exception as error:  # whatever MLflow, a driver or the network raised
            reply = {"error": _cause(error)}
        if answered:
            answer(reply)


def _cause(error: BaseException) -> str:
    """The innermost error says what happened; the outer ones say where, at length."""
    while inner := error.__cause__ or (not error.__suppress_context__ and error.__context__):
        error = inner
    return first_line(error)[:300]


if __name__ == "__main__":
    main(float(sys.argv[1]))
