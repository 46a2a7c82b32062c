"""Where things are kept, from the environment."""

import os
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    home: Path
    # URLs may hold passwords.
    db_url: str = field(repr=False)
    mlflow_uri: str = field(repr=False)
    experiment: str

    @classmethod
    def from_env(cls) -> "Settings":
        home = Path(os.environ.get("KTRACK_HOME") or ".ktrack").expanduser().resolve()
        return cls(
            home,
            os.environ.get("KTRACK_DB_URL") or _sqlite_url(home / "ktrack.db"),
            os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_url(home / "mlflow.db"),
            os.environ.get("MLFLOW_EXPERIMENT_NAME") or "ktrack",
        )

    def to_env(self) -> dict[str, str]:
        """The environment for a child process, which keeps URLs out of its arguments."""
        return {
            # Unless the user says otherwise, MLflow calls nobody: no telemetry, no price lists.
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_MODEL_CATALOG_URI": "",
            **os.environ,
            "KTRACK_HOME": str(self.home),
            "KTRACK_DB_URL": self.db_url,
            "MLFLOW_TRACKING_URI": self.mlflow_uri,
            "MLFLOW_EXPERIMENT_NAME": self.experiment,
        }

    @property
    def artifacts(self) -> Path:
        return self.home / "artifacts"

    @property
    def reports(self) -> Path:
        return self.home / "reports"


def _sqlite_url(path: Path) -> str:
    return "sqlite:///" + path.as_posix().replace("%", "%25").replace("?", "%3F")
