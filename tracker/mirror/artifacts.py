"""A run's files. MLflow's database holds only their address; each client writes there itself."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.request import url2pathname

from tracker.errors import KtrackError
from tracker.mirror.connect import for_mlflow, is_database
from tracker.settings import Settings


class OutOfReach(KtrackError):
    pass


class Artifacts:
    """A folder on this machine takes no MLflow, whose import costs more than a small sweep."""

    def __init__(self, location: str, settings: Settings) -> None:
        self.location, self.settings, self.folder = location, settings, None
        if location.startswith("mlflow-artifacts:") and is_database(settings.mlflow_uri):
            raise OutOfReach(
                "the sweep's artifacts are kept by an MLflow server; set MLFLOW_TRACKING_URI to it"
            )
        if location.startswith("file:"):
            self.folder = Path(url2pathname(location, require_scheme=True))
            if not self._is_in_reach(self.folder):
                raise OutOfReach(
                    f"the sweep's artifacts are in {self.folder}, where you cannot write; "
                    "docs/mlflow.md shows how to give a team one place for them"
                )

    def names(self) -> set[str]:
        if self.folder:
            return {each.name for each in self.folder.glob("*")}
        return {file.path for file in self._repository().list_artifacts()}

    def add(self, source: Path, under: str | None = None) -> None:
        if self.folder:
            shutil.copytree(source, self.folder / (under or ""), dirs_exist_ok=True)
        else:
            self._repository().log_artifacts(str(source), under)

    def erase(self, names: Iterable[str]) -> None:
        for name in self.names().intersection(names):
            if not self.folder:
                self._repository().delete_artifacts(name)
            elif (path := self.folder / name).is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()

    def _is_in_reach(self, folder: Path) -> bool:
        """A colleague's home is not ours to create: it may be on another machine."""
        root = folder.parent.parent
        if root.name == "artifacts" and root != self.settings.artifacts and not root.is_dir():
            return False
        return os.access(next(filter(Path.exists, [folder, *folder.parents])), os.W_OK)

    def _repository(self) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(self.location, for_mlflow(self.settings.mlflow_uri))
