"""Where things are kept."""

import os
from pathlib import Path


class Settings:
    """Whatever is not given comes from the environment, and else has its default."""

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        db_url: str | None = None,
        mlflow_uri: str | None = None,
        experiment: str | None = None,
        registry_uri: str | None = None,
    ) -> None:
        given = os.environ.get
        self.home = Path(home or given("KTRACK_HOME") or ".ktrack").expanduser().resolve()
        self.db_url = db_url or given("KTRACK_DB_URL") or self._sqlite("ktrack.db")
        self.mlflow_uri = mlflow_uri or given("MLFLOW_TRACKING_URI") or self._sqlite("mlflow.db")
        self.experiment = experiment or given("MLFLOW_EXPERIMENT_NAME") or "ktrack"
        # Without one, MLflow takes the registry that belongs to the tracking URI.
        self.registry_uri = registry_uri or given("MLFLOW_REGISTRY_URI") or None
        self.artifacts, self.reports = self.home / "artifacts", self.home / "reports"

    def _sqlite(self, name: str) -> str:
        return "sqlite:///" + (self.home / name).as_posix().replace("%", "%25").replace("?", "%3F")
