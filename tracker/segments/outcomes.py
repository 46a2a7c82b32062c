"""`--outcome`: how the segments differ in a column that had no part in making them."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from tracker.core.arrays import Floats, Labels
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.data.io.cells import FALSE, MISSING, TRUE, among, as_text
from tracker.data.table import Column
from tracker.errors import KtrackError, spell

_UPPER = 0.975


class Measured(NamedTuple):
    label: str
    values: Floats  # NaN where unknown
    is_share: bool


class Estimate(NamedTuple):
    outcome: float
    outcome_low: float
    outcome_high: float


def measured(column: Column) -> Measured:
    if column.numbers is not None:
        is_share = bool(np.isin(np.nan_to_num(column.numbers), (0, 1)).all())
        return Measured(column.name, column.numbers, is_share)
    text = as_text(column.labels(), MISSING)
    known, counts = np.asarray(text.is_valid()), text.drop_null().value_counts().to_pylist()
    if among(text, TRUE | FALSE)[known].all():
        return Measured(column.name, np.where(known, among(text, TRUE), np.nan), True)
    if len(counts) != 2:
        raise KtrackError(
            f"{spell('outcome')}: '{column.name}' has {len(counts):,} different values of text. It "
            f"takes numbers, or two values; {spell('truth')} takes classes."
        )
    rarer = min(counts, key=lambda each: (each["counts"], each["values"]))["values"]
    return Measured(f"{column.name} = {rarer}", np.where(known, among(text, [rarer]), np.nan), True)


def by_cluster(
    outcome: Measured, labels: Labels, weights: Floats, k: int
) -> tuple[dict[int, Estimate], float | None]:
    """Each cluster's mean with its 95% interval, and the share of the variance that lies between
    clusters, less what chance would put there."""
    known = ~np.isnan(outcome.values)
    values, labels, weights = outcome.values[known], labels[known], weights[known]
    masses = np.bincount(labels, weights, k)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.bincount(labels, weights * values, k) / masses
        squares = np.bincount(labels, weights * (values - means[labels]) ** 2, k)
        n = masses**2 / np.bincount(labels, weights**2, k)  # Kish's effective number of rows
        if outcome.is_share:  # Wilson's interval, which holds also near 0 and 1
            pull = ndtri(_UPPER) ** 2 / n
            middles = (means + pull / 2) / (1 + pull)
            margins = np.sqrt(pull * (means * (1 - means) + pull / 4)) / (1 + pull)
        else:
            middles, margins = means, stdtrit(n - 1, _UPPER) * np.sqrt(squares / masses / (n - 1))
    bounds = np.clip(
        [middles - margins, middles + margins], *((0, 1) if outcome.is_share else (None, None))
    )
    estimates = {
        c: Estimate(float(means[c]), *bounds[:, c].tolist())
        for c in np.flatnonzero(n >= FEWEST_ROWS_KEPT).tolist()
    }
    total = weights @ (values - np.average(values, weights=weights)) ** 2 if len(values) else 0
    if not total or (freedom := len(values) - np.count_nonzero(masses)) < 1:
        return estimates, None
    return estimates, max(float(1 - squares.sum() / total * (len(values) - 1) / freedom), 0.0)
