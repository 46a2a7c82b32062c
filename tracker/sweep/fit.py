"""Computing runs, and handing them to the sink as they finish."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from tracker.core.arrays import Labels
from tracker.core.curve import curve_of
from tracker.core.fit import Fit
from tracker.core.identity import digest
from tracker.core.run import REFINED, Family, FitSettings, Run, Start
from tracker.numerics import kmeans, refine, silhouette
from tracker.numerics.measures import measured
from tracker.numerics.threads import in_parallel
from tracker.sweep import dask
from tracker.sweep.plan import Job
from tracker.sweep.sink import Sink

# A fit, with the labels of the rows that its silhouette is computed on.
type Scorable = tuple[Fit, Labels]
type Fitter = Callable[[list[Start]], Iterable[Scorable]]

# A batch is stored after this long, which bounds the work that a kill can lose,
_BATCH_SECONDS = 2.0
# or at this many clusters, which bounds the memory of the silhouette pass.
_BATCH_CLUSTERS = 6_000
# Whoever asks for mini-batches does not want to wait for Lloyd to settle on every row.
_POLISH_ITERATIONS = {"lloyd": 300, "minibatch": 5}


@contextmanager
def fitter(job: Job) -> Iterator[Fitter]:
    """Fits on this machine's cores, or on a Dask cluster."""
    points, settings = job.points, job.options.fit
    if job.options.scheduler:
        with dask.connect(job.options.scheduler) as cluster:
            yield lambda starts: cluster.map(_fit, points, starts, settings)
    else:
        yield lambda starts: in_parallel(lambda s: _fit(points, s, settings), starts, job.workers)


class Runs:
    """A sweep's runs so far, and the best fit of each k."""

    def __init__(self, job: Job, sink: Sink) -> None:
        self.job, self.sink = job, sink
        self.all: dict[Start, Run] = {}
        self.best: dict[int, Fit] = {}

    def fit_grid(self, fit: Fitter) -> None:
        family = self.job.family()
        self.all |= {run.start: run for run in self.sink.adopt(family, self.job.grid)}
        # Fits repeat exactly, so the best ones are made again instead of being read back.
        again = {point.start for point in curve_of(self.all.values(), []).values()}
        starts = [start for start in self.job.grid if start not in self.all or start in again]
        self._record(family, fit(starts), "Fitting", len(starts))

    def refine(self) -> None:
        """One `refined` run per k."""
        job, ks = self.job, [k for k in self.job.ks if k > 1]
        family = job.family(digest(job.ks, job.options.init, job.options.seeds)[:16])
        self.sink.adopt(family, [Start(k, REFINED, 0) for k in ks])
        self._record(family, _refined(job, dict(self.best), ks), "Refining", len(ks))

    def _record(self, family: Family, fits: Iterable[Scorable], label: str, total: int) -> None:
        for scored in _scored(self.job, fits, label, total):
            batch = [(measured(fit), fit) for fit in scored]
            self.sink.add(family, batch)
            for run, fit in batch:
                rank, best = self.all.setdefault(run.start, run).rank, self.best.get(run.k)
                if best is None or rank < self.all[best.start].rank:
                    self.best[run.k] = fit


def _fit(points: kmeans.Points, start: Start, settings: FitSettings) -> Scorable:
    fit, labels = kmeans.fit(points, start, settings)
    return fit, labels[silhouette.scored_rows(points.n)]


def _refined(job: Job, best: dict[int, Fit], ks: list[int]) -> Iterator[Scorable]:
    found = refine.search(job.points, {k: best[k].centroids for k in job.ks}, job.workers)
    limit = _POLISH_ITERATIONS[job.options.algorithm]
    for fit, labels in refine.polish(job.points, [found[k] for k in ks], limit, job.workers):
        k = fit.start.k
        below = max((other for other in best if other < k), default=None)
        if below and min(fit.inertia, best[k].inertia) > best[below].inertia:
            grown = refine.grow(job.points, best[below].centroids, k)  # the curve must never rise
            fit, labels = next(refine.polish(job.points, [grown], limit, 1))
        best[k] = min(best[k], fit, key=lambda each: each.inertia)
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
