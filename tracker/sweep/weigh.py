"""For the best run of each k, its evidence and its segments; and from those, the verdict."""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Floats
from tracker.core.curve import Evidence, curve_of
from tracker.core.fit import Fit
from tracker.core.run import Run
from tracker.core.segment import Profile, Segment
from tracker.core.sweep import Outcome
from tracker.numerics import silhouette
from tracker.numerics.evidence.resampling import Resampler
from tracker.numerics.evidence.shape import segments_among
from tracker.numerics.kmeans import nearest
from tracker.segments import describe
from tracker.segments.rules import Rules
from tracker.selection import inits
from tracker.selection.verdict import decide
from tracker.sweep.job import Job
from tracker.system.threads import in_parallel

_QUANTILES = np.linspace(0, 1, 21)


class _Found(NamedTuple):
    evidence: Evidence
    clusters: list[Segment]
    profiles: list[Profile]
    sample_labels: list[int]


def weigh(job: Job, runs: list[Run], best: dict[int, Fit]) -> Outcome:
    fits = [best[k] for k in job.ks[::-1]]
    resampler = (
        None
        if job.options.quick
        else Resampler(job.sketch.points if job.sketch else job.points, job.ks[-1])
    )
    plotted = job.points.sample(job.plot.plotted)
    labels = [nearest(plotted.matrix, fit.centroids).labels for fit in fits]
    pairs = zip(fits, silhouette.of_rows(plotted, labels, job.workers), strict=True)
    found: list[_Found] = []
    rules = Rules(job.profiler)
    with job.progress.bar("Weighing the evidence", len(fits)) as advance:
        for each in in_parallel(
            lambda pair: _examine(job, resampler, rules, *pair), pairs, job.workers
        ):
            found.insert(0, each)
            advance()

    evidence = [each.evidence for each in found]
    clusters = [cluster for each in found for cluster in each.clusters]
    best_init = inits.compare(inits.contests(sorted(runs, key=lambda run: run.start)).values())
    verdict = decide(curve_of(runs, evidence), clusters, best_init, job.plan.survey)
    return Outcome(
        candidates=job.choice.candidates,
        evidence=evidence,
        clusters=clusters,
        profiles=[profile for each in found for profile in each.profiles],
        sample=job.plot.sample({each.evidence.k: each.sample_labels for each in found}),
        verdict=verdict,
        detector=job.detector(),
        decision=job.earlier.decision(verdict, clusters, job.ks) if job.earlier else None,
    )


def _examine(
    job: Job, resampler: Resampler | None, rules: Rules, fit: Fit, plotted: Floats
) -> _Found:
    centers, k = fit.centroids, fit.start.k
    labels, distances, _ = nearest(job.points.matrix, centers)
    sizes, shares = fit.sizes, fit.masses / fit.masses.sum()
    real = segments_among(sizes)

    shape = job.shapes.of(centers, real)
    flat = job.sketch.projected(centers) if job.sketch else centers
    gap = resampler.gap(flat) if resampler else None
    stability = resampler.stability(flat) if resampler and k > 1 else [None] * k
    measured = [value for cluster in real if (value := stability[cluster]) is not None]
    known, truth, outcome = job.known, job.known.truth, job.known.outcome
    sums = (
        job.big.known[k] if job.big else known.sums(job.known_values, labels, job.points.weights, k)
    )
    to_truth, crosstab = truth.summary(sums[truth.column]) if truth else (None, [None] * k)
    estimates, explained = outcome.summary(sums[outcome.column]) if outcome else ({}, None)
    evidence = Evidence(
        k=k,
        n_segments=len(real),
        separation=min(shape.valleys, default=None),
        valley_depth=shape.depth,
        valleys=shape.valleys,
        icl=shape.icl,
        gap=gap[0] if gap else None,
        gap_se=gap[1] if gap else None,
        stability=fmean(measured) if measured else None,
        resampled_rows=resampler.points.n if resampler else None,
        agreement=job.agreement(centers),
        adjusted_rand=to_truth,
        outcome_explained=explained,
    )

    ordered, alignment = describe.in_order(centers, real), job.alignment
    numbers = (
        alignment.numbers(labels, ordered)
        if alignment
        else {c: n for n, c in enumerate(ordered, 1)}
    )
    found = rules.of(labels[job.profiler.rows], ordered)
    thresholds = describe.thresholds(
        labels, distances, job.big.sample.stands_for if job.big else None, k, real
    )
    descriptions, profiles = job.profiler.describe(labels, k, numbers)
    silhouettes = dict(enumerate(fit.silhouette.per_cluster if fit.silhouette else []))
    clusters = []
    for c, (x, y) in enumerate(job.plot.middles(labels, k).tolist()):
        own = plotted[labels[job.plot.plotted] == c]
        segment = Segment(
            k=k,
            cluster=c,
            segment=numbers.get(c),
            size=int(sizes[c]),
            share=float(shares[c]),
            description=descriptions[c],
            silhouette=silhouettes.get(c),
            stability=stability[c],
            outlier_distance=thresholds[c],
            # Where a few outliers lie would be their own data.
            centroid=centers[c].tolist() if c in numbers else [],
            x=x if c in numbers else 0,
            y=y if c in numbers else 0,
            silhouettes=np.quantile(own, _QUANTILES).round(3).tolist() if len(own) else [],
            truth=crosstab[c],
            earlier=alignment.origins(labels, c) if alignment else None,
            **(found[c]._asdict() if c in found else {}),
            **(estimates[c]._asdict() if c in estimates and c in numbers else {}),
        )
        clusters.append(segment)
    return _Found(evidence, clusters, profiles, labels[job.plot.rows].tolist())
