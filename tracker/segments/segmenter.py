"""Giving rows the segments of a stored sweep."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.detector import OUTLIER_RATE, Detector
from tracker.core.recipe import Recipe
from tracker.core.segment import Segment
from tracker.data.table import Column
from tracker.data.transformer import Transformer
from tracker.errors import KtrackError, spell
from tracker.numerics.kmeans import nearest
from tracker.segments.anomalies import Scored, Scorer


class Placed(NamedTuple):
    encoded: Floats  # (rows, features), in own units
    scaled: Floats
    points: Floats
    gaps: Flags  # (rows, columns)
    usable: Flags  # the rows that get a segment
    found: Ints  # its position among the segments
    distance: Floats


class Segmenter:
    """Arrays have one entry per segment."""

    def __init__(
        self, recipe: Recipe, segments: list[Segment], detector: Detector | None = None
    ) -> None:
        self.recipe, self.segments, self.transformer = recipe, segments, Transformer(recipe)
        self.centroids = np.array([segment.centroid for segment in segments])
        self.numbers = np.array([segment.number for segment in segments])
        self.reach = np.array([segment.outlier_distance for segment in segments])
        self.names = [segment.name for segment in segments]
        self.scorer = Scorer(detector, segments, recipe.missing) if detector else None
        self.aside = [a.column for a in detector.axes[len(recipe.features) :]] if detector else []
        watched = {each.column: each.is_number for each in detector.watched} if detector else {}
        # Columns that only the detector reads, and whether each holds numbers.
        self.optional = watched | dict.fromkeys(self.aside, True)

    def __reduce__(self) -> tuple[Any, ...]:
        return Segmenter, (self.recipe, self.segments, self.scorer and self.scorer.detector)

    def place(self, columns: Mapping[str, Column]) -> Placed:
        encoded = self.transformer.encode(columns, slice(None))
        gaps = np.isnan(encoded)[:, self.recipe.starts]
        usable = (
            gaps.sum(axis=1) <= self.recipe.most_gaps if gaps.any() else np.ones(len(gaps), bool)
        )
        scaled = self.transformer.fill(self.transformer.scale(encoded))
        found, distance, _ = nearest(points := self.transformer.place(scaled), self.centroids)
        return Placed(encoded, scaled, points, gaps, usable, found.astype(np.int64), distance)

    def score(self, placed: Placed, columns: Mapping[str, Column], rate: float) -> Scored:
        if self.scorer is None:
            return self._by_distance(placed, rate)
        absent = np.full(len(placed.found), np.nan)
        aside = [
            np.asarray(columns[name].numbers) if name in columns else absent for name in self.aside
        ]
        values = np.column_stack([placed.encoded, *aside]) if aside else placed.encoded
        return self.scorer(values, columns, placed.found, rate)

    def _by_distance(self, placed: Placed, rate: float) -> Scored:
        if rate != OUTLIER_RATE:
            raise KtrackError(
                f"{spell('outlier_rate')} needs a sweep of 20 rows or more, made by ktrack "
                f"0.2 or later."
            )
        # The slack keeps rounding from flagging the rows of a segment without any spread.
        scores = 2 * placed.distance / (self.reach[placed.found] * (1 + 1e-9) + 1e-12)
        reason = pa.array(["farther from its centroid than 99% of the segment"])
        return Scored(scores, scores > 2, reason.take(pa.array(0 * placed.found, mask=scores <= 2)))
