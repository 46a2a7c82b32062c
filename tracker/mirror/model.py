"""Saving a scikit-learn pipeline in MLflow's model format, without pickle."""

import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracker.specs import Row

_REQUIREMENTS = ("scikit-learn", "skops", "numpy", "pandas")
# skops loads only types that it trusts or that are listed.
_TRUSTED = ["numpy.dtype", "numpy.sum", "numpy.asarray", "numpy.strings.strip"]


def save_model(pipeline: Any, metadata: Row, path: Path) -> None:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow.sklearn

    mlflow.sklearn.save_model(
        pipeline,
        str(path),
        serialization_format="skops",
        skops_trusted_types=_TRUSTED,
        # Listing them spares MLflow seconds of guessing.
        pip_requirements=[f"{name}=={version(name)}" for name in _REQUIREMENTS],
        # No signature: MLflow would refuse integers where it says double, and users have both.
        signature=False,
        metadata=metadata,
    )
