"""The fast transport: the rows that MLflow's client would write, inserted in bulk.

MLflow has no call for many runs, and each single one costs several transactions.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from tracker.core.identity import digest
from tracker.mirror.records import (
    EXPERIMENT_TAGS,
    RUN_KEY,
    STATE,
    Dataset,
    Found,
    Record,
    experiment_names,
)

_RUNS_PER_TRANSACTION = 2_500

_RUN = (
    "run_uuid, name, start_time, end_time, status, artifact_uri, experiment_id, lifecycle_stage, "
    "user_id, source_type, source_name, entry_point_name, source_version"
)
_EXPERIMENT = "name, artifact_location, lifecycle_stage, creation_time, last_update_time"
_METRIC = "run_uuid, key, value, timestamp, step, is_nan"
_DATASET = (
    "dataset_uuid, experiment_id, name, digest, dataset_source_type, dataset_source, "
    "dataset_profile"
)
_PATHS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_ON_CONFLICT = {
    "runs": "(run_uuid) DO UPDATE SET status = excluded.status, end_time = excluded.end_time",
    "experiment_tags": "(key, experiment_id) DO UPDATE SET value = excluded.value",
    "tags": "(key, run_uuid) DO UPDATE SET value = excluded.value",
}


class BulkTransport:
    def __init__(self, engine: sa.Engine, name: str, home: str, alive: Callable[[], None]) -> None:
        """`home` is the URI of this user's own folder for artifacts."""
        self.engine, self.alive = engine, alive
        experiment = self._experiment(name, home)
        self.experiment_id = str(experiment.experiment_id)
        self.declared = str(experiment.artifact_location).rstrip("/")
        # Each run has its own address, so nobody needs the home of the experiment's first user.
        is_a_home = self.declared.startswith("file:") and self.declared.endswith("/artifacts")
        self.artifacts = home if is_a_home else self.declared

    def find(self, tag: str, value: str, *, everywhere: bool = False) -> list[Found]:
        query = sa.text("""
            SELECT k.value, r.run_uuid, r.status, r.lifecycle_stage, s.value
            FROM tags t
            JOIN runs r ON r.run_uuid = t.run_uuid
            JOIN tags k ON k.run_uuid = t.run_uuid AND k.key = :run_key
            LEFT JOIN tags s ON s.run_uuid = t.run_uuid AND s.key = :state
            WHERE t.key = :tag AND t.value = :value AND (:all OR r.experiment_id = :experiment)
        """)
        keys = {"run_key": RUN_KEY, "state": STATE, "experiment": int(self.experiment_id)}
        with self.engine.connect() as connection:
            rows = connection.execute(query, keys | {"tag": tag, "value": value, "all": everywhere})
            return [
                Found(key, run_id, status, stage == "deleted", state)
                for key, run_id, status, stage, state in rows
            ]

    def write(self, records: Sequence[Record], known: Mapping[str, Found]) -> list[str]:
        ids = [known[r.key].id if r.key in known else self._new_id(r) for r in records]
        runs = sorted(zip(ids, records, strict=True), key=lambda run: run[0])
        for start in range(0, len(runs), _RUNS_PER_TRANSACTION):
            with self._transaction() as connection:
                self._write(connection, runs[start : start + _RUNS_PER_TRANSACTION])
            self.alive()
        return ids

    def mark(self, run_ids: Iterable[str], killed_at: int | None) -> None:
        self._update(run_ids, status="KILLED" if killed_at else "RUNNING", end_time=killed_at)

    def tags(self, run_id: str) -> dict[str, str]:
        query = sa.text("SELECT key, value FROM tags WHERE run_uuid = :id")
        with self.engine.connect() as connection:
            return dict(connection.execute(query, {"id": run_id}).all())

    def set_tags(self, run_id: str, tags: Mapping[str, str]) -> None:
        with self._transaction() as connection:
            _insert(
                connection, "tags", "run_uuid, key, value", [(run_id, *t) for t in tags.items()]
            )

    def tag_experiment(self, tags: Mapping[str, str]) -> None:
        with self._transaction() as connection:
            _tag_experiment(connection, int(self.experiment_id), tags)

    def location(self, run_id: str) -> str:
        query = sa.text("SELECT artifact_uri FROM runs WHERE run_uuid = :id")
        with self.engine.connect() as connection:
            return str(connection.scalar(query, {"id": run_id}))

    def remove(self, run_ids: Iterable[str]) -> None:
        self._update(run_ids, lifecycle_stage="deleted", deleted_time=_now())

    def follow_move(self) -> None:
        """MLflow stores absolute paths, which a moved or copied home would leave pointing back."""
        if self.declared == self.artifacts:
            return
        with self._transaction() as connection:
            for table, column in _PATHS:
                update = f"""
                    UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                    WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'
                """
                connection.execute(sa.text(update), {"old": self.declared, "new": self.artifacts})

    def _experiment(self, stem: str, home: str) -> sa.Row[Any]:
        query = sa.text("SELECT * FROM experiments WHERE workspace = 'default'")
        with self.engine.connect() as connection:
            rows = {row.name: row for row in connection.execute(query)}
        names = experiment_names(stem)
        name = next(n for n in names if n not in rows or rows[n].lifecycle_stage == "active")
        if name in rows:
            return rows[name]
        with self._transaction() as connection:  # in which another process may have been first
            row = name, home, "active", _now(), _now()
            _insert(connection, "experiments", _EXPERIMENT, [row])
            made = next(each for each in connection.execute(query) if each.name == name)
            _tag_experiment(connection, made.experiment_id, EXPERIMENT_TAGS)
        return made

    def _update(self, run_ids: Iterable[str], **values: object) -> None:
        changes = ", ".join(f"{column} = :{column}" for column in values)
        if rows := [values | {"id": run_id} for run_id in run_ids]:
            with self._transaction() as connection:
                connection.execute(sa.text(f"UPDATE runs SET {changes} WHERE run_uuid = :id"), rows)

    def _new_id(self, record: Record) -> str:
        """Derived from the record, so that writing a run twice is harmless."""
        return digest(self.experiment_id, record.key)[:32]

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self.engine.begin() as connection:
            if self.engine.name == "sqlite":
                connection.exec_driver_sql("PRAGMA cache_size = -65536")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _write(self, connection: sa.Connection, runs: list[tuple[str, Record]]) -> None:
        rows, params, tags, metrics = [], [], [], []
        latest: dict[tuple[str, str], tuple[Any, ...]] = {}
        for run_id, run in runs:
            status = "FINISHED" if run.ended else "RUNNING"
            artifacts = f"{self.artifacts}/{run_id}/artifacts"
            constants = int(self.experiment_id), "active", "unknown", "UNKNOWN", "", "", ""
            rows.append((run_id, run.name, run.started, run.ended, status, artifacts, *constants))
            params += [(run_id, *item) for item in run.params.items()]
            tags += [(run_id, *item) for item in (run.tags | {"mlflow.runName": run.name}).items()]
            for key, value, step in run.metrics:  # steps rise, so the last one is the latest
                latest[run_id, key] = run_id, key, value, run.started, step, False
                metrics.append(latest[run_id, key])
        _insert(connection, "runs", _RUN, rows)
        _insert(connection, "params", "run_uuid, key, value", params)
        _insert(connection, "tags", "run_uuid, key, value", tags)
        _insert(connection, "metrics", _METRIC, metrics)
        _insert(connection, "latest_metrics", _METRIC, list(latest.values()))
        for run_id, run in runs:
            if run.dataset:
                self._link(connection, run_id, run.dataset)

    def _link(self, connection: sa.Connection, run_id: str, dataset: Dataset) -> None:
        experiment = int(self.experiment_id)
        _insert(connection, "datasets", _DATASET, [(uuid.uuid4().hex, experiment, *dataset)])
        query = (
            "SELECT dataset_uuid FROM datasets WHERE (experiment_id, name, digest) = (:e, :n, :d)"
        )
        stored = connection.scalar(
            sa.text(query), {"e": experiment, "n": dataset.name, "d": dataset.digest}
        )
        columns = "input_uuid, source_type, source_id, destination_type, destination_id"
        _insert(
            connection, "inputs", columns, [(uuid.uuid4().hex, "DATASET", stored, "RUN", run_id)]
        )


def _now() -> int:
    return int(time.time() * 1000)


def _tag_experiment(connection: sa.Connection, experiment: int, tags: Mapping[str, str]) -> None:
    rows = [(experiment, *item) for item in tags.items()]
    _insert(connection, "experiment_tags", "experiment_id, key, value", rows)


def _insert(
    connection: sa.Connection, table: str, columns: str, rows: Sequence[tuple[Any, ...]]
) -> None:
    if rows:
        marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(rows[0]))
        conflict = _ON_CONFLICT.get(table, "DO NOTHING")
        statement = f"INSERT INTO {table} ({columns}) VALUES ({marks}) ON CONFLICT {conflict}"
        connection.exec_driver_sql(statement, rows)
