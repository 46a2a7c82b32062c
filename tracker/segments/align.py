"""`--align`: next month's sweep takes over what was settled for this month's."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, Ints, Labels
from tracker.core.options import Options
from tracker.core.recipe import Recipe
from tracker.core.segment import Segment
from tracker.core.sweep import Analysis, Decision
from tracker.core.verdict import Verdict
from tracker.data.io.source import Source
from tracker.data.prepare import carried_over
from tracker.data.roles import read_table
from tracker.data.table import TEXT, Column, Table
from tracker.errors import KtrackError, spell
from tracker.segments.new_rows import find, open_like
from tracker.segments.segmenter import Segmenter


class Earlier:
    def __init__(self, analysis: Analysis) -> None:
        self.analysis, self.sweep = analysis, analysis.sweep
        self.segmenter = Segmenter(self.sweep.recipe, analysis.history.segments(analysis.chosen_k))

    def open(self, data: Any, options: Options) -> Source:
        return open_like(self.sweep.recipe, data, options, every_row=False)

    def read(self, source: Source, options: Options, row_numbers: Ints | None) -> Table:
        """Columns have the names, and unless options say otherwise the roles, that they had."""
        recipe = self.sweep.recipe
        options = replace(options, missing=(*options.missing, *recipe.missing))
        table = read_table(source, options, self.sweep, row_numbers)
        label = f"{spell('align')}: {table.label}"
        found = find(
            list(recipe.columns), [c.name for c in table.columns], label, table.named_columns
        )
        old_names, roles = (
            {new: old for old, new in found.items()},
            {r.column: r for r in self.sweep.roles},
        )

        def as_before(column: Column) -> Column:
            column = replace(column, name=old_names.get(column.name, column.name))
            was = roles.get(column.name)
            if column.name in recipe.columns:
                if column.numbers is None and not recipe.columns[column.name]:
                    raise KtrackError(f"{label}: column '{column.name}' no longer holds numbers.")
                if recipe.columns[column.name]:
                    column = replace(column, numbers=None, text=column.labels())
                if options.features or column.reason.startswith("--"):
                    return column
                column = column.without(recipe.codes.get(column.name, ()))
                return replace(
                    column, role="feature", reason=column.reason * (column.role == "feature")
                )
            if options.features or not (column.role == "feature" or column.reason == TEXT):
                return column
            reason = was.reason if was and was.role == "describe" else "not in the earlier sweep"
            return replace(column, role="describe", reason=reason)

        return replace(table, columns=list(map(as_before, table.columns)))

    def recipe(self, table: Table, options: Options) -> Recipe | None:
        """Its own, unless another scale or other features were asked for."""
        recipe = self.sweep.recipe
        if options.scale or table.features.keys() != recipe.columns.keys():
            return None
        return carried_over(recipe, table)

    def decision(self, verdict: Verdict, clusters: list[Segment], ks: list[int]) -> Decision | None:
        """A person's choice of k holds. A recommendation gives way to clear evidence."""
        k, earlier = self.analysis.chosen_k, self.analysis.decision
        if k not in ks or (not earlier and verdict.structure == "clear"):
            k = verdict.k
        numbers = {each.segment for each in clusters if each.k == k}
        names = {
            str(s.segment): s.name
            for s in self.segmenter.segments
            if s.name and s.segment in numbers
        }
        if k == verdict.k and not (names or (earlier and earlier.k == k)):
            return None
        why = f": {earlier.why}" if earlier and earlier.k == k else "."
        why = why if why.startswith(": As in '") else f": As in '{self.sweep.name}'{why}"
        return Decision(k, why.removeprefix(": "), names, datetime.now(UTC))


class Alignment:
    """Some rows of the new table, as the earlier sweep sees them."""

    def __init__(self, earlier: Earlier, table: Table, rows: Ints) -> None:
        self.segmenter, self.rows = earlier.segmenter, rows
        placed = self.segmenter.place({column.name: column for column in table.rows(rows).columns})
        self.points, self.was = placed.points, self.segmenter.numbers[placed.found]

    def numbers(self, labels: Labels, ordered: list[int]) -> dict[int, int]:
        """Cluster → segment number: that of the earlier segment in its place, else a new one.

        Where all segments have shifted alike, the shift is taken out first.
        """
        from scipy.spatial.distance import cdist

        labels, old = labels[self.rows], self.segmenter.centroids
        seen = [cluster for cluster in ordered if (labels == cluster).any()]
        means = np.array([self.points[labels == cluster].mean(axis=0) for cluster in seen])
        gaps = np.where(np.eye(len(old)), np.inf, cdist(old, old)).min(axis=1)
        reach = np.maximum(self.segmenter.reach, gaps / 2 if len(old) > 1 else np.inf)
        anyhow = _pairs(cdist(means, old), np.full(len(old), np.inf))
        shift = np.median([means[new] - old[was] for new, was in anyhow], axis=0)
        plain, shifted = (_pairs(cdist(means - each, old), reach) for each in (0, shift))
        is_common = len(shifted) > max(len(plain), 1)
        kept = {
            seen[new]: int(self.segmenter.numbers[was])
            for new, was in (shifted if is_common else plain)
        }
        unmatched = (cluster for cluster in ordered if cluster not in kept)
        return kept | {c: n for n, c in enumerate(unmatched, int(self.segmenter.numbers.max()) + 1)}

    def origins(self, labels: Labels, cluster: int) -> dict[str, int]:
        numbers, counts = np.unique(self.was[labels[self.rows] == cluster], return_counts=True)
        return dict(zip(map(str, numbers), counts.tolist(), strict=True))


def _pairs(distances: Floats, reach: Floats) -> list[tuple[int, int]]:
    """The (new, old) pairs within reach that lie closest together, taken as a whole."""
    from scipy.optimize import linear_sum_assignment

    within = distances <= reach
    cost = np.where(within, distances, 2 * distances[within].max(initial=1)) ** 2
    return [pair for pair in zip(*linear_sum_assignment(cost), strict=True) if within[pair]]
