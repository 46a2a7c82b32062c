"""The mirror, read back through MLflow's own client."""

import json
import shutil
import sqlite3
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
from helpers import assert_each_run_once_in_both, blobs, mirrored, mlflow_client, sweep
from servers import PASSWORD

import tracker
from tracker import housekeeping
from tracker.mirror import connect
from tracker.mirror.actions import Actions
from tracker.mirror.bulk import TESTED_VERSIONS, BulkTransport
from tracker.settings import Settings


def test_a_sweep_is_a_parent_with_a_child_per_run(transport):
    result = sweep(blobs(), quick=False, mlflow=True)
    assert result.mirrored
    assert_each_run_once_in_both(24)
    client, ((parent,), _) = mlflow_client(), mirrored()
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


def test_a_logged_model_can_be_loaded_from_the_registry(transport):
    import mlflow.pyfunc

    result = sweep(blobs())
    done = result.export("model", register=Settings().experiment)
    name, number = done["registered_uri"].split("/")[1:]
    client = mlflow_client()
    run_id = client.get_model_version(name, number).run_id
    assert done["model_uri"] == f"runs:/{run_id}/model-k3"
    model = mlflow.pyfunc.load_model(client.download_artifacts(run_id, "model-k3", "."))
    assert model.predict(blobs()).tolist() == result.predict(blobs()).segment.tolist()


def test_both_transports_write_the_same_rows(home, local_mlflow, empty_mlflow_store, tmp_path):
    if not version("mlflow").startswith(TESTED_VERSIONS):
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
        rows = {
            name: table.astype(str).replace(ids, regex=True)
            for name, table in tables.items()
            if name != "experiments"
        }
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
