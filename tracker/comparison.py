"""Several sweeps side by side."""

import itertools
import os
from collections import Counter
from pathlib import Path

from tracker.errors import KtrackError
from tracker.report.comparison_document import Compared, summary_blocks
from tracker.report.material import Block
from tracker.result import Result, load
from tracker.selection.agreement import adjusted_rand, init_across
from tracker.specs import Row, format_ks

# Fewer rows in common than this could be coincidence, and give no usable agreement anyway.
_FEWEST_SHARED = 20
_OPTIONS = ("scale", "seeds", "algorithm", "max_iter", "quick")


def compare(*sweeps: str | int | Result) -> "Comparison":
    results = [sweep if isinstance(sweep, Result) else load(sweep) for sweep in sweeps]
    results = list({result.id: result for result in results}.values())
    if len(results) < 2:
        raise KtrackError("A comparison needs at least two different sweeps.")
    return Comparison(results)


class Comparison:
    def __init__(self, results: list[Result]) -> None:
        self.results = results
        labelled = [(result.sweep, _labels_by_row(result)) for result in results]
        self.compared = Compared(
            [result.analysis for result in results],
            _differences([result.history.sweep for result in results]),
            [_agreement(*pair) for pair in itertools.combinations(labelled, 2)],
            init_across([result.history for result in results]),
        )

    def blocks(self) -> list[Block]:
        return summary_blocks(self.compared)

    def to_dict(self) -> Row:
        compared = self.compared
        return {
            "sweeps": [result.to_dict() for result in self.results],
            "differences": compared.differences,
            "agreement": compared.agreement,
            "init": compared.init.init,
            "init_tie": compared.init.tie,
            "init_reason": compared.init.reason,
        }

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        from tracker import reporting
        from tracker.report.comparison_document import build

        ids = "-".join(str(result.id) for result in self.results)[:100]
        path = Path(path or self.results[0].settings.reports / f"comparison-{ids}.html")
        reporting.check_extension(path)
        return reporting.save(build(self.compared), path)

    def _repr_html_(self) -> str:
        from tracker.report import comparison_document, render

        return render.html_fragment(comparison_document.build(self.compared))


def _labels_by_row(result: Result) -> dict[str, int]:
    sample = result.material(result.chosen_k).sample
    return dict(zip(sample["keys"], sample["labels"][result.chosen_k], strict=True))


def _agreement(a: tuple[str, dict[str, int]], b: tuple[str, dict[str, int]]) -> Row:
    pairs = Counter((label, b[1][key]) for key, label in a[1].items() if key in b[1])
    enough = pairs.total() >= min(_FEWEST_SHARED, len(a[1]), len(b[1]))
    index = adjusted_rand(pairs) if enough else None
    return {"a": a[0], "b": b[0], "shared_rows": pairs.total(), "adjusted_rand": index}


def _differences(sweeps: list[Row]) -> dict[str, list[str]]:
    features = [[r["column"] for r in s["roles"] if r["role"] == "feature"] for s in sweeps]
    common = set(features[0]).intersection(*features)
    settings = [
        {
            "table": sweep["dataset"],
            "rows": f"{sweep['n_rows']:,}",
            "features not in all": ", ".join(name for name in own if name not in common) or "–",
            "values filled": f"{sum(row['filled'] for row in sweep['roles']):,}",
            "hash of the prepared rows": sweep["dataset_id"][:8],
            "k": format_ks(sweep["options"]["k"]),
            "inits": ", ".join(sweep["options"]["init"]),
            **{name: str(sweep["options"][name]) for name in _OPTIONS},
        }
        for sweep, own in zip(sweeps, features, strict=True)
    ]
    values = {name: [each[name] for each in settings] for name in settings[0]}
    return {name: found for name, found in values.items() if len(set(found)) > 1}
