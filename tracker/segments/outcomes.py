"""`--outcome`: how the segments differ in a column that had no part in making them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from tracker.core.arrays import Floats, Labels
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.data.io.cells import FALSE, MISSING, TRUE, among, as_text
from tracker.data.table import Column
from tracker.errors import KtrackError, spell

_UPPER = 0.975


class Estimate(NamedTuple):
    outcome: float
    outcome_low: float
    outcome_high: float


class Measure:
    def __init__(self, column: Column) -> None:
        self.column = self.label = column.name
        self.yes: Collection[str] | None = None  # the words that count as 1
        self.is_share, self.offset = True, 0.0
        if column.numbers is not None:
            self.is_share = bool(np.isin(np.nan_to_num(column.numbers), (0, 1)).all())
            # Sums are taken around it, to keep their precision.
            self.offset = float(np.nanmedian(column.numbers))
            return
        text = as_text(column.labels(), MISSING).drop_null()
        counts = text.value_counts().to_pylist()
        if among(text, TRUE | FALSE).all():
            self.yes = sorted(TRUE)
        elif len(counts) == 2:
            self.yes = [min(counts, key=lambda each: (each["counts"], each["values"]))["values"]]
            self.label += f" = {self.yes[0]}"
        else:
            raise KtrackError(
                f"{spell('outcome')}: '{column.name}' has {len(counts):,} different values of "
                f"text. It takes numbers, or two values; {spell('truth')} takes classes."
            )

    def values(self, column: Column) -> Floats:
        """NaN where unknown."""
        if self.yes is None:
            return np.asarray(column.numbers)
        text = as_text(column.labels(), MISSING)
        return np.where(np.asarray(text.is_valid()), among(text, self.yes), np.nan)

    def sums(self, values: Floats, labels: Labels, weights: Floats, k: int) -> Floats:
        known = ~np.isnan(values)
        offsets, labels, weights = values[known] - self.offset, labels[known], weights[known]
        terms = None, weights, weights**2, weights * offsets, weights * offsets**2
        return np.column_stack([np.bincount(labels, term, k) for term in terms]).astype(float)

    def summary(self, sums: Floats) -> tuple[dict[int, Estimate], float | None]:
        """Each cluster's mean with its 95% interval, and the share of the variance that lies
        between clusters, less what chance would put there."""
        counts, masses, squared_weights, firsts, seconds = sums.T
        with np.errstate(invalid="ignore", divide="ignore"):
            means = firsts / masses + self.offset
            squares = np.nan_to_num(seconds - firsts**2 / masses).clip(0)
            total = seconds.sum() - firsts.sum() ** 2 / masses.sum()
            n = masses**2 / squared_weights  # Kish's effective number of rows
            if self.is_share:  # Wilson's interval, which holds also near 0 and 1
                means, pull = means.clip(0, 1), ndtri(_UPPER) ** 2 / n
                margins = np.sqrt(pull * (means * (1 - means) + pull / 4))
                bounds = ((means + pull / 2 + [-margins, margins]) / (1 + pull)).clip(0, 1)
            else:
                margins = stdtrit(n - 1, _UPPER) * np.sqrt(squares / masses / (n - 1))
                bounds = means + np.array([-margins, margins])
        estimates = {
            c: Estimate(float(means[c]), *bounds[:, c].tolist())
            for c in np.flatnonzero(n >= FEWEST_ROWS_KEPT).tolist()
        }
        if not total > 0 or (freedom := counts.sum() - np.count_nonzero(masses)) < 1:
            return estimates, None
        return estimates, max(float(1 - squares.sum() / total * (counts.sum() - 1) / freedom), 0.0)
