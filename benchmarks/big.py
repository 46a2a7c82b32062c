"""Big tables, beside the fastest peers. Needs an otherwise idle machine.

python benchmarks/big.py [PART ...] --embeddings ROWS.npy --peers PYTHON [--tables FOLDER]

PYTHON has superkmeans, faiss-cpu, bkmeans, dask-ml and pyspark; see peers.py. ROWS.npy holds
100,000 × 384 sentence embeddings. FOLDER adds your own CSV files to the part `breathing`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from threadpoolctl import threadpool_limits
from timing import KTRACK, as_arrow, fresh, process, show, table, timed

import tracker
from tracker.core.arrays import sample_rows
from tracker.core.run import FitSettings, Start
from tracker.numerics import kmeans, passes, refine
from tracker.numerics.sketch import Sketch
from tracker.sweep import big
from tracker.system.threads import in_parallel, usable_cores

PEERS = Path(__file__).resolve().with_name("peers.py")
CORES = usable_cores()


def peer(arguments, name, data, **settings):
    """By k: seconds and inertia."""
    command = [arguments.peers, PEERS, name, data, json.dumps(settings)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {int(k): found for k, found in json.loads(done.stdout.splitlines()[-1]).items()}


def compare(work, cost, name, theirs, inertia):
    excess = [inertia[k] / value - 1 for k, (_, value) in theirs.items()]
    note = f"{cost.megabytes:,.0f} MB; inertia {min(excess):+.2%} to {max(excess):+.2%}"
    show(work, cost.seconds, name, sum(seconds for seconds, _ in theirs.values()), note)


def embeddings(arguments):
    theirs = peer(arguments, "superkmeans", arguments.embeddings, ks=[*range(1, 33)], seeds=20)
    matrix = np.load(arguments.embeddings).astype(float)
    for scale in ("auto", "none"):
        with fresh():
            cost = process(KTRACK, "run", arguments.embeddings, "--k", "1-32", "--scale", scale)
            result = tracker.load()
            inertia = result.k_curve.set_index("k").inertia
            if result.history.sweep.recipe.projection:  # its segments, in the original space
                points = kmeans.Points(matrix)
                recipe = np.array(result.history.sweep.recipe.projection)
                for k in inertia.index:
                    labels = kmeans.nearest(matrix @ recipe, result.segmenter(k).centroids).labels
                    means = kmeans.means_of(points, labels, k)[0]
                    inertia[k] = kmeans.spreads_of(points, labels, means, means)[0].sum()
        compare(f"`run --k 1-32 --scale {scale}`", cost, "SuperKMeans", theirs, inertia)


def our_fit(matrix, k, moves):
    """What a sweep does for one start: a fit on a sample, then passes over all rows."""
    rows = sample_rows(len(matrix), min(big.sample_size(matrix.shape[1], k), len(matrix) // 2))
    sketch = Sketch(kmeans.Points(matrix[rows]))
    start = sketch.fit(Start(k, "random", 0), FitSettings(), CORES)[0].centroids
    parts = np.array_split(matrix, 32)
    blocks = list(in_parallel(lambda m: passes.Block.of(m, None, sketch.full.origin), parts, CORES))

    def one_pass(runs):
        return sum(sums for sums, _ in in_parallel(lambda b: b.tally(runs), blocks, CORES))

    return passes.settle([start], one_pass, moves, big.TOLERANCE)[0].sums[:, -2].sum()


def one_fit(arguments):
    """With the fewest passes that reach the peer's inertia."""
    matrix, ks = np.load(arguments.embeddings).astype(float), [64, 256, 1_000]
    thorough = {"iters": 25, "sampling_fraction": 1.0, "max_points_per_cluster": len(matrix)}
    peers = {
        "SuperKMeans": peer(arguments, "superkmeans", arguments.embeddings, ks=ks),
        "SuperKMeans on all rows": peer(
            arguments, "superkmeans", arguments.embeddings, ks=ks, **thorough
        ),
        "faiss": peer(arguments, "faiss", arguments.embeddings, ks=ks),
    }
    our_fit(matrix[:1_000], 4, 1)
    for k in ks:
        ours = {}
        for name, theirs in peers.items():
            for moves in (0, 1, 2, 3, 5, 8, 12, 20, 40):
                if moves not in ours:
                    ours[moves] = timed(our_fit, matrix, k, moves)
                if ours[moves][1] <= theirs[k][1]:
                    break
            seconds, inertia = ours[moves]
            note = f"inertia {inertia / theirs[k][1] - 1:+.2%}"
            show(f"One fit, k = {k:,}", seconds, name, theirs[k][0], note)


def parquet(rows, columns=16, files=40):
    """The same mixture at every size."""
    Path("rows").mkdir()
    mixture, random = table(1_000_000, columns, 6), np.random.default_rng(0)
    for part in range(files):
        drawn = mixture[random.integers(len(mixture), size=rows // files)]
        drawn += random.normal(0, 0.1, drawn.shape)
        pyarrow.parquet.write_table(as_arrow(drawn), f"rows/{part}.parquet", use_dictionary=False)
    return Path("rows").resolve()


def long(arguments):
    for rows in (4_000_000, 40_000_000):
        with fresh():
            folder, work = parquet(rows), f"`run`, {rows:,} × 16 in Parquet"
            cost, result = process(KTRACK, "run", folder), tracker.load()
            show(work, cost.seconds, note=f"{cost.megabytes:,.0f} MB")
            labelled = process(KTRACK, "predict", 1, folder, "-o", "labelled")
            show("`predict` on it", labelled.seconds, note=f"{labelled.megabytes:,.0f} MB")
            features = result.history.sweep.recipe.features
            scales = {"center": [f.center for f in features], "scale": [f.scale for f in features]}
            for name in ("dask_ml", "spark") * (rows <= arguments.peer_rows):
                theirs = peer(arguments, name, folder, ks=arguments.peer_ks, **scales)
                compare(work, cost, name, theirs, result.k_curve.set_index("k").inertia)


def breathing(arguments):
    """One k-means++ start and its refinement."""

    def ours(matrix, k):
        points = kmeans.Points(matrix)
        first = kmeans.fit(points, Start(k, "k-means++", 0), FitSettings())[0].centroids
        found = refine.search(points, {k: first}, CORES)[k]
        return next(refine.polish(points, [found], 300, CORES))[0].inertia

    cases = {"generated": table(50_000, 4, 80)}
    for path in sorted(arguments.tables.glob("*.csv*")) if arguments.tables else []:
        cases[path.name] = pd.read_csv(path).select_dtypes("number").dropna().to_numpy(float)
    ours(table(300, 2, 3), 10)
    for name, matrix in cases.items():
        with fresh():
            np.save("rows.npy", matrix := np.ascontiguousarray(matrix))
            found = peer(arguments, "bkmeans", "rows.npy", ks=[30, 100, 200])
        for k, (theirs, value) in found.items():
            seconds, inertia = timed(ours, matrix, k)
            work = f"k = {k}, {name}, {len(matrix):,} × {matrix.shape[1]}"
            show(work, seconds, "bkmeans", theirs, f"inertia {inertia / value - 1:+.2%}")


PARTS = {part.__name__: part for part in (embeddings, one_fit, long, breathing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--peer-rows", type=int, default=40_000_000, help="The most to give them.")
    parser.add_argument("--peer-ks", type=int, nargs="+", default=[*range(2, 13)])
    for option in ("--embeddings", "--tables"):
        parser.add_argument(option, type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    with fresh(), threadpool_limits(1, "blas"):
        process(KTRACK, "run", "blobs", "--no-mlflow")  # compiles, if need be
        passes.compile_kernel()
        for name in arguments.parts or PARTS:
            PARTS[name](arguments)
