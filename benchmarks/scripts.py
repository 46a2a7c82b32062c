"""The scripts that people write today, each run as a whole process by speed.py.

python benchmarks/scripts.py plain|expert TABLE.csv SEEDS
"""

import sqlite3
import sys
import time

import mlflow
import numpy as np
import pandas as pd
from kneed import KneeLocator
from sklearn import metrics
from sklearn.preprocessing import StandardScaler

KS, INITS = range(1, 13), ("k-means++", "random")


def plain(matrix, seeds):
    """A loop of KMeans, the three scores, nested MLflow runs."""
    from sklearn.cluster import KMeans

    sample = 10_000 if len(matrix) > 20_000 else None
    mlflow.set_experiment("plain")
    with mlflow.start_run(run_name="sweep"):
        for k, init, seed in grid(seeds):
            with mlflow.start_run(nested=True):
                model = KMeans(k, init=init, n_init=1, random_state=seed).fit(matrix)
                scores = cheap_scores(matrix, model)
                if k > 1:
                    scores["silhouette"] = metrics.silhouette_score(
                        matrix, model.labels_, sample_size=sample, random_state=0
                    )
                mlflow.log_params({"k": k, "init": init, "seed": seed})
                mlflow.log_metrics(scores)
            yield k, model.inertia_


def expert(matrix, seeds):
    """Intel's KMeans, one precomputed distance matrix, MLflow's client in batches on WAL."""
    from mlflow.entities import Metric, Param
    from sklearnex.cluster import KMeans

    client = mlflow.MlflowClient()
    experiment = client.create_experiment("expert")
    sqlite3.connect("mlflow.db").execute("PRAGMA journal_mode = WAL")
    parent = client.create_run(experiment).info.run_id
    distances = metrics.pairwise_distances(matrix)
    for k, init, seed in grid(seeds):
        model = KMeans(k, init=init, n_init=1, random_state=seed).fit(matrix)
        scores = cheap_scores(matrix, model)
        if k > 1:
            scores["silhouette"] = metrics.silhouette_score(
                distances, model.labels_, metric="precomputed"
            )
        run = client.create_run(experiment, tags={"mlflow.parentRunId": parent}).info.run_id
        now, params = int(time.time() * 1000), {"k": k, "init": init, "seed": seed}
        client.log_batch(
            run,
            [Metric(name, value, now, 0) for name, value in scores.items()],
            [Param(name, str(value)) for name, value in params.items()],
        )
        client.set_terminated(run)
        yield k, model.inertia_


def grid(seeds):
    return [(k, init, seed) for k in KS for init in INITS for seed in range(seeds)]


def cheap_scores(matrix, model):
    scores = {"inertia": model.inertia_}
    if model.n_clusters > 1:
        scores["calinski_harabasz"] = metrics.calinski_harabasz_score(matrix, model.labels_)
        scores["davies_bouldin"] = metrics.davies_bouldin_score(matrix, model.labels_)
    return scores


if __name__ == "__main__":
    kind, path, seeds = sys.argv[1:]
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    table = np.ascontiguousarray(StandardScaler().fit_transform(pd.read_csv(path)))
    runs = pd.DataFrame({"plain": plain, "expert": expert}[kind](table, int(seeds)))
    curve = runs.groupby(0)[1].min()
    print(KneeLocator(curve.index, curve, curve="convex", direction="decreasing").knee)
