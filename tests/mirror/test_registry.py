"""Logged and registered models."""

import json
import uuid
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import servers
from helpers import blobs, mirrored, mixed_table, mlflow_client, sweep
from mlflow import MlflowClient
from mlflow.pyfunc import scoring_server

from tracker import KtrackError, Settings, housekeeping


@pytest.fixture
def name():
    return uuid.uuid4().hex


def files_of(version):
    folder = mlflow.artifacts.download_artifacts(version.source, tracking_uri=Settings().mlflow_uri)
    return folder, {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_a_version_says_what_it_is_and_outlives_everything(transport, name, capsys):
    result, client = sweep(blobs(), k="2-3", seeds=1, quick=False), mlflow_client()
    result.choose(3, "Three shops", "A,B,C", mlflow=False)
    done = result.export("first", register=name)
    first = client.get_model_version(name, 1)
    assert done["registered_uri"] == f"models:/{name}/1"
    assert done["model_uri"].startswith(f"runs:/{first.run_id}/model-k3")
    assert (first.tags["k"], first.tags["decision"]) == ("3", "Three shops")
    assert json.loads(first.tags["names"]) == {"1": "A", "2": "B", "3": "C"}
    _, before = files_of(first)

    result.choose(3, "Renamed", "X,Y,Z", mlflow=False)
    assert result.export("second", register=name)["model_uri"] != done["model_uri"]
    expected = result.predict(blobs()).segment.tolist()
    housekeeping.delete(result, mlflow=True)
    assert "holds a model" in capsys.readouterr().err
    (kept,), children = mirrored()  # and so beyond the reach of `mlflow gc`
    assert (kept.info.run_id, children) == (first.run_id, [])
    assert {file.path[:8] for file in client.list_artifacts(first.run_id)} == {"model-k3"}
    folder, after = files_of(first)
    assert after == before
    assert mlflow.pyfunc.load_model(folder).predict(blobs()).tolist() == expected


def test_a_folder_that_cannot_be_written_registers_nothing(local_mlflow, name):
    Path("file").touch()
    with pytest.raises(NotADirectoryError):
        sweep(blobs()).export("file/model", register=name)
    assert not mlflow_client().search_registered_models()


def test_a_refused_version_leaves_nothing(mlflow_server, name, monkeypatch):
    def refuse(method, path):
        return (400, {}) if path.endswith("model-versions/create") else None

    with servers.proxy(mlflow_server, refuse) as uri:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
        with pytest.raises(KtrackError, match="400"):
            sweep(blobs(), k="2").export("model", register=name)
        client = mlflow_client()
        assert not client.search_registered_models(f"name = '{name}'")
        assert not client.list_artifacts(mirrored()[0][0].info.run_id)
    assert not Path("model").exists()


def test_the_registry_may_be_elsewhere(local_mlflow, mlflow_server, name, monkeypatch):
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", mlflow_server)
    done = sweep(blobs()).export("model", register=name)
    assert MlflowClient(mlflow_server).get_model_version(name, 1).source == done["model_uri"]
    assert not mlflow_client().search_registered_models()


TABLES = {
    "mixed": mixed_table(0)[0],
    "array": blobs().to_numpy(),
    "lists": pd.DataFrame({"wait": pd.to_timedelta(blobs().a, "s"), "at": list(blobs().values)}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_the_example_fits_the_signature_and_is_no_real_row(kind):
    table = TABLES[kind]
    sweep(table, scale="robust").export("model")
    model = mlflow.pyfunc.load_model("model")
    schema, request = model.metadata.get_input_schema(), Path("model/serving_input_example.json")
    answer = scoring_server.invocations(request.read_text(), "application/json", model, schema)
    assert json.loads(answer.response)["predictions"][0] > 0
    example = pd.DataFrame(model.input_example)
    assert len(schema.inputs) == example.shape[1]
    first = np.asarray(pd.DataFrame(table)[example.columns[0]], float)
    assert example.iloc[0, 0] not in first
    assert example.iloc[0, 0] == pytest.approx(np.nanmean(first), rel=0.1)
