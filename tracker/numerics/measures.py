"""From a fit to the measures that `core.run` declares."""

import math
from statistics import fmean

import numpy as np
from scipy.spatial.distance import cdist

from tracker.core.fit import Fit
from tracker.core.run import NO_INERTIA, Run


def measured(fit: Fit) -> Run:
    (k, init, seed), filled, score = fit.start, fit.sizes > 0, fit.silhouette
    inertia = fit.inertia
    bcss = fit.total - inertia if k > 1 else 0.0
    offsets = fit.centroids - fit.centroids.sum(axis=0) / k
    centroid_ss = k * float(np.vdot(offsets, offsets))
    return Run(
        k=k,
        init=init,
        seed=seed,
        inertia=inertia,
        bcss=bcss,
        explained=bcss / fit.total,
        mean_wcss=fmean((fit.squares[filled] / fit.masses[filled]).tolist()),
        centroid_ss=centroid_ss,
        mean_centroid_ss=centroid_ss / k,
        silhouette=score.mean if score else None,
        silhouette_se=score.standard_error if score else None,
        silhouette_rows=score.rows if score else None,
        calinski_harabasz=_calinski_harabasz(fit, inertia),
        davies_bouldin=_davies_bouldin(fit),
        bic=_bic(fit, inertia),
        smallest_cluster=int(fit.sizes.min()),
        iterations=int(fit.iterations),
        converged=bool(fit.converged),
        seconds=fit.seconds,
        fitted_rows=fit.fitted_rows or int(fit.sizes.sum()),
        scored_rows=int(fit.sizes.sum()),
    )


def _calinski_harabasz(fit: Fit, inertia: float) -> float | None:
    n, k = int(fit.sizes.sum()), int(np.count_nonzero(fit.sizes))
    within = inertia - float(fit.masses @ ((fit.means - fit.centroids) ** 2).sum(axis=1))
    if not 1 < k < n or within <= fit.total * NO_INERTIA:
        return None
    return (fit.total - within) * (n - k) / (within * (k - 1))


def _davies_bouldin(fit: Fit) -> float | None:
    filled = fit.sizes > 0
    means, radii = fit.means[filled], fit.distances_to_mean[filled] / fit.masses[filled]
    if not 1 < len(means) < fit.sizes.sum():
        return None
    apart = cdist(means, means)
    apart[apart == 0] = np.inf
    return fmean(((radii[:, None] + radii) / apart).max(axis=1).tolist())


def _bic(fit: Fit, inertia: float) -> float | None:
    masses, width = fit.masses[fit.sizes > 0], fit.centroids.shape[1]
    n, k, shares = int(fit.sizes.sum()), len(masses), masses / masses.sum()
    if inertia <= fit.total * NO_INERTIA:
        return None
    variance = inertia / (masses.sum() * width)
    likelihood = n * shares @ np.log(shares) - n * width / 2 * (
        math.log(2 * math.pi * variance) + 1
    )
    return float(k * (width + 1) * math.log(n) - 2 * likelihood)
