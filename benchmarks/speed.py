"""ktrack beside its peers, in one run. Needs the [bench] extra and an otherwise idle machine.

python benchmarks/speed.py [PART ...] [--tables FOLDER]

FOLDER adds your own CSV files to the comparison of fits.
"""

import argparse
import os
import shlex
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
from timing import KTRACK, csv, fresh, process, quickest, show, table, timed

import tracker
from tracker.core.run import INITS, FitSettings, Start
from tracker.numerics import kmeans, silhouette
from tracker.system.threads import in_parallel, usable_cores

SCRIPTS = Path(__file__).resolve().with_name("scripts.py")
CORES = usable_cores()
PYTHON = sys.executable


def new_sweep(*arguments):
    """As a whole process, creating both stores."""
    with fresh():
        return process(KTRACK, "run", *arguments)


def whole(arguments):
    for shape, seeds, peers in [
        ((300, 4, 3), 10, ["plain"]),
        ((11_000, 14, 5), 10, ["plain", "expert"][: 1 + arguments.expert]),
        ((400_000, 20, 6), 3, ["plain"]),
    ]:
        path = csv(*shape)
        ours = new_sweep(path, "--quick", "--algorithm", "lloyd", "--k", "1-12", "--seeds", seeds)
        default = new_sweep(path, "--seeds", seeds)
        work = f"`run --quick`, {shape[0]:,} × {shape[1]}, {24 * seeds} runs"
        for peer in peers:
            with fresh():
                theirs = process(PYTHON, SCRIPTS, peer, path, seeds)
            memory = f"{ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}"
            show(work, ours.seconds, f"{peer} script", theirs.seconds, memory)
            memory = f"{default.megabytes:,.0f} MB"
            show(
                "The default `run` on it", default.seconds, f"{peer} script", theirs.seconds, memory
            )


def our_fits(matrix, starts, workers=CORES):
    fit = partial(kmeans.fit, kmeans.Points(matrix), settings=FitSettings())
    return list(in_parallel(fit, starts, workers))


def fits(arguments):
    import faiss
    import sklearn.cluster
    import sklearnex.cluster

    def with_kmeans(module, matrix, runs):
        models = (
            module.KMeans(r.start.k, init=r.start.init, n_init=1, random_state=r.start.seed)
            for r in runs
        )
        return sum(model.fit(matrix).inertia_ for model in models)

    def with_faiss(matrix, runs):
        """It has no tolerance to stop at, so it is told how many iterations are needed."""
        single, total = matrix.astype(np.float32), 0.0
        for run in runs:
            k, init, seed = run.start
            seeding = sklearn.cluster.kmeans_plusplus
            first = seeding(single, k, random_state=seed)[0] if init == "k-means++" else None
            every_row = {"max_points_per_centroid": len(single), "min_points_per_centroid": 1}
            model = faiss.Kmeans(single.shape[1], k, niter=run.iterations, seed=seed, **every_row)
            model.train(single, init_centroids=first)
            total += model.index.search(single, 1)[0].sum()
        return total

    shapes = [(100_000, 2, 8), (11_000, 14, 1), (100_000, 16, 6), (30_000, 32, 10)]
    shapes += [(20_000, 128, 8), (10_000, 128, 1), (5_000, 768, 8)]
    cases = [(f"{r:,} × {c}, {n} clusters", table(r, c, n), range(12, 0, -1)) for r, c, n in shapes]
    cases.append(("20,000 × 8, 60 clusters, k to 100", table(20_000, 8, 60), (100, 75, 50, 25)))
    cases += [(name, matrix, range(12, 0, -1)) for name, matrix in own_tables(arguments.tables)]
    for name, matrix, ks in cases:
        starts = [Start(k, init, seed) for k in ks for seed in range(2) for init in INITS]
        ours, found = min((timed(our_fits, matrix, starts) for _ in range(2)), key=lambda t: t[0])
        runs = [run for run, _ in found]
        peers = {
            "scikit-learn": partial(with_kmeans, sklearn.cluster),
            "intelex": partial(with_kmeans, sklearnex.cluster),
            "faiss": with_faiss,
        }
        costs = {peer: timed(work, matrix, runs) for peer, work in peers.items()}
        peer = min(costs, key=costs.get)
        ratio = costs[peer][1] / sum(run.squares.sum() for run in runs)
        show(
            f"{len(runs)} fits, {name}", ours, peer, costs[peer][0], f"its inertia {ratio - 1:+.1%}"
        )

    starts = [Start(k, init, seed) for k in range(12, 0, -1) for seed in range(4) for init in INITS]
    matrix = table(100_000, 16, 6)
    turns = [[timed(our_fits, matrix, starts, n)[0] for n in (1, 2)] for _ in range(7)]
    one, two = np.median(turns, axis=0)
    show("96 fits on two cores, 100,000 × 16", two, "one core", one)


def own_tables(folder):
    from tracker.core.options import Options
    from tracker.data.prepare import fit_recipe, prepare, usable_part
    from tracker.data.roles import read_table
    from tracker.data.sources import open_source

    for path in sorted(folder.glob("*.csv")) if folder else []:
        read = usable_part(read_table(open_source(path, Options()), Options()))
        matrix = prepare(read, fit_recipe(read, "standard")).matrix
        yield f"{path.stem}, {len(matrix):,} × {matrix.shape[1]}", matrix


def silhouettes(_):
    from sklearn.metrics import silhouette_score

    starts = [
        Start(k, init, seed) for k in range(11, 1, -1) for seed in range(10) for init in INITS
    ]
    for shape in [
        (10_000, 2, 5),
        (10_000, 14, 5),
        (10_000, 32, 1),
        (10_000, 128, 8),
        (5_000, 768, 8),
    ]:
        matrix = table(*shape)
        labels = [each for _, each in our_fits(matrix, starts)]
        ours, scores = timed(silhouette.score, kmeans.Points(matrix), labels, len(matrix), CORES)
        theirs = [timed(silhouette_score, matrix, each) for each in labels[::50]]
        error = max(abs(a.mean - b) for a, (_, b) in zip(scores[::50], theirs, strict=True))
        work = f"200 silhouettes, {shape[0]:,} × {shape[1]}, {shape[2]} clusters"
        scaled = 50 * sum(seconds for seconds, _ in theirs)
        show(work, ours, "`silhouette_score`", scaled, f"differ by {error:.0e}")


@contextmanager
def _replaying(sweep):
    """Run a sweep elsewhere, and hand its fits and silhouettes to the next one at no cost."""
    fits, scores, fit, score = {}, {}, kmeans.fit, silhouette.score

    def kept_fit(points, start, settings):
        if start not in fits:
            fits[start] = fit(points, start, settings)
        return fits[start]

    def kept_scores(points, labelings, *rest):
        keys = [labels.tobytes() for labels in labelings]
        if not scores.keys() >= set(keys):
            scores.update(zip(keys, score(points, labelings, *rest), strict=True))
        return [scores[key] for key in keys]

    with patch.object(kmeans, "fit", kept_fit), patch.object(silhouette, "score", kept_scores):
        with fresh():
            sweep()
        yield


def store(_):
    import mlflow

    def fluent(runs):
        with mlflow.start_run():
            for run in runs:
                with mlflow.start_run(nested=True):
                    mlflow.log_params({name: run[name] for name in ("k", "init", "seed")})
                    mlflow.log_metrics({n: v for n, v in run.items() if isinstance(v, float)})

    def sweep(seed, seeds, **options):
        options |= {"k": "1-10", "seeds": seeds, "quick": True, "progress": False}
        return tracker.run(table(60, 2, 3, seed), name=f"s{seed}", **options)

    with fresh():
        sweep(0, 1)
        with _replaying(lambda: sweep(1, 500, mlflow=False)):
            ours, result = timed(sweep, 1, 500)
        mlflow.set_tracking_uri(f"sqlite:///{Path('fluent.db').resolve()}")
        mlflow.set_experiment("fluent")
        theirs = timed(fluent, result.find_runs(k=5)[:200])[0] * 50
        show("Recording 10,000 runs in SQL and MLflow", ours, "fluent MLflow loop", theirs)

        for seed in range(2, 11):
            sweep(seed, 500, mlflow=False)
        sweep(11, 12, mlflow=False)
        bare = quickest(PYTHON, "-c", "import sqlalchemy.orm").seconds
        views = ("run_results", "k_curve", "init_comparison")
        commands = {"`--help`": ["--help"], "`list`": ["list"], "`select`": ["select", "s11"]}
        commands |= {
            f"`sql` on `{v}`": ["sql", f"SELECT * FROM {v} WHERE sweep = 's11'"] for v in views
        }
        for name, command in commands.items():
            ours = quickest(KTRACK, *command).seconds
            note = f"{ours / bare:.1f}× the time of importing `sqlalchemy.orm`"
            show(f"{name}, store of 100,000 runs", ours, note=note)
        show("`sync` of 90,240 runs", process(KTRACK, "sync").seconds)
        show("`sync` with nothing to send", process(KTRACK, "sync").seconds)


OUR_PREPARATION = """
from tracker.data.prepare import fit_recipe, prepare, usable_part
from tracker.data.roles import read_table
from tracker.data.sources import open_source
from tracker.core.options import Options
table = usable_part(read_table(open_source("{path}", Options()), Options()))
prepare(table, fit_recipe(table, "standard"))
"""
THEIR_PREPARATION = """
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit_transform({read})
"""
THEIR_PREDICTION = """
import joblib, pandas as pd
table = {read}
distances = joblib.load("model.joblib").transform(table)
table["segment"], table["distance"] = distances.argmin(axis=1), distances.min(axis=1)
table.assign(outlier=table.distance > 5).to_{written}("theirs", index=False)
"""


def tables(_):
    import joblib
    import pandas as pd
    from sklearn.cluster import KMeans
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def compare(work, ours, program, **names):
        theirs = process(PYTHON, "-c", program.format(**names))
        memory = f"{ours.megabytes:,.0f} MB against {theirs.megabytes:,.0f}"
        show(work, ours.seconds, "pandas and scikit-learn", theirs.seconds, memory)

    with fresh():
        frame = pd.read_csv(csv(1_000_000, 16, 5).rename("t.csv"))
        frame.to_parquet("t.parquet")
        frame.to_json("t.jsonl", orient="records", lines=True)
        sweep = process(KTRACK, "run", "t.csv")
        show("`run`, 1,000,000 × 16 in CSV", sweep.seconds, note=f"{sweep.megabytes:,.0f} MB")
        steps = SimpleImputer(strategy="median"), StandardScaler(), KMeans(5)
        joblib.dump(make_pipeline(*steps).fit(frame[:10_000]), "model.joblib")
        for path, read, written in [
            ("t.csv", "pd.read_csv('t.csv')", "csv"),
            ("t.parquet", "pd.read_parquet('t.parquet')", "parquet"),
            ("t.jsonl", "pd.read_json('t.jsonl', lines=True)", "parquet"),
        ]:
            ours = process(PYTHON, "-c", OUR_PREPARATION.format(path=path))
            compare(f"{path} to a matrix", ours, THEIR_PREPARATION, read=read)
            ours = process(KTRACK, "predict", 1, path, "-o", f"ours.{written}")
            compare(f"`predict` on {path}", ours, THEIR_PREDICTION, read=read, written=written)


def daily(_):
    """The commands of docs/daily.md, on a small table and on a long one."""
    import pandas as pd

    for rows in (2_000, 1_000_000):
        with fresh():
            frame = pd.DataFrame(table(rows, 8, 4), columns=list("abcdefgh"))
            frame = frame.assign(id=range(rows), churn=frame.a > 1)
            frame.to_parquet("old.parquet")
            frame.assign(b=frame.b + 0.3)[rows // 50 :].to_parquet("new.parquet")
            query = "SELECT *, a * b AS product FROM t WHERE c > -2"
            for work, command in {
                "`run --outcome`": "run old.parquet --outcome churn --name first",
                "`run --align`": "run new.parquet --align first --quick",
                "`run --query`": f"run old.parquet --quick --query '{query}'",
                "`predict` into SQLite": "predict first old.parquet -o s.db --into t",
                "`predict` from SQLite into DuckDB": "predict first s.db -o d.duckdb --into t",
                "`run` on DuckDB": "run d.duckdb --quick --features a,b,c",
                "`moves`": "moves first old.parquet new.parquet -o moves.parquet",
                "`export` as SQL": "export first -o model.sql --dialect duckdb --table t",
            }.items():
                show(f"{work}, {rows:,} × 8", process(KTRACK, *shlex.split(command)).seconds)
            show(f"`AutoKMeans.fit`, {rows:,} × 8", timed(tracker.AutoKMeans().fit, frame)[0])


def everyday(_):
    with fresh():
        path = csv(11_000, 14, 5)
        first = process(KTRACK, "run", path, NUMBA_CACHE_DIR=str(Path("empty").resolve()))
        show("First `run` after installing, 11,000 × 14", first.seconds, note="compiles")
        later = new_sweep(path)
        show("A later `run` in a new folder", later.seconds, "the first", first.seconds)
        show("The same `run` again, unchanged", process(KTRACK, "run", path).seconds)
        run = partial(tracker.run, progress=False, quick=True)
        run(table(500, 3, 3))
        show(
            "`tracker.run(array, quick=True)` in a live session, 11,000 × 14",
            timed(run, table(11_000, 14, 5, 1))[0],
        )


def growth(_):
    for seeds in (50, 500):
        cost = new_sweep(csv(1_000, 4, 3), "--k", "1-10", "--seeds", seeds)
        show(
            f"`run` of {20 * seeds:,} runs, 1,000 × 4",
            cost.seconds,
            note=f"{cost.megabytes:,.0f} MB",
        )
    with fresh():
        for seed in range(1, 501):
            options = {"k": "2-4", "seeds": 2, "quick": True, "mlflow": False, "progress": False}
            tracker.run(table(60, 2, 3, seed), **options)
            if seed in (50, 500):
                process(KTRACK, "sync")
                for command in ("list", "select", "sync"):
                    show(f"`{command}`, store of {seed} sweeps", quickest(KTRACK, command).seconds)


PARTS = {
    part.__name__: part
    for part in (whole, fits, silhouettes, store, tables, daily, everyday, growth)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--tables", type=lambda text: Path(text).resolve())
    parser.add_argument("--expert", action="store_true", help="Also time the expert's script.")
    arguments = parser.parse_args()
    for name in ("KTRACK_HOME", "KTRACK_DB_URL", "MLFLOW_TRACKING_URI"):
        os.environ.pop(name, None)
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    with fresh():
        process(KTRACK, "run", "blobs", "--no-mlflow")  # compiles, if need be
        print("| Work | ktrack | Against | Ratio | |\n|---|--:|---|--:|---|")
        for name in arguments.parts or PARTS:
            PARTS[name](arguments)
