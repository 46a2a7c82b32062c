"""Real scheduler and worker processes."""

import re
from contextlib import ExitStack
from importlib.metadata import version

import pandas as pd
import pytest
from distributed import Client
from helpers import in_parts, ktrack, long_table, start, sweep
from servers import BIN, free_port, running, wait_for

import tracker

DATA = "blobs:size=4000,features=12,centers=1"


@pytest.fixture
def cluster():
    """Yields (address, a client, a function that starts a worker)."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        stack.enter_context(running([BIN / "dask", "scheduler", "--port", port, *local]))

        def worker(**environment):
            command = [BIN / "dask", "worker", address, "--nthreads", 1, "--no-nanny", *local]
            return stack.enter_context(running(command, KTRACK_DB_URL="none", **environment))

        yield (
            address,
            stack.enter_context(Client(address, timeout=60, set_as_default=False)),
            worker,
        )


def test_values_equal_the_local_ones_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    address, client, worker = cluster
    victim, _ = worker(), worker()
    client.wait_for_workers(2, timeout=60)
    options = ("--k", "2-9", "--seeds", 8, "--quick", "--no-mlflow")
    process = start("run", DATA, *options, "--scheduler", address)
    wait_for(lambda: all(client.processing().values()))
    assert sum(not key.startswith("_task") for key in client.who_has()) == 1  # shared by all runs
    victim.kill()
    _, stderr = process.communicate(timeout=200)
    assert process.returncode == 0, stderr

    remote = tracker.load().runs
    monkeypatch.setenv("KTRACK_HOME", str(tmp_path / "local"))
    local = sweep(DATA, k="2-9", seeds=8).runs
    same = local.columns.difference(["run_id", "seconds", "created_at"])
    pd.testing.assert_frame_equal(remote[same], local[same], check_exact=True)


def test_a_big_table_stays_on_the_workers(cluster, tmp_path, monkeypatch):
    address, client, worker = cluster
    rows = in_parts(long_table(1_200_000).drop(columns="kind"), "rows", parts=12)
    command = "run", rows, "--k", "2-5", "--seeds", 2, "--quick", "--no-mlflow"

    def outcome(name, killed=None):
        monkeypatch.setenv("KTRACK_HOME", str(tmp_path / name))
        process = start(*command, "--scheduler", address)
        if killed:
            wait_for(lambda: all(client.processing().values()))
            killed.kill()
        stderr = process.communicate(timeout=200)[1]
        assert process.returncode == 0, stderr
        return tracker.load().k_curve.drop(columns=["run_id", "seconds", "created_at"]), stderr

    worker()
    alone, said = outcome("one")
    (received,) = re.findall(r"Worker .* ([\d.]+) MB from it", said)
    assert 0 < float(received) < 1_200_000 * 6 * 8 / 1e6 / 5
    victim, *_ = worker(), worker(), worker()
    client.wait_for_workers(4, timeout=60)
    pd.testing.assert_frame_equal(outcome("four", victim)[0], alone, check_exact=True)

    ktrack("predict", "rows", rows, "-o", "labelled", "--scheduler", address)
    sizes = pd.read_parquet("labelled").groupby("segment").size()
    assert sizes.tolist() == tracker.load().segments["size"].tolist()
    assert sweep(rows, k="2-5").new_runs == 0  # threads see the same table, and the same sample


def test_a_worker_on_another_version_is_refused(cluster, tmp_path, home):
    address, client, worker = cluster
    (tmp_path / "ktrack-9.9.dist-info").mkdir()
    (tmp_path / "ktrack-9.9.dist-info" / "METADATA").write_text("Name: ktrack\nVersion: 9.9\n")
    worker(PYTHONPATH=str(tmp_path))
    client.wait_for_workers(1, timeout=60)
    refusal = ktrack("run", "blobs", "--no-mlflow", "--scheduler", address, status=1).stderr
    assert f"ktrack 9.9, not {version('ktrack')}" in refusal
    assert not home.exists()
