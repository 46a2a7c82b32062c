"""Saving a scikit-learn pipeline in MLflow's model format, without pickle."""

import math
import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracker.core.recipe import DURATION, Feature, Recipe
from tracker.segments import export
from tracker.segments.segmenter import Segmenter

_REQUIREMENTS = ("scikit-learn", "skops", "numpy", "pandas")


def save_model(segmenter: Segmenter, about: Mapping[str, Any], path: Path) -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.sklearn
    import pandas as pd
    import skops.io
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    pipeline, recipe = export.pipeline(segmenter), segmenter.recipe
    example = pd.DataFrame([_average_row(recipe)])
    is_array = recipe.positional and not recipe.elements
    # Under any narrower type, MLflow refuses integers for floats, or flags with gaps.
    inputs = [ColSpec(AnyType(), None if is_array else name) for name in example]
    mlflow.sklearn.save_model(
        pipeline,
        str(path),
        serialization_format="skops",
        skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(pipeline)),
        # Listing them spares MLflow seconds of guessing.
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        signature=ModelSignature(Schema(inputs), Schema([ColSpec("long", "segment")])),
        input_example=example.to_numpy() if is_array else example,
        metadata={**about, "no_segment": export.NO_SEGMENT, "columns": list(recipe.columns)},
    )


def _average_row(recipe: Recipe) -> dict[str, Any]:
    """Each column's mean or commonest value, so that the example is nobody's row."""
    row: dict[str, Any] = {}
    for feature in sorted(recipe.features, key=_mean):
        row[feature.column] = _mean(feature) if feature.category is None else feature.category
    for name, notation in recipe.notations.items():
        if name in row and notation.unit == DURATION:
            row[name] = round(row[name] * 1e9)  # JSON has no durations; the model takes nanoseconds
    example: dict[str, Any] = {}
    for name in recipe.columns:
        if name not in recipe.elements:
            example[recipe.as_written.get(name, name)] = row[name]
        elif (column := recipe.elements[name][0]) not in example:
            parts = sorted((at, n) for n, (own, at) in recipe.elements.items() if own == column)
            example[column] = [row.get(part, 0.0) for _, part in parts]
    return example


def _mean(feature: Feature) -> float:
    value = feature.mean * feature.scale + feature.center
    return math.sinh(value) * feature.log_unit if feature.log_unit else value
