"""Several sweeps side by side."""

from pathlib import Path
from typing import Any

from tracker.errors import KtrackError
from tracker.report import comparison_document, output, render, summary
from tracker.result import Result, load
from tracker.selection import comparison
from tracker.settings import Settings
from tracker.system.files import PathLike


def compare(*sweeps: str | int | Result, settings: Settings | None = None) -> Compared:
    results = [sweep if isinstance(sweep, Result) else load(sweep, settings) for sweep in sweeps]
    results = list({result.history.sweep.uid: result.finished() for result in results}.values())
    if len(results) < 2:
        raise KtrackError("A comparison needs at least two different sweeps.")
    return Compared(results)


class Compared:
    def __init__(self, results: list[Result]) -> None:
        self.results = results
        self.comparison = comparison.compare([result.analysis for result in results])

    @property
    def winner(self) -> Result | None:
        """The sweep to use; None if they share too few rows to say."""
        return next(
            (each for each in self.results if each.analysis is self.comparison.winner), None
        )

    def to_dict(self) -> dict[str, Any]:
        return summary.of_comparison(self.comparison)

    def report(self, path: PathLike | None = None) -> Path:
        first, ids = self.results[0], "-".join(str(result.id) for result in self.results)[:100]
        path = first.output(path or first.settings.reports / f"comparison-{ids}.html")
        return output.save(lambda: comparison_document.build(self.comparison), path)

    def _repr_html_(self) -> str:
        return render.html_fragment(comparison_document.build(self.comparison))
