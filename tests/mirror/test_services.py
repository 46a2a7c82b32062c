"""The mirror among the services that teams have, each of them real and on loopback."""

import itertools
import re
import subprocess
import sys
import time
import tomllib
import uuid
from pathlib import Path

import boto3
import mlflow.pyfunc
import pytest
import servers
from helpers import (
    ROOT,
    assert_each_run_once_in_both,
    blobs,
    execute,
    ktrack,
    ktrack_json,
    mirrored,
    mlflow_client,
    start,
    sweep,
    without_privilege,
)

from tracker import KtrackError, Settings, housekeeping

SMALL = {"k": "2-3", "seeds": 1, "init": "random", "quick": False, "mlflow": True}
RUN = ("run", "blobs", "--k", "2-3", "--seeds", 1)


def report_of(name):
    (run_id,) = [run.info.run_id for run in mirrored()[0] if run.info.run_name == name]
    return Path(mlflow_client().download_artifacts(run_id, "report.html")).read_text()


def test_two_users_share_postgresql(postgres, tmp_path, monkeypatch):
    for setting in ("KTRACK_DB_URL", "MLFLOW_TRACKING_URI"):
        monkeypatch.setenv(setting, postgres.new_database())
    ann, bob = tmp_path / "ann", tmp_path / "bob"
    sweep(blobs(), name="anns", settings=Settings(ann), **SMALL)
    ann.rename(away := tmp_path / "on her machine")
    bobs = sweep(blobs(seed=1), name="bobs", settings=Settings(bob), **SMALL)
    assert bobs.mirrored
    assert report_of("bobs") == bobs.report().read_text()

    monkeypatch.setenv("KTRACK_HOME", str(bob))
    choose = ("choose", "anns", "--k", 2, "--why", "Bob says so")
    assert "lacks the current report" in ktrack(*choose).stderr
    assert not ann.exists()
    away.rename(ann)
    for folder in ann.glob("artifacts/*/artifacts"):
        folder.chmod(0o555)
    assert "cannot write" in ktrack("sync", preexec_fn=without_privilege).stderr
    for folder in ann.glob("artifacts/*/artifacts"):
        folder.chmod(0o755)
    housekeeping.sync(Settings(ann))
    assert "Bob says so" in report_of("anns")


def test_artifacts_on_s3(local_mlflow, home, monkeypatch):
    with servers.s3() as variables:
        for variable in variables.items():
            monkeypatch.setenv(*variable)
        bucket = boto3.Session().resource("s3").create_bucket(Bucket="team")
        mlflow_client().create_experiment("ktrack", "s3://team/ktrack")
        result = sweep(blobs(), **SMALL)
        assert report_of(result.sweep) == result.report().read_text()
        expected = result.predict(blobs()).segment.tolist()
        result.export("model", register="segments")
        housekeeping.delete(result, mlflow=True)
        assert {each.key.split("/")[3][:8] for each in bucket.objects.all()} == {"model-k3"}
        model = mlflow.pyfunc.load_model(mlflow_client().get_model_version("segments", 1).source)
        assert model.predict(blobs()).tolist() == expected
    assert not (home / "artifacts").exists()


def test_behind_pgbouncer(postgres, monkeypatch):
    direct = {name: postgres.new_database() for name in ("KTRACK_DB_URL", "MLFLOW_TRACKING_URI")}
    with servers.pgbouncer(postgres) as pooled:
        for name, url in direct.items():
            monkeypatch.setenv(name, pooled(url))
        processes = [start(*RUN[:-1], seeds, "--quick") for seeds in (2, 2, 3)]
        for process in processes:
            _, stderr = process.communicate(timeout=200)
            assert (process.returncode, "MLflow" in stderr) == (0, False), stderr
        locks = "SELECT * FROM pg_locks WHERE locktype = 'advisory' AND database = "
        locks += "(SELECT oid FROM pg_database WHERE datname = current_database())"
        for name, url in direct.items():
            # The pool's sessions outlive their clients, so nothing may be left in them.
            assert execute(locks, url) == []
            assert execute("SELECT * FROM pg_prepared_statements", pooled(url)) == []
            monkeypatch.setenv(name, url)
    assert_each_run_once_in_both(20)


@pytest.fixture
def own_experiment(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name := uuid.uuid4().hex)
    return name


def test_a_rate_limit_is_waited_out(mlflow_server, own_experiment, monkeypatch):
    calls, refused = itertools.count(1), {}

    def limit(method, path):
        if next(calls) % 9 and not (method == "PUT" and "PUT" not in refused):
            return None
        refused[method] = True
        return 429, {"Retry-After": 1}

    result = sweep(blobs(), **SMALL | {"mlflow": False})
    with servers.proxy(mlflow_server, limit) as uri:
        housekeeping.sync(Settings(mlflow_uri=uri))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    assert_each_run_once_in_both(len(result.runs))
    assert report_of(result.sweep) == result.report().read_text()


def test_a_long_pause_or_an_error_is_not(mlflow_server, capsys):
    with servers.proxy(mlflow_server, lambda *_: (429, {"Retry-After": 60})) as uri:
        assert not sweep(blobs(), k="2", mlflow=True, settings=Settings(mlflow_uri=uri)).mirrored
    assert "429 Too Many Requests" in capsys.readouterr().err
    with pytest.raises(KtrackError, match="refused"):
        housekeeping.sync(Settings(mlflow_uri=uri))


def test_a_slow_upload_through_the_server_is_no_silence(mlflow_server, own_experiment):
    uploads = []

    def dawdle(method, path):
        if method == "PUT" and len(uploads) < 4:  # over two spells of five seconds in all
            uploads.append(time.sleep(3))

    with servers.proxy(mlflow_server, dawdle) as uri:
        assert sweep(blobs(), settings=Settings(mlflow_uri=uri), **SMALL).mirrored
    assert len(uploads) == 4


def test_databricks_gets_an_absolute_name(mlflow_server, own_experiment, monkeypatch):
    """An MLflow server stands in for it, since it has the same REST interface."""
    variables = {
        "MLFLOW_TRACKING_URI": "databricks",
        "MLFLOW_ENABLE_DB_SDK": "false",
        "DATABRICKS_HOST": mlflow_server,
        "DATABRICKS_TOKEN": "dummy",
    }
    for variable in variables.items():
        monkeypatch.setenv(*variable)
    link = ktrack("ui").stdout.strip()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    experiment = mlflow_client().get_experiment_by_name(f"/Shared/{own_experiment}")
    assert link == f"{mlflow_server}/ml/experiments/{experiment.experiment_id}"


def test_the_oldest_mlflow_that_is_allowed(tmp_path, monkeypatch):
    """All other tests have the newest, which is what a new environment gets."""
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (oldest,) = re.findall(r"\bmlflow>=([\d.]+)", " ".join(required))
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", "old"]
    subprocess.run([*pip, f"mlflow=={oldest}"], check=True, capture_output=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "old"))
    assert ktrack_json(*RUN)["mlflow_synced"]
    done = ktrack_json("export", "blobs", "-o", "model", "--register", "segments")
    script = (
        "import mlflow, sys; mlflow.set_tracking_uri(sys.argv[1]); "
        "model = mlflow.pyfunc.load_model(sys.argv[2]); "
        "print(mlflow.__file__, model.predict(model.input_example))"
    )
    command = [sys.executable, "-c", script, Settings().mlflow_uri, done["registered_uri"]]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert re.fullmatch(rf"{re.escape(str(tmp_path))}/old/.* \[[1-3]\]\n", printed)
