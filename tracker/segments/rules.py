"""For each segment, a few conditions in original units that pick out its rows.

A beam search for the highest F1. Sets of rows are held as bits, so one step over all conditions
is one `and` and one count.
"""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracker.core.arrays import Flags, Floats, Labels, sample_rows
from tracker.core.display import number
from tracker.data.profiles import Profiler

type Bits = NDArray[np.uint64]

MOST_SEGMENTS = 32
_SEARCHED_ROWS, _SEARCHED_COLUMNS = 4_096, 12
_MOST_CONDITIONS, _BEAM = 3, 3
# What a further condition must add to F1.
_WORTH_A_CONDITION = 0.01


class Rule(NamedTuple):
    rule: str
    rule_precision: float
    rule_coverage: float


class _Condition(NamedTuple):
    series: int
    is_over: bool  # or else up to
    limit: float

    def holds(self, values: Floats) -> Flags:
        own: Floats = values[self.series]
        return own > self.limit if self.is_over else own <= self.limit


class Rules:
    def __init__(self, profiler: Profiler) -> None:
        self.profiler, self.usable = profiler, profiler.wording.usable
        self.searched = sample_rows(len(profiler.rows), _SEARCHED_ROWS)
        self.values = profiler.values[:, self.searched]
        self.conditions = cache(self._conditions)

    def of(self, labels: Labels, clusters: list[int]) -> dict[int, Rule]:
        """`labels` are those of the profiled rows, on all of which each rule is measured."""
        if not (1 < len(clusters) <= MOST_SEGMENTS and len(self.usable)):
            return {}
        profiler, rules = self.profiler, {}
        offsets = profiler.fenced[self.usable][:, self.searched] - profiler.mean[self.usable, None]
        scores = np.nan_to_num(offsets) / profiler.deviation[self.usable, None]
        weights = np.ones(len(labels)) if profiler.weights is None else profiler.weights
        for cluster in clusters:
            if not (members := labels[self.searched] == cluster).any():
                continue
            # How little the segment's values overlap with the others', be they high, low or
            # between.
            own, rest = scores[:, members], scores[:, ~members]
            apart = np.abs(rest - own.mean(axis=1, keepdims=True)).mean(axis=1)
            telling = np.argsort(-apart / (own.std(axis=1) + 0.5), kind="stable")
            found = self._search(members, self.usable[telling[:_SEARCHED_COLUMNS]].tolist())
            if found:
                meets = np.all([each.holds(profiler.values) for each in found], axis=0)
                both, size = weights @ (meets & (labels == cluster)), weights @ (labels == cluster)
                rules[cluster] = Rule(
                    self._words(found), float(both / (weights @ meets)), float(both / size)
                )
        return rules

    def _conditions(self, series: int) -> tuple[list[_Condition], Bits]:
        limits = _round_limits(self.values[series])
        found = [
            _Condition(series, is_over, limit) for is_over in (True, False) for limit in limits
        ]
        rows = np.reshape([each.holds(self.values) for each in found], (-1, len(self.searched)))
        return found, _packed(rows)

    def _search(self, members: Flags, series: list[int]) -> list[_Condition]:
        conditions = [each for j in series for each in self.conditions(j)[0]]
        bits, wanted = np.vstack([self.conditions(j)[1] for j in series]), _packed(members[None])[0]
        column = np.array([2 * each.series + each.is_over for each in conditions])

        def f1_beside(chosen: list[int]) -> Floats:
            rows = bits & np.bitwise_and.reduce(bits[chosen], axis=0)
            hits = np.bitwise_count(rows & wanted).sum(axis=1)
            return np.asarray(2 * hits / (np.bitwise_count(rows).sum(axis=1) + members.sum()))

        def extended(chosen: list[int]) -> list[tuple[float, list[int]]]:
            """The best condition on each of the few best columns."""
            scores = f1_beside(chosen)
            order = np.argsort(-scores, kind="stable")
            firsts = order[np.sort(np.unique(column[order], return_index=True)[1])[:_BEAM]]
            # Of equally good limits the middle one, which lies in the gap between two groups.
            ties = (np.flatnonzero((column == column[i]) & (scores == scores[i])) for i in firsts)
            return [(scores[tie[0]], [*chosen, int(tie[len(tie) // 2])]) for tie in ties]

        best: tuple[float, list[int]] = 0.0, []
        beam = [best]
        for _ in range(_MOST_CONDITIONS if conditions else 0):
            beam = sorted((each for _, chosen in beam for each in extended(chosen)), reverse=True)
            beam = beam[:_BEAM]
            # The first condition was chosen to stand alone; beside the others, another may do
            # better.
            score, chosen = max(beam[0], extended(beam[0][1][1:])[0]) if best[1] else beam[0]
            if score < best[0] + _WORTH_A_CONDITION:
                break
            best = score, chosen
        return sorted((conditions[i] for i in best[1]), key=lambda c: (c.series, -c.is_over))

    def _words(self, conditions: list[_Condition]) -> str:
        def words(condition: _Condition) -> str:
            series, is_over, limit = self.profiler.series[condition.series], *condition[1:]
            name = self.profiler.wording.names[series.column_name]
            if series.kind == "share":
                return f"{name} is {'' if is_over else 'not '}{series.value}"
            if limit == 0 and not (is_over or np.any(self.profiler.values[condition.series] < 0)):
                return f"no {name}"
            return f"{name} {'over' if is_over else 'up to'} {number(limit, abs(limit) * 1e-9)}"

        said = list(map(words, conditions))
        for at, (first, second) in enumerate(pairwise(conditions), 1):
            if first.series == second.series and first.is_over and not second.is_over:
                said[at] = said[at][said[at].rindex("up to") :]
        return " and ".join(said)


def _round_limits(values: Floats) -> list[float]:
    """Round numbers spread over the rows and over their range, each with rows on both sides."""
    values = values[~np.isnan(values)]
    if not len(values):
        return []
    shares = np.concatenate(
        [[0.001, 0.003, 0.01], np.linspace(0.02, 0.98, 33), [0.99, 0.997, 0.999]]
    )
    by_rows = np.quantile(values, shares)
    limits = {0.0}
    for grid in (np.unique(by_rows), np.unique(np.linspace(by_rows[0], by_rows[-1], 24))):
        steps = np.gradient(grid) if len(grid) > 1 else np.ones(1)
        digits = -np.floor(np.log10(steps))
        digits = digits if np.any(values % 1) else digits.clip(max=0)
        limits |= {round(limit, int(n)) for limit, n in zip(grid.tolist(), digits, strict=True)}
    return sorted(limit for limit in limits if values.min() <= limit < values.max())


def _packed(rows: Flags) -> Bits:
    padded = np.pad(rows.astype(bool), ((0, 0), (0, -rows.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64)
