"""A big table: a few passes over its pieces stand in for holding it in memory."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from tracker.core.arrays import Floats, Ints
from tracker.core.fit import Fit
from tracker.core.identity import digest
from tracker.core.options import Options, Reading
from tracker.core.recipe import Recipe
from tracker.core.run import REFINED, Start
from tracker.data.pieces import Pieces
from tracker.data.prepare import restandardised
from tracker.data.table import Table, stacked
from tracker.data.transformer import Transformer
from tracker.numerics import passes
from tracker.numerics.kmeans import Points
from tracker.numerics.sampling import Importance, tickets
from tracker.segments.known import Known, Sums
from tracker.sweep import chunks
from tracker.system.dask import Cluster
from tracker.system.progress import Progress

_SAMPLE_CELLS, _FEWEST_ROWS, _MOST_ROWS, _ROWS_PER_CLUSTER = 320_000, 8_000, 20_000, 250
# A matrix of up to this many cells stays in memory between passes.
_KEPT_CELLS = 50_000_000
# Polishing ends when a pass gains under this share of the inertia,
TOLERANCE = 1e-4
# or when its passes have read so many cells. Cells, not seconds, so that machines agree.
_POLISHED_CELLS, _FEWEST_MOVES, _MOST_MOVES = 1.5e9, 2, 40


def sample_size(width: int, k: int) -> int:
    return max(min(_SAMPLE_CELLS // width, _MOST_ROWS), _FEWEST_ROWS, _ROWS_PER_CLUSTER * k)


class Big:
    """Making one reads every row, for the exact scales, the fingerprint and the sample."""

    def __init__(
        self,
        pieces: Pieces,
        pilot: Table,
        recipe: Recipe,
        known: Known,
        options: Options,
        *,
        rescale: bool,
    ) -> None:
        self.pieces, self.options, self.progress = pieces, options, Progress(options.progress)
        reading = Reading(**{each.name: getattr(options, each.name) for each in fields(Reading)})
        like = replace(pilot.rows(np.arange(0)), left_out=Counter())
        self.reader = chunks.Reader(like, recipe, reading, known, np.zeros(0))
        if rescale:
            moments = self._pass("Measuring the scales", chunks.moments, self.reader, pieces.each)
            recipe = restandardised(recipe, sum(moments, np.zeros(1)))
        uniform = Points(Transformer(recipe)(pilot.features), pilot.weights)
        self.recipe, self.reader = (
            recipe,
            replace(self.reader, recipe=recipe, origin=uniform.origin),
        )

        wanted = sample_size(uniform.width, max(options.k or [0]))
        # Rows that are left out, as the pilot's were, must not thin the sample.
        self.chance = min(wanted / pieces.rows * (1 + pilot.left_out.total() / len(pilot)), 0.5)
        self.cells = pieces.rows * uniform.width
        keep = self.cells <= _KEPT_CELLS and not isinstance(pieces.workers, Cluster)
        shared, self.census = (self.reader, Importance(uniform)), chunks.Census()
        for own in self._pass(
            "Drawing the sample", chunks.census, shared, pieces.each, self.chance, keep
        ):
            self.census.add(own)
        self.sample = replace(
            stacked(self.census.sample), failed=self.census.failed, left_out=self.census.left_out
        )
        self.census.sample.clear()
        *offset, _, mass, squares, _ = np.ravel(self.census.sums).tolist()
        self.total = squares - float(np.dot(offset, offset)) / mass
        self.known: dict[int, Sums] = {}  # by k, once it is polished

    @property
    def dataset_id(self) -> str:
        return digest(self.census.rows, self.census.content)

    def uniform_rows(self) -> Ints:
        """Those of the sample that needed no raised chance."""
        return np.flatnonzero(tickets(self.sample.row_numbers) < self.chance)

    def polish(self, starts: Sequence[Floats]) -> list[Fit]:
        """On all rows. The starts have one k each."""

        def one_pass(runs: list[Floats]) -> Floats:
            parts = self.census.kept or self.pieces.each
            label = f"Polishing on all rows, pass {next(count)}"
            sums, known = chunks.added(self._pass(label, chunks.tally, (self.reader, runs), parts))
            for k, end in zip(map(len, runs), np.cumsum([*map(len, runs)]), strict=True):
                self.known[k] = {name: own[end - k : end] for name, own in known.items()}
            return sums

        count = itertools.count(1)
        affordable = min(max(int(_POLISHED_CELLS / self.cells), _FEWEST_MOVES), _MOST_MOVES)
        settled = passes.settle(starts, one_pass, min(affordable, self.options.max_iter), TOLERANCE)
        self.census.kept.clear()
        return [each.fit(Start(len(each.centers), REFINED, 0), self.total) for each in settled]

    def _pass(
        self, label: str, work: Any, shared: object, parts: Sequence[Any], *more: object
    ) -> Iterator[Any]:
        return self.progress.through(
            label, self.pieces.workers.map(work, shared, parts, *more), len(parts)
        )
