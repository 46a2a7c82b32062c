"""Stored verdicts and candidates, recipes with donors, and segments that carry their centroids."""

import math
from typing import Any

import sqlalchemy as sa
from alembic import op

# Alembic loads this file on its own, so the import must use the installed name.
from tracker.migrations import rule_1  # type: ignore[import-not-found]

revision = "0002"
down_revision = "0001"

VIEWS = {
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
_K_CURVE = """
    SELECT r.sweep, r.dataset, r.k, r.init, r.seed,
           r.inertia, r.bcss, r.explained, r.mean_wcss, r.centroid_ss, r.mean_centroid_ss,
           r.silhouette, r.silhouette_se, r.silhouette_rows, r.calinski_harabasz,
           r.davies_bouldin, r.bic, r.smallest_cluster, r.iterations, r.converged, r.seconds,
           e.n_segments, e.separation, e.valley_depth, e.icl, e.gap, e.gap_se, e.stability,
           e.adjusted_rand, e.resampled_rows,
           r.run_id, e.agreement
    FROM (
        SELECT run_results.*,
               row_number() OVER (PARTITION BY sweep, k ORDER BY inertia, init, seed) AS place
        FROM run_results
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
    op.add_column("kt_sweeps", sa.Column("source", sa.Text()))
    op.add_column("kt_sweeps", sa.Column("lumpiness", sa.Double()))
    op.add_column("kt_evidence", sa.Column("agreement", sa.Double()))
    op.add_column(
        "kt_segments", sa.Column("centroid", sa.JSON(), nullable=False, server_default="[]")
    )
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
    for name, select in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {select}")
    # A column at the end, and no DROP on PostgreSQL, so that users' views on this one stay.
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP VIEW k_curve")
        op.execute(f"CREATE VIEW k_curve AS {_K_CURVE}")
    else:
        op.execute(f"CREATE OR REPLACE VIEW k_curve AS {_K_CURVE}")

    # What an unfinished sweep had derived from its runs is now written when it finishes.
    unfinished = "SELECT id FROM kt_sweeps WHERE finished_at IS NULL"
    for table in ("kt_evidence", "kt_segments", "kt_profiles", "kt_plot_samples"):
        op.execute(f"DELETE FROM {table} WHERE sweep_id IN ({unfinished})")
    op.execute("UPDATE kt_sweeps SET fingerprint = ''")
    connection = op.get_bind()
    for sweep in connection.execute(sa.select(_SWEEPS)).all():
        options = sweep.options | {"aligned": " --align " in sweep.command}
        # Without it, the command would now search for a recipe.
        command = sweep.command + " --scale standard" * (" --scale " not in sweep.command)
        changes = {"options": options, "command": command, "recipe": _with_donors(sweep.recipe)}
        connection.execute(_SWEEPS.update().filter_by(id=sweep.id).values(changes))
        if sweep.finished_at:
            connection.execute(
                verdicts.insert(), _verdict(connection, sweep.id, sweep.name, sweep.probe)
            )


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
