"""Verdicts, candidates, detectors, moves and tags; recipes with donors; segments with rules."""

import math
from typing import Any

import sqlalchemy as sa
from alembic import op

# Alembic loads this file on its own, so the import must use the installed name.
from tracker.migrations import rule_1  # type: ignore[import-not-found]

revision = "0002"
down_revision = "0001"

VIEWS = {
    "sweeps": """
        SELECT s.name AS sweep, s.id AS sweep_id, s.dataset, t.n_rows, t.n_features,
               json_extract(s.recipe, '$.method') AS recipe, v.k, v.structure,
               d.k AS chosen_k, d.why AS decision, e.stability,
               s.note, CAST(s.tags AS TEXT) AS tags, s.location AS source,
               s.fingerprint, s.git_commit, CAST(s.given AS TEXT) AS options,
               CAST(s.versions AS TEXT) AS versions, s.command,
               s.created_at, s.last_run_at, s.finished_at
        FROM kt_sweeps s
        JOIN kt_datasets t ON t.id = s.dataset_id
        LEFT JOIN kt_verdicts v ON v.sweep_id = s.id
        LEFT JOIN kt_decisions d ON d.id = (SELECT max(id) FROM kt_decisions WHERE sweep_id = s.id)
        LEFT JOIN kt_evidence e ON e.sweep_id = s.id AND e.k = coalesce(d.k, v.k)
    """,
    "sweep_tags": "SELECT s.name AS sweep, t.key, t.value FROM kt_sweeps s, json_each(s.tags) t",
    "verdicts": """
        SELECT s.name AS sweep, v.k, v.structure, v.init, v.init_tie, v.runner_up, v.finest,
               (SELECT d.k FROM kt_decisions d WHERE d.sweep_id = s.id ORDER BY d.id DESC LIMIT 1)
                   AS chosen_k,
               v.headline, CAST(v.reasons AS TEXT) AS reasons, CAST(v.criteria AS TEXT) AS criteria,
               v.rule
        FROM kt_sweeps s
        JOIN kt_verdicts v ON v.sweep_id = s.id
    """,
    "candidates": """
        SELECT s.name AS sweep, c.recipe, c.k, c.chosen, c.agreement, c.votes,
               c.explained, c.calinski_harabasz, c.likelihood, c.icl, c.modularity, c.smallest
        FROM kt_sweeps s
        JOIN kt_candidates c ON c.sweep_id = s.id
    """,
}
_ON_POSTGRESQL = {
    "json_each(": "json_each_text(",
    "json_extract(s.recipe, '$.method')": "s.recipe ->> 'method'",
}
_SEGMENTS = """
    SELECT s.name AS sweep, g.k, g.segment, g.size, g.share, g.description, g.silhouette,
           g.stability, g.outlier_distance, g.cluster,
           g.rule, g.rule_precision, g.rule_coverage, g.outcome, g.outcome_low, g.outcome_high
    FROM kt_sweeps s
    JOIN kt_segments g ON g.sweep_id = s.id
    WHERE g.segment IS NOT NULL
"""
_RUN_RESULTS = """
    SELECT s.name AS sweep, s.dataset, r.k, r.init, r.seed,
           r.inertia, r.bcss, r.explained, r.mean_wcss, r.centroid_ss, r.mean_centroid_ss,
           r.silhouette, r.silhouette_se, r.silhouette_rows, r.calinski_harabasz,
           r.davies_bouldin, r.bic, r.smallest_cluster, r.iterations, r.converged, r.seconds,
           r.algorithm, r.id AS run_id, s.id AS sweep_id, r.fitted_rows, r.scored_rows
    FROM kt_sweeps s
    JOIN kt_sweep_runs sr ON sr.sweep_id = s.id
    JOIN kt_runs r ON r.id = sr.run_id
"""
_K_CURVE = """
    SELECT r.sweep, r.dataset, r.k, r.init, r.seed,
           r.inertia, r.bcss, r.explained, r.mean_wcss, r.centroid_ss, r.mean_centroid_ss,
           r.silhouette, r.silhouette_se, r.silhouette_rows, r.calinski_harabasz,
           r.davies_bouldin, r.bic, r.smallest_cluster, r.iterations, r.converged, r.seconds,
           e.n_segments, e.separation, e.valley_depth, e.icl, e.gap, e.gap_se, e.stability,
           e.adjusted_rand, e.resampled_rows,
           r.run_id, e.agreement, e.outcome_explained, r.fitted_rows, r.scored_rows
    FROM (
        SELECT run_results.*,
               row_number() OVER (PARTITION BY sweep, k ORDER BY inertia, init, seed) AS place
        FROM run_results
        WHERE algorithm <> 'sampled'
    ) r
    LEFT JOIN kt_evidence e ON e.sweep_id = r.sweep_id AND e.k = r.k
    WHERE r.place = 1
"""
_SWEEPS = sa.table(
    "kt_sweeps",
    *map(sa.column, ("id", "name", "command", "finished_at")),
    *(sa.column(name, sa.JSON) for name in ("options", "probe", "recipe")),
)


def upgrade() -> None:
    # No table is rebuilt, so users' own views and indexes stay.
    op.execute("ALTER TABLE kt_sweeps RENAME COLUMN preparation TO recipe")
    for table, columns in _added_columns().items():
        for column in columns:
            op.add_column(table, column)
    for table, columns in _one_row_each().items():
        key = sa.PrimaryKeyConstraint("sweep_id", name=f"pk_{table}")
        sweep_id = sa.Column("sweep_id", sa.Integer(), nullable=False)
        op.create_table(table, sweep_id, *columns, _of_sweep(table), key)
    verdicts = op.create_table(
        "kt_verdicts",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Integer()) for name in ("runner_up", "finest")),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("structure", "headline")),
        *(sa.Column(name, sa.JSON(), nullable=False) for name in ("reasons", "criteria", "notes")),
        sa.Column("init", sa.Text(), nullable=False),
        sa.Column("init_tie", sa.Boolean(), nullable=False),
        sa.Column("init_p_value", sa.Double()),
        sa.Column("init_reason", sa.Text(), nullable=False),
        sa.Column("rule", sa.Integer(), nullable=False),
        _of_sweep("kt_verdicts"),
        sa.PrimaryKeyConstraint("sweep_id", name="pk_kt_verdicts"),
    )
    op.create_table(
        "kt_candidates",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Integer()) for name in ("smallest", "votes")),
        *(
            sa.Column(n, sa.Double())
            for n in (
                "explained",
                "calinski_harabasz",
                "likelihood",
                "icl",
                "modularity",
                "agreement",
            )
        ),
        sa.Column("chosen", sa.Boolean()),
        _of_sweep("kt_candidates"),
        sa.PrimaryKeyConstraint("sweep_id", "recipe", "k", name="pk_kt_candidates"),
    )
    op.create_table(
        "kt_tombstones",
        sa.Column("uid", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("uid", name="pk_kt_tombstones"),
    )
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    for name, select in VIEWS.items():
        for ours, theirs in () if is_sqlite else _ON_POSTGRESQL.items():
            select = select.replace(ours, theirs)
        op.execute(f"CREATE VIEW {name} AS {select}")
    changed = {"run_results": _RUN_RESULTS, "k_curve": _K_CURVE, "segments": _SEGMENTS}
    # Columns at the end, and no DROP on PostgreSQL, so that users' views on these stay.
    for name, select in changed.items():
        if is_sqlite:
            op.execute(f"DROP VIEW {name}")
        op.execute(f"CREATE {'' if is_sqlite else 'OR REPLACE '}VIEW {name} AS {select}")

    op.execute(
        "UPDATE kt_runs SET scored_rows = (SELECT n_rows FROM kt_datasets WHERE id = dataset_id)"
    )
    op.execute("""
        UPDATE kt_runs SET fitted_rows = CASE
            WHEN algorithm = 'minibatch' AND init <> 'refined' AND k > 1 AND scored_rows > 200000
            THEN 200000 ELSE scored_rows END
    """)
    # What an unfinished sweep had derived from its runs is now written when it finishes.
    unfinished = "SELECT id FROM kt_sweeps WHERE finished_at IS NULL"
    for table in ("kt_evidence", "kt_segments", "kt_profiles", "kt_plot_samples"):
        op.execute(f"DELETE FROM {table} WHERE sweep_id IN ({unfinished})")
    op.execute("UPDATE kt_sweeps SET fingerprint = ''")
    connection = op.get_bind()
    # These may now be sampled.
    long = (
        "SELECT s.id FROM kt_sweeps s JOIN kt_datasets d ON d.id = dataset_id WHERE n_rows > 30000"
    )
    big = set(connection.scalars(sa.text(long)))
    for sweep in connection.execute(sa.select(_SWEEPS)).all():
        options = sweep.options | {"aligned": " --align " in sweep.command}
        # Without it, the command would now search for a recipe.
        command = sweep.command + " --scale standard" * (" --scale " not in sweep.command)
        command += " --algorithm lloyd" * (sweep.id in big and " --algorithm " not in command)
        changes = {"options": options, "command": command, "recipe": _with_donors(sweep.recipe)}
        connection.execute(_SWEEPS.update().filter_by(id=sweep.id).values(changes))
        if sweep.finished_at:
            connection.execute(
                verdicts.insert(), _verdict(connection, sweep.id, sweep.name, sweep.probe)
            )


def _added_columns() -> dict[str, list[sa.Column[Any]]]:
    measures = "rule_precision", "rule_coverage", "outcome", "outcome_low", "outcome_high"
    return {
        "kt_sweeps": [
            *(sa.Column(name, sa.Text()) for name in ("source", "location", "git_commit", "note")),
            sa.Column("lumpiness", sa.Double()),
            sa.Column("given", sa.JSON()),
            sa.Column("tags", sa.JSON(), nullable=False, server_default="{}"),
        ],
        "kt_runs": [sa.Column(name, sa.Integer()) for name in ("fitted_rows", "scored_rows")],
        "kt_evidence": [
            sa.Column(name, sa.Double()) for name in ("agreement", "outcome_explained")
        ],
        "kt_segments": [
            sa.Column("centroid", sa.JSON(), nullable=False, server_default="[]"),
            sa.Column("rule", sa.Text()),
            *(sa.Column(name, sa.Double()) for name in measures),
            sa.Column("earlier", sa.JSON()),
        ],
    }


def _one_row_each() -> dict[str, list[sa.Column[Any]]]:
    return {
        "kt_detectors": [sa.Column("detector", sa.JSON(), nullable=False)],
        "kt_moves": [
            sa.Column("k", sa.Integer(), nullable=False),
            *(sa.Column(name, sa.Text(), nullable=False) for name in ("old", "new")),
            sa.Column("counts", sa.JSON(), nullable=False),
        ],
    }


def _with_donors(recipe: dict[str, Any]) -> dict[str, Any]:
    """The medians that filled gaps become the one donor."""
    donor, features = [], [dict(feature) for feature in recipe["features"]]
    for each in features:
        fill = each.pop("fill")
        fill = math.asinh(fill / each["log_unit"]) if each["log_unit"] else fill
        donor.append((fill - each["center"]) / each["scale"])
    most_gaps = len({each["column"] for each in features}) // 2
    return recipe | {"features": features, "donors": [donor], "most_gaps": most_gaps}


def _of_sweep(table: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_sweep_id"
    return sa.ForeignKeyConstraint(["sweep_id"], ["kt_sweeps.id"], name=name, ondelete="CASCADE")


def _verdict(
    connection: sa.Connection, sweep_id: int, name: str, probe: list[float]
) -> dict[str, object]:
    """Also gives the sweep's segments their centroids."""
    own = {"name": name, "id": sweep_id}
    curve = sa.text("""
        SELECT c.*, e.valleys FROM k_curve c JOIN kt_evidence e ON e.sweep_id = :id AND e.k = c.k
        WHERE c.sweep = :name ORDER BY c.k
    """)
    rows = connection.execute(curve.columns(valleys=sa.JSON), own).all()
    copy = sa.text("""
        UPDATE kt_segments SET centroid = (
            SELECT centroid FROM kt_clusters WHERE run_id = :run AND cluster = kt_segments.cluster
        ) WHERE sweep_id = :id AND k = :k AND segment IS NOT NULL
    """)
    connection.execute(copy, [{"run": row.run_id, "id": sweep_id, "k": row.k} for row in rows])
    runs = sa.text("SELECT * FROM run_results WHERE sweep_id = :id AND init <> 'refined'")
    init = rule_1.best_init(connection.execute(runs, own).all())
    inits = dict(zip(("init", "init_tie", "init_p_value", "init_reason"), init, strict=True))
    return dict(rule_1.Rule(rows).verdict(probe)) | inits | {"sweep_id": sweep_id, "rule": 1}
