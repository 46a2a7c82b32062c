"""A segmenter as a pipeline of scikit-learn's own parts, which runs without ktrack."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import Binarizer

from tracker.core.recipe import Recipe, most_gaps
from tracker.data.io.numbers import numeric_codes
from tracker.data.transformer import Transformer, function, scaler
from tracker.segments.segmenter import Segmenter

NO_SEGMENT = 0
# A row that lacks most features is moved this far along an extra axis, next to NO_SEGMENT's point.
_FAR = 1e100


def pipeline(segmenter: Segmenter) -> Pipeline:
    """`predict` gives segment numbers."""
    transformer = segmenter.transformer
    # Measured from the middle of the centroids: scikit-learn's distances lose precision far out.
    middle = segmenter.centroids.mean(axis=0)
    points = np.pad(segmenter.centroids - middle, ((0, 1), (0, 1)))
    points[-1, -1] = _FAR
    nearest = KNeighborsClassifier(1, algorithm="brute")
    recipe = make_pipeline(function(np.array), transformer.steps)  # which works in place
    return Pipeline([
        ("columns", _columns(transformer)),
        ("recipe", make_union(recipe, _mostly_missing(transformer.recipe))),
        ("center", scaler(np.append(middle, 0), np.append(np.ones_like(middle), 1 / _FAR))),
        ("nearest_centroid", nearest.fit(points, [*segmenter.numbers, NO_SEGMENT])),
    ])  # fmt: skip


def _columns(transformer: Transformer) -> ColumnTransformer:
    """What `Transformer.encode` gives, from a frame, or an array if the sweep was of one."""
    recipe, encoders = transformer.recipe, transformer.encoders
    keys: dict[str, Any] = {name: recipe.as_written.get(name, name) for name in recipe.columns}
    example = pd.DataFrame([dict.fromkeys(keys.values(), 0.0)])
    if recipe.positional:
        keys, example = {name: j for j, name in enumerate(keys)}, example.to_numpy()
    parts = [
        (f"part_{i}", _numbers(recipe) if text is None else FrozenEstimator(encoders[text]), own)
        for i, (text, names) in enumerate(
            itertools.groupby(keys, lambda n: n if n in encoders else None)
        )
        for own in [[keys[name] for name in names]]
    ]
    return ColumnTransformer(parts).fit(example)


def _numbers(recipe: Recipe) -> Pipeline:
    """Floats, with NaN for the codes that mean "missing"."""
    codes = numeric_codes(recipe.missing)
    # An imputer for a code refuses NaN, so all gaps become one code first, and NaN last.
    swaps = zip([np.nan, *codes], [*codes, np.nan], strict=True) if codes else ()
    blank = (
        SimpleImputer(missing_values=a, strategy="constant", fill_value=b, keep_empty_features=True)
        for a, b in swaps
    )
    return make_pipeline(function(np.asarray, dtype="float64"), *blank)


def _mostly_missing(recipe: Recipe) -> Pipeline:
    one_per_column = {feature.column: j for j, feature in enumerate(recipe.features)}
    return make_pipeline(
        function(np.take, indices=list(one_per_column.values()), axis=1),
        function(np.isnan),
        function(np.sum, axis=1, keepdims=True),
        Binarizer(threshold=most_gaps(len(one_per_column))),
    )
