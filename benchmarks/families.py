"""Generated tables whose right k is known, and tables that have no clusters."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import special_ortho_group
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score


class Case(NamedTuple):
    name: str
    table: np.ndarray
    k: int
    k_max: int


def _place(random, clouds, gap):
    """Move the clouds to random places, each pair `gap` deviations apart along the line between."""
    width = clouds[0].shape[1]
    shapes = np.array([np.cov(cloud.T) for cloud in clouds])
    radius = np.sqrt(np.trace(shapes, axis1=1, axis2=2).mean() / width)
    side = 0.7 * gap * radius * len(clouds) ** (1 / width) / width**0.5
    centers = np.zeros((1, width))
    while (placed := len(centers)) < len(clouds):
        candidate = random.uniform(-side, side, width)
        apart = np.linalg.norm(centers - candidate, axis=1)
        lines = (centers - candidate) / apart[:, None]
        theirs = np.einsum("ci,cij,cj->c", lines, shapes[:placed], lines) ** 0.5
        ours = np.einsum("ci,ij,cj->c", lines, shapes[placed], lines) ** 0.5
        if (apart > gap * (theirs + ours) / 2).all():
            centers = np.vstack([centers, candidate])
        else:
            side *= 1.01
    return [cloud - cloud.mean(axis=0) + at for cloud, at in zip(clouds, centers, strict=True)]


def _normal(random, size):
    return random.normal(size=size)


def _mixture(random, *, k=None, width=None, gap=(4, 8), sizes=1, spreads=1, shape=_normal):
    k = k or int(random.choice([2, 2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 10]))
    width = width or int(random.choice([2, 2, 2, 2, 3, 4, 8, 16]))
    weights = sizes ** random.uniform(0, 1, k)
    rows = max(int(np.exp(random.uniform(np.log(150), np.log(4000)))), 30 * k)
    counts = np.maximum(rows * weights / weights.sum(), 12).astype(int)
    clouds = [spreads ** random.uniform() * shape(random, (n, width)) for n in counts]
    return np.vstack(_place(random, clouds, random.uniform(*gap))), np.repeat(range(k), counts)


def _stretch(random, cloud):
    width = cloud.shape[1]
    axes = random.uniform(1.5, 7) ** -np.linspace(0, 1, width)
    return _turned(random, 1.5 * cloud * axes)


def _ellipse(random, size):
    return _stretch(random, _normal(random, size))


def _sphere(random, size):
    cloud = _normal(random, size)
    return cloud / np.linalg.norm(cloud, axis=1, keepdims=True) * size[1] ** 0.5


def _turned(random, cloud):
    return cloud @ special_ortho_group.rvs(cloud.shape[1], random_state=random)


def _flat(random, size):
    """Evenly filled: a box or a ball."""
    ball = _sphere(random, size) * random.uniform(size=(size[0], 1)) ** (1 / size[1]) * 1.4
    cloud = [ball, random.uniform(-1.73, 1.73, size)][random.integers(2)]
    return _turned(random, cloud * random.uniform(1, 2.5) ** -np.linspace(0, 1, size[1]))


def _banana(random, size):
    cloud = _normal(random, size) * np.r_[1.4, np.full(size[1] - 1, 0.4)]
    cloud[:, 1] += random.uniform(0.1, 0.4) * cloud[:, 0] ** 2
    return _turned(random, cloud)


_NOT_GAUSSIAN = [
    _banana,
    lambda random, size: _sphere(random, size) + random.uniform(0.02, 0.3) * _normal(random, size),
    lambda random, size: random.lognormal(0, 0.6, size),
    lambda random, size: random.standard_t(3, size),
    lambda random, size: random.exponential(size=size),
    lambda random, size: random.triangular(-2, random.uniform(-2, 2), 2, size),
]


def _any_shape(random, size):
    sphere = _sphere(random, size)
    shapes = [
        _ellipse(random, size),
        _stretch(random, random.uniform(-1.8, 1.8, size)),
        sphere * random.uniform(size=(size[0], 1)) ** (1 / size[1]) * 1.4,
        sphere + 0.1 * _normal(random, size),
        random.standard_t(4, size) / 1.4,
        random.gamma(3, 0.58, size),
    ]
    return shapes[random.integers(len(shapes))]


def _nested(random):
    width = int(random.choice([2, 2, 3, 8]))
    groups = [
        _mixture(random, k=int(random.integers(1, 4)), width=width, gap=(3.5, 7))
        for _ in range(random.integers(2, 4))
    ]
    tables = _place(random, [table for table, _ in groups], random.uniform(5, 12))
    labels = [labels + 10 * group for group, (_, labels) in enumerate(groups)]
    return np.vstack(tables)[::2], np.concatenate(labels)[::2]


def _noise_rows(random):
    table, labels = _mixture(random, gap=(5, 10), sizes=3, spreads=2)
    count = int(len(table) * random.uniform(0.03, 0.25))
    noise = random.uniform(table.min(axis=0), table.max(axis=0), (count, table.shape[1]))
    return np.vstack([table, noise]), np.r_[labels, np.full(count, -1)]


def _noise_columns(random):
    table, labels = _mixture(random, width=int(random.integers(2, 6)), gap=(5, 10))
    noise = random.normal(size=(len(table), random.integers(2, 40))) * random.uniform(0.8, 1.6)
    return np.hstack([table, noise]), labels


def _measurements(random):
    """Few rows of correlated columns, whose clusters share a shape and differ mostly in size."""
    k, width = int(random.integers(2, 6)), int(random.integers(3, 14))
    axes = np.arange(1, width + 1) ** -random.uniform(0.5, 1.5)
    steps = random.normal(size=(k, width)) / width**0.5
    steps[:, 0] = np.abs(steps[:, 0]) + random.uniform(0, 1.5)
    steps *= 3.2 * 2.8 ** random.uniform(size=(k, 1)) / np.linalg.norm(steps, axis=1)[:, None]
    counts = (30 * 10 ** random.uniform() * 2.5 ** random.uniform(size=k)).astype(int)
    clouds = [
        center + 1.6 ** random.uniform(-0.5, 0.5) * random.normal(size=(n, width))
        for center, n in zip(steps.cumsum(axis=0), counts, strict=True)
    ]
    return _turned(random, np.vstack(clouds) * axes), np.repeat(range(k), counts)


def _skewed_measurements(random):
    """The same on multiplicative scales, with some columns that are products of others."""
    table, labels = _measurements(random)
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    table = np.exp(table * random.uniform(0.1, 0.6, table.shape[1]))
    left, right = random.integers(table.shape[1], size=(2, random.integers(0, 3)))
    table = np.hstack([table, table[:, left] * table[:, right]])
    units = random.choice([1, 5]) ** random.uniform(size=table.shape[1])
    return table / table.std(axis=0) * units, labels


def _crowded(random):
    k, width = int(random.integers(4, 17)), int(random.choice([2, 2, 3]))
    shape = random.choice([_normal, _any_shape])
    return _mixture(random, k=k, width=width, gap=(3, 4.5), sizes=2, spreads=1.5, shape=shape)


CLUSTERED: dict[str, Callable] = {
    "round": _mixture,
    "unequal sizes": lambda random: _mixture(random, sizes=20, gap=(4.5, 9)),
    "unequal spreads": lambda random: _mixture(random, spreads=6, sizes=4),
    "elongated": lambda random: _mixture(random, shape=_ellipse, sizes=6, spreads=4),
    "mixed shapes": lambda random: _mixture(random, shape=_any_shape, sizes=6, spreads=3),
    "overlapping": lambda random: _mixture(
        random, k=int(random.integers(2, 7)), gap=(2.8, 4), sizes=2
    ),
    "nested": _nested,
    "noise rows": _noise_rows,
    "noise columns": _noise_columns,
    "many columns": lambda random: _mixture(
        random, width=int(random.choice([32, 64, 128, 256])), gap=(7, 20), sizes=3
    ),
    "many clusters": lambda random: _mixture(
        random, k=int(random.integers(13, 51)), width=int(random.choice([2, 2, 3, 8])), sizes=2
    ),
    "measurements": _measurements,
    "crowded": _crowded,
    "flat": lambda random: _mixture(
        random, width=int(random.choice([2, 2, 3])), gap=(3.7, 6), sizes=6, spreads=2.5, shape=_flat
    ),
    "many of both": lambda random: _mixture(
        random,
        k=int(random.integers(11, 41)),
        width=2 ** int(random.integers(5, 8)),
        gap=(6, 14),
        spreads=2,
    ),
    "skewed measurements": _skewed_measurements,
    "not Gaussian": lambda random: _mixture(
        random, k=int(random.integers(2, 7)), shape=random.choice(_NOT_GAUSSIAN), sizes=3, spreads=2
    ),
}


def _correlated(random, size):
    return random.normal(size=size) @ random.normal(size=(size[1], size[1]))


def _one_factor(random, size):
    return random.normal(size=size) + random.normal(size=(size[0], 1)) * random.uniform(0.5, 3)


def _hollow(random, size):
    """Evenly spread over a ring or a sphere."""
    table = random.normal(size=(size[0], min(size[1], random.integers(2, 5))))
    table /= np.linalg.norm(table, axis=1, keepdims=True)
    return table + random.normal(size=table.shape) * random.uniform(0, 0.1)


def _rare_flags(random, size):
    table = random.normal(size=size)
    for column in table.T[::2]:
        column[:] = np.argsort(column) < 2 + len(column) * random.uniform(0, 0.1)
    return table


def _factors(random, size):
    """Standard normal columns that share up to three factors."""
    loadings = random.normal(size=(random.integers(1, 4), size[1])) * random.uniform(0.3, 1.5)
    table = random.normal(size=size) + random.normal(size=(size[0], len(loadings))) @ loadings
    return table / table.std(axis=0)


def _zero_heavy(random, size):
    """Amounts that are zero below a threshold; independent in half of the tables."""
    table = _factors(random, size) if random.random() < 0.5 else random.normal(size=size)
    return np.exp(4 + table).round(2) * (table > random.uniform(-0.8, 0.8, size[1]))


def _mixed(random, size):
    """Amounts, categories, answers of yes or no, and counts."""
    kinds = [
        np.exp,
        lambda column: random.permutation(list("abcd"))[np.digitize(column, [-0.7, 0, 0.9])],
        lambda column: column,
        lambda column: np.where(column > random.uniform(-1, 1), "yes", "no"),
        lambda column: np.floor(np.exp(column)),
    ]
    columns = enumerate(_factors(random, size).T)
    return pd.DataFrame({f"x{j}": kinds[j % len(kinds)](column) for j, column in columns})


def _wider_than_long(random, size):
    size = random.integers(30, 150), random.integers(150, 1_000)
    return _factors(random, size) if random.random() < 0.5 else random.normal(size=size)


def _gaps(random, size):
    return np.where(random.random(size) < random.uniform(0.05, 0.4), np.nan, _factors(random, size))


STRUCTURELESS: dict[str, Callable] = {
    "uniform": lambda random, size: random.uniform(size=size),
    "Gaussian": lambda random, size: random.normal(size=size),
    "correlated": lambda random, size: random.choice([_correlated, _one_factor])(random, size),
    "log-normal": lambda random, size: random.lognormal(size=size),
    "exponential": lambda random, size: random.exponential(size=size),
    "skewed and correlated": lambda random, size: np.exp(_one_factor(random, size) / 3),
    "ratings": lambda random, size: np.clip(np.rint(3 + _one_factor(random, size) / 2), 1, 5),
    "hollow": _hollow,
    "rare flags": _rare_flags,
    "zero-heavy": _zero_heavy,
    "mixed": _mixed,
    "wider than long": _wider_than_long,
    "gaps": _gaps,
}


def clustered(family: str, seed: int) -> Case:
    """A table on which k-means, given the right k, can represent the clusters."""
    random = np.random.default_rng([seed, list(CLUSTERED).index(family)])
    while True:
        table, labels = CLUSTERED[family](random)
        real = labels >= 0
        means = np.array([table[labels == label].mean(axis=0) for label in np.unique(labels[real])])
        k = len(means)
        ideal = KMeans(k, init=means, n_init=1).fit(table)
        found = KMeans(k, n_init=3, random_state=0).fit(table)
        best = min(ideal, found, key=lambda model: model.inertia_)
        if adjusted_rand_score(labels[real], best.labels_[real]) > 0.7:
            k_max = 12 if k <= 10 else 30 if k <= 25 else 60
            return Case(f"{family} {seed}", random.permutation(table), k, k_max)


def structureless(family: str, seed: int) -> Case:
    random = np.random.default_rng([seed, 100 + list(STRUCTURELESS).index(family)])
    rows = int(np.exp(random.uniform(np.log(100), np.log(5000))))
    table = STRUCTURELESS[family](random, (rows, int(random.choice([2, 2, 3, 5, 10, 20, 50]))))
    return Case(f"{family} {seed}", table, 1, 12)
