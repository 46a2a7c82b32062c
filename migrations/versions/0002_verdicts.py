"""Stored verdicts, and segments that carry their centroids."""

import sqlalchemy as sa
from alembic import op

# Alembic loads this file on its own, so the import must use the installed name.
from tracker.migrations import rule_1  # type: ignore[import-not-found]

revision = "0002"
down_revision = "0001"

VIEWS = {
    "verdicts": """
        SELECT s.name AS sweep, v.k, v.structure, v.init, v.init_tie, v.runner_up,
               (SELECT d.k FROM kt_decisions d WHERE d.sweep_id = s.id ORDER BY d.id DESC LIMIT 1)
                   AS chosen_k,
               v.headline, CAST(v.reasons AS TEXT) AS reasons, CAST(v.criteria AS TEXT) AS criteria,
               v.rule
        FROM kt_sweeps s
        JOIN kt_verdicts v ON v.sweep_id = s.id
    """,
}
_SWEEPS = sa.table(
    "kt_sweeps",
    *map(sa.column, ("id", "name", "command", "finished_at")),
    *(sa.column(name, sa.JSON) for name in ("options", "probe")),
)


def upgrade() -> None:
    # No table is rebuilt, so users' own views and indexes stay.
    op.execute("ALTER TABLE kt_sweeps RENAME COLUMN preparation TO recipe")
    op.add_column("kt_sweeps", sa.Column("source", sa.Text()))
    op.add_column(
        "kt_segments", sa.Column("centroid", sa.JSON(), nullable=False, server_default="[]")
    )
    verdicts = op.create_table(
        "kt_verdicts",
        sa.Column("sweep_id", sa.Integer(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("runner_up", sa.Integer()),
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
    for name, select in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {select}")

    # What an unfinished sweep had derived from its runs is now written when it finishes.
    unfinished = "SELECT id FROM kt_sweeps WHERE finished_at IS NULL"
    for table in ("kt_evidence", "kt_segments", "kt_profiles", "kt_plot_samples"):
        op.execute(f"DELETE FROM {table} WHERE sweep_id IN ({unfinished})")
    op.execute("UPDATE kt_sweeps SET fingerprint = ''")
    connection = op.get_bind()
    for sweep in connection.execute(sa.select(_SWEEPS)).all():
        options = sweep.options | {"aligned": " --align " in sweep.command}
        connection.execute(_SWEEPS.update().filter_by(id=sweep.id).values(options=options))
        if sweep.finished_at:
            connection.execute(
                verdicts.insert(), _verdict(connection, sweep.id, sweep.name, sweep.probe)
            )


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
