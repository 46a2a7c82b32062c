"""A segmenter as a pipeline of scikit-learn's own parts, which runs without ktrack."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import FeatureAgglomeration
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, StandardScaler

from tracker.arrays import Floats
from tracker.segmenter import Segmenter

NO_SEGMENT = 0
# A row that lacks most features is moved this far along an extra axis, next to NO_SEGMENT's point.
_FAR = 1e100


def build(segmenter: Segmenter) -> tuple[Pipeline, pd.DataFrame]:
    """The pipeline, and rows that show the input it takes. `predict` gives segment numbers."""
    preparation, features = segmenter.preparation, segmenter.preparation.features
    numeric = [feature for feature in features if feature.category is None]
    categories = {
        column: [feature.category for feature in features if feature.column == column]
        for column in preparation.columns
        if column in preparation.text_columns
    }
    # Fitting on these rows makes the imputer learn the stored fill values.
    row = {f.column: f.fill for f in numeric} | {c: values[0] for c, values in categories.items()}
    example = pd.DataFrame([row, row])[preparation.columns]

    branches: list[tuple[str, Any, list[str]]] = []
    if numeric:
        logged = [FunctionTransformer(np.arcsinh)] if preparation.method == "log" else []
        numbers = make_pipeline(SimpleImputer(strategy="median"), *logged)
        branches.append(("numbers", numbers, [feature.column for feature in numeric]))
    if categories:
        encoder = OneHotEncoder(
            categories=list(categories.values()), handle_unknown="ignore", sparse_output=False
        )
        branches.append(("text", encoder, list(categories)))
    branches.append(("mostly_missing", _mostly_missing(len(example.columns)), preparation.columns))

    # The pipeline puts numbers before text, and measures from the middle of the centroids, since
    # scikit-learn's distances lose precision far from zero.
    order = np.argsort([feature.category is not None for feature in features], kind="stable")
    centroids = segmenter.centroids[:, order]
    middle = centroids.mean(axis=0)
    center, scale = np.array([(f.center, f.scale) for f in features])[order].T
    scaler = _scaler(np.append(center + middle * scale, 0), np.append(scale, 1 / _FAR))
    points = np.pad(centroids - middle, ((0, 1), (0, 1)))
    points[-1, -1] = _FAR
    nearest = KNeighborsClassifier(1, algorithm="brute")
    steps = [
        ("columns", ColumnTransformer(branches).fit(example)),
        ("scale", scaler),
        ("nearest_centroid", nearest.fit(points, [*segmenter.numbers, NO_SEGMENT])),
    ]
    return Pipeline(steps), example


def _mostly_missing(columns: int) -> Pipeline:
    """1 for a row that lacks more than half of its columns, else 0."""
    share = [FeatureAgglomeration(1)] if columns > 1 else []  # one cluster of columns: their mean
    floats = StandardScaler(with_mean=False, with_std=False)
    return make_pipeline(MissingIndicator(features="all"), floats, *share, Binarizer(threshold=0.5))


def _scaler(center: Floats, scale: Floats) -> StandardScaler:
    scaler = StandardScaler().fit([center])
    scaler.scale_, scaler.var_ = scale, scale**2
    return scaler
