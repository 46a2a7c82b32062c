"""Cursors for a user's own SQL, which is kept from changing anything."""

import re
import sqlite3
from typing import Any

from tracker.errors import KtrackError

_SQLITE_READS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_SQLITE_PRAGMAS = {"table_info", "table_xinfo", "table_list", "index_list", "integrity_check"}
# PostgreSQL marks as volatile every function that may have an effect; these few have none.
_WITH_EFFECTS = """
    SELECT lower(proname) FROM pg_proc
    WHERE provolatile = 'v' AND prorettype::regtype::text !~ 'handler$|trigger$'
      AND proname !~ '^(random.*|gen_random_uuid|clock_timestamp|pg_.*_size)$'
"""


def sqlite_cursor(driver: sqlite3.Connection) -> sqlite3.Cursor:
    def authorize(action: int, subject: str | None, *_: str | None) -> int:
        reads = action in _SQLITE_READS
        # Table-valued functions such as json_each announce themselves as a schema update.
        declares = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
        inspects = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _SQLITE_PRAGMAS
        return sqlite3.SQLITE_OK if reads or declares or inspects else sqlite3.SQLITE_DENY

    driver.execute("PRAGMA query_only = ON")
    # query_only alone would still let ATTACH and VACUUM INTO create files.
    driver.set_authorizer(authorize)
    driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 50_000_000)  # of one value
    # Giving Python a turn lets Ctrl-C stop a long query.
    driver.set_progress_handler(lambda: None, 100_000)
    return driver.cursor()


def postgres_cursor(driver: Any, sql: str) -> Any:
    """Read-only mode guards tables, but lets functions make replication slots or write files."""
    driver.read_only = True
    # U&"…" could spell any name in escapes.
    barred = {'u&"', *(name for (name,) in driver.execute(_WITH_EFFECTS))}
    if named := barred.intersection(re.findall(r'u&"|\w+', sql.lower())):
        raise KtrackError(
            f"{min(named)} could have side effects; ktrack runs one SELECT that changes nothing."
        )
    # A named cursor takes one SELECT and nothing else, so no COMMIT can end the read-only mode.
    return driver.cursor("ktrack_sql")
