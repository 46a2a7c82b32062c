"""Saving a scikit-learn pipeline in MLflow's model format, without pickle."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracker.segments import export
from tracker.segments.segmenter import Segmenter

_REQUIREMENTS = ("scikit-learn", "skops", "numpy", "pandas")


def save_model(segmenter: Segmenter, about: dict[str, Any], path: Path) -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.sklearn
    import skops.io

    pipeline = export.pipeline(segmenter)
    names = dict(zip(map(str, segmenter.numbers), segmenter.names, strict=True))
    columns = list(segmenter.recipe.columns)
    mlflow.sklearn.save_model(
        pipeline,
        str(path),
        serialization_format="skops",
        skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(pipeline)),
        # Listing them spares MLflow seconds of guessing.
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        # No signature: MLflow would refuse integers where it says double, and users have both.
        signature=False,
        metadata=about | {"segments": names, "no_segment": export.NO_SEGMENT, "columns": columns},
    )
