"""What each column is for: a feature, an id, something that describes segments, or nothing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Flags, Floats, Ints
from tracker.core.options import Options
from tracker.core.sweep import Role
from tracker.data.io import dates, layout
from tracker.data.io.numbers import NumberReader, as_quantities, as_text, is_number, is_typed_number
from tracker.data.io.sources import Source, explaining
from tracker.errors import KtrackError, spell, suggestion
from tracker.system.files import path_digest

PREDICTED = ("segment", "distance", "outlier")
INDEX = "an unnamed index"
_OPTIONS: dict[Role, str] = {
    "feature": "features",
    "set aside": "ignore",
    "id": "id",
    "truth": "truth",
}

_THINGS = (
    "account|acct|card|case|client|cust|customer|employee|invoice|item|member|order|passenger|"
    "patient|person|policy|product|record|respondent|row|sample|serial|session|store|student|"
    "subject|ticket|transaction|user"
)
# Matched against a name's lower-case words, joined by spaces.
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|sku|ssn)( \d+)?|id \w+|unnamed \d+|\w+nummer|"
    rf"({_THINGS}) ?(id|no|nr|num|number|code|key|ref)"
)
_ID_NAME_IF_UNIQUE = re.compile(rf"{_THINGS}|(.* )?(code|key)|no|nr|idx|index")
_CODE_NAME = re.compile(r"(.* )?(zip|(zip|post|postal|pin) ?code|phone( no| number)?|timestamp)")
_DATE_NAME = re.compile(r"year|(.* )?date")


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    reason: str
    numbers: Floats | None = None
    text: pa.ChunkedArray | None = None
    is_date: bool = False

    def __len__(self) -> int:
        return len(self.labels() if self.numbers is None else self.numbers)

    def gaps(self) -> Flags:
        if self.numbers is not None:
            return np.isnan(self.numbers)
        assert self.text is not None
        return np.asarray(self.text.is_null())

    def rows(self, rows: slice | Flags | Ints) -> "Column":
        if self.numbers is not None:
            return replace(self, numbers=self.numbers[rows])
        text = self.labels()
        if isinstance(rows, slice):
            return replace(self, text=text[rows])
        return replace(self, text=text.filter(rows) if rows.dtype == bool else text.take(rows))

    def labels(self) -> pa.ChunkedArray:
        if self.text is not None:
            return self.text
        return as_text(pa.chunked_array([pa.array(self.numbers, from_pandas=True)]))


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    source: str | None  # a digest of the file's path
    columns: list[Column]
    named_columns: bool
    as_written: dict[str, str]
    notes: list[str]

    def with_role(self, role: Role) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    @property
    def features(self) -> dict[str, Column]:
        return {column.name: column for column in self.with_role("feature")}


def folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", name).casefold()


class Names:
    """Finds the column that a name means, forgiving case, spaces and underscores."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = dict.fromkeys(names)
        self.alike: dict[str, str | None] = {}
        for name in self.all:
            self.alike[folded(name)] = None if folded(name) in self.alike else name

    def find(self, name: str) -> str | None:
        return name if name in self.all else self.alike.get(folded(name))


def read_table(source: Source, options: Options) -> Table:
    with explaining(source.label):
        raw = source.read()
    totals = layout.totals(raw)
    notes = [f"Left out the closing '{label}' row." for label in totals.values()]
    raw = raw.slice(0, min(totals, default=raw.num_rows))
    if raw.num_rows < 2 or raw.num_columns == 0:
        raise KtrackError(f"{source.label} has {'only one row' if len(raw) == 1 else 'no rows'}.")
    names = raw.column_names
    named = _named_roles(options, Names(names))
    cells = dict(zip(names, raw.columns, strict=True))
    del raw  # so that each column's memory is freed once it is converted
    reader = NumberReader(options, source.separator)
    reader.survey(cells)
    columns = []
    for position, name in enumerate(list(cells)):
        may_be_feature = named.get(name) == "feature" or not (options.features or name in named)
        column = _classify(name, cells.pop(name), reader, position, named.get(name), may_be_feature)
        columns.append(column)
        pa.default_memory_pool().release_unused()

    present = np.zeros(len(columns[0]), bool)
    for column in columns:
        present |= ~column.gaps()
    if not present.any():
        raise KtrackError(f"{source.label} has no rows.")
    for position, column in enumerate(columns):
        column = column if present.all() else column.rows(present)
        column = _in_context(column, position, source, names)
        columns[position] = _settle(column, named.get(column.name), bool(options.features))
    table = Table(
        source.name,
        source.label,
        path_digest(source.path) if source.path else None,
        _in_order(columns, named),
        source.named_columns,
        source.as_written,
        source.notes() + notes,
    )
    if not table.with_role("feature"):
        why = "; ".join(f"{column.name}: {column.reason}" for column in columns[:8])
        raise KtrackError(
            f"{source.label} has no numeric column to cluster on ({why}). "
            f"{spell('features')} names columns to use anyway."
        )
    return table


def _in_order(columns: list[Column], named: dict[str, Role]) -> list[Column]:
    """Named features take each other's places, so that they come in the order they were named."""
    by_name = {column.name: column for column in columns}
    wanted = (by_name[name] for name, role in named.items() if role == "feature")
    return [next(wanted) if named.get(c.name) == "feature" else c for c in columns]


def _named_roles(options: Options, names: Names) -> dict[str, Role]:
    roles: dict[str, Role] = {}
    longest = 1 + max(name.count(",") for name in names.all)
    for role, option in _OPTIONS.items():
        given = getattr(options, option)
        parts = given if isinstance(given, tuple) else () if given is None else (str(given),)
        at = 0
        while at < len(parts):
            # A list was split at every comma, also at those within a column's name.
            spans = ((n, names.find(",".join(parts[at : at + n]))) for n in range(1, longest + 1))
            count, found = next((span for span in spans if span[1]), (0, None))
            if found is None:
                hint = suggestion(parts[at], names.all)
                raise KtrackError(f"{spell(option)}: no column '{parts[at]}'. {hint}")
            if roles.setdefault(found, role) != role:
                raise KtrackError(f"{spell(option)}: '{found}' is also named in another option.")
            at += count
    return roles


def _words(name: str) -> str:
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", apart)).lower()


def _classify(
    name: str,
    cells: pa.ChunkedArray,
    reader: NumberReader,
    position: int,
    named: Role | None,
    may_be_feature: bool,
) -> Column:
    """The role that a column's name and content suggest."""
    words = _words(name)
    is_id = bool(_ID_NAME.fullmatch(words)) and named != "feature"
    is_code = bool(_CODE_NAME.fullmatch(words)) and named != "feature"
    if not is_typed_number(cells.type):
        text = as_text(cells, reader.reading.missing)
        if dates.are_dates(text):
            return Column(name, "describe", "dates", text=text, is_date=True)
        head = as_quantities(text).drop_null().slice(0, 2_000)
        padded = named != "feature" and _are_padded(head)
        if padded or is_number(head).sum() * 2 < len(head):
            return _classify_text(name, text, is_id, "codes" if padded else "text")
    numbers = reader.read(cells)
    good, bad = int(np.count_nonzero(~np.isnan(numbers.values))), int(numbers.bad.sum())
    if bad and not is_typed_number(cells.type):
        # A few slips among numbers are an error; many different ones make it a column of text.
        varied = len(as_text(cells).filter(numbers.bad).unique()) > 2 and bad > good / 3
        if is_id or is_code or not may_be_feature or (varied and named != "feature"):
            reason = f"text ({good / (good + bad):.0%} of it numbers)"
            return _classify_text(name, as_text(cells, reader.reading.missing), is_id, reason)
    values = (
        reader.require(name, cells, numbers) if may_be_feature and not is_id else numbers.values
    )
    whole = not np.any(values[:1_000] % 1 > 0)
    if is_id and whole:
        return Column(name, "id", "named as an id", values)
    if is_code:
        return _classify_text(name, as_text(cells), is_id, "codes")
    if whole and (sign := _identifies_rows(words, values, position)):
        return Column(name, "id", sign, values)
    if _DATE_NAME.fullmatch(words) and whole and not np.any(values < 1_900):
        return Column(name, "describe", "a date", values)
    return Column(name, "feature", "", values)


def _are_padded(text: pa.ChunkedArray) -> bool:
    """Digits of one length, some with leading zeros: 007, 012, 113."""
    if len(pc.utf8_length(text).unique()) != 1 or not pc.all(pc.utf8_is_digit(text)).as_py():
        return False
    return bool(pc.any(pc.match_substring_regex(text, r"^0\d\d")).as_py())


def _classify_text(name: str, text: pa.ChunkedArray, is_id: bool, reason: str) -> Column:
    present = text.slice(0, 20_000).drop_null()
    if is_id or len(present.unique()) == len(present) >= 10:
        return Column(name, "id", "named as an id" if is_id else "differs in every row", text=text)
    return Column(name, "describe", reason, text=text)


def _identifies_rows(words: str, values: Floats, position: int) -> str | None:
    """Being unique is not enough: incomes are. It takes a counter or a telling name as well."""
    values = values[~np.isnan(values)]
    # Only in first place, and from the start, is 5, 6, 7… likelier a counter than sorted ages.
    counts = len(values) >= 10 and bool(np.all(np.diff(values) == 1))
    if counts and (values[0] in (0, 1) or (position == 0 and values[0] >= 1_000)):
        return "counts the rows"
    if _ID_NAME_IF_UNIQUE.fullmatch(words) and len(np.unique(values)) == len(values) > 1:
        return "a different whole number in every row"
    return None


def _in_context(column: Column, position: int, source: Source, names: list[str]) -> Column:
    """Numbers that their place or their type shows to be no measurement."""
    if column.role not in ("feature", "id") or column.numbers is None:
        return column
    unnamed = source.named_columns and not source.as_written.get(column.name, column.name).strip()
    if position == 0 and unnamed and len(names) > 1 and not np.any(column.numbers % 1 > 0):
        return replace(column, role="id", reason=INDEX)
    if column.name in source.categorical:
        return Column(column.name, "describe", "categories", text=column.labels())
    if column.name in PREDICTED and all(name in names for name in PREDICTED):
        return replace(column, role="set aside", reason="added by `predict`")
    return column


def _settle(column: Column, named: Role | None, features_named: bool) -> Column:
    """Apply the user's word, and set aside what holds no information."""
    if named == "truth" and column.gaps().all():
        raise KtrackError(f"{spell('truth')}: column '{column.name}' is empty.")
    if named is not None and named != "feature":
        return replace(column, role=named, reason=f"--{_OPTIONS[named]}")
    gaps = column.gaps()
    if gaps.all():
        return replace(column, role="set aside", reason="empty")
    if column.numbers is not None:
        constant = np.nanmin(column.numbers) == np.nanmax(column.numbers)
    else:
        constant = len(set(pc.min_max(column.text).as_py().values())) == 1
    if constant:
        return replace(column, role="set aside", reason="constant")
    if named == "feature":
        return replace(column, role="feature", reason="")
    if column.role == "feature" and features_named:
        return replace(column, role="describe", reason="not in --features")
    if column.role == "feature" and gaps.mean() > 0.5:
        return replace(column, role="describe", reason=f"{gaps.mean():.0%} missing")
    return column
