"""`ktrack sql`."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tracker.errors import KtrackError, first_line, suggestion
from tracker.store.database import Store
from tracker.system.read_only import postgres_cursor, sqlite_cursor


def query(store: Store, sql: str) -> Iterator[dict[str, object]]:
    """One statement's rows, as they come. It goes as typed, so `:name` and `%` mean nothing."""
    with store.connection() as connection:
        driver: Any = connection.connection.driver_connection
        try:
            cursor = sqlite_cursor(driver) if store.file else postgres_cursor(driver, sql)
            try:
                cursor.execute(sql)
                names = _numbered([column[0] for column in cursor.description or ()])
                yield from (dict(zip(names, row, strict=True)) for row in cursor)
            finally:
                cursor.close()
        except store.engine.dialect.loaded_dbapi.Error as error:
            raise KtrackError(_advised(first_line(error).rstrip("."))) from None


def _advised(cause: str) -> str:
    from tracker.store.models import VIEWS, Base

    if unknown := re.match(r'no such table: (\S+)|relation "(\S+)" does not exist', cause):
        return f"{cause}. {suggestion(unknown[1] or unknown[2], [*VIEWS, *Base.metadata.tables])}"
    return f"{cause}. `ktrack sql` runs one SELECT that changes nothing."


def _numbered(names: list[str]) -> list[str]:
    """A join can return one name twice, and a dict would lose the first."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return numbered
