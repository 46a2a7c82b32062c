"""What sets a segment apart, in a few words and in the table's own units."""

from collections import defaultdict
from typing import Literal, NamedTuple

import numpy as np

from tracker.core.arrays import Floats
from tracker.core.display import number, percent, resolution, short_names
from tracker.core.limits import FEWEST_ROWS_KEPT

# A mean this many deviations from the overall mean is worth a word.
_NOTABLE, _STRIKING = 0.4, 2.0
_MOST_PHRASES = 3
_LONGEST_NAME = 48


class Series(NamedTuple):
    column_name: str
    value: str  # for text: the value whose share this series is
    kind: Literal["number", "date", "share"]
    is_feature: bool


class Wording:
    def __init__(self, series: list[Series], values: Floats, is_embedding: bool) -> None:
        """values: (series, rows)."""
        self.series, self.is_embedding = series, is_embedding
        self.names = short_names((each.column_name for each in series), _LONGEST_NAME)
        self.is_flag = np.asarray(np.isin(np.nan_to_num(values), (0, 1)).all(axis=1))
        is_usable = (each.kind != "date" and (each.is_feature or is_embedding) for each in series)
        self.usable = np.flatnonzero(list(is_usable))

    def describe(
        self, effects: Floats, stats: Floats, deviation: Floats, real: list[int]
    ) -> list[str]:
        """effects: (clusters, series). stats: (clusters, count mean q1 median q3, series)."""
        # A column on which some segments are high and others low has a middle worth naming.
        spans = (effects[real].max(axis=0) >= _NOTABLE) & (effects[real].min(axis=0) <= -_NOTABLE)
        middle = spans & (stats[:, 4] - stats[:, 2] < deviation) & ~self.is_flag
        chosen = [
            self._telling(own, is_middle) for own, is_middle in zip(effects, middle, strict=True)
        ]
        alike = defaultdict(list)
        for c in real:
            alike[frozenset((j, _level(effects[c, j])) for j in chosen[c])].append(c)
        for group in alike.values():
            if len(group) > 1 and len(self.usable):
                parting = int(self.usable[np.ptp(effects[group][:, self.usable], axis=0).argmax()])
                for c in group:
                    chosen[c].add(parting)

        def phrase(c: int, j: int) -> str:
            series, (count, mean, low, median, high) = self.series[j], stats[c, :, j].tolist()
            name, level = self.names[series.column_name], _level(effects[c, j])
            if c not in real or count < FEWEST_ROWS_KEPT:  # a value would be one person's
                return f"{name} {series.value}" if series.value else f"{level} {name}"
            if self.is_flag[j]:
                what = f"{name} {series.value}".strip()
                return f"{what} in {percent(mean)}" if mean or series.value else f"no {what}"
            step = resolution(stats[real, 3, j], stats[real, 4, j] - stats[real, 2, j])
            return f"{level} {name} ({number(median if count > 5 and low < high else mean, step)})"

        otherwise = "similar embeddings" if self.is_embedding else "close to the average"
        # In the table's order, so that descriptions can be read down a column.
        return [
            ", ".join(phrase(c, j) for j in sorted(own)) or otherwise
            for c, own in enumerate(chosen)
        ]

    def _telling(self, effects: Floats, middle: Floats) -> set[int]:
        found: dict[str, int] = {}
        for j in self.usable[np.argsort(-np.abs(effects[self.usable]), kind="stable")].tolist():
            size = effects[j] if self.series[j].value else abs(effects[j])
            if len(found) < _MOST_PHRASES and (size >= _NOTABLE or middle[j]):
                found.setdefault(self.series[j].column_name, j)
        return set(found.values())


def _level(effect: float) -> str:
    if abs(effect) < _NOTABLE:
        return "middle"
    return "very " * bool(abs(effect) > _STRIKING) + ("high" if effect > 0 else "low")
