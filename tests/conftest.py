import os
import shutil
import uuid

import pytest
import servers

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["SCIPY_ARRAY_API"] = "1"  # or scikit-learn skips one of its checks


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a folder and a KTRACK_HOME of its own."""
    monkeypatch.delenv("KTRACK_DB_URL", raising=False)
    for name in ("TRACKING_URI", "REGISTRY_URI", "EXPERIMENT_NAME"):
        monkeypatch.delenv(f"MLFLOW_{name}", raising=False)
    monkeypatch.setenv("KTRACK_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def postgres():
    with servers.Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    """Runs a test once on each kind of store."""
    if request.param == "postgresql":
        monkeypatch.setenv("KTRACK_DB_URL", request.getfixturevalue("postgres").new_database())
    return request.param


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with servers.mlflow_server(folder) as (uri, _):
        yield uri


@pytest.fixture(scope="session")
def empty_mlflow_store(tmp_path_factory):
    """Copying this is seconds faster than having MLflow create another."""
    from mlflow import MlflowClient

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def local_mlflow(home, empty_mlflow_store):
    home.mkdir(exist_ok=True)
    shutil.copy(empty_mlflow_store, home / "mlflow.db")


@pytest.fixture(params=["bulk", "http"])
def transport(request, monkeypatch):
    """Runs a test once through each way of reaching MLflow."""
    if request.param == "http":
        monkeypatch.setenv("MLFLOW_TRACKING_URI", request.getfixturevalue("mlflow_server"))
        monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", uuid.uuid4().hex)
    else:
        request.getfixturevalue("local_mlflow")
    return request.param


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        servers.missing("Chromium")
    with sync_playwright() as playwright:
        # Nothing that a page asks for may leave this machine.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=[rules])
