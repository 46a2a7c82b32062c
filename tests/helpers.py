"""Shorthands that many tests use."""

import ctypes
import json
import os
import subprocess
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import sqlalchemy as sa
from servers import BIN
from sklearn.datasets import make_blobs

import tracker
from tracker import housekeeping
from tracker.core.options import Options
from tracker.core.recipe import SCALES
from tracker.data.prepare import fit_recipe, prepare, usable_part
from tracker.data.roles import read_table
from tracker.data.sources import open_source
from tracker.settings import Settings

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "synthetic_customers.csv"


def sweep(data, **options):
    """A small, quick sweep without MLflow, unless the options say otherwise."""
    defaults = {"k": "1-5", "seeds": 2, "quick": True, "mlflow": False, "progress": False}
    return tracker.run(data, **defaults | options)


def blobs(rows=300, centers=((0, 0), (10, 0), (0, 10)), seed=0, spread=1.0):
    matrix, _ = make_blobs(rows, centers=np.array(centers), cluster_std=spread, random_state=seed)
    return pd.DataFrame(matrix, columns=list("abcdefgh")[: matrix.shape[1]])


def start(*arguments, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([BIN / "ktrack", *map(str, arguments)], text=True, **pipes | options)


def kill(process):
    """As a power cut would: ktrack and its helper at once."""
    for victim in [*psutil.Process(process.pid).children(recursive=True), process]:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    process.communicate()


def ktrack(*arguments, status=0, **options):
    """Run the installed command."""
    command = [BIN / "ktrack", *map(str, arguments)]
    options.setdefault("input", "")
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def ktrack_json(*arguments):
    return json.loads(ktrack(*arguments, "--json").stdout)


def execute(statement, url=None):
    """Plain SQLAlchemy on the store, with no ktrack in between."""
    url = url or Settings().db_url
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        result = connection.execute(sa.text(statement))
        return [tuple(row) for row in result] if result.returns_rows else None


def count(table):
    return execute(f"SELECT count(*) FROM {table}")[0][0]


def stored_so_far():
    """The number of runs, while another process may still be creating the store."""
    url = Settings().db_url
    if url.startswith("sqlite") and not Path(os.environ["KTRACK_HOME"], "ktrack.db-wal").exists():
        return 0
    try:
        return count("kt_runs")
    except sa.exc.DBAPIError:
        return 0


def mlflow_client():
    from mlflow import MlflowClient

    uri = Settings().mlflow_uri
    return MlflowClient(uri, uri)


def mirrored(experiment=None):
    """(parents, children) as MLflow's own client sees them."""
    client = mlflow_client()
    found = client.get_experiment_by_name(experiment or Settings().experiment)
    runs = client.search_runs([found.experiment_id], max_results=10_000)
    parents = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    return parents, [run for run in runs if "mlflow.parentRunId" in run.data.tags]


def assert_each_run_once_in_both(planned):
    stored = execute("SELECT sweep, k, init, seed, inertia FROM run_results")
    assert len(stored) == len({row[:4] for row in stored}) == planned
    parents, children = mirrored()
    names = {run.info.run_id: run.info.run_name for run in parents}
    assert sorted(names.values()) == sorted({row[0] for row in stored})
    assert {run.info.status for run in parents + children} == {"FINISHED"}
    seen = Counter(
        (
            names[data.tags["mlflow.parentRunId"]],
            int(data.params["k"]),
            data.params["init"],
            int(data.params["seed"]),
            data.metrics["inertia"],
        )
        for data in (run.data for run in children)
    )
    assert seen == Counter(stored)


def sql(statement):
    return list(housekeeping.sql(Settings(), statement))


def without_privilege():
    """For `preexec_fn`: file permissions then bind root too."""
    drop_capability, override_permissions = 24, 1
    ctypes.CDLL(None).prctl(drop_capability, override_permissions, 0, 0, 0)


def prepared(data, scale="none", reading=None, **overrides):
    if isinstance(data, str | bytes):
        Path("t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        data = "t.csv"
    reading = Options(**reading or {}, **overrides)
    table = read_table(open_source(data, reading), reading)
    table = usable_part(table)
    return prepare(table, fit_recipe(table, scale))


RECIPES = [*SCALES, "auto", "unskewed-mixture", "cosine-kmeans", "weighted-graph"]


def mixed_table(seed):
    """A table with awkward names, flags, categories and gaps; and new rows with more gaps, unseen
    values and far-off numbers, of which the last is empty."""
    random = np.random.default_rng(seed)

    def rows(count, gaps):
        group = random.integers(4, size=count)

        def mostly(*values):
            others = random.integers(len(values), size=count)
            chosen = np.where(random.random(count) < 0.8, group % len(values), others)
            return pd.Series(values, dtype=object)[chosen].to_numpy()

        table = pd.DataFrame(
            {
                'net "income", €': np.exp(random.normal(group, 0.4)).round(4),
                "select": random.normal(group % 2 * 5, 1).round(4),
                "it's 100%": random.poisson(1 + 6 * (group // 2)).astype(float),
                "member": mostly(True, False),
                "Plan Type": mostly("basic", "o'neill", "Pro\\", "007"),
                "level": mostly("1", "2", "3", "4"),
            }
        )
        return table.mask(random.random(table.shape) < gaps)

    table, new = rows(400, 0.03), rows(300, 0.25)
    new.loc[:9, "Plan Type"] = ["unseen", " basic ", "BASIC", "N/A", ""] * 2
    new.loc[10:15, "select"] = [-999.9, 1e6, -40, np.inf, -np.inf, 0]
    return table.astype({"level": "category"}), new.reindex(range(301))


def long_table(rows=340_000, rare=150):
    """Just big enough to be sampled, and sorted by group: three large ones, then a rare one."""
    random = np.random.default_rng(0)
    group = np.repeat(range(4), [rows // 2, rows // 4, rows // 4 - rare, rare])
    middles = np.array([[0, 0, 0, 0], [8, 0, 3, 0], [0, 8, 0, 3], [60, 60, -60, 60]])
    values = (middles[group] + random.normal(size=(rows, 4))) * [1, 10, 100, 0.1]
    return pd.DataFrame(values.round(4), columns=list("abcd")).assign(
        row=np.arange(rows) + 1,
        kind=np.array(["north", "south", "east", "west"])[group],
        bought=(random.random(rows) < 0.1 * (group + 1)).astype(int),
    )


def in_parts(table, folder, suffix="parquet", parts=5):
    Path(folder).mkdir(parents=True)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), parts), 8):
        getattr(table.iloc[rows], f"to_{suffix}")(f"{folder}/part-{number}.{suffix}", index=False)
    return folder
