"""The mirror, read back through MLflow's own client."""

import json
import os
import shutil
import signal
import sqlite3
from pathlib import Path

import pandas as pd
import pytest
from helpers import (
    EXAMPLE,
    ROOT,
    assert_each_run_once_in_both,
    blobs,
    count,
    execute,
    kill,
    ktrack,
    mirrored,
    mlflow_client,
    start,
    sweep,
)
from servers import PASSWORD, wait_for

import tracker
from tracker import housekeeping
from tracker.mirror import connect, tables
from tracker.mirror.actions import Actions
from tracker.mirror.bulk import BulkTransport
from tracker.settings import Settings

NOTE = "mlflow.note.content"


def test_a_sweep_is_a_parent_with_a_child_per_run(transport):
    result = sweep(blobs(), quick=False, mlflow=True)
    assert result.mirrored
    assert_each_run_once_in_both(24)
    client, ((parent,), children) = mlflow_client(), mirrored()
    assert len({run.info.run_id[:8] for run in children}) == 24
    assert all(run.info.run_name.endswith(result.sweep) for run in children)
    run_id = parent.info.run_id
    curve = sorted((m.step, m.value) for m in client.get_metric_history(run_id, "inertia_by_k"))
    assert curve == list(zip(result.k_curve.k, result.k_curve.inertia, strict=True))
    assert {"gap_by_k", "stability_by_k", "bic_by_k"} <= parent.data.metrics.keys()
    assert (parent.data.tags["verdict.k"], parent.data.metrics["k"]) == ("3", 3)
    assert result.verdict.headline in parent.data.tags["mlflow.note.content"]
    assert client.get_run(run_id).inputs.dataset_inputs[0].dataset.name == "table"
    assert "charts/inertia.svg" in {file.path for file in client.list_artifacts(run_id, "charts")}

    result.choose(2, "Only two teams", "A,B")
    tags = client.get_run(run_id).data.tags
    assert (tags["chosen.k"], json.loads(tags["chosen.names"])) == ("2", {"1": "A", "2": "B"})
    assert (
        "Only two teams" in Path(client.download_artifacts(run_id, "report.html", ".")).read_text()
    )
    assert len(client.get_metric_history(run_id, "inertia_by_k")) == 5


def test_sync_catches_up_once_and_delete_removes_the_copy(transport):
    narrow, _ = sweep(blobs(), quick=False), sweep(blobs(), k="1-6")
    assert [row.runs_sent for row in housekeeping.sync(Settings())] == [24, 24]
    assert [row.runs_sent for row in housekeeping.sync(Settings())] == [0, 0]
    assert_each_run_once_in_both(48)
    (run_id,) = [run.info.run_id for run in mirrored()[0] if run.info.run_name == narrow.sweep]
    assert mlflow_client().list_artifacts(run_id)
    housekeeping.delete(narrow, mlflow=True)
    assert not mlflow_client().list_artifacts(run_id)
    assert_each_run_once_in_both(24)


def test_a_copied_home_keeps_to_its_own_artifacts(home, local_mlflow, tmp_path, monkeypatch):
    sweep(blobs(), k="2-3", quick=False, mlflow=True)
    copy = shutil.copytree(home, tmp_path / "copy")
    monkeypatch.setenv("KTRACK_HOME", str(copy))
    housekeeping.delete(tracker.load(), mlflow=True)
    assert [len(list(each.glob("artifacts/**/report.html"))) for each in (home, copy)] == [1, 0]


@pytest.mark.parametrize("password", [f"{PASSWORD}/x", f"a@{PASSWORD}#", f"1?{PASSWORD}"])
def test_a_password_that_breaks_the_uri_is_not_printed(password, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://localhost:{password}@127.0.0.1:1")
    assert not sweep(blobs(), k="2", mlflow=True).mirrored
    said = capsys.readouterr().err
    assert ("%2F" in said, PASSWORD in said) == (True, False)


def test_a_deleted_experiment_is_replaced(transport):
    sweep(blobs(), k="2", mlflow=True)
    client, name = mlflow_client(), Settings().experiment
    client.delete_experiment(client.get_experiment_by_name(name).experiment_id)
    assert sweep(blobs(), k="2", mlflow=True).mirrored
    assert len(mirrored(f"{name}-2")[1]) == 4


def test_a_changed_tracking_uri_gets_everything(local_mlflow, postgres, monkeypatch):
    sweep(blobs(), mlflow=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", postgres.new_database())
    housekeeping.sync(Settings())
    assert_each_run_once_in_both(20)


def test_both_transports_write_the_same_rows(home, local_mlflow, empty_mlflow_store, tmp_path):
    if not tables.is_installed():
        pytest.skip("the bulk transport is off on this MLflow")
    result = sweep(blobs(), quick=False)
    result.choose(2, "Because", mlflow=False)
    other = tmp_path / "other.db"
    other.write_bytes(empty_mlflow_store.read_bytes())
    settings = Settings()
    bulk, api = Actions(settings, lambda: None), Actions(settings, lambda: None)
    api.mlflow = connect.client(Settings(mlflow_uri=f"sqlite:///{other}"), lambda: None)
    assert isinstance(bulk.mlflow, BulkTransport)
    bulk.sync(result.id)
    api.sync(result.id)

    def dump(path):
        """Every row of every table, with random ids replaced by what they stand for."""
        with sqlite3.connect(path) as db:
            ids = dict(db.execute("SELECT run_uuid, name FROM runs"))
            ids |= db.execute("SELECT dataset_uuid, 'dataset' FROM datasets")
            ids |= db.execute("SELECT input_uuid, 'input' FROM inputs")
            names = [
                name
                for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            tables = {name: pd.read_sql(f"SELECT * FROM {name}", db) for name in names}
        tables["experiments"] = tables["experiments"].filter(regex="^(?!.*_time$)")
        rows = {name: table.astype(str).replace(ids, regex=True) for name, table in tables.items()}
        return {name: sorted(map(str, table.to_numpy().tolist())) for name, table in rows.items()}

    ours, theirs = dump(home / "mlflow.db"), dump(other)
    assert len(ours["runs"]) == 25
    for table in theirs:
        assert ours[table] == theirs[table], table


def test_delete_finds_the_copy_in_another_experiment(transport, monkeypatch):
    result = sweep(blobs(), k="2", quick=False, mlflow=True)
    ((parent,), _), before = mirrored(), Settings().experiment
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", f"{before}-renamed")
    housekeeping.delete(tracker.load(result.id), mlflow=True)
    assert mirrored(before) == ([], [])
    assert not mlflow_client().list_artifacts(parent.info.run_id)


def test_a_description_that_was_edited_survives(transport):
    result, client = sweep(blobs(), k="2-3", seeds=1, mlflow=True), mlflow_client()
    run_id = mirrored()[0][0].info.run_id

    def shown():
        return client.get_run(run_id).data.tags[NOTE]

    client.set_tag(run_id, NOTE, f"Ask Ann.\n\n{shown()}\n\nSeen in May.")
    result.choose(2, "Two teams")
    assert shown().startswith("Ask Ann.\n\n**k = 2")
    assert shown().endswith("\n\nSeen in May.")
    client.set_tag(run_id, NOTE, edited := shown().replace("Two teams", "Two shops"))
    result.choose(3, "Three teams")
    assert (shown(), client.get_run(run_id).data.tags["chosen.k"]) == (edited, "3")


@pytest.mark.parametrize(
    ("database", "transport"), [("sqlite", "bulk"), ("postgresql", "http")], indirect=True
)
def test_a_stopped_sweep_is_marked_as_killed(database, transport):
    def status():
        if mlflow_client().get_experiment_by_name(Settings().experiment):
            return [run.info.status for run in mirrored()[0]]
        return None

    endless = ("run", "blobs:size=30000,features=40,centers=1", "--k", 30, "--seeds", 5_000)
    for stop in (signal.SIGTERM, signal.SIGKILL):
        process = start(*endless, "--quick", "--workers", 1)
        try:
            wait_for(lambda: status() == ["RUNNING"], pause=0.2)
            if stop == signal.SIGTERM:
                process.terminate()
                process.communicate(timeout=60)
            else:
                housekeeping.sync(Settings())
                assert status() == ["RUNNING"]
        finally:
            if process.poll() is None:
                kill(process)
        if stop == signal.SIGKILL:
            housekeeping.sync(Settings())
        assert status() == ["KILLED"]
        assert "RUNNING" not in {run.info.status for run in mirrored()[1]}


def test_sync_removes_what_this_store_deleted_and_nothing_else(local_mlflow, tmp_path):
    other = Settings(tmp_path / "other", mlflow_uri=Settings().mlflow_uri)
    sweep(blobs(), k="2", name="theirs", mlflow=True, settings=other)
    housekeeping.delete(sweep(blobs(), k="2", quick=False, mlflow=True), mlflow=False)
    housekeeping.sync(Settings(mlflow_uri=f"sqlite:///{tmp_path}/elsewhere.db"))
    assert len(mirrored()[0]) == 2
    housekeeping.sync(Settings())
    (parent,), children = mirrored()
    assert (parent.info.run_name, len(children), count("kt_tombstones")) == ("theirs", 4, 0)
    assert not list(tmp_path.glob("*/artifacts/**/report.html"))


@pytest.mark.parametrize("writer", ["bulk", "client"])
def test_the_first_releases_mirror_is_carried_on(writer, home, local_mlflow):
    dumps = {"ktrack.db": "stores/0001.sql", "mlflow.db": "mirror/released.sql"}
    for name, dump in dumps.items():
        script = (ROOT / "tests" / dump).read_text(encoding="utf-8")
        with sqlite3.connect(home / name) as db:
            db.executescript(script.replace("file:///first", home.as_uri()))
    result, actions = tracker.load(), Actions(Settings(), lambda: None)
    result.choose(2, "Two now", mlflow=False)
    if writer == "client":
        actions.mlflow = connect.client(Settings(), lambda: None)
    assert actions.sync(result.id).runs_sent == 0
    assert_each_run_once_in_both(24)
    shown = mirrored()[0][0].data.tags[NOTE]
    assert ("Two now" in shown, "Three campaigns" in shown) == (True, False)


def test_a_first_run_imports_no_mlflow(tmp_path):
    if not tables.is_installed():
        pytest.skip("the bulk transport is off on this MLflow")
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "sys.addaudithook(lambda name, what: name == 'import' and what[0] == 'mlflow' and 1 / 0)"
    )
    guarded = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert "MLflow could not" not in ktrack("run", EXAMPLE, "--k", "2-3", env=guarded).stderr
    sweep(blobs(), k="2")
    ktrack("sync", env=guarded)  # and neither does MLflow's process
    assert any(mlflow_client().list_artifacts(run.info.run_id) for run in mirrored()[0])


def test_a_sweep_outlives_a_locked_file(home, local_mlflow, capsys):
    with sqlite3.connect(home / "mlflow.db") as db:
        db.execute("BEGIN EXCLUSIVE")
        assert not sweep(blobs(), k="2", mlflow=True).mirrored
    assert "no answer for 5 seconds" in capsys.readouterr().err


def test_a_new_file_has_the_tables_that_mlflow_makes(tmp_path, monkeypatch):
    if not tables.is_installed():
        pytest.skip("the bulk transport is off on this MLflow")
    tables.create(tmp_path / "copied.db", lambda: None)
    monkeypatch.setattr(tables, "REVISION", "one that MLflow lacks")
    tables.create(tmp_path / "migrated.db", lambda: None)

    def lines(name):
        """Sorted, since Alembic writes a table's constraints in any order."""
        with sqlite3.connect(tmp_path / name) as db:
            return sorted(line.strip(", \t") for line in "\n".join(db.iterdump()).splitlines())

    assert lines("copied.db") == lines("migrated.db")


def test_another_schema_is_left_to_the_client_with_a_word(local_mlflow, monkeypatch):
    result = sweep(blobs(), k="2")
    monkeypatch.setattr(tables, "REVISION", "0ld")
    actions = Actions(Settings(), lambda: None)
    actions.sync(result.id)
    assert not isinstance(actions.mlflow, BulkTransport)
    assert "run by run" in actions.notes[0]
    assert_each_run_once_in_both(4)


def test_a_schema_that_mlflow_refuses_gets_no_rows(local_mlflow, capsys):
    execute("UPDATE alembic_version SET version_num = 'newer'", Settings().mlflow_uri)
    assert not sweep(blobs(), k="2", mlflow=True).mirrored
    assert "mlflow db upgrade" in capsys.readouterr().err
    assert execute("SELECT * FROM runs", Settings().mlflow_uri) == []
