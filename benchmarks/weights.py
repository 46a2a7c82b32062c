"""How the verdict's weights do, each varied alone, on the tables that they may be fitted to.

python benchmarks/weights.py --data FOLDER --cache FOLDER

Every third real table is left out, and the generated tables have seeds of their own, so that
accuracy.py reports on tables that had no say. Sweeps are kept in the cache; only the rule reruns.
"""

import argparse
import pickle
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import families
import pandas as pd
from accuracy import load, sweep

from tracker.selection import verdict

GRID = {
    "_VOTE_WEIGHT": [0, 2, 5, 10, 20, 50],
    "_PEAKS_WEIGHT": [0, 1.3, 2.6, 5],
    "_SILHOUETTE_WEIGHT": [0, 0.8, 1.7, 3.5],
    "_ELLIPSOID_WEIGHT": [0, 0.2, 0.45, 0.9],
}
SEEDS = range(1_000, 1_003)


def jobs(data):
    """(group, name, table, true k or None, options)."""
    for row in pd.read_csv(data / "real" / "index.csv").itertuples():
        if row.Index % 3 < 2:
            yield "real", row.name, data / "real" / f"{row.name}.csv.gz", None, {"truth": "label"}
    index = pd.read_csv(data / "labelled" / "index.csv").itertuples()
    public = [
        families.Case(r.name, load(data / "labelled", r.name), r.true_k, r.k_max) for r in index
    ]
    generated = [
        families.clustered(family, seed) for family in families.CLUSTERED for seed in SEEDS
    ]
    for group, cases in (("public", public), ("generated", generated)):
        for case in cases:
            yield f"{group}, auto", case.name, case.table, case.k, {}
            options = {"scale": "none", "k": f"1-{case.k_max}"}
            yield f"{group}, none", case.name, case.table, case.k, options


def stored(job):
    cache, (group, name, table, k, options) = job
    path = cache / f"{group} {name}.pickle"
    if not path.exists():
        found = sweep(table, **options).analysis
        history = found.history
        path.write_bytes(
            pickle.dumps((history.curve, history.clusters, found.inits, found.sweep.survey))
        )
    return group, name, k, pickle.loads(path.read_bytes())


def score(true_k, evidence):
    """The adjusted Rand index for a real table; for the others, whether k is right."""
    found = verdict.decide(*evidence)
    if true_k is None:
        return evidence[0][found.k].adjusted_rand
    return float(true_k == (1 if found.structure == "none" else found.k))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--cache", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.cache.mkdir(exist_ok=True)
    with get_context("spawn").Pool() as pool:
        sweeps = pool.map(stored, [(arguments.cache, job) for job in jobs(arguments.data)], 1)
    rows = {}
    for name, value in ((name, value) for name, values in GRID.items() for value in values):
        with patch.object(verdict, name, value):
            scores = pd.Series([score(k, evidence) for _, _, k, evidence in sweeps])
        mark = " (in use)" * (value == getattr(verdict, name))
        rows[f"{name} = {value}{mark}"] = scores.groupby([each[0] for each in sweeps]).mean()
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
