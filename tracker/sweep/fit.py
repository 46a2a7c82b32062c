"""Computing runs, and handing them to the sink as they finish."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from tracker.core.arrays import Floats, Ints, Labels
from tracker.core.curve import curve_of
from tracker.core.fit import Fit
from tracker.core.identity import digest
from tracker.core.run import POLISHED, REFINED, Family, FitSettings, Run, Start
from tracker.numerics import kmeans, refine, silhouette
from tracker.numerics.kmeans import Points
from tracker.numerics.measures import measured
from tracker.numerics.sketch import Sketch
from tracker.sweep.big import Big
from tracker.sweep.job import Job
from tracker.sweep.sink import Sink
from tracker.system.threads import Threads

# A fit, with the labels of the rows that its silhouette is computed on.
type Scorable = tuple[Fit, Labels]

# A batch is stored after this long, which bounds the work that a kill can lose,
_BATCH_SECONDS = 2.0
# or at this many clusters, which bounds the memory of the silhouette pass.
_BATCH_CLUSTERS = 6_000
# Whoever asks for mini-batches does not want to wait for Lloyd to settle on every row.
_POLISH_ITERATIONS = {"lloyd": 300, "minibatch": 5}


class Runs:
    """A sweep's runs so far, and the best fit of each k."""

    def __init__(self, job: Job, sink: Sink) -> None:
        self.job, self.sink = job, sink
        self.all: dict[Start, Run] = {}
        self.best: dict[int, Fit] = {}

    def fit_grid(self, workers: Threads) -> None:
        job, family = self.job, self.job.family
        self.all |= {run.start: run for run in self.sink.adopt(family, job.grid)}
        # Fits repeat exactly, so the best ones are made again instead of being read back.
        again = {point.start for point in curve_of(self.all.values(), []).values()}
        starts = [start for start in job.grid if start not in self.all or start in again]
        shared, threads = (job.sketch or job.points, job.scored), -(-job.workers // len(starts))
        self._record(
            family, workers.map(_fit, shared, starts, family, threads), "Fitting", len(starts)
        )

    def refine(self) -> None:
        """One `refined` run per k."""
        ks = [k for k in self.job.ks if k > 1]
        self.sink.adopt(self._grown(), [Start(k, REFINED, 0) for k in ks])
        self._record(self._grown(), _refined(self.job, dict(self.best), ks), "Refining", len(ks))

    def polish(self, big: Big) -> None:
        """The same for a big table, where these runs alone are fitted and scored on all rows."""
        job, starts = self.job, {k: self.best[k].centroids for k in self.job.ks}
        if job.sketch and not job.options.quick:
            starts = _searched(job.sketch, starts, job.workers)
        scored = job.points.matrix[job.scored]
        fits = [
            (fit, kmeans.nearest(scored, fit.centroids).labels)
            for fit in big.polish([*starts.values()])
        ]
        family = replace(self._grown(), algorithm=POLISHED)
        self.sink.adopt(family, [fit.start for fit, _ in fits])
        self._record(family, fits, "Scoring", len(fits))

    def _grown(self) -> Family:
        """Refined runs depend on the grid that they grew from."""
        job, options = self.job, self.job.options
        more = [job.family.lineage, options.quick] * bool(job.big)
        return replace(
            job.family,
            lineage=digest(job.ks, options.init, options.seeds, refine.VERSION, *more)[:16],
        )

    def _record(self, family: Family, fits: Iterable[Scorable], label: str, total: int) -> None:
        for scored in _scored(self.job, fits, label, total):
            batch = [(measured(fit), fit) for fit in scored]
            self.sink.add(family, batch)
            for run, fit in batch:
                rank, best = self.all.setdefault(run.start, run).rank, self.best.get(run.k)
                if best is None or rank < self.all[best.start].rank:
                    self.best[run.k] = fit


def _fit(
    shared: tuple[Points | Sketch, Ints], start: Start, settings: FitSettings, threads: int
) -> Scorable:
    space, scored = shared
    if isinstance(space, Sketch):
        fit, labels = space.fit(start, settings, threads)
    else:
        fit, labels = kmeans.fit(space, start, settings)
    return fit, labels[scored]


def _searched(sketch: Sketch, best: dict[int, Floats], workers: int) -> dict[int, Floats]:
    flat = {k: sketch.projected(centers) for k, centers in best.items()}
    found = refine.search(sketch.points, flat, workers)

    def inertia(centers: Floats) -> float:
        return float(
            sketch.full.weights @ kmeans.nearest(sketch.full.matrix, centers).distance ** 2
        )

    # The search takes a part of the sample, which may lack a few far rows.
    return {k: min(best[k], sketch.lifted(found[k]), key=inertia) for k in best}


def _refined(job: Job, best: dict[int, Fit], ks: list[int]) -> Iterator[Scorable]:
    found = refine.search(job.points, {k: best[k].centroids for k in job.ks}, job.workers)
    limit = _POLISH_ITERATIONS[job.family.algorithm]
    for fit, labels in refine.polish(job.points, [found[k] for k in ks], limit, job.workers):
        k = fit.start.k
        below = max((other for other in best if other < k), default=None)
        if below and min(fit.inertia, best[k].inertia) > best[below].inertia:
            grown = refine.grow(job.points, best[below].centroids, k)  # the curve must never rise
            fit, labels = next(refine.polish(job.points, [grown], limit, 1))
        best[k] = min(best[k], fit, key=lambda each: each.inertia)
        yield fit, labels[job.scored]


def _scored(job: Job, fits: Iterable[Scorable], label: str, total: int) -> Iterator[list[Fit]]:
    """The fits with their silhouettes, in batches."""
    scored = job.points.sample(job.scored)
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
            scores = silhouette.score(scored, [ls for _, ls in batch], job.plan.n_rows, job.workers)
            yield [replace(f, silhouette=s) for (f, _), s in zip(batch, scores, strict=True)]
            # Every batch pays for one pass over the distances; on wide tables, space them out.
            now = time.monotonic()
            batch, clusters, due = [], 0, now + max(_BATCH_SECONDS, 2 * (now - began))
