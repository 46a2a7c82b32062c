"""Kill ktrack at random moments, then check that every run is in both stores exactly once.

python benchmarks/soak.py [KILLS]

Takes turns over SQLite and PostgreSQL, and over MLflow by SQL and by HTTP. Each round starts from
empty stores, so kills also land in their creation. Needs the [dev] extra and PostgreSQL.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

import servers
from helpers import assert_each_run_once_in_both, kill, ktrack_json, start

COMMAND = ("run", "blobs:size=3000,features=6,centers=4", "--k", "1-8", "--seeds", 5)
RUNS = 8 * 2 * 5 + 7
KILLS_PER_ROUND = 10


def one_round(chance):
    """Returns the number of kills. They come later and later, so that they reach every stage."""
    kills = 0
    for moment in sorted(chance.uniform(1, 4.5) for _ in range(KILLS_PER_ROUND)):
        process = start(*COMMAND)
        try:
            _, stderr = process.communicate(timeout=moment)
        except subprocess.TimeoutExpired:
            kill(process)
            kills += 1
        else:
            assert process.returncode == 0, stderr
            break
    assert ktrack_json(*COMMAND)["mlflow_synced"]
    assert_each_run_once_in_both(RUNS)
    return kills


def main(wanted):
    chance, kills, began = random.Random(0), 0, time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        servers.Postgres() as postgres,
        servers.mlflow_server(Path(folder)) as (server, _),
    ):
        setups = itertools.product(("sqlite", "postgresql"), ("sql", "http"))
        for number, (database, transport) in enumerate(itertools.cycle(setups), 1):
            new_url = postgres.new_database if database == "postgresql" else str
            os.environ.update(
                KTRACK_HOME=f"{folder}/{number}",
                KTRACK_DB_URL=new_url(),
                MLFLOW_TRACKING_URI=server if transport == "http" else new_url(),
                MLFLOW_EXPERIMENT_NAME=f"soak-{number}",
            )
            kills += one_round(chance)
            print(f"{database}, {transport}: sound after {kills} kills", flush=True)
            if kills >= wanted:
                minutes = (time.monotonic() - began) / 60
                print(f"{kills} kills, {number} sweeps, {minutes:.0f} min: none lost or doubled.")
                return


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
