"""Other k-means libraries, each run as a process by big.py. They may live in another Python.

python benchmarks/peers.py NAME DATA SETTINGS_AS_JSON

Prints, by k, the seconds that its fits took and their lowest inertia on all rows.
"""

import json
import sys
import time

import numpy as np


def inertia(matrix, centers):
    centers = np.asarray(centers, float)
    total, halves = 0.0, (centers**2).sum(axis=1) / 2
    for rows in np.array_split(matrix, max(len(matrix) // 5_000, 1)):
        labels = (halves - rows @ centers.T).argmin(axis=1)
        total += ((rows - centers[labels]) ** 2).sum()
    return total


def in_memory(fit):
    def run(path, ks, seeds=1, **settings):
        matrix = np.load(path)
        for k in ks:
            began = time.perf_counter()
            fits = [fit(matrix, k, seed, **settings) for seed in range(seeds)]
            seconds = time.perf_counter() - began
            yield k, seconds, min(inertia(matrix, centers) for centers in fits)

    return run


@in_memory
def superkmeans(matrix, k, seed, **settings):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, matrix.shape[1], seed=seed, **settings)
    centers = model.train(matrix)
    model.assign(matrix, centers)
    return centers


@in_memory
def faiss(matrix, k, seed, **settings):
    import faiss

    model = faiss.Kmeans(matrix.shape[1], k, seed=seed, **settings)
    model.train(matrix)
    model.index.search(matrix, 1)
    return model.centroids


@in_memory
def bkmeans(matrix, k, seed):
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(matrix).cluster_centers_


def dask_ml(folder, ks, center, scale):
    import dask.dataframe
    from dask_ml.cluster import KMeans

    began = time.perf_counter()
    rows = dask.dataframe.read_parquet(folder).to_dask_array(lengths=True)
    rows = ((rows - np.array(center)) / np.array(scale)).persist()
    for k in ks:
        centers = KMeans(k, random_state=0).fit(rows).cluster_centers_
        seconds = time.perf_counter() - began
        # Its own `inertia_` is far too low to be a sum of squares.
        yield k, seconds, sum(inertia(block.compute(), centers) for block in rows.blocks)
        began = time.perf_counter()


def spark(folder, ks, center, scale):
    from pyspark.ml.clustering import KMeans
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    began = time.perf_counter()
    settings = {
        "spark.driver.memory": "12g",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
    }
    table = (
        SparkSession.builder.master("local[*]")
        .config(map=settings)
        .getOrCreate()
        .read.parquet(folder)
    )
    columns = zip(table.columns, center, scale, strict=True)
    table = table.select([((table[name] - c) / s).alias(name) for name, c, s in columns])
    rows = VectorAssembler(inputCols=table.columns, outputCol="features").transform(table)
    rows = rows.select("features").cache()
    for k in ks:
        cost = KMeans(k=k, seed=0).fit(rows).summary.trainingCost
        yield k, time.perf_counter() - began, cost
        began = time.perf_counter()


if __name__ == "__main__":
    name, data, settings = sys.argv[1:]
    if name in ("superkmeans", "faiss", "bkmeans"):
        __import__(name)  # before any clock starts
    found = globals()[name](data, **json.loads(settings))
    print(json.dumps({k: (seconds, float(value)) for k, seconds, value in found}))
