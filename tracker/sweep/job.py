"""A planned sweep, with all that the engine needs to carry it out."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tracker.core.arrays import Floats, Ints
from tracker.core.detector import Detector
from tracker.core.options import Options
from tracker.core.run import Family, Start
from tracker.core.segment import Segment
from tracker.core.sweep import Plan
from tracker.data.plot_sample import Plot
from tracker.data.profiles import Profiler
from tracker.data.table import Column
from tracker.numerics.evidence.shape import Shapes
from tracker.numerics.kmeans import Points, nearest
from tracker.numerics.sketch import Sketch
from tracker.segments.align import Alignment, Earlier
from tracker.segments.known import Known, Values
from tracker.sweep.big import Big
from tracker.sweep.search import Choice
from tracker.system.progress import Progress

_TYPICAL_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Job:
    plan: Plan
    options: Options
    family: Family  # of the grid's runs
    points: Points  # all rows, or a big table's sample
    scored: Ints  # those of them that silhouettes are computed on
    big: Big | None
    sketch: Sketch | None
    workers: int
    progress: Progress
    # What the evidence for each k is gathered from.
    choice: Choice
    voted: Floats | None  # the rows of the ballot
    shapes: Shapes
    profiler: Profiler
    plot: Plot
    known: Known
    known_values: Values
    earlier: Earlier | None
    alignment: Alignment | None
    detector: Callable[[], Detector | None]
    ids: Column | None  # of an embedding's rows

    @property
    def ks(self) -> list[int]:
        return self.plan.options.k

    @property
    def grid(self) -> list[Start]:
        inits, seeds = self.options.init, range(self.options.seeds)
        # Largest k first: its seeding serves the smaller ones, and short fits end a sweep evenly.
        return [Start(k, init, seed) for k in self.ks[::-1] for seed in seeds for init in inits]

    def agreement(self, centers: Floats) -> float | None:
        """With the votes."""
        if self.choice.ballot is None or self.voted is None:
            return None
        return self.choice.ballot[1].agreement(nearest(self.voted, centers).labels)

    def typical_rows(self, segments: list[Segment]) -> dict[int, list[str]]:
        """An embedding's coordinates describe nothing; the rows nearest to each centroid do."""
        if (ids := self.ids) is None:
            return {}
        labels, distances, _ = nearest(self.points.matrix, np.array([s.centroid for s in segments]))
        order = np.argsort(distances, kind="stable")
        closest = (
            ids.rows(order[labels[order] == at][:_TYPICAL_ROWS]) for at in range(len(segments))
        )
        return {
            segment.number: own.labels().drop_null().to_pylist()
            for segment, own in zip(segments, closest, strict=True)
        }
