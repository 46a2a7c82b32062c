"""What `tracker.run` and `tracker.load` return. Everything here comes from the store alone."""

import dataclasses
import warnings
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tracker import handover
from tracker.core import parsing
from tracker.core.detector import OUTLIER_RATE
from tracker.core.options import Reading
from tracker.core.run import INITS, MEASURES, REFINED
from tracker.core.sweep import Analysis
from tracker.core.verdict import COMBINED, Structure, Verdict
from tracker.errors import DriftWarning, KtrackError, spell
from tracker.report import output, summary
from tracker.selection.analysis import analyse
from tracker.selection.verdict import Constraints
from tracker.settings import Settings
from tracker.store import reads
from tracker.store.database import Store
from tracker.store.schema import open_store
from tracker.system.files import PathLike, path_digest, user_path
from tracker.system.progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from tracker.segments.moves import Moved
    from tracker.segments.predict import Labelling
    from tracker.segments.segmenter import Segmenter


type Rate = str | float


class Labelled(NamedTuple):
    output: str
    rows: int
    without_segment: int
    outliers: int
    warnings: list[str]
    notes: list[str]


def load(sweep: str | int | None = None, settings: Settings | None = None) -> Result:
    """A stored sweep by name or id; by default the latest."""
    settings = settings or Settings()
    store = open_store(settings.db_url)
    return Result(settings, store, reads.find_sweep(store, sweep))


class Result:
    def __init__(self, settings: Settings, store: Store, sweep_id: int, new_runs: int = 0) -> None:
        self.settings, self.store, self.id = settings, store, sweep_id
        self.new_runs = new_runs  # computed by this call rather than found in the store
        # By segment; only `run` on embeddings has them.
        self.typical_rows: dict[int, list[str]] = {}
        self.mirrored = False  # whether this call brought MLflow up to date
        self.history = reads.history(store, sweep_id)
        self.sweep = self.history.sweep.name

    @cached_property
    def analysis(self) -> Analysis:
        return analyse(self.history)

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
        return self.verdict.init

    @property
    def runs(self) -> pd.DataFrame:
        return _frame(self.find_runs())

    @property
    def k_curve(self) -> pd.DataFrame:
        return _frame(self.to_dict()["k_curve"])

    @property
    def init_comparison(self) -> pd.DataFrame:
        by_k = self.analysis.inits_by_k
        rows = ({"sweep": self.sweep, "k": k} | vars(row) for k in by_k for row in by_k[k].table)
        return _frame(rows).sort_values(["k", "init"], ignore_index=True)

    @property
    def segments(self) -> pd.DataFrame:
        shown = ["segment", "name", "size", "share", "description", "silhouette", "stability"]
        shown += ["rule", "rule_precision", "rule_coverage"]
        shown += ["outcome", "outcome_low", "outcome_high"] * bool(
            self.history.sweep.options.outcome
        )
        return _frame(self.history.segments(self._described(None)))[shown]

    @property
    def profiles(self) -> pd.DataFrame:
        return _frame(self.history.profiles(self._described(None)))

    def to_dict(self) -> dict[str, Any]:
        return summary.of_sweep(self.analysis)

    def select(
        self,
        method: str = COMBINED,
        between: parsing.Ks = None,
        min_size: str | float | None = None,
    ) -> Verdict:
        """The verdict by one criterion, or within limits on k and on the smallest segment."""
        return self.constrained(method, between, min_size).verdict

    def constrained(
        self, method: str, between: parsing.Ks, min_size: str | float | None
    ) -> Analysis:
        rows = parsing.size(min_size, "min_size", self.history.sweep.n_rows)
        return analyse(self.history, Constraints(method, parsing.ks(between, "between"), rows))

    def find_runs(
        self, k: parsing.Ks = None, init: parsing.Names = None, sort: str | None = None
    ) -> list[dict[str, Any]]:
        """The sweep's runs; `sort` names a measure, and puts its best value first."""
        ks = parsing.ks(k, "k") or self.history.sweep.options.k
        known = [*INITS, REFINED]
        inits = [parsing.one_of(name, "init", known) for name in parsing.names(init)] or known
        rows = [dict(vars(run)) for run in self.history.runs if run.k in ks and run.init in inits]
        if sort:
            parsing.one_of(sort, "sort", ["k", "init", "seed", *MEASURES])
            rising = sort in MEASURES and MEASURES[sort].metadata["rising"]
            rows.sort(
                key=lambda row: ((row[sort] is None) != rising, row[sort] or 0), reverse=rising
            )
            rows.sort(key=lambda row: -row["scored_rows"])  # exact values before estimates
        return rows

    def choose(
        self, k: int, why: str, names: parsing.SegmentNames = None, *, mlflow: bool = True
    ) -> None:
        """Record a decision. `names` are in the order of the segments, or by segment number."""
        from tracker.mirror.process import BRIEF, Mirror
        from tracker.store import writes

        numbers = [segment.number for segment in self.history.segments(self._described(k))]
        if not why.strip():
            raise KtrackError(f"{spell('why')}: give the reason; it stays on record.")
        with Mirror(self.settings, BRIEF, enabled=mlflow) as mirror:
            rename = partial(parsing.segment_names, names, numbers)
            writes.add_decision(self.store, self.id, int(k), why, rename)
            self._reload()
            self.mirrored = mirror.sync_or_defer(self.id)

    def segmenter(self, k: int | None = None, *, scoring: bool = False) -> Segmenter:
        from tracker.segments.segmenter import Segmenter

        segments, detector = self.history.segments(self._described(k)), self.history.detector
        return Segmenter(self.history.sweep.recipe, segments, detector() if scoring else None)

    def predict(
        self, data: Any, k: int | None = None, *, outlier_rate: Rate = OUTLIER_RATE, **reading: Any
    ) -> pd.DataFrame:
        """The data's columns plus `segment`, `distance`, `outlier`, `anomaly_score` and `reason`.
        Warns of drift. `reading` takes the options of `run` that say how to read a table."""
        labelling = self._labelling(data, k, outlier_rate, reading)
        frame = labelling.to_frame(data)
        for warning in labelling.drift.warnings():
            warnings.warn(warning, DriftWarning, stacklevel=2)
        return frame

    def predict_to(
        self,
        data: Any,
        path: PathLike,
        k: int | None = None,
        *,
        outlier_rate: Rate = OUTLIER_RATE,
        into: str | None = None,
        replace: bool = False,
        scheduler: str | None = None,
        progress: bool = False,
        **reading: Any,
    ) -> Labelled:
        """Like `predict`, but streamed in bounded memory to a file, to a folder of Parquet files
        (which a Dask cluster can write), or to the table `into` of the database at `path`."""
        from tracker.data.warehouse.tables import database_at

        labelling = self._labelling(data, k, outlier_rate, reading)
        database, suffix = database_at(path), Path(path).suffix.lower()
        if scheduler and (database or suffix not in ("", ".parquet")):
            raise KtrackError(f"{spell('scheduler')} writes a folder of Parquet files; name one.")
        if database:
            labelling.to_database(database, into, replace)
        elif into:
            raise KtrackError(f"{spell('into')} needs a database URL to write to.")
        elif scheduler or not suffix:
            labelling.to_folder(user_path(path), scheduler, Progress(progress))
        else:
            labelling.to_file(self.output(path))
        seen, place = labelling.drift, f"{into} in {database.label}" if database else str(path)
        counts = seen.rows + seen.unlabelled, seen.unlabelled, seen.outliers
        return Labelled(place, *counts, seen.warnings(), labelling.rows.notes())

    def moves(
        self,
        old: Any,
        new: Any,
        k: int | None = None,
        *,
        id: str | None = None,
        path: PathLike | None = None,
        old_table: str | None = None,
        new_table: str | None = None,
        **reading: Any,
    ) -> Moved:
        """Who changed segment between two tables, by id. `path` gets a row for each id. The
        counts are kept for the report."""
        from tracker.segments import moves
        from tracker.store import writes

        ids = (each.column for each in self.history.sweep.roles if each.role == "id")
        if not (key := id or next(ids, None)):
            raise KtrackError(f"'{self.sweep}' has no id column; name one with {spell('id')}.")
        shared = Reading(**reading)
        tables = [
            (data, dataclasses.replace(shared, table=table or shared.table))
            for data, table in ((old, old_table), (new, new_table))
        ]
        moved = moves.between(self.segmenter(k), self._described(k), key, tables)
        if path is not None:
            moved.write(self.output(path))
        if not self.store.is_read_only:
            writes.keep_moves(self.store, self.id, moved.summary)
            self._reload()
        return moved

    def sql(self, dialect: str = "postgres", table: str | None = None, k: int | None = None) -> str:
        """One SELECT that gives the rows of `table` and their `segment`."""
        from tracker.segments import sql

        return sql.select(self.segmenter(k), dialect, table or self.history.sweep.dataset)

    def export(
        self,
        path: PathLike,
        k: int | None = None,
        *,
        log: bool = False,
        register: str | None = None,
        dialect: str | None = None,
        table: str | None = None,
    ) -> dict[str, Any]:
        """Write an MLflow model, and perhaps log it on the parent run and register it; or, if the
        name ends in .sql, one SELECT."""
        return handover.export(self, path, self._described(k), log, register, dialect, table)

    def report(self, path: PathLike | None = None) -> Path:
        """Write the report as HTML or, by the extension, Markdown; by default under KTRACK_HOME."""
        if path is None:
            return output.kept(self.finished().analysis, self.settings)
        return output.save(partial(output.document, self.finished().analysis), self.output(path))

    def chart(self, name: str, k: int | None = None) -> Figure:
        """One of the report's charts, as a matplotlib figure; `charts` lists the names."""
        from tracker.report.charts.catalogue import draw

        return draw(parsing.one_of(name, "name", self.charts), self.analysis, self._described(k))

    @property
    def charts(self) -> list[str]:
        from tracker.report.charts.catalogue import available

        return available(self.analysis)

    def output(self, given: PathLike) -> Path:
        """A path to write to, unless some sweep was made from the file there."""
        path = user_path(given)
        if path.exists() and (sweep := reads.swept_from(self.store, path_digest(path))):
            raise KtrackError(f"{path} is the table of the sweep '{sweep}'; write to another file.")
        return path

    def finished(self) -> Result:
        if self.history.sweep.finished_at is None:
            raise KtrackError(f"'{self.sweep}' is unfinished. {self.history.sweep.resume_hint}")
        return self

    def _reload(self) -> None:
        """After a change in the store. A report that exists must not go stale."""
        self.history = reads.history(self.store, self.id)
        self.analysis = analyse(self.history)
        if output.is_wanted(self.history.sweep, self.settings):
            self.report()

    def _labelling(self, data: Any, k: int | None, rate: Rate, reading: Any) -> Labelling:
        from tracker.segments.new_rows import open_like
        from tracker.segments.predict import Labelling

        share, how = parsing.rate(rate, "outlier_rate"), Reading(**reading)
        segmenter = self.segmenter(k, scoring=True)
        return Labelling(
            segmenter, open_like(segmenter.recipe, data, how, every_row=True), how, share
        )

    def _described(self, k: int | None) -> int:
        """`k`, or the chosen one, provided that its segments are stored."""
        tried = self.finished().history.sweep.options.k
        if k is not None and k not in tried:
            listed = parsing.format_ks(tried)
            raise KtrackError(f"{spell('k')}: '{self.sweep}' tried k = {listed}, not {k}.")
        return self.chosen_k if k is None else k

    def __repr__(self) -> str:
        if not self.history.runs:
            return f"<sweep {self.sweep}: no runs yet>"
        return f"<sweep {self.sweep}: {self.verdict.headline} {self.verdict.init_reason}>"

    def _repr_html_(self) -> str | None:
        return output.for_notebook(self.analysis) if self.history.sweep.finished_at else None


def _frame(rows: Iterable[object]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(rows)
