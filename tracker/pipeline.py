"""A segmenter as a pipeline of scikit-learn's own parts, which runs without ktrack."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, StandardScaler

from tracker.data.numbers import numeric_codes
from tracker.preparation import Preparation, most_gaps
from tracker.segmenter import Segmenter

NO_SEGMENT = 0
# A row that lacks most features is moved this far along an extra axis, next to NO_SEGMENT's point.
_FAR = 1e100
# What pandas' missing values become as text.
_NO_TEXT = ("", "nan", "None", "<NA>")


def build(segmenter: Segmenter) -> Pipeline:
    """`predict` gives segment numbers."""
    features = segmenter.preparation.features
    # The pipeline puts numbers before text, and measures from the middle of the centroids, since
    # scikit-learn's distances lose precision far from zero.
    order = np.argsort([feature.category is not None for feature in features], kind="stable")
    centroids = segmenter.centroids[:, order]
    middle = centroids.mean(axis=0)
    center, scale = np.array([(f.center, f.scale) for f in features])[order].T
    points = np.pad(centroids - middle, ((0, 1), (0, 1)))
    points[-1, -1] = _FAR
    nearest = KNeighborsClassifier(1, algorithm="brute")
    return Pipeline([
        ("columns", _columns(segmenter.preparation)),
        ("scale", _scaler(np.append(center + middle * scale, 0), np.append(scale, 1 / _FAR))),
        ("nearest_centroid", nearest.fit(points, [*segmenter.numbers, NO_SEGMENT])),
    ])  # fmt: skip


def _columns(preparation: Preparation) -> ColumnTransformer:
    """Filled numbers, indicators, and last a 1 for a row that lacks most of its columns."""
    numeric = [feature for feature in preparation.features if feature.category is None]
    categories = {
        column: [f.category for f in preparation.features if f.column == column]
        for column in preparation.columns
        if column in preparation.text_columns
    }
    # Fitting on this row makes the imputer learn the stored fill values.
    row = {f.column: f.fill for f in numeric} | {c: values[0] for c, values in categories.items()}
    example, keys = _example(preparation, row)
    numbers, texts = [keys[f.column] for f in numeric], [keys[column] for column in categories]

    def blanked(*steps: Any) -> Pipeline:
        codes = numeric_codes(preparation.missing)
        # An imputer for a code refuses NaN, so all gaps become one code first, and NaN last.
        swaps = zip([np.nan, *codes], [*codes, np.nan], strict=True) if codes else ()
        blank = [
            SimpleImputer(
                missing_values=a, strategy="constant", fill_value=b, keep_empty_features=True
            )
            for a, b in swaps
        ]
        return make_pipeline(*blank, *steps)

    def indicators(values: list[Any]) -> Pipeline:
        return make_pipeline(
            FunctionTransformer(np.asarray, kw_args={"dtype": "str"}),
            FunctionTransformer(np.strings.strip),
            OneHotEncoder(categories=values, handle_unknown="ignore", sparse_output=False),
        )

    logged = preparation.method == "log"
    log = [StandardScaler(with_mean=False), FunctionTransformer(np.arcsinh)] * logged
    no_text = [sorted({*_NO_TEXT, *preparation.missing})] * len(texts)
    gaps = ColumnTransformer([
        ("numbers", blanked(MissingIndicator(features="all")), numbers),
        ("text", indicators(no_text), texts),
    ])  # fmt: skip
    count = FunctionTransformer(np.sum, kw_args={"axis": 1, "keepdims": True})
    hollow = make_pipeline(gaps, count, Binarizer(threshold=most_gaps(len(keys))))
    columns = ColumnTransformer([
        ("numbers", blanked(SimpleImputer(strategy="median"), *log), numbers),
        ("text", indicators(list(categories.values())), texts),
        ("mostly_missing", hollow, list(keys.values())),
    ]).fit(example)  # fmt: skip
    if logged and numeric:
        columns["numbers"][-2].scale_ = np.array([feature.log_unit for feature in numeric])
    return columns


def _example(preparation: Preparation, row: dict[str, Any]) -> tuple[Any, dict[str, str | int]]:
    """A row of the input that the model takes, and how each column is found in it: by name, or by
    position if the sweep was of a whole array."""
    names = preparation.columns
    if preparation.positional:
        return np.array([[row[name] for name in names]]), {n: j for j, n in enumerate(names)}
    keys = {name: preparation.as_written.get(name, name) for name in names}
    return pd.DataFrame([{keys[name]: row[name] for name in names}]), {**keys}


def _scaler(center: ArrayLike, scale: ArrayLike) -> StandardScaler:
    scaler = StandardScaler().fit([center])
    scaler.scale_, scaler.var_ = scale, np.square(scale)
    return scaler
