"""The store's tables. Migrations build them; a test holds the two together."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from tracker.measures import EVIDENCE, RUN_MEASURES

VERSION_TABLE = "ktrack_version"

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


class UtcTime(sa.TypeDecorator[datetime]):
    """SQLite drops the time zone and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


_TYPES: dict[type, Any] = {
    int: sa.Integer,
    float: sa.Double,
    bool: sa.Boolean,
    str: sa.Text,
    datetime: UtcTime,
    object: sa.JSON(none_as_null=True),
}


def _column(name: str, kind: type, doc: str, *, nullable: bool = False) -> sa.Column[Any]:
    return sa.Column(name, _TYPES[kind], nullable=nullable, doc=doc)


def _key(name: str, kind: type, doc: str) -> sa.Column[Any]:
    return sa.Column(name, _TYPES[kind], primary_key=True, doc=doc)


def _belongs_to(name: str, table: str, *, key: bool = True) -> sa.Column[Any]:
    link = sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
    return sa.Column(name, link, primary_key=key, nullable=False, doc=f"→ {table}")


def _table(name: str, doc: str, *items: Any, **options: Any) -> sa.Table:
    return sa.Table(name, metadata, *items, info={"doc": doc}, **options)


datasets = _table(
    "kt_datasets",
    "A prepared matrix. The rows themselves are not stored.",
    _key("id", str, "SHA-256 of the matrix and its shape"),
    _column("n_rows", int, "Rows"),
    _column("n_features", int, "Columns"),
    _column("total_ss", float, "Total sum of squares around the grand mean"),
)

_RUN_IDENTITY = (
    "dataset_id",
    "algorithm",
    "max_iter",
    "tol",
    "engine",
    "lineage",
    "k",
    "init",
    "seed",
)
runs = _table(
    "kt_runs",
    "One finished fit. Sweeps on the same dataset share runs.",
    _key("id", int, "Run id"),
    _belongs_to("dataset_id", "kt_datasets", key=False),
    _column("algorithm", str, "lloyd or minibatch"),
    _column("max_iter", int, "Iteration limit"),
    _column("tol", float, "Stopping tolerance"),
    _column("engine", int, "Version of the numerics"),
    _column("lineage", str, "For a refined run, a digest of the grid it grew from; else empty"),
    _column("k", int, "Number of clusters"),
    _column("init", str, "k-means++, random or refined"),
    _column("seed", int, "Random seed"),
    *(_column(each.name, each.kind, each.doc, nullable=True) for each in RUN_MEASURES),
    _column("versions", object, "Library versions"),
    _column("created_at", datetime, "When it was stored"),
    sa.UniqueConstraint(*_RUN_IDENTITY),
)

clusters = _table(
    "kt_clusters",
    "One cluster of one run, in prepared units.",
    _belongs_to("run_id", "kt_runs"),
    _key("cluster", int, "The label that scikit-learn would give it"),
    _column("size", int, "Rows"),
    _column("centroid", object, "One value per feature"),
    _column("sum_of_squares", float, "Squared distances to the centroid, summed"),
    _column("mean_distance", float, "Mean distance to the centroid", nullable=True),
    _column("silhouette", float, "Mean silhouette of its rows", nullable=True),
)

sweeps = _table(
    "kt_sweeps",
    "One table, prepared one way, searched over one grid.",
    _key("id", int, "Sweep id; never used twice"),
    _column("name", str, "What the views call `sweep`"),
    _column("uid", str, "Identifies the sweep in MLflow"),
    _column("fingerprint", str, "Digest of the data and options; the same one resumes"),
    _belongs_to("dataset_id", "kt_datasets", key=False),
    _column("dataset", str, "The table's name"),
    _column("options", object, "The grid and fit settings"),
    _column("preparation", object, "Fill value, center and scale of each feature"),
    _column("roles", object, "What was done with each column"),
    _column("notes", object, "What was done with the rows"),
    _column("probe", object, "Valley strengths of a quick fit at a large k"),
    _column("command", str, "The command that reproduces it"),
    _column("versions", object, "Library versions"),
    _column("planned_runs", int, "Runs that it has when finished"),
    _column("created_at", datetime, "When it was first run"),
    _column("last_run_at", datetime, "When it was last run; decides which is the latest"),
    _column("finished_at", datetime, "NULL while unfinished", nullable=True),
    sa.UniqueConstraint("name"),
    sa.Index(None, "fingerprint"),
    sqlite_autoincrement=True,
)

sweep_runs = _table(
    "kt_sweep_runs",
    "Which runs belong to which sweeps.",
    _belongs_to("sweep_id", "kt_sweeps"),
    _belongs_to("run_id", "kt_runs"),
    sa.Index(None, "run_id"),
)

plot_samples = _table(
    "kt_plot_samples",
    "At most 2,000 rows of a sweep, on two axes and without ids.",
    _belongs_to("sweep_id", "kt_sweeps"),
    _column("axes", object, "Axis names"),
    _column("x", object, "First coordinates"),
    _column("y", object, "Second coordinates"),
    _column("keys", object, "Hashes of the rows, to find them in other sweeps"),
)

evidence = _table(
    "kt_evidence",
    "What is known about the best run of each k in a sweep.",
    _belongs_to("sweep_id", "kt_sweeps"),
    _key("k", int, "Number of clusters"),
    _column("n_segments", int, "Clusters that are more than a few outliers"),
    *(_column(name, float, doc, nullable=True) for name, doc in EVIDENCE.items()),
    _column("resampled_rows", int, "Rows that gap and stability used", nullable=True),
    _column("valleys", object, "Strengths of the valleys that part the segments"),
    _column("sample_labels", object, "The cluster of each row of the plot sample"),
)

segments = _table(
    "kt_segments",
    "One cluster of the best run of a k, as people use it.",
    _belongs_to("sweep_id", "kt_sweeps"),
    _key("k", int, "Number of clusters"),
    _key("cluster", int, "As in kt_clusters"),
    _column("segment", int, "Its number, from 1; NULL for a few outliers", nullable=True),
    _column("size", int, "Rows"),
    _column("share", float, "Share of all rows"),
    _column("description", str, "What sets it apart, in words"),
    _column("silhouette", float, "Mean silhouette of its rows", nullable=True),
    _column("stability", float, "Mean Jaccard similarity under resampling", nullable=True),
    _column("outlier_distance", float, "Rows farther than this from the centroid are flagged"),
    _column("x", float, "The centroid on the plot's first axis"),
    _column("y", float, "The centroid on the plot's second axis"),
    _column("silhouettes", object, "Quantiles of its rows' silhouettes, on the plot sample"),
    _column("truth", object, "Rows per value of the --truth column", nullable=True),
)

profiles = _table(
    "kt_profiles",
    "One column within one segment, in original units.",
    _belongs_to("sweep_id", "kt_sweeps"),
    _key("k", int, "Number of clusters"),
    _key("segment", int, "As in kt_segments"),
    _key("position", int, "Order in the table"),
    _column("column_name", str, "The table's column"),
    _column("value", str, "For text, the value whose share is given; else empty"),
    _column("kind", str, "number, date (days since 1970) or share"),
    _column("is_feature", bool, "Whether it was clustered on"),
    _column("n_rows", int, "Values behind the figures; a sample in large tables"),
    _column("mean", float, "Mean, or the share"),
    _column("q1", float, "First quartile", nullable=True),
    _column("median", float, "Median", nullable=True),
    _column("q3", float, "Third quartile", nullable=True),
    _column("effect", float, "Standard deviations from the whole table's mean"),
)

decisions = _table(
    "kt_decisions",
    "A person's choice of k. The latest one counts; none is overwritten.",
    _key("id", int, "Decision id"),
    _belongs_to("sweep_id", "kt_sweeps", key=False),
    _column("k", int, "The chosen k"),
    _column("why", str, "The reason"),
    _column("names", object, "Segment number → name"),
    _column("decided_at", datetime, "When"),
    sa.Index(None, "sweep_id"),
)

# The migrations define the views; this is what they are for.
VIEWS = {
    "run_results": "Every run of every sweep.",
    "k_curve": "The best run of each k, with its evidence.",
    "init_comparison": "Each init at each k, without refined runs.",
    "segments": "The segments of the best run of each k.",
    "segment_profiles": "Each column within each segment, in original units.",
    "decisions": "Recorded choices of k.",
}
