"""Saving a scikit-learn pipeline in MLflow's model format, without pickle."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracker.segments import export
from tracker.segments.segmenter import Segmenter

_REQUIREMENTS = ("scikit-learn", "skops", "numpy", "pandas")
# skops loads only types that it trusts or that are listed.
_TRUSTED = ["functools.partial", "numpy.strings.strip"] + [
    f"numpy.{name}"
    for name in ("array", "asarray", "clip", "dot", "dtype", "ravel", "sum", "take", "vstack")
]


def save_model(segmenter: Segmenter, about: dict[str, Any], path: Path) -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.sklearn

    names = dict(zip(map(str, segmenter.numbers), segmenter.names, strict=True))
    columns = list(segmenter.recipe.columns)
    mlflow.sklearn.save_model(
        export.pipeline(segmenter),
        str(path),
        serialization_format="skops",
        skops_trusted_types=_TRUSTED,
        # Listing them spares MLflow seconds of guessing.
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        # No signature: MLflow would refuse integers where it says double, and users have both.
        signature=False,
        metadata=about | {"segments": names, "no_segment": export.NO_SEGMENT, "columns": columns},
    )
