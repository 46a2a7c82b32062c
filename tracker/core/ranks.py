"""Columns as ranks, for what no scale may sway."""

import numpy as np
import pandas as pd

from tracker.core.arrays import Floats


def rank_scores(values: Floats) -> Floats:
    """Each column's standardised ranks; 0 where it is missing."""
    present = ~np.isnan(values)
    ranks = pd.DataFrame(values).rank().to_numpy()
    offsets = np.where(present, ranks - (present.sum(axis=0) + 1) / 2, 0)
    return np.asarray(offsets / np.maximum(offsets.std(axis=0), 1e-9))
