"""Opening a store at the right schema version."""

import re
from importlib import resources
from pathlib import Path

import sqlalchemy as sa

from tracker.errors import KtrackError
from tracker.store.database import Store
from tracker.store.engines import create_engine, set_journal

VERSION_TABLE = "ktrack_version"


class NoStore(KtrackError):
    pass


def open_store(url: str, *, create: bool = False) -> Store:
    store = Store(url)
    current, known = revision(store), known_revisions()
    if current is None and not create:
        raise NoStore(f"There are no sweeps at {store.location}. Start with `ktrack run DATA`.")
    if current in known[:-1] and not store.file:
        # Upgrading would lock out colleagues who still run the older ktrack.
        raise KtrackError(
            f"The shared store at {store.location} has schema {current}, and this ktrack needs "
            f"{known[-1]}. Back it up, then run `ktrack db upgrade`."
        )
    if current != known[-1] and store.is_read_only:
        store.engine = create_engine(store.url, in_memory=True)
        _migrate(store)
        with store.connection() as connection:
            connection.exec_driver_sql("PRAGMA query_only = ON")
    elif current != known[-1]:
        upgrade(store)
    elif store.file:
        with store.connection() as connection:
            set_journal(connection)
    return store


def migrations() -> Path:
    return Path(str(resources.files("tracker.migrations")))


def known_revisions() -> list[str]:
    """From the files' names, which spares most commands the import of Alembic."""
    return sorted(file.name[:4] for file in migrations().glob("versions/[0-9]*.py"))


def revision(store: Store) -> str | None:
    if store.file and not store.file.exists():
        return None
    with store.reading() as connection:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        current: str | None = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if current is not None and current not in known_revisions():
        raise KtrackError(
            f"The store at {store.location} has schema {current}, which is newer than this ktrack "
            "knows. Upgrade ktrack; the store is unchanged."
        )
    return current


def upgrade(store: Store) -> None:
    with store.lock("upgrade"):
        with store.connection() as connection:
            set_journal(connection, new=True)
        _migrate(store)


def _migrate(store: Store) -> None:
    """In one transaction, so that a kill leaves the store as it was."""
    from alembic import command
    from alembic.config import Config

    with store.writing() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(migrations()).replace("%", "%%"))
        config.set_main_option("path_separator", "os")
        try:
            command.upgrade(config, "head")
        except sa.exc.DBAPIError as error:
            if not (taken := re.search(r'(\w+)"? already exists', str(error.orig))):
                raise
            raise KtrackError(
                f"The database at {store.location} already has a table or view '{taken[1]}', a "
                "name that ktrack needs. Rename it, or give ktrack a database of its own in "
                "KTRACK_DB_URL. Nothing was changed."
            ) from None
