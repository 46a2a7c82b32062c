"""Principal axes, which the numerics and the plots share."""

import numpy as np

from tracker.core.arrays import Floats


def principal_axes(matrix: Floats, most: int) -> Floats:
    """(features, axes), the widest first, without those along which the rows do not vary."""
    offsets = matrix - matrix.mean(axis=0)
    wide = offsets.shape[1] > len(offsets)  # then the rows' products are the smaller problem
    squares, vectors = np.linalg.eigh(offsets @ offsets.T if wide else offsets.T @ offsets)
    kept = np.flatnonzero(squares >= 1e-10 * squares[-1])[::-1][:most]
    axes = offsets.T @ vectors[:, kept] if wide else vectors[:, kept]
    return oriented(unit_length(axes.T).T)


def oriented(axes: Floats) -> Floats:
    """An axis and its opposite are one, and which of them comes out is up to the library."""
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0)
    return np.asarray(axes * np.sign(largest))


def unit_length(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300))
