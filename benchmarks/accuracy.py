"""How often the verdict is right, beside the usual rules, and how good the optima are.

python benchmarks/accuracy.py [--data FOLDER] [--tables 20] [--parts real,public,...]

FOLDER holds real/, labelled/ and optima/, each with an index.csv and one NAME.csv.gz per set.
"""

import argparse
import os
import tempfile
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import families
import numpy as np
import pandas as pd
from kneed import KneeLocator
from sklearn import metrics
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

import tracker


def sweep(table, **options):
    with tempfile.TemporaryDirectory() as home, patch.object(tracker.Result, "report"):
        os.environ.pop("KTRACK_DB_URL", None)
        os.environ["KTRACK_HOME"] = home
        result = tracker.run(table, **options, mlflow=False, progress=False, workers=1)
        result.history.detector()  # which `predict` would read after the store is gone
        return result


def peers(table, k_max):
    """What scikit-learn and kneed pick, from the best of 10 k-means++ starts."""
    ks = range(1, k_max + 1)
    models = {k: KMeans(k, n_init=10, random_state=0).fit(table) for k in ks}

    def best(score, sign=1):
        return max(ks[1:], key=lambda k: sign * score(table, models[k].labels_))

    inertias = [model.inertia_ for model in models.values()]
    return {
        "sklearn silhouette": best(metrics.silhouette_score),
        "sklearn Calinski-Harabasz": best(metrics.calinski_harabasz_score),
        "sklearn Davies-Bouldin": best(metrics.davies_bouldin_score, -1),
        "kneed": KneeLocator(ks, inertias, curve="convex", direction="decreasing").knee,
    }


def judge(case):
    """Who is right: the exact k with some structure, or `none` where there are no clusters."""
    verdict = sweep(case.table, k=f"1-{case.k_max}", scale="none").verdict
    picks = {"ktrack": 1 if verdict.structure == "none" else verdict.k}
    if case.k > 1:
        picks |= {name: pick.k for name, pick in verdict.criteria.items() if name != "vote"}
        with threadpool_limits(1):
            picks |= peers(case.table, case.k_max)
    return {"case": case.name, "k": case.k, "picked": picks["ktrack"]} | {
        name: bool(pick == case.k) for name, pick in picks.items()
    }


def judge_generated(job):
    return judge(families.clustered(*job)) | {"family": job[0]}


def optima_reached(job):
    table, best_known = job
    wider = f"1-{max(best_known)}" if max(best_known) > 12 else None
    ours = sweep(table, k=wider, scale="none").k_curve.set_index("k").inertia
    with threadpool_limits(1):
        theirs = {k: KMeans(k, n_init=10, random_state=0).fit(table).inertia_ for k in best_known}
    return [
        {"k": k, "ktrack": ours[k] / best - 1, "sklearn": theirs[k] / best - 1}
        for k, best in best_known.items()
    ]


def load(folder, name):
    return pd.read_csv(folder / f"{name}.csv.gz").drop(columns="label", errors="ignore").to_numpy()


def judge_real(path):
    """As a user would: no options, then `predict`. Rows without a segment form one class."""
    table = pd.read_csv(path)
    labels = table.pop("label").astype(str)
    result = sweep(table)
    segments = result.predict(table).segment.fillna(0)
    found = {"k": result.k, "structure": result.structure, "recipe": result.to_dict()["recipe"]}
    return found | {"ari_ktrack": metrics.adjusted_rand_score(labels, segments)}


def real(pool, arguments):
    """The rivals' figures come with the tables, in the columns of index.csv that begin `ari_`."""
    folder = arguments.data / "real"
    index = pd.read_csv(folder / "index.csv")
    paths = [folder / f"{name}.csv.gz" for name in index.name]
    found = index.join(pd.DataFrame(pool.map(judge_real, paths, 1))).set_index("name")
    print(found[["kind", "true_k", "k", "structure", "recipe", "ari_ktrack"]].round(3).to_string())
    scores = found.filter(like="ari_")
    parts = {"all": scores, "every third": scores[2::3], **dict(list(scores.groupby(found.kind)))}
    print(pd.DataFrame({name: part.mean() for name, part in parts.items()}).round(3).to_string())
    print(found.structure.value_counts().to_string())


def public(pool, arguments):
    folder = arguments.data / "labelled"
    index = pd.read_csv(folder / "index.csv").itertuples()
    cases = [families.Case(r.name, load(folder, r.name), r.true_k, r.k_max) for r in index]
    found = pd.DataFrame(pool.map(judge, cases, 1)).set_index("case")
    clustered = found[found.k > 1].drop(columns=["k", "picked"])
    print(f"Right, of {len(clustered)} clustered sets:")
    print(clustered.sum().sort_values(ascending=False).to_string())
    print("Without clusters:", found.ktrack[found.k == 1].to_dict())
    print("Missed (1 is `none`):", found[~found.ktrack][["k", "picked"]].to_dict("index"))


def generated(pool, arguments):
    seeds = range(arguments.tables)
    jobs = [(family, seed) for family in families.CLUSTERED for seed in seeds]
    found = pd.DataFrame(pool.map(judge_generated, jobs, 1)).drop(columns=["case", "k", "picked"])
    table = found.groupby("family", sort=False).sum().T
    table["all"] = table.sum(axis=1)
    print(f"Right, of {arguments.tables} tables per family:")
    print(table.sort_values("all", ascending=False).T.to_string())


def is_none(job):
    return {"family": job[0], "none": sweep(families.structureless(*job).table).structure == "none"}


def noise(pool, arguments):
    jobs = [(family, seed) for family in families.STRUCTURELESS for seed in range(arguments.tables)]
    found = pd.DataFrame(pool.map(is_none, jobs, 1))
    print(f"Said to have no clusters, of {arguments.tables} tables per family:")
    print(found.groupby("family", sort=False).sum().to_string())
    print(f"Of all {len(found)}:", found.none.sum())


def optima(pool, arguments):
    folder = arguments.data / "optima"
    sets = pd.read_csv(folder / "index.csv").groupby("dataset")
    jobs = [(load(folder, n), dict(zip(g.k, g.best_known_sse, strict=True))) for n, g in sets]
    excess = pd.DataFrame(np.concatenate(pool.map(optima_reached, jobs, 1)).tolist())
    for who in ("ktrack", "sklearn"):
        reached = (excess[who] <= 1e-4).sum()
        print(f"{who}: {reached} of {len(excess)} within 0.01%; worst {excess[who].max():.3%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--parts", default="real,public,optima,generated,noise")
    arguments = parser.parse_args()
    with get_context("spawn").Pool() as pool:
        for part in (real, public, optima, generated, noise):
            wanted = part.__name__ in arguments.parts.split(",")
            if wanted and (arguments.data or part in (generated, noise)):
                print(f"\n== {part.__name__}", flush=True)
                part(pool, arguments)


if __name__ == "__main__":
    main()
