"""A segmenter as a pipeline of scikit-learn's own parts, which runs without ktrack."""

import itertools
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import Binarizer, FunctionTransformer, OrdinalEncoder

from tracker.core.recipe import DURATION, Recipe
from tracker.data.gaps import filler
from tracker.data.io.cells import numeric_codes
from tracker.data.transformer import Lookup, Transformer
from tracker.segments.segmenter import Segmenter

NO_SEGMENT = 0
# A row that lacks most features is moved this far along an extra axis, next to NO_SEGMENT's point.
_FAR = 1e100


def function(call: Any, **arguments: object) -> FunctionTransformer:
    return FunctionTransformer(call, kw_args=arguments)


def pipeline(segmenter: Segmenter) -> Pipeline:
    """`predict` gives segment numbers."""
    transformer = segmenter.transformer
    # Measured from the middle of the centroids: scikit-learn's distances lose precision far out.
    middle = segmenter.centroids.mean(axis=0)
    points = np.pad(segmenter.centroids - middle, ((0, 1), (0, 1)))
    points[-1, -1] = _FAR
    nearest = KNeighborsClassifier(1, algorithm="brute")
    steps = *map(function, transformer.scaling), *_filling(transformer.recipe)
    recipe = make_pipeline(*steps, *map(function, transformer.placing))
    return Pipeline([
        ("columns", _columns(transformer)),
        ("recipe", make_union(recipe, _mostly_missing(transformer.recipe))),
        ("center", function(methodcaller("__sub__", np.append(middle, 0)))),
        ("nearest_centroid", nearest.fit(points, [*segmenter.numbers, NO_SEGMENT])),
    ])  # fmt: skip


def _filling(recipe: Recipe) -> list[Any]:
    """What `Transformer.fill` does."""
    donors = np.array(recipe.donors)
    there, back = (
        function(methodcaller(way, donors.mean(axis=0))) for way in ("__sub__", "__add__")
    )
    return [there, filler(donors - donors.mean(axis=0)), back]


def _columns(transformer: Transformer) -> ColumnTransformer:
    """What `Transformer.encode` gives, from a frame, or an array if the sweep was of one."""
    recipe, lookups = transformer.recipe, transformer.lookups
    keys: dict[str, Any] = {name: recipe.as_written.get(name, name) for name in recipe.columns}
    keys |= {name: column for name, (column, _) in recipe.elements.items() if name in keys}
    example = pd.DataFrame([dict.fromkeys(keys.values(), 0.0)])
    if recipe.positional and not recipe.elements:
        keys, example = {name: j for j, name in enumerate(keys)}, example.to_numpy()

    durations = {name for name, own in recipe.notations.items() if own.unit == DURATION}

    def way(name: str) -> tuple[object, object]:
        """Neighbouring columns that are read in one way share a part."""
        is_apart = name in lookups or name in recipe.elements or name in durations
        return keys[name] if is_apart else None, recipe.codes.get(name)

    def part(names: list[str]) -> tuple[Any, Any]:
        first = names[0]
        if first in lookups:
            return FrozenEstimator(_indicators(lookups[first])), [keys[first]]
        numbers = _numbers(numeric_codes([*recipe.missing, *recipe.codes.get(first, ())]))
        if first in durations:
            example[keys[first]] = pd.Timedelta(0)
            seconds = function(methodcaller("__truediv__", np.ones(1, "timedelta64[s]")))
            return make_pipeline(function(np.asarray, dtype="timedelta64[ns]"), seconds), [
                keys[first]
            ]
        if first not in recipe.elements:
            return numbers, [keys[name] for name in names]
        places = [recipe.elements[name][1] for name in names]
        length = sum(column == keys[first] for column, _ in recipe.elements.values())
        example[keys[first]] = [np.zeros(length)]
        filled = methodcaller("map", partial(np.full, length, dtype="float64"))  # also a null list
        stacked = function(filled), function(np.vstack), function(np.take, indices=places, axis=1)
        return make_pipeline(*stacked, numbers), keys[first]

    groups = enumerate(itertools.groupby(keys, way))
    return ColumnTransformer([(f"part_{i}", *part([*names])) for i, (_, names) in groups]).fit(
        example
    )


def _indicators(lookup: Lookup) -> Pipeline:
    position = OrdinalEncoder(dtype=np.int64, handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(
        function(np.asarray, dtype="str"),
        function(np.strings.strip),
        position.fit(np.array(lookup.spellings)[:, None]),
        function(np.ravel),
        function(partial(np.take, lookup.indicators), axis=0),
    )


def _numbers(codes: list[float]) -> Pipeline:
    """Floats, with NaN for the codes that mean "missing"."""
    # An imputer for a code refuses NaN, so all gaps become one code first, and NaN last.
    swaps = zip([np.nan, *codes], [*codes, np.nan], strict=True) if codes else ()
    blank = (
        SimpleImputer(missing_values=a, strategy="constant", fill_value=b, keep_empty_features=True)
        for a, b in swaps
    )
    finite = function(np.nan_to_num, nan=np.nan, posinf=np.nan, neginf=np.nan)
    # MLflow's check of the signature turns nullable columns into objects, with pd.NA among them.
    gaps = function(pd.DataFrame), function(methodcaller("fillna", np.nan))
    return make_pipeline(*gaps, function(methodcaller("astype", "float64")), finite, *blank)


def _mostly_missing(recipe: Recipe) -> Pipeline:
    return make_pipeline(
        function(np.take, indices=recipe.starts, axis=1),
        function(np.isnan),
        function(np.sum, axis=1, keepdims=True),
        Binarizer(threshold=recipe.most_gaps),
        function(methodcaller("__mul__", _FAR)),
    )
