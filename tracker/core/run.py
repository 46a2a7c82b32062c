"""A run and its measures. The store's columns, MLflow's metrics and `runs --sort` follow these."""

from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, NamedTuple

INITS = ("k-means++", "random")
REFINED = "refined"
# On a big table, starts are fitted on a sample, and the best of each k is polished on all rows.
SAMPLED, POLISHED = "sampled", "polished"
# A start has reached the best inertia when it is within this share of it.
SAME_OPTIMUM = 1e-4
# An inertia within this share of the total is zero but for rounding.
NO_INERTIA = 1e-24


class Start(NamedTuple):
    """One cell of a sweep's grid."""

    k: int
    init: str
    seed: int


@dataclass(frozen=True)
class FitSettings:
    algorithm: str = "lloyd"
    max_iter: int = 300
    tol: float = 1e-4


@dataclass(frozen=True, kw_only=True)
class Family(FitSettings):
    """The part of a run's key that is not its start."""

    dataset_id: str
    engine: int
    lineage: str = ""


def measure(doc: str, *, rising: bool = False, **default: Any) -> Any:
    """Declares a field; `rising` if higher is better."""
    return field(metadata={"doc": doc, "rising": rising}, **default)


@dataclass(frozen=True, kw_only=True)
class Run:
    run_id: int | None = None  # None until it is stored
    k: int
    init: str
    seed: int
    inertia: float = measure("Sum of squared distances to the own centroid (WCSS)")
    bcss: float = measure("Between-cluster sum of squares: the total minus inertia", rising=True)
    explained: float = measure("bcss as a share of the total sum of squares", rising=True)
    mean_wcss: float = measure("Each cluster's mean squared distance, averaged over clusters")
    centroid_ss: float = measure("Squared distances summed over pairs of centroids", rising=True)
    mean_centroid_ss: float = measure("centroid_ss divided by k", rising=True)
    silhouette: float | None = measure("Mean silhouette; NULL for one cluster", rising=True)
    silhouette_se: float | None = measure("Standard error of a sampled silhouette; NULL if exact")
    silhouette_rows: int | None = measure("Rows that the silhouette was computed on")
    calinski_harabasz: float | None = measure("Variance between over within clusters", rising=True)
    davies_bouldin: float | None = measure("Mean overlap of each cluster with its most similar one")
    bic: float | None = measure("BIC of equal spherical Gaussians; lower is better")
    smallest_cluster: int = measure("Rows in the smallest cluster", rising=True)
    iterations: int = measure("Iterations made")
    converged: bool = measure("Whether the fit settled before the iteration limit", rising=True)
    seconds: float = measure("Time that the fit took")
    fitted_rows: int = measure("Rows that the centroids were fitted on", rising=True)
    scored_rows: int = measure(
        "Rows behind its sizes and sums; for a sample, sums are estimates", rising=True
    )
    created_at: datetime | None = None

    @property
    def start(self) -> Start:
        return Start(self.k, self.init, self.seed)

    @property
    def rank(self) -> tuple[int, float, str, int]:
        """The lowest is the best run of its k, here and in the view `k_curve`."""
        return -self.scored_rows, self.inertia, self.init, self.seed


MEASURES = {each.name: each for each in fields(Run) if each.metadata}
