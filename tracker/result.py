"""What `tracker.run` and `tracker.load` return. Everything here comes from the store alone."""

import os
import warnings
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tracker import options
from tracker.analysis import analyse, resume_hint, summary
from tracker.errors import KtrackError
from tracker.measures import RUN_MEASURES
from tracker.mirroring import Mirror
from tracker.preparation import Preparation
from tracker.progress import Progress
from tracker.settings import Settings
from tracker.specs import INITS, REFINED, Analysis, Reading, Row, Structure, Verdict, format_ks
from tracker.store import reads, writes
from tracker.store.database import Store
from tracker.store.schema import open_store

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tracker.report.material import Material
    from tracker.segmenter import Segmenter


class DriftWarning(UserWarning):
    """New rows differ from the ones that the sweep saw."""


class Labelled(NamedTuple):
    rows: int
    without_segment: int
    outliers: int
    warnings: list[str]
    notes: list[str]


def load(sweep: str | int | None = None) -> "Result":
    """A stored sweep by name or id; by default the latest."""
    settings = Settings.from_env()
    store = open_store(settings.db_url)
    return Result(settings, store, reads.find_sweep(store, sweep))


class Result:
    def __init__(self, settings: Settings, store: Store, sweep_id: int, new_runs: int = 0) -> None:
        self.settings, self.store, self.id = settings, store, sweep_id
        self.new_runs = new_runs  # computed by this call rather than found in the store
        self.mirrored = False  # whether this call brought MLflow up to date
        self.history = reads.history(store, sweep_id)

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self.history)

    @property
    def sweep(self) -> str:
        return str(self.history.sweep["name"])

    @property
    def verdict(self) -> Verdict:
        return self.analysis.verdict

    @property
    def k(self) -> int:
        """The recommended k. After `choose`, the methods below follow `chosen_k` instead."""
        return self.verdict.k

    @property
    def chosen_k(self) -> int:
        return self.analysis.chosen_k

    @property
    def structure(self) -> Structure:
        return self.verdict.structure

    @property
    def init(self) -> str:
        return self.analysis.init.init

    @property
    def runs(self) -> "pd.DataFrame":
        return _frame(self.find_runs())

    @property
    def k_curve(self) -> "pd.DataFrame":
        return _frame(self.to_dict()["k_curve"])

    @property
    def init_comparison(self) -> "pd.DataFrame":
        return _frame(self.history.init_summaries)

    @property
    def segments(self) -> "pd.DataFrame":
        shown = ["segment", "name", "size", "share", "description", "silhouette", "stability"]
        return _frame(self.history.segments(self._described(None)))[shown]

    @property
    def profiles(self) -> "pd.DataFrame":
        return _frame(reads.profiles(self.store, self.id, self._described(None)))

    def to_dict(self) -> Row:
        return summary(self.analysis)

    def select(
        self,
        method: str = "combined",
        between: options.Ks = None,
        min_size: str | float | None = None,
    ) -> Verdict:
        """The verdict by one criterion, or within limits on k and on the smallest segment."""
        return analyse(self.history, method, between, min_size).verdict

    def find_runs(
        self, k: options.Ks = None, init: options.Names = None, sort: str | None = None
    ) -> list[Row]:
        """The sweep's runs; `sort` names a measure, and puts its best value first."""
        ks, inits = options.parse_ks(k), options.names(init)
        for name in inits:
            options.require_one_of("--init", name, [*INITS, REFINED])
        rows = reads.sweep_runs_of(
            self.store, self.id, lambda s: (not ks or s.k in ks) and (not inits or s.init in inits)
        )
        if sort:
            descending = {m.name: m.higher_is_better for m in RUN_MEASURES}
            options.require_one_of("--sort", sort, ["k", "init", "seed", *descending])
            known = [row for row in rows if row[sort] is not None]
            known.sort(key=lambda row: row[sort], reverse=descending.get(sort, False))
            rows = known + [row for row in rows if row[sort] is None]
        return rows

    def choose(
        self,
        k: int,
        why: str,
        names: options.SegmentNames = None,
        *,
        mlflow: bool = True,
    ) -> None:
        """Record a decision. `names` are in the order of the segments, or by segment number."""
        segments = self.history.segments(self._described(k))
        if not why.strip():
            raise KtrackError("--why: give the reason; it stays on record with the choice.")
        named = options.segment_names(names, {row["segment"]: row["name"] for row in segments})
        with Mirror(self.settings, Progress(shown=True), enabled=mlflow) as mirror:
            writes.add_decision(self.store, self.id, int(k), why, named)
            self.history = reads.history(self.store, self.id)
            self.analysis = analyse(self.history)
            if not self.history.sweep["options"]["quick"]:
                self.report()
            self.mirrored = mirror.sync_or_defer(self.id)

    def segmenter(self, k: int | None = None) -> "Segmenter":
        from tracker.segmenter import Segmenter

        k = self._described(k)
        segments = self.history.segments(k)
        clusters = reads.clusters(self.store, self.history.at(k)["run_id"])
        return Segmenter(
            Preparation.from_stored(self.history.sweep["preparation"]),
            clusters.centroids[[row["cluster"] for row in segments]],
            np.array([row["segment"] for row in segments]),
            np.array([row["outlier_distance"] for row in segments]),
            [row["name"] for row in segments],
        )

    def predict(self, data: Any, k: int | None = None, **reading: Any) -> "pd.DataFrame":
        """The data's columns plus `segment`, `distance` and `outlier`. Warns of drift.

        `reading` takes `sheet`, `missing`, `decimal`, `header` and `skip_bad_rows`, as `run` does.
        """
        from tracker import predicting

        frame, outcome = predicting.to_frame(self.segmenter(k), data, _reading(**reading))
        for warning in outcome.warnings():
            warnings.warn(warning, DriftWarning, stacklevel=2)
        return frame

    def predict_to(
        self, data: Any, path: str | os.PathLike[str], k: int | None = None, **reading: Any
    ) -> Labelled:
        """Like `predict`, but streamed to a CSV or Parquet file in bounded memory."""
        from tracker import predicting

        seen = predicting.to_file(self.segmenter(k), data, _reading(**reading), Path(path))
        rows = seen.rows + seen.unlabelled
        return Labelled(rows, seen.unlabelled, seen.outliers, seen.warnings(), seen.notes)

    def export(
        self,
        path: str | os.PathLike[str],
        k: int | None = None,
        *,
        log: bool = False,
        register: str | None = None,
    ) -> Row:
        """Write an MLflow model; optionally log it on the parent run and register it."""
        from tracker.exporting import export

        k = self._described(k)
        return export(self, k, Path(path), log=log, register=register)

    def report(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write the report as HTML or, by the extension, Markdown; by default under KTRACK_HOME."""
        from tracker import reporting

        return reporting.write(self, Path(path)) if path else reporting.kept(self)

    def chart(self, name: str, k: int | None = None) -> "Figure":
        """One of the report's charts, as a matplotlib figure; `charts` lists the names."""
        from tracker.report.charts import draw

        options.require_one_of("chart", name, self.charts)
        k = self._described(k)
        return draw(name, self.material(k), k)

    @property
    def charts(self) -> list[str]:
        from tracker.report.charts import available

        return available(self.analysis)

    def material(self, *ks: int) -> "Material":
        from tracker.report.material import Material, rivals

        self._described(None)
        profiles = {k: reads.profiles(self.store, self.id, k) for k in ks or rivals(self.analysis)}
        return Material(self.analysis, reads.plot_sample(self.store, self.id), profiles)

    def _described(self, k: int | None) -> int:
        """`k`, or the chosen one, provided that its segments are stored."""
        sweep = self.history.sweep
        if sweep["finished_at"] is None:
            raise KtrackError(f"'{self.sweep}' is unfinished. {resume_hint(sweep)}")
        if k is not None and k not in sweep["options"]["k"]:
            tried = format_ks(sweep["options"]["k"])
            raise KtrackError(f"--k: '{self.sweep}' tried k = {tried}, not {k}.")
        return self.chosen_k if k is None else k

    def __repr__(self) -> str:
        if not self.history.curve:
            return f"<sweep {self.sweep}: no runs yet>"
        return f"<sweep {self.sweep}: {self.verdict.headline} {self.analysis.init.reason}>"

    def _repr_html_(self) -> str | None:
        from tracker import reporting

        return reporting.for_notebook(self) if self.history.sweep["finished_at"] else None


def _reading(missing: options.Codes = None, **rest: Any) -> Reading:
    return Reading(missing=options.codes(missing), **rest)


def _frame(rows: list[Row]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows)
