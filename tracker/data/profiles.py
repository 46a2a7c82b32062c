"""What each cluster is like, in the table's own units and words."""

import hashlib
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tracker.core.arrays import Flags, Floats, Ints, Labels, most_telling
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.core.segment import Profile
from tracker.data import scaling
from tracker.data.descriptions import Series, Wording
from tracker.data.io import dates
from tracker.data.table import EMBEDDING, Column, Table

# Text with more values than this is free text or names: no profile, so none of it is stored.
_MOST_VALUES = 50
_SHOWN_VALUES = 12
# Wider tables keep, for each k, the columns that tell its clusters apart best.
_MOST_COLUMNS = 64
# A cluster can lie this far out only if it has at most a tenth of the rows.
_FAR = 3.0


def sample_size(table: Table) -> int:
    return min(50_000, max(10_000, 4_000_000 // len(table.columns)))


class Profiler:
    def __init__(self, table: Table, rows: Ints) -> None:
        self.rows, self.is_embedding = rows, any(c.reason == EMBEDDING for c in table.columns)
        self.weights = None if table.weights is None else table.weights[rows]
        described = (c for c in table.columns if c.role in ("feature", "describe"))
        found = [each for c in described if c.reason != EMBEDDING for each in _series(c, rows)]
        self.series = [series for series, _ in found]
        self.values = np.reshape([values for _, values in found], (-1, len(rows)))
        # Effects are measured within the fences, or a few outliers would flatten them all.
        self.fenced = np.reshape([_fenced(values) for values in self.values], self.values.shape)
        self.mean, self.deviation = self._moments(np.ones(len(rows), bool))
        self.wording = Wording(self.series, self.values, self.is_embedding)

    def _moments(self, rows: Flags) -> tuple[Floats, Floats]:
        values, weights = self.fenced[:, rows], None if self.weights is None else self.weights[rows]
        mean = _means(values, weights)
        deviation = np.sqrt(_means((values - mean[:, None]) ** 2, weights))
        return mean, np.where(deviation > 0, deviation, np.inf)

    def digest(self) -> str:
        content = hashlib.sha256(repr(self.series).encode())
        content.update(np.nan_to_num(self.values, nan=np.inf).data)
        return content.hexdigest()

    def describe(
        self, labels: Labels, k: int, numbers: dict[int, int]
    ) -> tuple[list[str], list[Profile]]:
        """What sets each cluster apart in words, and the profiles of those that have a number."""
        labels = labels[self.rows]
        members = [labels == c for c in range(k)]
        weights = [None if self.weights is None else self.weights[own] for own in members]
        pairs = list(zip(members, weights, strict=True))
        stats = np.array([_statistics(self.values[:, own], w) for own, w in pairs])
        means = np.array([_means(self.fenced[:, own], w) for own, w in pairs])
        effects = np.nan_to_num((means - self.mean) / self.deviation)
        telling = most_telling(effects[list(numbers)], _MOST_COLUMNS)
        profiles = [
            self._profile(k, number, j, stats[c, :, j], float(effects[c, j]))
            for c, number in numbers.items()
            for j in sorted(telling.tolist())
            if stats[c, 0, j] >= FEWEST_ROWS_KEPT
        ]
        # Beside a small, far group, all the others would be "close to the average".
        far = np.abs(effects).max(axis=1, initial=0) > _FAR
        mean, deviation = self._moments(~far[labels]) if far.any() else (self.mean, self.deviation)
        effects = np.where(far[:, None], effects, np.nan_to_num((means - mean) / deviation))
        return self.wording.describe(effects, stats, deviation, list(numbers)), profiles

    def _profile(self, k: int, number: int, at: int, stats: Floats, effect: float) -> Profile:
        series, (count, mean, *spread) = self.series[at], stats.tolist()
        # The quartiles of a handful of values give each of them away.
        q1, median, q3 = spread if series.kind != "share" and count > 5 else [None] * 3
        series = series._replace(kind="share") if self.wording.is_flag[at] else series
        return Profile(
            k=k, segment=number, position=at, **series._asdict(),
            n_rows=int(count), mean=mean, q1=q1, median=median, q3=q3, effect=effect,
        )  # fmt: skip


def categories(
    column: Column, limit: int, fewest_rows: int = FEWEST_ROWS_KEPT
) -> tuple[list[str], Ints]:
    """The commonest values, and each row's index among them; rarer values follow, missing is -1."""
    encoded = pc.dictionary_encode(column.labels()).combine_chunks()
    codes = np.asarray(encoded.indices.fill_null(-1)).astype(np.int64)
    counts = np.bincount(codes[codes >= 0], minlength=len(encoded.dictionary))
    by_name = np.asarray(pc.sort_indices(encoded.dictionary)).astype(np.int64)
    order = by_name[np.argsort(-counts[by_name], kind="stable")]
    ranks = np.append(np.argsort(order), -1)
    # A value that next to nobody else has could name a person.
    limit = min(limit, int(np.count_nonzero(counts >= fewest_rows)))
    return encoded.dictionary.take(order[:limit]).to_pylist(), ranks[codes]


def _series(column: Column, rows: Ints) -> Iterator[tuple[Series, Floats]]:
    is_feature = column.role == "feature"
    numbers = None if column.numbers is None else column.numbers[rows]
    text = None if column.text is None else column.text.take(rows)
    if column.is_date and not is_feature:
        numbers, text = dates.days(text), None
    if numbers is not None and not np.isnan(numbers).all():
        yield Series(column.name, "", "date" if column.is_date else "number", is_feature), numbers
    elif text is not None:
        values, codes = categories(Column(column.name, column.role, "", text=text), _SHOWN_VALUES)
        if is_feature or codes.max() < min(_MOST_VALUES, len(rows) / 3):
            for code, value in enumerate(values):
                yield Series(column.name, value, "share", is_feature), (codes == code) * 1.0


def _fenced(values: Floats) -> Floats:
    bounds = scaling.fences(values[~np.isnan(values)])
    return values.clip(*bounds) if bounds else values


def _means(values: Floats, weights: Floats | None) -> Floats:
    """Of each row, leaving NaN out."""
    weights = np.ones(values.shape[1]) if weights is None else weights
    masses = ~np.isnan(values) @ weights
    return np.asarray(
        np.where(np.isnan(values), 0, values) @ weights / np.where(masses, masses, np.nan)
    )


def _statistics(values: Floats, weights: Floats | None) -> Floats:
    """(count, mean, q1, median, q3) of each row, leaving NaN out. np.nanquantile is far slower."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    quartiles = np.full((3, len(values)), np.nan)
    if weights is not None and len(weights):
        order = np.argsort(values, axis=1)
        ordered = np.take_along_axis(values, order, axis=1)
        masses = weights[order] * ~np.isnan(ordered)
        running = masses.cumsum(axis=1)
        places = [(running < share * running[:, -1:]).sum(axis=1) for share in (0.25, 0.5, 0.75)]
        quartiles = ordered[np.arange(len(values)), places]
        # Where one row outweighs the rest, the figures would be that row's.
        counts[masses.max(axis=1) > running[:, -1] / 2] = 1
    elif values.shape[1]:
        ordered, series = np.sort(values, axis=1), np.arange(len(values))
        positions = np.outer([0.25, 0.5, 0.75], np.maximum(counts - 1, 0))
        below, above = (
            ordered[series, step(positions).astype(int)] for step in (np.floor, np.ceil)
        )
        quartiles = below + (above - below) * (positions % 1)
    return np.vstack([counts, _means(values, weights), quartiles])
