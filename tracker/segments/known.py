"""What is known about rows beside their features, added up by cluster."""

import hashlib
from typing import Any

from tracker.core.arrays import Floats, Labels
from tracker.data.table import Table
from tracker.segments.outcomes import Measure
from tracker.segments.truth import Truth

type Values = dict[str, Any]  # an array for each column
type Sums = dict[str, Floats]  # a row per cluster for each column


class Known:
    def __init__(self, table: Table) -> None:
        self.truth = next(map(Truth, table.with_role("truth")), None)
        self.outcome = next(map(Measure, table.with_role("outcome")), None)
        self.parts = {part.column: part for part in (self.truth, self.outcome) if part}

    def values(self, table: Table) -> Values:
        return {c.name: self.parts[c.name].values(c) for c in table.columns if c.name in self.parts}

    def sums(self, values: Values, labels: Labels, weights: Floats, k: int) -> Sums:
        return {
            name: part.sums(values[name], labels, weights, k) for name, part in self.parts.items()
        }

    def digest(self, values: Values) -> str:
        content = hashlib.sha256(repr(self.truth and self.truth.classes).encode())
        for each in values.values():
            content.update(each.tobytes())
        return content.hexdigest()
