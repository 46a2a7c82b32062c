"""The fast transport: the rows that MLflow's client would write, inserted in bulk.

MLflow has no call for many runs, and each single one costs several transactions.
"""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import sqlalchemy as sa

from tracker.core.identity import digest
from tracker.mirror.records import RUN_KEY, STATE, Dataset, Found, Record, Transport

# The versions on which a test has shown that both transports write the same rows.
TESTED_VERSIONS = ("3.19.",)
_RUNS_PER_TRANSACTION = 2_500

_RUN = (
    "run_uuid, name, start_time, end_time, status, artifact_uri, experiment_id, lifecycle_stage, "
    "user_id, source_type, source_name, entry_point_name, source_version"
)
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
    "tags": "(key, run_uuid) DO UPDATE SET value = excluded.value",
}


class BulkTransport:
    def __init__(
        self,
        engine: sa.Engine,
        experiment: sa.Row[Any],
        client: Callable[[], Transport],
        alive: Callable[[], None],
    ) -> None:
        self.engine, self.client, self.alive = engine, client, alive
        self.experiment_id = str(experiment.experiment_id)
        self.artifacts = str(experiment.artifact_location).rstrip("/")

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
                Found(key, run_id, status == "FINISHED", stage == "deleted", state)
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

    def upload(self, run_id: str, folder: Path, under: str | None = None) -> None:
        query = sa.text("SELECT artifact_uri FROM runs WHERE run_uuid = :id")
        with self.engine.connect() as connection:
            location = urlsplit(str(connection.scalar(query, {"id": run_id})))
        if location.scheme == "file":
            shutil.copytree(
                folder, Path(url2pathname(location.path), under or ""), dirs_exist_ok=True
            )
        else:
            self.client().upload(run_id, folder, under)

    def discard(self, run_id: str, names: Iterable[str]) -> None:
        self.client().discard(run_id, names)

    def remove(self, run_ids: Iterable[str]) -> None:
        update = (
            "UPDATE runs SET lifecycle_stage = 'deleted', deleted_time = :now WHERE run_uuid = :id"
        )
        if rows := [{"id": run_id, "now": int(time.time() * 1000)} for run_id in run_ids]:
            with self._transaction() as connection:
                connection.execute(sa.text(update), rows)

    def follow_move(self, artifacts: str) -> None:
        """MLflow stores absolute paths, which a moved or copied home would leave pointing back."""
        old = self.artifacts
        if old == artifacts or not (old.startswith("file:") and old.endswith("/artifacts")):
            return
        with self._transaction() as connection:
            for table, column in _PATHS:
                update = f"""
                    UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1)
                    WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'
                """
                connection.execute(sa.text(update), {"old": old, "new": artifacts})
        self.artifacts = artifacts

    def _new_id(self, record: Record) -> str:
        """Derived from the record, so that writing a run twice is harmless. Beginning with the time
        puts new rows at the end of MLflow's indexes, however many runs those hold."""
        return f"{record.started:012x}{digest(self.experiment_id, record.key)[:20]}"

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


def _insert(
    connection: sa.Connection, table: str, columns: str, rows: Sequence[tuple[Any, ...]]
) -> None:
    if rows:
        marks = ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * len(rows[0]))
        conflict = _ON_CONFLICT.get(table, "DO NOTHING")
        statement = f"INSERT INTO {table} ({columns}) VALUES ({marks}) ON CONFLICT {conflict}"
        connection.exec_driver_sql(statement, rows)
