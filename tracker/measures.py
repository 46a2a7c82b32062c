"""Every stored measure, declared once.

The store's columns, MLflow's metrics, `runs --sort` and the schema page all follow these lists.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias, TypeVar

import numpy as np

from tracker.fits import Fit
from tracker.specs import NO_INERTIA

Formula: TypeAlias = Callable[[Fit], float | None]
_F = TypeVar("_F", bound=Formula)


@dataclass(frozen=True)
class Measure:
    name: str
    doc: str
    formula: Formula
    kind: type = float
    higher_is_better: bool = False


RUN_MEASURES: list[Measure] = []

# Measured once per k of a sweep, on its best run.
EVIDENCE = {
    "separation": "Strength, as a z score, of the weakest density valley that parts the segments",
    "valley_depth": "Depth of the shallowest valley between neighbours: 0 is flat, 1 is empty",
    "icl": "How well Gaussian ellipsoids on the clusters fit, per row; higher is better",
    "gap": "Mean log inertia of structureless references minus the log inertia",
    "gap_se": "The gap's standard error",
    "stability": "Mean Jaccard similarity of the segments to their matches in resampled fits",
    "adjusted_rand": "Agreement with the --truth column: 1 is perfect, 0 is chance",
}


def measure(doc: str, kind: type = float, *, higher_is_better: bool = False) -> Callable[[_F], _F]:
    def declare(formula: _F) -> _F:
        RUN_MEASURES.append(Measure(formula.__name__, doc, formula, kind, higher_is_better))
        return formula

    return declare


def measure_run(fit: Fit) -> dict[str, float | None]:
    values = ((each, each.formula(fit)) for each in RUN_MEASURES)
    return {each.name: None if value is None else each.kind(value) for each, value in values}


@measure("Sum of squared distances to the own centroid (WCSS)")
def inertia(fit: Fit) -> float:
    return math.fsum(fit.squares.tolist())


@measure("Between-cluster sum of squares: the total minus the inertia", higher_is_better=True)
def bcss(fit: Fit) -> float:
    return fit.total - inertia(fit) if fit.start.k > 1 else 0.0


@measure("bcss as a share of the total sum of squares", higher_is_better=True)
def explained(fit: Fit) -> float:
    return bcss(fit) / fit.total


@measure("Each cluster's mean squared distance, averaged over clusters")
def mean_wcss(fit: Fit) -> float:
    filled = fit.sizes > 0
    return fmean((fit.squares[filled] / fit.sizes[filled]).tolist())


@measure("Squared distances summed over pairs of centroids", higher_is_better=True)
def centroid_ss(fit: Fit) -> float:
    offsets = fit.centroids - fit.centroids.sum(axis=0) / fit.start.k
    return fit.start.k * float(np.vdot(offsets, offsets))


@measure("centroid_ss divided by k", higher_is_better=True)
def mean_centroid_ss(fit: Fit) -> float:
    return centroid_ss(fit) / fit.start.k


@measure("Mean silhouette; NULL for one cluster", higher_is_better=True)
def silhouette(fit: Fit) -> float | None:
    return fit.silhouette.mean if fit.silhouette else None


@measure("Standard error of a sampled silhouette; NULL when it is exact")
def silhouette_se(fit: Fit) -> float | None:
    return fit.silhouette.standard_error if fit.silhouette else None


@measure("Rows that the silhouette was computed on", int)
def silhouette_rows(fit: Fit) -> int | None:
    return fit.silhouette.rows if fit.silhouette else None


@measure("Variance between clusters over variance within them", higher_is_better=True)
def calinski_harabasz(fit: Fit) -> float | None:
    n, k = int(fit.sizes.sum()), int(np.count_nonzero(fit.sizes))
    within = inertia(fit) - float(fit.sizes @ ((fit.means - fit.centroids) ** 2).sum(axis=1))
    if not 1 < k < n or within <= fit.total * NO_INERTIA:
        return None
    return (fit.total - within) * (n - k) / (within * (k - 1))


@measure("Mean overlap of each cluster with its most similar one")
def davies_bouldin(fit: Fit) -> float | None:
    from scipy.spatial.distance import cdist

    filled = fit.sizes > 0
    means, radii = fit.means[filled], fit.distances_to_mean[filled] / fit.sizes[filled]
    if not 1 < len(means) < fit.sizes.sum():
        return None
    apart = cdist(means, means)
    apart[apart == 0] = np.inf
    return fmean(((radii[:, None] + radii) / apart).max(axis=1).tolist())


@measure("Bayesian information criterion of equal spherical Gaussians; lower is better")
def bic(fit: Fit) -> float | None:
    sizes, width = fit.sizes[fit.sizes > 0], fit.centroids.shape[1]
    n, k = int(sizes.sum()), len(sizes)
    if inertia(fit) <= fit.total * NO_INERTIA:
        return None
    variance = inertia(fit) / (n * width)
    likelihood = sizes @ np.log(sizes / n) - n * width / 2 * (math.log(2 * math.pi * variance) + 1)
    return float(k * (width + 1) * math.log(n) - 2 * likelihood)


@measure("Rows in the smallest cluster", int, higher_is_better=True)
def smallest_cluster(fit: Fit) -> int:
    return int(fit.sizes.min())


@measure("Iterations made", int)
def iterations(fit: Fit) -> int:
    return fit.iterations


@measure("Whether the fit settled before the iteration limit", bool, higher_is_better=True)
def converged(fit: Fit) -> bool:
    return fit.converged


@measure("Time that the fit took")
def seconds(fit: Fit) -> float:
    return fit.seconds
