"""Ways of looking at a matrix, (rows, features), in which groups may stand out better."""

import numpy as np

from tracker.core.arrays import Floats, Ints

# Ridge penalty, as a share of a feature's variance: enough to keep copied columns from counting.
_RIDGE = 0.1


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


def principal(matrix: Floats, most: int) -> Floats:
    return np.asarray((matrix - matrix.mean(axis=0)) @ principal_axes(matrix, most))


def shared(matrix: Floats, question: Ints) -> Floats:
    """Each feature as the other questions predict it: Guttman's image. Groups show in several
    columns at once, so this keeps them and drops what is one column's own."""
    offsets = matrix - matrix.mean(axis=0)
    n, width = offsets.shape
    ridge = max(_RIDGE, width / n) * (np.sum(offsets**2) / width or 1)
    if width > n:
        own = np.linalg.solve(offsets @ offsets.T + ridge * np.eye(n), offsets)
    else:
        own = offsets @ np.linalg.inv(offsets.T @ offsets + ridge * np.eye(width))
    for block in np.split(np.arange(width), np.flatnonzero(np.diff(question)) + 1):
        precision = (np.eye(len(block)) - offsets[:, block].T @ own[:, block]) / ridge
        offsets[:, block] -= own[:, block] @ np.linalg.inv(precision)
    return np.asarray(offsets)


def unit_length(matrix: Floats) -> Floats:
    return np.asarray(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300))
