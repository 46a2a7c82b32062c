"""`tracker.AutoKMeans`: the engine of `tracker.run` as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from tracker.core.arrays import Floats, Ints
from tracker.core.options import Options, Reading
from tracker.core.parsing import Ks, Names
from tracker.data.sources import open_source
from tracker.segments.new_rows import NewRows
from tracker.segments.segmenter import Placed, Segmenter
from tracker.sweep import engine
from tracker.sweep.sink import Sink


class AutoKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """k-means that finds its own recipe and k. The parameters are those of `tracker.run`.

    With `track`, the sweep is stored and mirrored like any other, and `result_` is its result.
    Otherwise nothing is written. Labels are the segment numbers less one, and -1 for a row that
    lacks most of its features. `transform` gives the distances to `cluster_centers_`, which lie in
    the recipe's space.
    """

    def __init__(
        self,
        k: Ks = None,
        *,
        scale: str = "auto",
        seeds: int = 10,
        features: Names = None,
        ignore: Names = None,
        weight: str | None = None,
        quick: bool = False,
        workers: int | None = None,
        track: bool = False,
        name: str | None = None,
    ) -> None:
        self.k, self.scale, self.seeds, self.quick = k, scale, seeds, quick
        self.features, self.ignore, self.weight = features, ignore, weight
        self.workers, self.track, self.name = workers, track, name

    def fit(self, X: Any, y: None = None) -> Self:
        X = self._validated(X, reset=True)
        given = self.get_params() | {"progress": False}
        if given.pop("track"):
            from tracker.tracking import run

            self.result_ = run(X, **given)
            self.verdict_, history = self.result_.verdict, self.result_.history
            recipe, clusters = history.sweep.recipe, history.clusters
        else:
            options, sink = Options(**given), Sink()
            engine.sweep(X, options, sink)
            self.verdict_, recipe, clusters = (
                sink.outcome.verdict,
                sink.plan.recipe,
                sink.outcome.clusters,
            )
        segments = (each for each in clusters if each.k == self.verdict_.k and each.segment)
        self.segmenter_ = Segmenter(recipe, sorted(segments, key=lambda each: each.number))
        self.cluster_centers_, self.recipe_ = self.segmenter_.centroids, recipe.method
        self.n_clusters_ = self._n_features_out = len(self.cluster_centers_)
        self.labels_ = self._labels(X)
        return self

    def predict(self, X: Any) -> Ints:
        check_is_fitted(self)
        return self._labels(self._validated(X, reset=False))

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        parts = self._placed(self._validated(X, reset=False))
        return np.vstack([cdist(placed.points, self.cluster_centers_) for placed in parts])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validated(self, X: Any, *, reset: bool) -> Any:
        """A frame keeps its text and its names."""
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        fewest = 2 if reset else 1
        return validate_data(
            self, X, reset=reset, ensure_all_finite="allow-nan", ensure_min_samples=fewest
        )

    def _placed(self, X: Any) -> list[Placed]:
        source, recipe = open_source(X, Reading()), self.segmenter_.recipe
        rows = NewRows(recipe, source, Reading(), {}, closing_totals=False)
        return [self.segmenter_.place(batch.columns) for batch in rows]

    def _labels(self, X: Any) -> Ints:
        return np.concatenate([np.where(each.usable, each.found, -1) for each in self._placed(X)])
