"""How large a job may be. Past a limit it is refused before anything is allocated."""

from tracker.errors import KtrackError, spell

MAX_ROWS = 2_000_000_000  # the store counts them in 32 bits
MAX_CELLS = 1_000_000_000  # of a table that is held in memory
MAX_COLUMNS = 10_000
MAX_K = 1_000
MAX_RUNS = 100_000
MAX_LINE_BYTES = 2_000_000
DEFAULT_MAX_K = 12
# Without --k, a sweep widens by itself up to here.
WIDEST_DEFAULT_K = 64
# A figure or a value that fewer rows than this stand behind could be one person's: it is not kept.
FEWEST_ROWS_KEPT = 3
# So many rows are a segment, however long the table.
ALWAYS_A_SEGMENT = 100


def check_table(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise KtrackError(f"The table has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")
    if rows * columns > MAX_CELLS:
        raise KtrackError(
            f"The table has about {rows:,} rows × {columns:,} columns; the limit is {MAX_CELLS:,} "
            f"cells in memory. {spell('algorithm', 'auto')} reads it a part at a time."
        )


def check_rows(rows: int) -> None:
    if rows > MAX_ROWS:
        raise KtrackError(f"The table has {rows:,} rows; the limit is {MAX_ROWS:,}.")


def is_big(rows: int, columns: int) -> bool:
    """Too big to fit every start on all rows. A row costs about eight columns more than it has."""
    return rows > 30_000 and rows * (columns + 8) > 4_000_000


def check_unpacked(name: str, size: int, unpacked: int) -> None:
    """Tables seldom shrink 50-fold; a file made to exhaust memory shrinks 1,000-fold."""
    if unpacked > max(200 * size, 100_000_000):
        raise KtrackError(f"{name} unpacks to over 200 times its size, which is the limit.")


def smallest_segment(n_rows: int) -> float:
    """A cluster with fewer rows than this is a few outliers, not a segment."""
    if n_rows < 20:
        return 1
    return max(FEWEST_ROWS_KEPT, min(10, n_rows / 100), min(ALWAYS_A_SEGMENT, n_rows / 1000))
