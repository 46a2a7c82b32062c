"""Real processes, killed, crowded and cut off. benchmarks/soak.py does the same at length."""

import os
import resource
import signal
import socket
from pathlib import Path

import psutil
import pytest
import servers
from helpers import (
    assert_each_run_once_in_both,
    blobs,
    count,
    execute,
    kill,
    ktrack,
    ktrack_json,
    mirrored,
    start,
    stored_so_far,
    sweep,
)
from servers import PASSWORD, wait_for

import tracker
from tracker import KtrackError, housekeeping
from tracker.settings import Settings

SMALL = ("run", "blobs", "--k", "1-4", "--seeds", 5, "--quick")
# More clusters than one batch holds, so that there is a moment with only part of it stored.
LONG = ("run", "blobs:size=1500,features=8", "--k", "150", "--seeds", 45, "--quick")
# The two choices do not interact, so the slowest tests take each once. The soak crosses them.
alone_and_as_a_team = pytest.mark.parametrize(
    ("database", "transport"), [("sqlite", "bulk"), ("postgresql", "http")], indirect=True
)


def mlflow_run_count():
    from mlflow.exceptions import MlflowException

    try:
        return len(mirrored()[1])
    except AttributeError, MlflowException:  # no experiment yet
        return 0


@alone_and_as_a_team
def test_a_killed_sweep_resumes(database, transport):
    process = start(*LONG)
    wait_for(stored_so_far)
    kill(process)
    kept = count("kt_runs")
    assert 0 < kept < 90
    selected = ktrack_json("select")
    assert not selected["finished"]
    assert "unfinished" in selected["notes"][0]
    with pytest.raises(KtrackError, match="unfinished"):
        tracker.load().predict("blobs")

    process = start(*LONG)
    wait_for(mlflow_run_count)  # over HTTP, this is in the middle of the runs
    kill(process)
    lacking = 90 - count("kt_runs")
    assert ktrack_json(*LONG)["new_runs"] == lacking
    assert_each_run_once_in_both(90)


def test_kills_while_the_stores_are_created(database, home, request, monkeypatch):
    if database == "postgresql":
        uri = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    def creating_ours():
        if database == "sqlite":
            return (home / "ktrack.db").exists()
        others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        return execute(f"SELECT 1 FROM {others} AND query LIKE '%CREATE%'") or stored_so_far()

    def creating_mlflows():
        if database == "sqlite":
            return list(home.glob(".*mlflow.db")) or (home / "mlflow.db").exists()
        return execute("SELECT 1 FROM pg_tables WHERE tablename = 'experiments'", uri)

    for moment in (creating_ours, creating_mlflows):
        process = start(*SMALL)
        wait_for(moment)
        kill(process)
    assert ktrack_json(*SMALL)["mlflow_synced"]
    assert_each_run_once_in_both(40)


def test_mlflow_follows_a_long_sweep_and_ctrl_c_stops_it_at_once(local_mlflow):
    process = start("run", "blobs:size=30000,features=40,centers=1", "--k", "30", "--seeds", 5_000)
    wait_for(mlflow_run_count)
    helpers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    _, stderr = process.communicate(timeout=30)  # the whole sweep would take many minutes
    assert (process.returncode, "same command to resume" in stderr, "Traceback" in stderr) == (
        130,
        True,
        False,
    )
    assert [helper.is_running() for helper in helpers] == [False]


@alone_and_as_a_team
def test_eight_processes_at_once_on_a_new_store(database, transport, home):
    (home / "mlflow.db").unlink(missing_ok=True)
    seeds = [2, 2, 2, 2, 2, 1, 3, 4]
    processes = [start("run", "blobs", "--k", "2-3", "--quick", "--seeds", n) for n in seeds]
    for process in processes:
        _, stderr = process.communicate(timeout=280)
        assert (process.returncode, "MLflow" in stderr) == (0, False), stderr
    assert (count("kt_sweeps"), count("kt_runs")) == (4, 16)
    assert_each_run_once_in_both(40)


@pytest.mark.parametrize("scheme", ["http", "postgresql"])
@pytest.mark.parametrize("fault", ["down", "hanging"])
def test_a_sweep_outlives_mlflow(fault, scheme, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as listener:  # accepts, and never answers
        port = listener.getsockname()[1] if fault == "hanging" else servers.free_port()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me:{PASSWORD}@127.0.0.1:{port}/x")
        result = sweep("blobs", mlflow=True)
    said = capsys.readouterr().err
    assert (result.k, result.mirrored) == (3, False)
    assert ("`ktrack sync` is due" in said, PASSWORD in said) == (True, False)


def test_mlflow_restarted_in_the_middle(tmp_path, monkeypatch):
    port = servers.free_port()
    with servers.mlflow_server(tmp_path, port) as (uri, server):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        process = start("run", "blobs", "--k", "1-6", "--quick")
        wait_for(mlflow_run_count)
        os.killpg(server.pid, signal.SIGKILL)
    assert "`ktrack sync` is due" in process.communicate()[1]
    assert process.returncode == 0
    assert "MLflow could not be updated" in ktrack("sync", status=1).stderr
    with servers.mlflow_server(tmp_path, port):
        housekeeping.sync(Settings())
        assert_each_run_once_in_both(120)


def test_deleting_during_a_sync_leaves_no_runs_behind(local_mlflow):
    result = sweep(blobs(30), k="1-4", seeds=700)
    syncing = start("sync")
    wait_for(lambda: execute("SELECT 1 FROM runs", Settings().mlflow_uri))
    housekeeping.delete(result, mlflow=True)
    syncing.communicate()
    stages = execute("SELECT DISTINCT lifecycle_stage FROM runs", Settings().mlflow_uri)
    assert stages == [("deleted",)]


def test_the_database_lost_in_mid_sweep(monkeypatch):
    with servers.Postgres() as server:
        monkeypatch.setenv("KTRACK_DB_URL", server.new_database())
        process = start(*LONG, "--no-mlflow")
        kept = wait_for(stored_so_far)
        server.crash()
        (line,) = process.communicate()[1].splitlines()
        assert (process.returncode, "Cannot use the store" in line) == (1, True)
        server.start()
        assert ktrack_json(*LONG, "--no-mlflow")["new_runs"] <= 90 - kept
        assert (count("kt_runs"), count("kt_clusters")) == (90, 90 * 150)


def test_the_sqlite_store_lost_in_mid_sweep(home):
    process = start(*LONG, "--no-mlflow")
    wait_for(stored_so_far)
    home.rename("away")
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, "Cannot use the store" in line) == (1, True)
    Path("away").rename(home)
    lacking = 90 - count("kt_runs")
    assert ktrack_json(*LONG, "--no-mlflow")["new_runs"] == lacking < 90
    assert count("kt_clusters") == 90 * 150


def test_a_full_disk(database):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_400_000,) * 2)

    if database == "postgresql":  # the server's disk, as the server reports it
        housekeeping.upgrade(Settings())
        execute("""
            CREATE FUNCTION is_full() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                IF NEW.run_id > 60 THEN RAISE disk_full; END IF;
                RETURN NEW;
            END $$;
            CREATE TRIGGER is_full BEFORE INSERT ON kt_clusters
            FOR EACH ROW EXECUTE FUNCTION is_full()
        """)
    (line,) = ktrack(*LONG, "--no-mlflow", status=1, preexec_fn=limit_files).stderr.splitlines()
    assert "Cannot use the store" in line
    assert count("kt_clusters") == 150 * count("kt_runs") > 0
    if database == "postgresql":
        execute("DROP TRIGGER is_full ON kt_clusters")
    else:
        assert execute("PRAGMA integrity_check") == [("ok",)]
    assert ktrack_json(*LONG, "--no-mlflow")["n_runs"] == count("kt_runs") == 90
