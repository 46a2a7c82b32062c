"""The tables and views."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

VIEWS = {
    "run_results": """
        SELECT s.name AS sweep, s.dataset, r.k, r.init, r.seed,
               r.inertia, r.bcss, r.explained, r.mean_wcss, r.centroid_ss, r.mean_centroid_ss,
               r.silhouette, r.silhouette_se, r.silhouette_rows, r.calinski_harabasz,
               r.davies_bouldin, r.bic, r.smallest_cluster, r.iterations, r.converged, r.seconds,
               r.algorithm, r.id AS run_id, s.id AS sweep_id
        FROM kt_sweeps s
        JOIN kt_sweep_runs sr ON sr.sweep_id = s.id
        JOIN kt_runs r ON r.id = sr.run_id
    """,
    # Windows are partitioned by the sweep's name, so that a filter on it is applied first.
    "k_curve": """
        SELECT r.sweep, r.dataset, r.k, r.init, r.seed,
               r.inertia, r.bcss, r.explained, r.mean_wcss, r.centroid_ss, r.mean_centroid_ss,
               r.silhouette, r.silhouette_se, r.silhouette_rows, r.calinski_harabasz,
               r.davies_bouldin, r.bic, r.smallest_cluster, r.iterations, r.converged, r.seconds,
               e.n_segments, e.separation, e.valley_depth, e.icl, e.gap, e.gap_se, e.stability,
               e.adjusted_rand, e.resampled_rows,
               r.run_id
        FROM (
            SELECT run_results.*,
                   row_number() OVER (PARTITION BY sweep, k ORDER BY inertia, init, seed) AS place
            FROM run_results
        ) r
        LEFT JOIN kt_evidence e ON e.sweep_id = r.sweep_id AND e.k = r.k
        WHERE r.place = 1
    """,
    "init_comparison": """
        SELECT sweep, k, init,
               count(*) AS runs,
               min(inertia) AS best_inertia,
               avg(inertia) AS mean_inertia,
               max(inertia) AS worst_inertia,
               max(inertia) - min(inertia) AS inertia_spread,
               avg(CAST(CASE WHEN inertia <= best * 1.0001 + bcss * 1e-20 THEN 1 ELSE 0 END
                        AS DOUBLE PRECISION)) AS share_best,
               avg(CAST(iterations AS DOUBLE PRECISION)) AS mean_iterations,
               avg(seconds) AS mean_seconds
        FROM (
            SELECT sweep, k, init, inertia, bcss, iterations, seconds,
                   min(inertia) OVER (PARTITION BY sweep, k) AS best
            FROM run_results
            WHERE init <> 'refined'
        ) r
        GROUP BY sweep, k, init
    """,
    "segments": """
        SELECT s.name AS sweep, g.k, g.segment, g.size, g.share, g.description, g.silhouette,
               g.stability, g.outlier_distance, g.cluster
        FROM kt_sweeps s
        JOIN kt_segments g ON g.sweep_id = s.id
        WHERE g.segment IS NOT NULL
    """,
    "segment_profiles": """
        SELECT s.name AS sweep, p.k, p.segment, p.column_name, p.value, p.kind, p.is_feature,
               p.n_rows, p.mean, p.q1, p.median, p.q3, p.effect
        FROM kt_sweeps s
        JOIN kt_profiles p ON p.sweep_id = s.id
    """,
    "decisions": """
        SELECT s.name AS sweep, d.k, d.why, CAST(d.names AS TEXT) AS names, d.decided_at
        FROM kt_sweeps s
        JOIN kt_decisions d ON d.sweep_id = s.id
    """,
}


def upgrade() -> None:
    op.create_table(
        "kt_datasets",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("n_rows", sa.Integer(), nullable=False),
        sa.Column("n_features", sa.Integer(), nullable=False),
        sa.Column("total_ss", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_kt_datasets"),
    )
    op.create_table(
        "kt_runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("algorithm", sa.Text(), nullable=False),
        sa.Column("max_iter", sa.Integer(), nullable=False),
        sa.Column("tol", sa.Double(), nullable=False),
        sa.Column("engine", sa.Integer(), nullable=False),
        sa.Column("lineage", sa.Text(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("init", sa.Text(), nullable=False),
        sa.Column("seed", sa.Integer(), nullable=False),
        sa.Column("inertia", sa.Double(), nullable=True),
        sa.Column("bcss", sa.Double(), nullable=True),
        sa.Column("explained", sa.Double(), nullable=True),
        sa.Column("mean_wcss", sa.Double(), nullable=True),
        sa.Column("centroid_ss", sa.Double(), nullable=True),
        sa.Column("mean_centroid_ss", sa.Double(), nullable=True),
        sa.Column("silhouette", sa.Double(), nullable=True),
        sa.Column("silhouette_se", sa.Double(), nullable=True),
        sa.Column("silhouette_rows", sa.Integer(), nullable=True),
        sa.Column("calinski_harabasz", sa.Double(), nullable=True),
        sa.Column("davies_bouldin", sa.Double(), nullable=True),
        sa.Column("bic", sa.Double(), nullable=True),
        sa.Column("smallest_cluster", sa.Integer(), nullable=True),
        sa.Column("iterations", sa.Integer(), nullable=True),
        sa.Column("converged", sa.Boolean(), nullable=True),
        sa.Column("seconds", sa.Double(), nullable=True),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["kt_datasets.id"], name="fk_kt_runs_dataset_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_kt_runs"),
        sa.UniqueConstraint(
            "dataset_id",
            "algorithm",
            "max_iter",
            "tol",
            "engine",
            "lineage",
            "k",
            "init",
            "seed",
            name="uq_kt_runs_dataset_id",
        ),
    )
    op.create_table(
        "kt_sweeps",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("dataset", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("preparation", sa.JSON(), nullable=False),
        sa.Column("roles", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("probe", sa.JSON(), nullable=False),
        sa.Column("command", sa.Text(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("planned_runs", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_run_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["kt_datasets.id"], name="fk_kt_sweeps_dataset_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_kt_sweeps"),
        sa.UniqueConstraint("name", name="uq_kt_sweeps_name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_kt_sweeps_fingerprint", "kt_sweeps", ["fingerprint"])
    op.create_table(
        "kt_clusters",
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("cluster", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("centroid", sa.JSON(), nullable=False),
        sa.Column("sum_of_squares", sa.Double(), nullable=False),
        sa.Column("mean_distance", sa.Double(), nullable=True),
        sa.Column("silhouette", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["kt_runs.id"], name="fk_kt_clusters_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("run_id", "cluster", name="pk_kt_clusters"),
    )
    op.create_table(
        "kt_decisions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("why", sa.Text(), nullable=False),
        sa.Column("names", sa.JSON(), nullable=False),
        sa.Column("decided_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_decisions_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_kt_decisions"),
    )
    op.create_index("ix_kt_decisions_sweep_id", "kt_decisions", ["sweep_id"])
    op.create_table(
        "kt_evidence",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("n_segments", sa.Integer(), nullable=False),
        sa.Column("separation", sa.Double(), nullable=True),
        sa.Column("valley_depth", sa.Double(), nullable=True),
        sa.Column("icl", sa.Double(), nullable=True),
        sa.Column("gap", sa.Double(), nullable=True),
        sa.Column("gap_se", sa.Double(), nullable=True),
        sa.Column("stability", sa.Double(), nullable=True),
        sa.Column("adjusted_rand", sa.Double(), nullable=True),
        sa.Column("resampled_rows", sa.Integer(), nullable=True),
        sa.Column("valleys", sa.JSON(), nullable=False),
        sa.Column("sample_labels", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_evidence_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", "k", name="pk_kt_evidence"),
    )
    op.create_table(
        "kt_plot_samples",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("axes", sa.JSON(), nullable=False),
        sa.Column("x", sa.JSON(), nullable=False),
        sa.Column("y", sa.JSON(), nullable=False),
        sa.Column("keys", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_plot_samples_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", name="pk_kt_plot_samples"),
    )
    op.create_table(
        "kt_profiles",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("segment", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("column_name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("is_feature", sa.Boolean(), nullable=False),
        sa.Column("n_rows", sa.Integer(), nullable=False),
        sa.Column("mean", sa.Double(), nullable=False),
        sa.Column("q1", sa.Double(), nullable=True),
        sa.Column("median", sa.Double(), nullable=True),
        sa.Column("q3", sa.Double(), nullable=True),
        sa.Column("effect", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_profiles_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", "k", "segment", "position", name="pk_kt_profiles"),
    )
    op.create_table(
        "kt_segments",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("cluster", sa.Integer(), nullable=False),
        sa.Column("segment", sa.Integer(), nullable=True),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("share", sa.Double(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("silhouette", sa.Double(), nullable=True),
        sa.Column("stability", sa.Double(), nullable=True),
        sa.Column("outlier_distance", sa.Double(), nullable=False),
        sa.Column("x", sa.Double(), nullable=False),
        sa.Column("y", sa.Double(), nullable=False),
        sa.Column("silhouettes", sa.JSON(), nullable=False),
        sa.Column("truth", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_segments_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", "k", "cluster", name="pk_kt_segments"),
    )
    op.create_table(
        "kt_sweep_runs",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["kt_runs.id"], name="fk_kt_sweep_runs_run_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["sweep_id"], ["kt_sweeps.id"], name="fk_kt_sweep_runs_sweep_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sweep_id", "run_id", name="pk_kt_sweep_runs"),
    )
    op.create_index("ix_kt_sweep_runs_run_id", "kt_sweep_runs", ["run_id"])
    for name, select in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {select}")
