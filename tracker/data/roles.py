"""What each column is for: a feature, an id, something that describes segments, or nothing."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tracker.core.arrays import Floats, Ints, sample_rows
from tracker.core.limits import FEWEST_ROWS_KEPT, check_table
from tracker.core.options import Options
from tracker.core.sweep import Plan, Role
from tracker.data import embeddings, naming, scaling
from tracker.data.gaps import likely_codes
from tracker.data.io import dates, totals
from tracker.data.io.cells import as_text, matches
from tracker.data.io.names import Names
from tracker.data.io.numbers import NumberReader, is_typed_number
from tracker.data.io.source import Source
from tracker.data.table import (
    ADDED,
    CONSTANT,
    EMBEDDING,
    INDEX,
    PREDICTED,
    TEXT,
    Column,
    Table,
    filled_rows,
)
from tracker.errors import KtrackError, spell, suggestion
from tracker.system.files import path_digest

_OPTIONS: dict[Role, str] = {
    "feature": "features",
    "set aside": "ignore",
    "id": "id",
    "truth": "truth",
    "weight": "weight",
    "outcome": "outcome",
}

_MOST_CLASSES = 100


def read_table(
    source: Source, options: Options, like: Plan | None = None, row_numbers: Ints | None = None
) -> Table:
    """`like` is a sweep whose notations hold here too, and its roles unless options differ.
    `row_numbers` are given if the source is a sample."""
    learned = like.recipe.notations if like else None
    raw, reader = source.read(), NumberReader(options, source.separator, source.units, learned)
    reader.survey(dict(zip(raw.column_names, raw.columns, strict=True)))
    notes: list[str] = []
    raw = next(totals.without(partial(iter, [raw]), reader, notes), raw)
    reader.row_numbers = np.arange(len(raw)) + 1 if row_numbers is None else row_numbers[: len(raw)]
    if raw.num_rows < 2 or raw.num_columns == 0:
        raise KtrackError(f"{source.label} has {'only one row' if len(raw) == 1 else 'no rows'}.")
    names = raw.column_names
    named = _named_roles(options, Names(names))
    named = _inherited(like, Names(names), named) | named if like else named
    cells, elements = _with_elements(raw, named)
    del raw  # so that each column's memory is freed once it is converted
    columns = []
    for position, name in enumerate(list(cells)):
        may_be_feature = named.get(name) == "feature" or not (options.features or name in named)
        own = cells.pop(name)
        column = _classify(name, own, reader, position, named.get(name), may_be_feature)
        if column.role == "feature" and column.numbers is not None and not options.keep_codes:
            column = column.without(likely_codes(column.numbers))
        notation = None if column.numbers is None else reader.notation(name)
        column = replace(column, element=elements.get(name), notation=notation)
        columns.append(_in_context(column, own, position, source, names))
        del own
        pa.default_memory_pool().release_unused()

    if not (present := filled_rows(columns)).any():
        raise KtrackError(f"{source.label} has no rows.")
    for position, column in enumerate(columns):
        column = column if present.all() else column.rows(present)
        columns[position] = _settle(column, named.get(column.name), bool(options.features))
    columns = _in_order(_among_features(columns, named), named)
    if not any(column.role == "feature" or column.reason == TEXT for column in columns):
        why = "; ".join(f"{column.name}: {column.reason}" for column in columns[:8])
        raise KtrackError(
            f"{source.label} has no column to cluster on ({why}). "
            f"{spell('features')} names columns to use anyway."
        )
    return Table(
        source.name,
        source.label,
        path_digest(source.path) if source.path else None,
        columns,
        source.named_columns,
        source.as_written,
        source.notes() + notes + _code_notes(columns),
        reader.failed,
        reader.row_numbers[present],
        options.missing,
        source.query,
        source.dialect,
        source.notations,
    )


def _with_elements(
    raw: pa.Table, named: dict[str, Role]
) -> tuple[dict[str, pa.ChunkedArray], dict[str, tuple[str, int]]]:
    """The columns, with each list of numbers as a column per element, which inherits its role."""
    cells: dict[str, pa.ChunkedArray] = {}
    elements: dict[str, tuple[str, int]] = {}
    for name, column in zip(raw.column_names, raw.columns, strict=True):
        if named.get(name, "feature") != "feature" or not (count := embeddings.list_length(column)):
            cells[name] = column
            continue
        check_table(len(raw), len(cells) + count)
        own = {f"{name}[{place}]": (name, place) for place in range(count)}
        cells |= embeddings.picked({name: column}, own)
        elements |= own
        if named.pop(name, None):
            named |= dict.fromkeys(own, "feature")
    return cells, elements


def _code_notes(columns: list[Column]) -> list[str]:
    names = defaultdict(list)
    for column in columns:
        for code in column.codes:
            names[code].append(column.name)
    return [
        f"{code:.7g} repeats, apart from all other values, in '{first}'"
        + f" and {len(others)} more columns" * bool(others)
        + ", and was taken for 'missing'. If it is a number, pass --keep-codes."
        for code, (first, *others) in names.items()
    ]


def _in_order(columns: list[Column], named: dict[str, Role]) -> list[Column]:
    """Named features take each other's places, so that they come in the order they were named."""
    by_name = {column.name: column for column in columns}
    wanted = (by_name[name] for name, role in named.items() if role == "feature")
    return [next(wanted) if named.get(c.name) == "feature" else c for c in columns]


def _inherited(like: Plan, names: Names, named: dict[str, Role]) -> dict[str, Role]:
    """Ids are found again by themselves, and an option replaces the columns that had its role."""
    kinds = {"feature", "truth", "weight", "outcome"} - set(named.values())
    lists = {name: column for name, (column, _) in like.recipe.elements.items()}
    roles = (
        each for each in like.roles if each.role in kinds or each.reason in ("--id", "--ignore")
    )
    found = ((names.find(lists.get(each.column, each.column)), each.role) for each in roles)
    return {name: role for name, role in found if name}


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


def _classify(
    name: str,
    cells: pa.ChunkedArray,
    reader: NumberReader,
    position: int,
    named: Role | None,
    may_be_feature: bool,
) -> Column:
    """The role that a column's name and content suggest."""
    words = naming.words(name)
    is_id = bool(naming.ID.fullmatch(words)) and named != "feature"
    is_code = bool(naming.CODE.fullmatch(words)) and named != "feature"
    if not is_typed_number(cells.type):
        text = as_text(cells, reader.reading.missing)
        if dates.are_dates(text):
            return Column(name, "describe", "dates", text=text, is_date=True)
        head = reader.present(text).slice(0, 2_000)
        padded = named != "feature" and _are_padded(head)
        if padded or reader.read(name, head).bad.sum() * 2 > len(head):
            return _classify_text(name, text, is_id, "codes" if padded else TEXT)
    numbers = reader.read(name, cells)
    good, bad = int(np.count_nonzero(~np.isnan(numbers.values))), int(numbers.bad.sum())
    if bad and not is_typed_number(cells.type):
        # A few slips among numbers are an error; many different ones make it a column of text.
        odd = as_text(cells).filter(numbers.bad)
        varied = len(odd.unique()) > 2 and bad > good / 3
        if may_be_feature and _are_levels(numbers.values, odd):
            return _classify_text(name, as_text(cells, reader.reading.missing), is_id, TEXT)
        if is_id or is_code or not may_be_feature or (varied and named != "feature"):
            reason = f"text ({good / (good + bad):.0%} of it numbers)"
            return _classify_text(name, as_text(cells, reader.reading.missing), is_id, reason)
    values = (
        reader.require(name, cells, numbers) if may_be_feature and not is_id else numbers.values
    )
    whole = not np.any(values[:1_000] % 1 > 0)
    if is_id and whole:
        return Column(name, "id", "named as an id", values)
    is_kind = whole and named is None and naming.KIND.fullmatch(words)
    if is_code or is_kind:
        return _classify_text(name, as_text(cells, reader.reading.missing), is_id, "codes")
    if whole and (sign := _identifies_rows(words, values, reader.row_numbers, position)):
        return Column(name, "id", sign, values)
    # A spreadsheet counts days from 1900; these are the years 1954 to 2064.
    is_serial = naming.MOMENT.fullmatch(words) and not np.any((values < 20_000) | (values > 60_000))
    if is_serial or (naming.DATE.fullmatch(words) and whole and not np.any(values < 1_900)):
        return Column(name, "describe", "a date", values)
    if naming.WEIGHT.fullmatch(words) and not np.any(values < 0):
        return Column(name, "describe", "a sampling weight, which --weight applies", values)
    return Column(name, "feature", "", values)


def _are_levels(values: Floats, words: pa.Array) -> bool:
    """A few whole numbers that repeat, beside a word or another level: 4, 6, 8, rotary, 12+."""
    levels = np.unique(values[~np.isnan(values)])
    odd, counts = pc.value_counts(words).flatten()
    is_slip = matches(odd, r"\d") & (np.asarray(counts) < FEWEST_ROWS_KEPT)
    return len(levels) <= min(10, len(values) / 10) and not (is_slip.any() or np.any(levels % 1))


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


def _identifies_rows(words: str, values: Floats, rows: Ints | None, position: int) -> str | None:
    """Being unique is not enough: incomes are. It takes a counter or a telling name as well."""
    assert rows is not None
    values, rows = values[~np.isnan(values)], rows[~np.isnan(values)]
    # It may pass over empty rows, and start again in each of several files.
    steps = np.diff(values)
    if len(values) >= 10 and np.mean((steps == 1) | (steps == np.diff(rows))) > 0.98:
        # Only in first place, and from the start, is 5, 6, 7… likelier a counter than sorted ages.
        starts = {values[0], values[0] - rows[0] + 1}
        if starts & {0, 1} or (position == 0 and values[0] >= 1_000):
            return "counts the rows"
    if naming.ID_IF_UNIQUE.fullmatch(words) and len(np.unique(values)) == len(values) > 1:
        return "a different whole number in every row"
    return None


def _in_context(
    column: Column, cells: pa.ChunkedArray, position: int, source: Source, names: list[str]
) -> Column:
    """Numbers that their place or their type shows to be no measurement."""
    is_label = naming.LABEL.fullmatch(naming.words(column.name))
    if is_label and column.reason == TEXT:
        return replace(column, reason="class labels")
    if column.role not in ("feature", "id") or column.numbers is None:
        return column
    if (
        is_label
        and len(np.unique(column.numbers[:10_000])) <= _MOST_CLASSES
        and not np.any(column.numbers % 1 > 0)
    ):
        return Column(
            column.name, "describe", "class labels", text=column.labels(), from_numbers=True
        )
    unnamed = source.named_columns and not source.as_written.get(column.name, column.name).strip()
    if position == 0 and unnamed and len(names) > 1 and not np.any(column.numbers % 1 > 0):
        return replace(column, role="id", reason=INDEX)
    if column.name in source.categorical:
        return Column(column.name, "describe", TEXT, text=as_text(cells))
    if column.name in ADDED and all(name in names for name in PREDICTED):
        return replace(column, role="set aside", reason="added by `predict`")
    return column


def _settle(column: Column, named: Role | None, features_named: bool) -> Column:
    """Apply the user's word, and set aside what holds no information."""
    if named in ("truth", "outcome") and column.gaps().all():
        raise KtrackError(f"{spell(named)}: column '{column.name}' is empty.")
    if named == "weight" and (column.numbers is None or np.any(column.numbers < 0)):
        raise KtrackError(f"{spell('weight')}: '{column.name}' must hold numbers, none negative.")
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
        return replace(column, role="set aside", reason=CONSTANT)
    if named == "feature":
        return replace(column, role="feature", reason="")
    if (column.role == "feature" or column.reason == TEXT) and features_named:
        return replace(column, role="describe", reason="not in --features")
    if column.reason == TEXT and not _is_category(column):
        return replace(column, reason="text whose values seldom repeat")
    return column


def _is_category(column: Column) -> bool:
    """Its common values cover most rows; names and free text have none."""
    shares = [
        each.mean for each in scaling.indicators(column.rows(sample_rows(len(column), 2_000)))
    ]
    return sum(shares) > 0.5 and shares[0] < 1


def _among_features(columns: list[Column], named: dict[str, Role]) -> list[Column]:
    """The roles that depend on the other columns."""
    usable = {c.name: c for c in columns if c.role == "feature" or c.reason == TEXT}
    numbers = {name: c.numbers for name, c in usable.items() if c.numbers is not None}
    vector = embeddings.among(numbers, {c.name: c.element for c in columns if c.element})
    present = {name: 1 - float(column.gaps().mean()) for name, column in usable.items()}
    # In a survey that rotates its questions, every column is half empty.
    typical = np.quantile(list(present.values()) or [1], 0.75, method="higher")

    def settled(column: Column) -> Column:
        if column.name in vector:
            return replace(column, reason=EMBEDDING)
        if column.name in named or column.name not in usable:
            return column
        if vector:
            return replace(column, role="describe", reason="beside an embedding")
        if (share := present[column.name]) < typical / 2:
            return replace(column, role="describe", reason=f"{1 - share:.0%} missing")
        return column

    return list(map(settled, columns))
