"""docker-compose.yml: checked by Compose, and its commands run as local processes."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
import requests
import servers
from helpers import (
    EXAMPLE,
    ROOT,
    assert_each_run_once_in_both,
    execute,
    ktrack,
    mirrored,
    mlflow_client,
)
from servers import BIN, PASSWORD, free_port, running, wait_for


def compose(**environment):
    for program in (["docker-compose"], ["docker", "compose"]):
        if (
            shutil.which(program[0])
            and not subprocess.run([*program, "version"], capture_output=True).returncode
        ):
            command = [
                *program,
                "--env-file",
                os.devnull,
                "--profile",
                "*",
                "config",
                "--format",
                "json",
            ]
            return subprocess.run(
                command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True
            )
    return servers.missing("Docker Compose")


@pytest.fixture
def services():
    done = compose(POSTGRES_PASSWORD=PASSWORD, MLFLOW_PUBLIC_HOST="mlflow.example")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_it_is_private_and_has_no_password_of_its_own(services):
    assert "POSTGRES_PASSWORD" in compose(POSTGRES_PASSWORD="").stderr
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    assert PASSWORD not in str([service.get("entrypoint") for service in services.values()])
    assert PASSWORD not in str(services["worker"])


def test_one_image_is_built_and_never_pulled(services):
    own = [service for name, service in services.items() if name != "postgres"]
    assert [name for name, service in services.items() if "build" in service] == ["mlflow"]
    assert {(each["image"], each["pull_policy"]) for each in own} == {("ktrack:local", "never")}


def test_the_main_job_runs_through_its_commands(services, postgres, tmp_path, monkeypatch):
    execute("CREATE DATABASE ktrack", postgres.url("postgres"))
    execute((ROOT / "deploy" / "create-mlflow-database.sql").read_text(), postgres.url("ktrack"))
    mlflow, dask = free_port(), free_port()
    places = {
        "0.0.0.0": "127.0.0.1",
        "postgres:5432": f"127.0.0.1:{postgres.port}",
        "mlflow:5000": f"127.0.0.1:{mlflow}",
        "scheduler:8786": f"127.0.0.1:{dask}",
        "port=5000": f"port={mlflow}",
        "port=8786": f"port={dask}",
        "=/artifacts": f"={tmp_path}/artifacts",
    }

    def here(text):
        for inside, outside in places.items():
            text = text.replace(inside, outside)
        return text

    def local(words):
        return [BIN / words[0], *map(here, words[1:])]

    with ExitStack() as stack:
        for name in ("mlflow", "scheduler", "worker"):
            loopback = ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"] * (name == "worker")
            command = local(services[name]["entrypoint"]) + loopback
            stack.enter_context(running(command, **services[name].get("environment", {})))
        for name in ("mlflow", "scheduler"):
            check = local(services[name]["healthcheck"]["test"][1:])
            wait_for(
                lambda check=check: not subprocess.run(check, capture_output=True).returncode,
                pause=1,
            )
        for name, value in services["ktrack"]["environment"].items():
            monkeypatch.setenv(name, here(value))

        search = f"http://127.0.0.1:{mlflow}/api/2.0/mlflow/experiments/get?experiment_id=0"
        assert requests.get(search, headers={"Host": "mlflow:5000"}).ok
        for host, status in {"mlflow.example": 200, "other.example": 403}.items():
            # What a proxy passes on from a browser.
            headers = {"Host": host, "Origin": f"https://{host}"}
            url = f"http://127.0.0.1:{mlflow}/ajax-api/2.0/mlflow/runs/search"
            assert requests.post(url, json={}, headers=headers).status_code == status
        done = ktrack(
            "run", EXAMPLE, "--k", "1-5", "--seeds", 2, "--scheduler", here("tcp://scheduler:8786")
        )
        assert "k = 4" in done.stdout
        assert_each_run_once_in_both(24)
        (parent,), _ = mirrored()
        assert parent.info.artifact_uri.startswith("mlflow-artifacts:")
        report = mlflow_client().download_artifacts(parent.info.run_id, "report.html", ".")
        assert "4 segments" in Path(report).read_text()
        assert ktrack("ui").stdout.startswith(f"http://127.0.0.1:{mlflow}/#/experiments/1/runs")
