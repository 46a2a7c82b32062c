"""What a released ktrack stored opens whole. The saved answers were given by that release."""

import io
import json
import sqlite3

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from helpers import EXAMPLE, ROOT, count, execute, ktrack, sweep, without_privilege
from sklearn.datasets import load_iris

import tracker
from tracker import Settings, housekeeping
from tracker.store import schema

STORES = ROOT / "tests" / "stores"
SAVED = sorted(STORES.glob("????.sql"))


def restore(name, home):
    """Into the test's store: SQLite as it was dumped, PostgreSQL row by row."""
    home.mkdir()
    with sqlite3.connect(home / "ktrack.db") as connection:
        connection.executescript((STORES / name).read_text(encoding="utf-8"))
    if Settings().db_url.startswith("sqlite"):
        return
    command.upgrade(Config(ROOT / "alembic.ini"), name[:4])
    saved, tables = sa.create_engine(f"sqlite:///{home}/ktrack.db"), sa.MetaData()
    tables.reflect(saved, only=lambda table, _: table.startswith("kt_"))
    with saved.connect() as source, sa.create_engine(Settings().db_url).begin() as target:
        for table in tables.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
        for table in ("kt_runs", "kt_sweeps", "kt_decisions"):
            target.execute(sa.text(f"SELECT setval('{table}_id_seq', 1000)"))
    housekeeping.upgrade(Settings())


def test_every_schema_version_has_a_saved_store():
    assert [path.stem for path in SAVED] == schema.known_revisions()


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_a_saved_store_opens_whole(database, home, saved):
    restore(saved.name, home)
    result = tracker.load("customers")
    assert (result.k, result.chosen_k, len(result.runs)) == (4, 3, 24)
    assert result.segments.name.tolist() == ["Thrifty", "Steady", "Lavish"]
    sizes = result.predict(EXAMPLE).groupby("segment").size()
    assert sizes.tolist() == result.segments["size"].tolist()
    assert "Three campaigns" in result.report().read_text()


def test_old_sweeps_keep_their_verdicts_and_predictions(database, home):
    restore("0001-varied.sql", home)
    expected = json.loads((STORES / "0001-varied.json").read_text(encoding="utf-8"))
    for name, old in expected.items():
        result = tracker.load(name)
        assert {key: result.to_dict()[key] for key in old["said"]} == old["said"]
        segments = result.predict(pd.read_csv(io.StringIO(old["rows"]))).segment
        assert "".join(map(str, segments)) == old["segments"]
        assert result.report().exists()
    stored = execute("SELECT sweep, k, rule FROM verdicts")
    assert set(stored) == {(name, old["said"]["k"], 1) for name, old in expected.items()}

    runs, rows = count("kt_runs"), load_iris(as_frame=True).data.iloc[::3]
    resumed = sweep(rows, seeds=1, scale="standard")
    assert (resumed.sweep, resumed.to_dict()["finished"]) == ("unfinished", True)
    assert count("kt_runs") == runs


@pytest.mark.parametrize("saved", SAVED, ids=lambda path: path.stem)
def test_a_read_only_home_can_be_read(home, saved):
    restore(saved.name, home)
    execute("PRAGMA journal_mode = WAL")
    before = (home / "ktrack.db").read_bytes()
    (home / "ktrack.db").chmod(0o444)
    home.chmod(0o555)
    for arguments in (["list"], ["select"], ["predict", "customers", EXAMPLE, "-o", "out.csv"]):
        assert ktrack(*arguments, preexec_fn=without_privilege).stdout
    refused = ktrack(
        "delete", "customers", "-y", "--no-mlflow", status=1, preexec_fn=without_privilege
    )
    assert "Error" in refused.stderr
    assert [path.read_bytes() for path in home.iterdir()] == [before]
    home.chmod(0o755)
