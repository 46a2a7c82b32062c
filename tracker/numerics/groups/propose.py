"""What k-means, a mixture and a neighbour graph each make of one view of a sample."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, Labels
from tracker.core.axes import unit_length
from tracker.core.candidate import Candidate
from tracker.core.run import FitSettings
from tracker.numerics import lenses
from tracker.numerics.evidence import ellipsoids
from tracker.numerics.groups.graph import Graph
from tracker.numerics.kmeans import Points, best_of, inertia_of

# Past these, further principal axes add more noise to distances than they add signal.
AXES = 30
_MIXTURE_AXES = 10
_STARTS = range(3)


def propose(view: str, matrix: Floats, ks: Sequence[int]) -> Iterator[tuple[Candidate, Labels]]:
    points = Points(lenses.principal(matrix, AXES))
    if not (ks and points.total):
        return
    graph, mixtures = Graph(points.matrix), ellipsoids.Mixtures(points.matrix, _MIXTURE_AXES)
    spectrum = graph.spectrum(max(ks))

    def candidate(model: str, k: int, labels: Labels, **scores: Any) -> tuple[Candidate, Labels]:
        smallest = int(np.bincount(labels, minlength=k).min())
        scores["modularity"] = graph.modularity(labels)
        return Candidate(recipe=f"{view}-{model}", k=k, smallest=smallest, **scores), labels

    for k in sorted(ks, reverse=True):  # so that the seeding of one k serves the next
        plain = best_of(points, k, _STARTS, FitSettings())
        within = max(inertia_of(points, plain), 1e-12 * points.total)
        ratio = (points.total / within - 1) * (points.n - k) / (k - 1)
        yield candidate(
            "kmeans", k, plain.labels, explained=1 - within / points.total, calinski_harabasz=ratio
        )
        embedded = Points(unit_length(spectrum[:, :k]))
        communities = best_of(embedded, k, _STARTS[:2], FitSettings()).labels
        yield candidate("graph", k, communities)
        fits = (mixtures.fit(start, k, variance=1.0) for start in (plain.labels, communities))
        if best := max(filter(None, fits), key=lambda fit: fit.icl - fit.shape_cost, default=None):
            icl = best.icl - best.shape_cost
            yield candidate("mixture", k, best.labels, icl=icl, likelihood=icl + best.overlap)
