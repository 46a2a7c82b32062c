"""Computing the runs that the store lacks, and storing them as they finish."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeAlias

from tracker.arrays import Labels
from tracker.fits import Fit
from tracker.measures import inertia
from tracker.numerics import kmeans, silhouette
from tracker.numerics import refine as refinement
from tracker.numerics.threads import in_parallel
from tracker.planning import Job
from tracker.specs import REFINED, FitSettings, Start, digest
from tracker.store import reads, writes
from tracker.store.database import Store
from tracker.versions import library_versions

# A fit, with the labels of the rows that its silhouette is computed on.
Scorable: TypeAlias = tuple[Fit, Labels]
Fitter: TypeAlias = Callable[[list[Start]], Iterable[Scorable]]

# A batch is stored after this long, which bounds the work that a kill can lose,
_BATCH_SECONDS = 2.0
# or at this many clusters, which bounds the memory of the silhouette pass.
_BATCH_CLUSTERS = 6_000
# Whoever asks for mini-batches does not want to wait for Lloyd to settle on every row.
_POLISH_ITERATIONS = {"lloyd": 300, "minibatch": 5}


@contextmanager
def fitter(job: Job, scheduler: str | None) -> Iterator[Fitter]:
    """Fits on this machine's cores, or on a Dask cluster."""
    if scheduler:
        from tracker.remote import connect

        with connect(scheduler) as cluster:
            yield lambda starts: cluster.map(_fit, job.points, starts, job.options.fit)
        return

    def fit(start: Start) -> Scorable:
        return _fit(job.points, start, job.options.fit)

    yield lambda starts: in_parallel(fit, starts, job.workers)


def fit_grid(job: Job, store: Store, sweep_id: int, fit: Fitter, stored: Callable[[], None]) -> int:
    """Calls `stored` after each batch. Returns the number of runs that had to be computed."""
    missing = writes.adopt_runs(store, sweep_id, job.family(), job.grid)
    if missing:
        for batch in _scored(job, fit(missing), "Fitting", len(missing)):
            writes.add_runs(store, sweep_id, job.family(), batch, library_versions())
            stored()
    return len(missing)


def refine(job: Job, store: Store, sweep_id: int) -> int:
    """One `refined` run per k. Returns the number that had to be computed."""
    family = job.family(digest(job.ks, job.options.inits, int(job.options.seeds))[:16])
    plan = [Start(k, REFINED, 0) for k in job.ks if k > 1]
    missing = [start.k for start in writes.adopt_runs(store, sweep_id, family, plan)]
    if missing:
        for batch in _scored(
            job, _refined(job, store, sweep_id, missing), "Refining", len(missing)
        ):
            writes.add_runs(store, sweep_id, family, batch, library_versions())
    return len(missing)


def _fit(points: kmeans.Points, start: Start, settings: FitSettings) -> Scorable:
    fit, labels = kmeans.fit(points, start, settings)
    return fit, labels[silhouette.scored_rows(points.n)]


def _refined(job: Job, store: Store, sweep_id: int, ks: list[int]) -> Iterator[Scorable]:
    grid = reads.best_runs(store, sweep_id, refined=False)
    starts = {k: reads.clusters(store, run["id"]).centroids for k, run in grid.items()}
    found = refinement.search(job.points, starts, job.workers)
    best = {
        k: (run["inertia"], reads.clusters(store, run["id"]).centroids)
        for k, run in reads.best_runs(store, sweep_id).items()
    }
    limit = _POLISH_ITERATIONS[job.options.fit.algorithm]
    for fit, labels in refinement.polish(job.points, [found[k] for k in ks], limit, job.workers):
        k = fit.start.k
        below = max((other for other in best if other < k), default=None)
        if below and min(inertia(fit), best[k][0]) > best[below][0]:  # the curve must never rise
            grown = refinement.grow(job.points, best[below][1], k)
            fit, labels = next(refinement.polish(job.points, [grown], limit, 1))
        if inertia(fit) < best[k][0]:
            best[k] = inertia(fit), fit.centroids
        yield fit, labels[silhouette.scored_rows(job.points.n)]


def _scored(job: Job, fits: Iterable[Scorable], label: str, total: int) -> Iterator[list[Fit]]:
    """The fits with their silhouettes, in batches."""
    scored = job.points.sample(silhouette.scored_rows(job.points.n))
    batch: list[Scorable] = []
    clusters, due = 0, time.monotonic() + _BATCH_SECONDS
    with job.progress.bar(label, total) as advance:
        for count, (fit, labels) in enumerate(fits, 1):
            batch.append((fit, labels))
            clusters += fit.start.k
            advance()
            if count < total and clusters < _BATCH_CLUSTERS and time.monotonic() < due:
                continue
            began = time.monotonic()
            scores = silhouette.score(scored, [ls for _, ls in batch], job.points.n, job.workers)
            yield [replace(f, silhouette=s) for (f, _), s in zip(batch, scores, strict=True)]
            # Every batch pays for one pass over the distances; on wide tables, space them out.
            now = time.monotonic()
            batch, clusters, due = [], 0, now + max(_BATCH_SECONDS, 2 * (now - began))
