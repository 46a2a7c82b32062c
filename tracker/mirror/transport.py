"""What a way of reaching MLflow must be able to do."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from tracker.mirror.records import Found, Record


class Transport(Protocol):
    experiment_id: str

    def find(self, tag: str, value: str) -> dict[str, Found]:
        """The experiment's runs that have this tag, by run key."""

    def write(self, records: Sequence[Record], known: Mapping[str, Found]) -> list[str]:
        """Create each run, or complete it if it is `known`. Returns their ids."""

    def upload(self, run_id: str, folder: Path, under: str | None = None) -> None:
        """Add a folder's files to a run's artifacts."""

    def discard(self, run_id: str, names: Iterable[str]) -> None:
        """Erase these files and folders among a run's artifacts."""

    def remove(self, run_ids: Iterable[str]) -> None:
        """Delete runs as MLflow does: into its bin, until `mlflow gc`."""


def experiment_names(stem: str) -> Iterator[str]:
    """A deleted experiment keeps its name and takes no runs, so the next name is used."""
    return itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
