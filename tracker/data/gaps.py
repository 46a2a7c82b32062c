"""Missing values: the codes that stand for them, which rows have too many, and what fills them."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, Ints
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.data.table import Column

# More donors than a sweep has segments, so that they impose none; each is the mean of many rows.
_MOST_DONORS, _ROWS_PER_DONOR = 32, 10
DONOR_ROWS = 2_000
_CODE = re.compile(r"(-[1-9]\d*|9+[789])(\.9+)?")


def likely_codes(values: Floats) -> tuple[float, ...]:
    """What seems to stand for "missing": a repeated -200, or 98 and 99, apart from all else."""
    found: list[float] = []
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not _CODE.fullmatch(f"{end:.7g}"):
            continue
        # Surveys number their reasons for a gap: 97, 98, 99.
        near = (np.abs(values - end) <= 2) & (values * end > 0)
        codes = np.unique(values[near]).tolist()
        others = values[np.isfinite(values) & ~near]
        others = others[~np.isin(others, found)]
        are_codes = len(codes) <= 3 and all(_CODE.fullmatch(f"{code:.7g}") for code in codes)
        if are_codes and near.sum() >= 3 and len(np.unique(others[:1_000])) > 3:
            only_negative = end < 0 <= others.min() and others.max() > 10 and len(codes) == 1
            if only_negative or np.abs(others - end).min() > np.ptp(others):
                found += codes
    return tuple(found)


def per_row(columns: Mapping[str, Column]) -> Ints:
    return np.asarray(sum((column.gaps() for column in columns.values()), np.int16(0)))


def most_gaps(gaps: Ints, columns: int) -> int:
    """A row with under half the values that three rows in four have would be mostly invented."""
    typical = int(np.quantile(gaps[gaps < columns], 0.75)) if (gaps < columns).any() else 0
    return typical + (columns - typical) // 2


def donors(scaled: Floats) -> list[list[float]]:
    """Means of groups of similar rows. A gap takes the value of the donor nearest to its row,
    which keeps the row among its like, whereas one median for all would make a group of them."""
    from scipy.cluster.vq import kmeans2

    present = ~np.isnan(scaled)
    values = np.where(present, scaled, 0)
    overall = values.sum(axis=0) / np.maximum(present.sum(axis=0), 1)
    count = max(min(len(scaled) // _ROWS_PER_DONOR, _MOST_DONORS), 1)
    with warnings.catch_warnings(action="ignore"):  # of groups that stay empty
        groups = kmeans2(np.where(present, scaled - overall, 0), count, minit="points", seed=0)[1]
    members = np.eye(count)[groups].T
    counts = members @ present
    means = np.where(counts >= FEWEST_ROWS_KEPT, members @ values / np.maximum(counts, 1), np.nan)
    means = np.where(np.isnan(means).all(axis=0), overall, means)
    means = means[~np.isnan(means).all(axis=1)]
    if np.isnan(means).any():
        means = filler(means).transform(means)
    # So that no row is equally near to two of them, and rounding never decides.
    nudges = np.random.default_rng(0).normal(size=means.shape) * 1e-4 * means.std(axis=0)
    return list((means + nudges).tolist())


def filler(donors: Floats) -> Any:
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=1).fit(donors)
