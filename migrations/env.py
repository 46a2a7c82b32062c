"""Alembic's entry point, for ktrack itself and for the `alembic` command."""

import sqlalchemy as sa
from alembic import context

from tracker.settings import Settings
from tracker.store.database import Store
from tracker.store.models import Base
from tracker.store.schema import VERSION_TABLE


def _is_ours(name: str | None, kind: str, _: object) -> bool:
    """Other tools' tables may share the database."""
    return kind != "table" or str(name).startswith("kt_")


def _migrate(connection: sa.Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        version_table=VERSION_TABLE,
        include_name=_is_ours,
        render_as_batch=True,
    )
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    _migrate(given)
else:
    store = Store(Settings().db_url)
    with store.lock("upgrade"), store.writing() as opened:
        _migrate(opened)
