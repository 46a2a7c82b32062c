"""The schema, its versions, and SQL from users."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
import sqlalchemy as sa
from helpers import ROOT, blobs, count, execute, sql, sweep
from servers import BIN, PASSWORD

import tracker
from tracker import KtrackError, Settings, housekeeping
from tracker.core.candidate import SCORES
from tracker.core.curve import EVIDENCE
from tracker.core.run import MEASURES, SAME_OPTIMUM
from tracker.errors import redact
from tracker.mirror.actions import Actions
from tracker.store import models, schema
from tracker.store.database import Store


def test_a_mistyped_view_gets_a_hint(database):
    housekeeping.upgrade(Settings())
    with pytest.raises(KtrackError, match="Did you mean 'k_curve'"):
        sql("SELECT * FROM kcurve")


def test_migrations_build_the_declared_schema(database):
    housekeeping.upgrade(Settings())
    execute("CREATE TABLE runs (x int)")  # another tool's
    done = subprocess.run([BIN / "alembic", "check"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_views_carry_every_declared_measure(database):
    result = sweep(blobs(), quick=False, tag="team=growth")
    columns = {view: set(sql(f"SELECT * FROM {view}")[0]) for view in list(models.VIEWS)[:-1]}
    measures = set(MEASURES)
    assert all("sweep" in names for names in columns.values())
    assert columns["run_results"] >= measures | {"dataset", "k", "init", "seed"}
    assert columns["k_curve"] >= measures | EVIDENCE.keys()
    assert columns["candidates"] >= SCORES.keys()
    inspector = sa.inspect(result.store.engine)
    assert set(inspector.get_view_names()) == set(models.VIEWS)
    assert str(1 + SAME_OPTIMUM) in inspector.get_view_definition("init_comparison")
    best = result.runs.groupby("k").inertia.min().tolist()
    assert [row[0] for row in execute("SELECT inertia FROM k_curve ORDER BY k")] == best


@pytest.fixture
def newer_ktrack(tmp_path):
    """Call it to give this process one more migration."""

    def add():
        folder = Path(tmp_path, "migrations")
        shutil.copytree(schema.migrations(), folder)
        (folder / "versions" / "9999_more.py").write_text(
            "from alembic import op\n"
            f"revision, down_revision = '9999', '{schema.known_revisions()[-1]}'\n"
            "def upgrade(): op.execute('CREATE TABLE kt_more (x int)')\n"
        )
        patch.setattr(schema, "migrations", lambda: folder)

    with pytest.MonkeyPatch.context() as patch:
        yield add


def test_an_older_store_is_upgraded_unless_it_is_shared(database, newer_ktrack):
    sweep(blobs())
    newer_ktrack()
    if database == "postgresql":
        with pytest.raises(KtrackError, match="ktrack db upgrade"):
            tracker.load()
        assert housekeeping.upgrade(Settings())["to"] == "9999"
    assert (tracker.load().k, count("kt_more")) == (3, 0)


def test_a_newer_store_is_refused(database):
    sweep(blobs())
    execute("UPDATE ktrack_version SET version_num = '9999'")
    for action in (
        tracker.load,
        lambda: housekeeping.upgrade(Settings()),
        lambda: sweep(blobs(seed=1)),
    ):
        with pytest.raises(KtrackError, match="Upgrade ktrack"):
            action()
    assert count("kt_sweeps") == 1


def test_sql_cannot_write(database, tmp_path):
    sweep(blobs())
    tables = sa.inspect(tracker.load().store.engine).get_table_names()
    for statement in (
        "DELETE FROM kt_runs",
        "DROP VIEW k_curve",
        "CREATE TABLE t (x int)",
        "SELECT 1; DELETE FROM kt_runs",
        "COMMIT; DELETE FROM kt_runs",
        "SELECT 1; COMMIT; SET default_transaction_read_only = off; DELETE FROM kt_runs",
        "WITH gone AS (DELETE FROM kt_runs RETURNING id) SELECT * FROM gone",
        "SELECT * INTO t FROM kt_runs",
        "SELECT setval('kt_runs_id_seq', 1)",
        "UPDATE sqlite_master SET sql = ''",
        "PRAGMA query_only = OFF",
        f"VACUUM INTO '{tmp_path}/copy.db'",
        f"ATTACH '{tmp_path}/copy.db' AS other",
    ):
        with pytest.raises(KtrackError):
            sql(statement)
    assert (count("kt_runs"), count("k_curve"), (tmp_path / "copy.db").exists()) == (20, 5, False)
    assert sa.inspect(tracker.load().store.engine).get_table_names() == tables
    assert database == "sqlite" or execute("SELECT last_value FROM kt_runs_id_seq") == [(20,)]


def test_sql_goes_as_typed(database):
    sweep(blobs())
    found = sql("SELECT ':a 5%' AS t, k, k FROM k_curve WHERE init LIKE '%' AND k = 2;")
    assert found == [{"t": ":a 5%", "k": 2, "k_2": 2}]


def test_deleting_keeps_the_runs_that_another_sweep_shares(database):
    narrow, wide = sweep(blobs(), quick=False), sweep(blobs(), k="1-7")
    before, report = wide.runs, narrow.report()
    assert housekeeping.delete(narrow, mlflow=False) == (4, 20)
    pd.testing.assert_frame_equal(tracker.load().runs, before)
    assert not report.exists()
    housekeeping.delete(wide, mlflow=False)
    assert [table for table in models.Base.metadata.tables if count(table)] == ["kt_tombstones"]
    assert sweep(blobs()).id == 3


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:{PASSWORD}@127.0.0.1:{{port}}/absent",
        f"postgresql://me@127.0.0.1:{{port}}/absent?password={PASSWORD}",
        f"postgresql://me:a@{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:a@b/{PASSWORD}@127.0.0.1/db",
        f"mysql://me:{PASSWORD}@127.0.0.1/db",
        f"me:{PASSWORD}@127.0.0.1/db",
    ],
)
def test_no_error_shows_a_password(postgres, monkeypatch, url):
    monkeypatch.setenv("KTRACK_DB_URL", url.format(port=postgres.port))
    with pytest.raises(KtrackError) as caught:
        tracker.load()
    assert PASSWORD not in str(caught.value)


def test_redaction():
    assert redact("password='a b' Pwd={a;b};x") == "password=*** Pwd=***;x"
    assert (
        redact("at http://me:p@ss/w@host/x?password=abc&y=1")
        == "at http://me:***@host/x?password=***&y=1"
    )
    assert "secret" not in repr(Store("postgresql://me:secret@127.0.0.1/db").location)


def test_sql_makes_no_replication_slot(postgres, monkeypatch):
    monkeypatch.setenv("KTRACK_DB_URL", postgres.new_database())
    housekeeping.upgrade(Settings())
    call = "pg_create_physical_replication_slot('slot')"
    for statement in (f"SELECT {call}", f"SELECT query_to_xml($$SELECT {call}$$, true, true, '')"):
        with pytest.raises(KtrackError, match="side effects"):
            sql(statement)
    assert count("pg_replication_slots") == 0


def test_a_name_that_is_taken_is_pointed_out(database, home):
    home.mkdir()
    execute("CREATE TABLE segments (x int)")
    with pytest.raises(KtrackError, match="already has a table or view 'segments'"):
        sweep(blobs())


def test_delete_counts_what_is_stored_now():
    result = sweep(blobs())
    result.history.runs.clear()  # as when it was loaded while the sweep was still running
    assert housekeeping.delete(result, mlflow=False) == (20, 0)


def test_a_sweep_is_running_until_its_last_process_lets_go(database):
    store = schema.open_store(Settings().db_url, create=True)
    with store.running(1):
        with store.running(1):
            assert (store.is_running(1), store.is_running(2)) == (True, False)
        assert store.is_running(1)
    assert not store.is_running(1)


@pytest.mark.parametrize("moved_there", [False, True])
def test_no_write_ahead_log_on_a_network_drive(moved_there, home, monkeypatch):
    def journals():
        Actions(Settings(), lambda: None).sync(sweep(blobs(), k="2").id)
        urls = Settings().db_url, Settings().mlflow_uri
        return [execute("PRAGMA journal_mode", url)[0][0] for url in urls]

    drives = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: drives)
    if moved_there:
        assert journals() == ["wal", "wal"]
    drives.append(SimpleNamespace(mountpoint=str(home), fstype="nfs4"))
    assert journals() == ["delete", "delete"]
