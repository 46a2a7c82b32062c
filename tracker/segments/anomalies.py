"""Scoring rows by a detector, and saying why one is strange.

A score is minus the common logarithm of the share of usual rows that are as strange: at 2, one in
a hundred is.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Flags, Floats, Ints, Singles
from tracker.core.detector import Axis, Detector, Watched
from tracker.core.display import number, percent, short_names
from tracker.core.segment import Segment
from tracker.data.io.cells import among
from tracker.data.table import Column
from tracker.data.transformer import lookup
from tracker.numerics import density

# Anything that more of the rows have is nothing to look at.
RARE = 0.05
_ODD_DEVIATIONS, _USUAL_DEVIATIONS = 2.5, 2.0
_MOST_REASONS = 3


class Space:
    """Where strangeness is measured. Unlike a recipe it has no fences, and keeps every column."""

    def __init__(self, axes: Sequence[Axis], projection: list[list[float]] | None) -> None:
        self.median, self.unit = np.array([(a.median, a.unit) for a in axes]).T
        self.center, self.scale = np.array([(a.center, a.scale) for a in axes], np.float32).T
        self.projection = None if projection is None else np.array(projection, np.float32)

    def scaled(self, values: Floats) -> Singles:
        offsets = np.clip((values - self.median) / self.unit, -1e18, 1e18).astype(np.float32)
        # asinh, which numpy takes ten times as long over on most processors.
        squashed = np.copysign(np.log(np.abs(offsets) + np.sqrt(offsets * offsets + 1)), offsets)
        return np.asarray((squashed - self.center) / self.scale)

    def unscaled(self, scaled: Floats) -> Floats:
        return np.asarray(np.sinh(scaled * self.scale + self.center) * self.unit + self.median)

    def points(self, scaled: Singles) -> Singles:
        """A wide table keeps its leading axes, and the length of what they leave over."""
        if self.projection is None:
            return np.ascontiguousarray(scaled)
        scaled = np.nan_to_num(scaled)
        leading = scaled @ self.projection
        rest = np.einsum("ij,ij->i", scaled, scaled) - np.einsum("ij,ij->i", leading, leading)
        return np.column_stack([leading, np.sqrt(rest.clip(0))])


class Scored(NamedTuple):
    scores: Floats
    flagged: Flags
    reasons: pa.Array  # null unless flagged


class Scorer:
    def __init__(
        self, detector: Detector, segments: list[Segment], missing: tuple[str, ...]
    ) -> None:
        self.detector, self.space = detector, Space(detector.axes, detector.projection)
        parts = zip(*((c.mean, c.whitener, c.energy) for c in detector.components), strict=True)
        self.ellipsoids = density.Ellipsoids(*(np.array(part, np.float32) for part in parts))
        self.middles = np.array([each.middles for each in detector.components])
        self.deviations = np.array([each.deviations for each in detector.components])
        columns = [*(axis.column for axis in detector.axes), *(w.column for w in detector.watched)]
        self.names, self.usual = short_names(columns, 48), cache(self._usual)
        self.known = {
            w.column: lookup(w.values, missing).spellings
            for w in detector.watched
            if not w.is_number
        }
        # Rare events share one budget: each counts together with all that are rarer.
        shares = np.array([*(s.share for s in segments), *(w.others for w in detector.watched)])
        together = (shares <= shares[:, None]) @ shares
        never = min(0.1 / detector.rows, 1e-3)
        scores = np.where(together < RARE, -np.log10(np.maximum(together, never)), 0)
        self.segments, (self.by_segment, self.by_watched) = (
            segments,
            np.split(scores, [len(segments)]),
        )

    def __call__(
        self, values: Floats, columns: Mapping[str, Column], found: Ints, rate: float
    ) -> Scored:
        """values: (rows, axes) in own units. found: each row's position among the segments."""
        scaled = self.space.scaled(values)
        energies, groups = density.energy(self.ellipsoids, self.space.points(scaled))
        own, limit = self.calibrated(energies), -math.log10(rate)
        rarity = self.by_segment[found]
        news = {}
        for watched, score in zip(self.detector.watched, self.by_watched, strict=True):
            if (
                watched.column in columns
                and (rows := self.others(watched, columns[watched.column])).any()
            ):
                news[watched.column], rarity = (watched, rows), np.maximum(rarity, rows * score)
        # Among equally rare rows, the stranger ones come first.
        scores = np.maximum(own, rarity + 0.01 * own * (rarity > 0))
        flagged = np.flatnonzero(scores > limit)

        phrases: list[list[str]] = [[] for _ in flagged]
        for watched, rows in news.values():
            usual, at = ", ".join(watched.values[:3]), np.flatnonzero(rows[flagged])
            usual = f"always {usual}" if len(watched.values) == 1 else f"usually {usual}"
            cells = columns[watched.column].rows(flagged[at]).labels().to_pylist()
            for i, cell in zip(at.tolist(), cells, strict=True):
                phrases[i].append(f"{self.names[watched.column]} is {cell[:60]} ({usual})")
        for i in np.flatnonzero(self.by_segment[found[flagged]] > limit).tolist():
            segment = self.segments[found[flagged[i]]]
            rare = f"in a rare segment ({percent(segment.share)} of rows)"
            phrases[i].append(f"{rare}: {segment.description}")
        odd = zip(*self.oddest(scaled[flagged], groups[flagged]), strict=True)
        for row, said, (axes, sizes) in zip(flagged.tolist(), phrases, odd, strict=True):
            count = sum(size > _ODD_DEVIATIONS for size in sizes)
            texts = {
                name: self._phrase(j, float(values[row, j]), int(groups[row]))
                for j in (axes[:count] if count or said else axes[:2])[::-1]
                if (name := self.detector.axes[j].column) not in news or not news[name][1][row]
            }
            joined = "; ".join(reversed(texts.values()))
            said += [joined if count or said else f"unusual together: {joined}"] * bool(joined)
        reasons = pa.array(map("; ".join, phrases), pa.string())
        position = np.cumsum(scores > limit) - 1
        return Scored(
            scores, scores > limit, reasons.take(pa.array(position, mask=scores <= limit))
        )

    def calibrated(self, energies: Singles) -> Floats:
        """Past the strangest held-out row, the score goes on rising, slowly."""
        known, scores = np.array(self.detector.calibration).T
        beyond = np.log10(1 + np.maximum(energies - known[-1], 0) / max(np.ptp(known), 1))
        return np.asarray(np.interp(energies, known, scores) + 3 * beyond)

    def others(self, watched: Watched, column: Column) -> Flags:
        if watched.is_number:
            assert column.numbers is not None
            return ~np.isclose(column.numbers, float(watched.values[0]), 1e-6, 0) & ~column.gaps()
        return ~among(column.labels().fill_null(""), self.known[watched.column])

    def oddest(self, scaled: Singles, groups: Ints) -> tuple[list[list[int]], list[list[float]]]:
        """For each row, the axes on which it is farthest from its group, and by how much."""
        sizes = np.nan_to_num(
            np.abs(scaled - self.middles[groups]) / self.deviations[groups], nan=-1
        )
        axes = np.argsort(-sizes, axis=1, kind="stable")[:, :_MOST_REASONS]
        return axes.tolist(), np.take_along_axis(sizes, axes, axis=1).tolist()

    def _phrase(self, j: int, value: float, group: int) -> str:
        axis, (usual, step) = self.detector.axes[j], self.usual(j, group)
        if axis.category is not None:
            return (
                f"{self.names[axis.column]} is {'' if value else 'not '}{axis.category} ({usual})"
            )
        return f"{self.names[axis.column]} is {number(value, step)} ({usual})"

    def _usual(self, j: int, group: int) -> tuple[str, float]:
        """Among similar rows, in words; and the difference that its digits show."""
        axis, margins = self.detector.axes[j], np.array([[-1], [0], [1]]) * _USUAL_DEVIATIONS
        bounds = self.space.unscaled(self.middles[group] + margins * self.deviations[group])[:, j]
        low, middle, high = bounds.clip(axis.lowest, axis.highest).tolist()
        if axis.category is not None:
            return f"{percent(round(middle, 2))} of similar rows are {axis.category}", 1.0
        low, high = (round(low), round(high)) if axis.is_whole else (low, high)
        step = (high - low) / 3 or math.inf
        return "usually " + " to ".join(dict.fromkeys(number(v, step) for v in (low, high))), step
