"""Columns as ranks, for what no scale may sway."""

import numpy as np
from scipy.stats import rankdata

from tracker.core.arrays import Floats


def rank_scores(values: Floats) -> Floats:
    """Each column's standardised ranks; 0 where it is missing."""
    present = ~np.isnan(values)
    ranks = rankdata(np.where(present, values, np.inf), axis=0)
    offsets = np.where(present, ranks - (present.sum(axis=0) + 1) / 2, 0)
    return np.asarray(offsets / np.maximum(offsets.std(axis=0), 1e-9))
