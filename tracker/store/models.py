"""The store's tables. Migrations build them; a test holds the two together."""

from collections.abc import Mapping
from dataclasses import Field
from datetime import UTC, datetime
from typing import Any, ClassVar, get_args

import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from tracker.core.candidate import SCORES
from tracker.core.curve import EVIDENCE
from tracker.core.run import MEASURES


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite drops the time zone and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    metadata = sa.MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        float: sa.Double,
        str: sa.Text,
        datetime: UtcTime,
        object: sa.JSON(none_as_null=True),
    }


def _column(doc: str, **options: Any) -> Mapped[Any]:
    return mapped_column(doc=doc, **options)


def _key(doc: str) -> Mapped[Any]:
    return mapped_column(doc=doc, primary_key=True)


def _link(table: str, *, key: bool = True, index: bool = False) -> Mapped[Any]:
    link = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return mapped_column(link, doc=f"→ {table}", primary_key=key, index=index)


def _add_measures(model: type[Base], measures: Mapping[str, Field[Any]]) -> None:
    types = {float: sa.Double, int: sa.Integer, bool: sa.Boolean}
    for name, each in measures.items():
        kind: Any = (*get_args(each.type), each.type)[0]
        setattr(model, name, mapped_column(types[kind], doc=each.metadata["doc"], nullable=True))


class Datasets(Base):
    """A prepared matrix. The rows themselves are not stored."""

    __tablename__ = "kt_datasets"
    id: Mapped[str] = _key("SHA-256 of the matrix and its shape")
    n_rows: Mapped[int] = _column("Rows")
    n_features: Mapped[int] = _column("Columns")
    total_ss: Mapped[float] = _column("Total sum of squares around the grand mean")


class Runs(Base):
    """One finished fit. Sweeps on the same dataset share runs."""

    __tablename__ = "kt_runs"
    __table_args__ = (
        sa.UniqueConstraint(
            "dataset_id", "algorithm", "max_iter", "tol", "engine", "lineage", "k", "init", "seed"
        ),
    )
    id: Mapped[int] = _key("Run id")
    dataset_id: Mapped[str] = _link("kt_datasets", key=False)
    algorithm: Mapped[str] = _column("lloyd or minibatch; for a big table, sampled or polished")
    max_iter: Mapped[int] = _column("Iteration limit")
    tol: Mapped[float] = _column("Stopping tolerance")
    engine: Mapped[int] = _column("Version of the numerics")
    lineage: Mapped[str] = _column("A digest of its sample, and of the grid that it grew from")
    k: Mapped[int] = _column("Number of clusters")
    init: Mapped[str] = _column("k-means++, random or refined")
    seed: Mapped[int] = _column("Random seed")
    versions: Mapped[object] = _column("Library versions")
    created_at: Mapped[datetime] = _column("When it was stored")


class Clusters(Base):
    """One cluster of one run, in prepared units."""

    __tablename__ = "kt_clusters"
    run_id: Mapped[int] = _link("kt_runs")
    cluster: Mapped[int] = _key("The label that scikit-learn would give it")
    size: Mapped[int] = _column("Rows")
    centroid: Mapped[object] = _column("One value per feature; empty for one or two rows")
    sum_of_squares: Mapped[float] = _column("Squared distances to the centroid, summed")
    mean_distance: Mapped[float | None] = _column("Mean distance to the centroid")
    silhouette: Mapped[float | None] = _column("Mean silhouette of its rows")


class Sweeps(Base):
    """One table, under one recipe, searched over one grid."""

    __tablename__ = "kt_sweeps"
    __table_args__ = ({"sqlite_autoincrement": True},)
    id: Mapped[int] = _key("Sweep id; never used twice")
    name: Mapped[str] = _column("What the views call `sweep`", unique=True)
    uid: Mapped[str] = _column("Identifies the sweep in MLflow")
    fingerprint: Mapped[str] = _column("Digest of data and options; the same resumes", index=True)
    dataset_id: Mapped[str] = _link("kt_datasets", key=False)
    dataset: Mapped[str] = _column("The table's name")
    source: Mapped[str | None] = _column("Digest of the file's path, which no output may take")
    options: Mapped[object] = _column("The grid and fit settings")
    recipe: Mapped[object] = _column("How a row becomes a point")
    roles: Mapped[object] = _column("What was done with each column")
    notes: Mapped[object] = _column("What was done with the rows")
    probe: Mapped[object] = _column("Valley strengths of a quick fit at a large k")
    lumpiness: Mapped[float | None] = _column("How unlike one blob the table is, as a z score")
    command: Mapped[str] = _column("The command that reproduces it")
    location: Mapped[str | None] = _column("The file or database, without a password")
    given: Mapped[object] = _column("The options that were given", nullable=True)
    git_commit: Mapped[str | None] = _column("Of the folder that it was run in")
    tags: Mapped[object] = _column("Key → value", server_default="{}")
    note: Mapped[str | None] = _column("From --note")
    versions: Mapped[object] = _column("Library versions")
    planned_runs: Mapped[int] = _column("Runs that it has when finished")
    created_at: Mapped[datetime] = _column("When it was first run")
    last_run_at: Mapped[datetime] = _column("When it was last run; decides which is the latest")
    finished_at: Mapped[datetime | None] = _column("NULL while unfinished")


class SweepRuns(Base):
    """Which runs belong to which sweeps."""

    __tablename__ = "kt_sweep_runs"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    run_id: Mapped[int] = _link("kt_runs", index=True)


class Verdicts(Base):
    """The answer, as it was given when the sweep finished. No later rule changes it."""

    __tablename__ = "kt_verdicts"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    k: Mapped[int] = _column("The recommended k")
    runner_up: Mapped[int | None] = _column("The next best k")
    finest: Mapped[int | None] = _column("The largest k whose segments are all stable and usable")
    structure: Mapped[str] = _column("clear, weak or none")
    headline: Mapped[str] = _column("The verdict in a sentence")
    reasons: Mapped[object] = _column("Why, in sentences")
    criteria: Mapped[object] = _column("Each single criterion's k and reason")
    notes: Mapped[object] = _column("Doubts about the range of k")
    init: Mapped[str] = _column("The recommended init")
    init_tie: Mapped[bool] = _column("Whether the inits did equally well")
    init_p_value: Mapped[float | None] = _column("Of the paired test between the inits")
    init_reason: Mapped[str] = _column("Why that init")
    rule: Mapped[int] = _column("Version of the rule that gave it")


class Candidates(Base):
    """One grouping that `--scale auto` tried on its sample."""

    __tablename__ = "kt_candidates"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    recipe: Mapped[str] = _key("The view and the model, as `--scale` takes them")
    k: Mapped[int] = _key("Number of groups")


class Samples(Base):
    """A few thousand rows of a sweep, without their ids."""

    __tablename__ = "kt_plot_samples"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    axes: Mapped[object] = _column("Axis names")
    x: Mapped[object] = _column("First coordinates of the plotted rows, at most 2,000")
    y: Mapped[object] = _column("Second coordinates")
    keys: Mapped[object] = _column("Hashes of the rows, to find them in other sweeps")


class Evidence(Base):
    """What is known about the best run of each k in a sweep."""

    __tablename__ = "kt_evidence"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    k: Mapped[int] = _key("Number of clusters")
    n_segments: Mapped[int] = _column("Clusters that are more than a few outliers")
    resampled_rows: Mapped[int | None] = _column("Rows that gap and stability used")
    valleys: Mapped[object] = _column("Strengths of the valleys that part the segments")
    sample_labels: Mapped[object] = _column("The cluster of each row of the sample")


class Segments(Base):
    """One cluster of the best run of a k, as people use it."""

    __tablename__ = "kt_segments"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    k: Mapped[int] = _key("Number of clusters")
    cluster: Mapped[int] = _key("As in kt_clusters")
    segment: Mapped[int | None] = _column("Its number, from 1; NULL for a few outliers")
    size: Mapped[int] = _column("Rows")
    share: Mapped[float] = _column("Share of all rows, or of all weight")
    description: Mapped[str] = _column("What sets it apart, in words")
    silhouette: Mapped[float | None] = _column("Mean silhouette of its rows")
    stability: Mapped[float | None] = _column("Mean Jaccard similarity under resampling")
    centroid: Mapped[object] = _column("What `predict` measures from", server_default="[]")
    outlier_distance: Mapped[float] = _column("99% of its rows are nearer to it than this")
    x: Mapped[float] = _column("Its middle on the plot's first axis")
    y: Mapped[float] = _column("Its middle on the plot's second axis")
    silhouettes: Mapped[object] = _column("Quantiles of its plotted rows' silhouettes")
    truth: Mapped[object] = _column("Rows per value of the --truth column", nullable=True)
    rule: Mapped[str | None] = _column("A few conditions in original units that pick out its rows")
    rule_precision: Mapped[float | None] = _column("Of the rows that meet the rule, its share")
    rule_coverage: Mapped[float | None] = _column("Of its rows, the share that meet the rule")
    outcome: Mapped[float | None] = _column("The mean or rate of --outcome")
    outcome_low: Mapped[float | None] = _column("Lower end of that figure's 95% interval")
    outcome_high: Mapped[float | None] = _column("Upper end")
    earlier: Mapped[object] = _column("Rows per segment of the --align sweep", nullable=True)


class Detectors(Base):
    """What `predict` scores anomalies by. It holds no single row."""

    __tablename__ = "kt_detectors"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    detector: Mapped[object] = _column("Ellipsoids, their calibration, and the usual values")


class Moves(Base):
    """The latest `ktrack moves` of a sweep, as counts."""

    __tablename__ = "kt_moves"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    k: Mapped[int] = _column("Number of clusters")
    old: Mapped[str] = _column("The earlier table's name")
    new: Mapped[str] = _column("The later table's name")
    counts: Mapped[object] = _column("Rows for each pair of segments")


class Profiles(Base):
    """One column within one segment, in original units."""

    __tablename__ = "kt_profiles"
    sweep_id: Mapped[int] = _link("kt_sweeps")
    k: Mapped[int] = _key("Number of clusters")
    segment: Mapped[int] = _key("As in kt_segments")
    position: Mapped[int] = _key("Order in the table")
    column_name: Mapped[str] = _column("The table's column")
    value: Mapped[str] = _column("For text, the value whose share is given; else empty")
    kind: Mapped[str] = _column("number, date (days since 1970), or share for text and 0/1")
    is_feature: Mapped[bool] = _column("Whether it was clustered on")
    n_rows: Mapped[int] = _column("Values behind the figures; a sample in large tables")
    mean: Mapped[float] = _column("Mean, or the share")
    q1: Mapped[float | None] = _column("First quartile")
    median: Mapped[float | None] = _column("Median")
    q3: Mapped[float | None] = _column("Third quartile")
    effect: Mapped[float] = _column("Standard deviations from the whole table's mean")


class Decisions(Base):
    """A person's choice of k. The latest one counts; none is overwritten."""

    __tablename__ = "kt_decisions"
    id: Mapped[int] = _key("Decision id")
    sweep_id: Mapped[int] = _link("kt_sweeps", key=False, index=True)
    k: Mapped[int] = _column("The chosen k")
    why: Mapped[str] = _column("The reason")
    names: Mapped[object] = _column("Segment number → name")
    decided_at: Mapped[datetime] = _column("When")


class Tombstones(Base):
    """A sweep that was deleted without MLflow, until `ktrack sync` has removed its copy there."""

    __tablename__ = "kt_tombstones"
    uid: Mapped[str] = _key("As it was in kt_sweeps")


_add_measures(Runs, MEASURES)
_add_measures(Evidence, EVIDENCE)
_add_measures(Candidates, SCORES)

# The migrations define the views; this is what they are for.
VIEWS = {
    "sweeps": "Every sweep: what it was run on, how, and what came of it.",
    "sweep_tags": "The tags of each sweep.",
    "verdicts": "The answer of each finished sweep.",
    "candidates": "Every grouping that `--scale auto` tried, with the evidence for its choice.",
    "run_results": "Every run of every sweep.",
    "k_curve": "The best run of each k, with its evidence.",
    "init_comparison": "Each init at each k, without refined runs.",
    "segments": "The segments of the best run of each k.",
    "segment_profiles": "Each column within each segment, in original units.",
    "decisions": "Recorded choices of k.",
}
