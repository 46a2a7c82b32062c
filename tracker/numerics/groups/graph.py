"""Groups as communities of a graph that joins rows with neighbours in common."""

import numpy as np
from scipy import sparse

from tracker.core.arrays import Floats, Labels

# As in Seurat, whose graph this is: Jaccard overlaps under the last of these are cut.
_FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS, _WEAKEST_LINK = 5, 15, 1 / 15
# Plain modularity, at 1, cuts any blob into about √rows pieces.
_RESOLUTION = 0.2
# A faint link between all rows, which keeps an isolated handful from counting as a community.
_FAINT = 0.01
_ROUNDS, _STEPS = 8, 12


class Graph:
    def __init__(self, matrix: Floats) -> None:
        n = len(matrix)
        size = min(1 + max(_FEWEST_NEIGHBOURS, min(_MOST_NEIGHBOURS, n // 10)), n)
        farness = (matrix**2).sum(axis=1) - 2 * matrix @ matrix.T
        near = np.argpartition(farness, size - 1, axis=1)[:, :size].ravel()
        knows = sparse.csr_array((np.ones(n * size), near, np.arange(n + 1) * size), (n, n))
        links = knows @ knows.T
        links.data = links.data / (2 * size - links.data)
        links.data[links.data < _WEAKEST_LINK] = 0
        links.setdiag(0)
        links.eliminate_zeros()
        self.links, self.degrees = links, links.sum(axis=1)
        self.edges = links.tocoo()

    def spectrum(self, count: int) -> Floats:
        """(rows, count): the leading eigenvectors of the normalised graph (Ng, Jordan and Weiss).

        By subspace iteration: Lanczos misses the repeated eigenvalues of well-parted groups.
        """
        faint = _FAINT * self.degrees.mean() + 1e-12
        scale = (self.degrees + faint)[:, None] ** -0.5

        def step(vectors: Floats) -> Floats:
            spread = scale * vectors
            return np.asarray(scale * (self.links @ spread + faint * spread.mean(axis=0)))

        vectors = np.random.default_rng(0).normal(size=(len(scale), count + 10))
        for _ in range(_ROUNDS):
            for _ in range(_STEPS):
                vectors = step(vectors)
            vectors = np.linalg.qr(vectors)[0]
        return np.asarray(
            vectors @ np.linalg.eigh(vectors.T @ step(vectors))[1][:, ::-1][:, :count]
        )

    def modularity(self, labels: Labels) -> float:
        total = self.degrees.sum() + 1e-300
        inside = self.edges.data @ (labels[self.edges.row] == labels[self.edges.col])
        expected = np.sum((np.bincount(labels, self.degrees) / total) ** 2)
        return float(inside / total - _RESOLUTION * expected)
