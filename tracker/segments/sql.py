"""A segmenter as one SELECT: the recipe's steps, each a layer of columns on the one before."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import sqlglot
from sqlglot import exp

from tracker.core import parsing
from tracker.core.recipe import DURATION, Feature, Recipe
from tracker.data.io.cells import numeric_codes
from tracker.data.io.query import Query
from tracker.data.transformer import Lookup
from tracker.errors import KtrackError, spell
from tracker.segments.segmenter import Segmenter

type Layer = dict[str, exp.Expr]

DIALECTS = ("postgres", "sqlite", "duckdb", "bigquery", "snowflake")
# These have no `* EXCEPT`, so the layers go into a subquery for each row.
_ROW_BY_ROW = ("postgres", "sqlite")


def select(segmenter: Segmenter, dialect: str, table: str) -> str:
    dialect = parsing.one_of(dialect.lower().replace("postgresql", "postgres"), "dialect", DIALECTS)
    recipe = segmenter.recipe
    derived: Layer = {}
    if recipe.query:
        query = Query(recipe.query, recipe.dialect or "duckdb")
        derived = query.derived() or {}
    layers = [*_encoded(segmenter, dialect, derived), *_filled(recipe), *_placed(recipe)]
    layers += _nearest(segmenter)
    final = layers.pop()["segment"]

    source = _table(table, dialect).as_("src", table=True)
    if dialect in _ROW_BY_ROW:
        inner = exp.select(*_named(layers[0]), copy=False)
        for at, layer in enumerate([*layers[1:], {"segment": final}], 1):
            later = [*layers[at + 1 :], {"": final}] * (at < len(layers))
            needed = {
                c.name for each in later for e in each.values() for c in e.find_all(exp.Column)
            }
            carried = [exp.column(name) for name in inner.named_selects if name in needed]
            # The limit keeps the planner from copying each expression into all that use it.
            below = inner.limit(1, copy=False).subquery(f"step_{at}", copy=False)
            inner = exp.select(*carried, *_named(layer), copy=False).from_(below, copy=False)
        statement = exp.select("src.*", inner.subquery("segment", copy=False), copy=False).from_(
            source
        )
    else:
        rows: exp.Expr = source
        for at, layer in enumerate(layers, 1):
            rows = (
                exp.select("*", *_named(layer), copy=False)
                .from_(rows, copy=False)
                .subquery(f"step_{at}", copy=False)
            )
        star = exp.Star(except_=[exp.column(name) for layer in layers for name in layer])
        statement = exp.select(star, final.as_("segment"), copy=False).from_(rows, copy=False)
    return statement.sql(dialect, pretty=True, copy=False, max_text_width=100) + "\n"


def _table(table: str, dialect: str) -> exp.Table:
    """A name as SQL would have it, or else as it stands."""
    try:
        parts = exp.to_table(table, dialect=dialect).parts
        is_whole = ".".join(part.sql(dialect) for part in parts) == table
    except sqlglot.errors.SqlglotError:
        is_whole = False
    if not is_whole or len(parts) > 3:
        parts = [exp.to_identifier(part, quoted=True) for part in table.split(".", 2)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))


def _encoded(segmenter: Segmenter, dialect: str, derived: Layer) -> list[Layer]:
    """Numbers, or the position of a category; then each feature scaled, with NULL for a gap."""
    recipe, lookups = segmenter.recipe, segmenter.transformer.lookups
    cells: Layer = {}
    for j, name in enumerate(recipe.columns):
        cell = _cell(recipe, name, dialect, derived)
        cells[f"kt_c{j}"] = (
            _category(cell, lookups[name])
            if name in lookups
            else _number(cell, recipe, name, dialect)
        )
    position = {name: j for j, name in enumerate(recipe.columns)}
    scaled = {
        f"kt_z{i}": _scaled(exp.column(f"kt_c{position[feature.column]}"), feature, recipe)
        for i, feature in enumerate(recipe.features)
    }
    gaps = _sum(exp.case().when(exp.column(name).is_(exp.null()), "1").else_("0") for name in cells)
    return [cells, scaled | {"kt_gaps": gaps}]


def _cell(recipe: Recipe, name: str, dialect: str, derived: Layer) -> exp.Expr:
    def own(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column) and not (node.name in derived and node.name not in seen):
            return exp.column(exp.to_identifier(node.name, quoted=True), "src")
        return _cell(recipe, node.name, dialect, derived) if isinstance(node, exp.Column) else node

    column, place = recipe.elements.get(name, (name, None))
    seen = [*derived][[*derived].index(column) :] if column in derived else [*derived]
    written = exp.column(recipe.as_written.get(column, column), quoted=True)
    cell = exp.paren(derived[column].transform(own)) if column in derived else own(written)
    if place is None:
        return cell
    if dialect == "sqlite":
        return exp.func("json_extract", cell, exp.Literal.string(f"$[{place}]"), dialect=dialect)
    return exp.Bracket(this=cell, expressions=[exp.Literal.number(place)], offset=0, safe=True)


def _number(cell: exp.Expr, recipe: Recipe, name: str, dialect: str) -> exp.Expr:
    if name in recipe.notations and recipe.notations[name].unit == DURATION:
        if dialect not in ("postgres", "duckdb"):
            raise KtrackError(
                f"{spell('dialect')}: '{name}' holds durations, which {dialect} lacks."
            )
        cell = exp.Extract(this=exp.var("EPOCH"), expression=cell)
    value = exp.cast(cell, "double")
    known: exp.Condition = exp.func("abs", value) <= _float(np.finfo(float).max)
    if dialect == "sqlite":  # which would make 0 of a word
        known = known.and_(exp.Glob(this=cell.copy(), expression=exp.Literal.string("*[0-9]*")))
    if codes := numeric_codes([*recipe.missing, *recipe.codes.get(name, ())]):
        known = known.and_(value.isin(*map(_float, codes)).not_())
    return exp.case().when(known, value)


def _category(cell: exp.Expr, lookup: Lookup) -> exp.Expr:
    text, case = exp.func("trim", exp.cast(cell, "text")), exp.case()
    meant = list(zip(lookup.spellings, lookup.indicators, strict=False))
    for j in range(lookup.indicators.shape[1]):
        case.when(text.isin(*(s for s, row in meant if row[j] == 1)), str(j), copy=False)
    gaps = (spelling for spelling, row in meant if np.isnan(row[0]))
    return case.when(text.isin(*gaps).not_(), "-1", copy=False)


def _scaled(value: exp.Expr, feature: Feature, recipe: Recipe) -> exp.Expr:
    if feature.category is not None:
        at = recipe.columns[feature.column].index(feature.category)
        return exp.case().when(value.eq(at), _float(1)).when(value.neq(at), _float(0))
    if feature.fences:
        low, high = map(_float, feature.fences)
        value = exp.case().when(value < low, low).when(value > high, high).else_(value)
    if feature.log_unit:
        value = exp.Anonymous(this="ASINH", expressions=[_over(value, feature.log_unit)])
    return _over(value - _float(feature.center), feature.scale)


def _filled(recipe: Recipe) -> list[Layer]:
    values = [exp.column(f"kt_z{i}") for i in range(len(recipe.features))]

    def apart(donor: list[float]) -> exp.Expr:
        squares = (
            exp.func("coalesce", _square(z - _float(v)), "0")
            for z, v in zip(values, donor, strict=True)
        )
        return exp.case().when("kt_gaps > 0", _sum(squares), copy=False)

    def filled(i: int) -> exp.Expr:
        given = _by("kt_donor", {m: _float(donor[i]) for m, donor in enumerate(recipe.donors)})
        return exp.func("coalesce", values[i], given, copy=False)

    distances = {f"kt_d{m}": apart(donor) for m, donor in enumerate(recipe.donors)}
    donor = {"kt_donor": _least(list(distances), range(len(distances)))}
    return [distances, donor, {f"kt_f{i}": filled(i) for i in range(len(values))}]


def _placed(recipe: Recipe) -> list[Layer]:
    """Ends with the point's coordinates."""
    values: list[exp.Expr] = [exp.column(f"kt_f{i}") for i in range(len(recipe.features))]
    length = exp.func("sqrt", _sum(map(_square, values)))
    if recipe.projection:
        axes = np.array(recipe.projection).T.tolist()
        values = [_sum(v * _float(w) for v, w in zip(values, axis, strict=True)) for axis in axes]
    if not recipe.unit_length:
        return [{f"kt_p{a}": value for a, value in enumerate(values)}]
    divisor = exp.func("coalesce", exp.func("nullif", "kt_length", "0"), "1")
    points = {f"kt_p{a}": _over(value, divisor) for a, value in enumerate(values)}
    return [{"kt_length": length}, points]


def _nearest(segmenter: Segmenter) -> list[Layer]:
    distances = {
        f"kt_s{c}": _sum(
            _square(exp.column(f"kt_p{a}") - _float(v)) for a, v in enumerate(centroid)
        )
        for c, centroid in enumerate(segmenter.centroids.tolist())
    }
    segment = _least(list(distances), segmenter.numbers.tolist())
    usable = exp.column("kt_gaps") <= segmenter.recipe.most_gaps
    return [distances, {"segment": exp.case().when(usable, segment)}]


def _least(names: list[str], values: Iterable[int]) -> exp.Expr:
    """The value that goes with the least of these columns; of equals, the first."""
    least = _paired(list(map(exp.column, names)), lambda a, b: exp.Least(this=a, expressions=[b]))
    cases = [
        exp.If(this=exp.column(n), true=exp.Literal.number(v))
        for n, v in zip(names, values, strict=True)
    ]
    return exp.Case(this=least, ifs=cases)


def _by(name: str, values: dict[int, exp.Expr]) -> exp.Expr:
    cases = [exp.If(this=exp.Literal.number(key), true=value) for key, value in values.items()]
    return exp.Case(this=exp.column(name), ifs=cases)


def _sum(terms: Iterable[exp.Expr]) -> exp.Expr:
    return _paired(list(terms), lambda a, b: exp.Add(this=a, expression=b))


def _paired(terms: Sequence[exp.Expr], join: Callable[[exp.Expr, exp.Expr], exp.Expr]) -> exp.Expr:
    """As a balanced tree, since engines limit depth and the number of arguments."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    left, right = _paired(terms[:half], join), _paired(terms[half:], join)
    return join(left, exp.paren(right, copy=False) if half > 8 else right)


def _square(value: exp.Expr) -> exp.Expr:
    return exp.Pow(this=value.copy(), expression=exp.Literal.number(2))


def _over(value: exp.Expr, divisor: float | exp.Expr) -> exp.Expr:
    divisor = divisor if isinstance(divisor, exp.Expr) else _float(divisor)
    return exp.Div(this=exp.paren(value), expression=divisor.copy(), typed=True)


def _float(value: float) -> exp.Expr:
    """With an exponent, or DuckDB would take it for a decimal."""
    text = repr(float(value))
    return exp.Literal.number(text if "e" in text else f"{text}e0")


def _named(layer: Layer) -> list[exp.Expr]:
    return [exp.Alias(this=value, alias=exp.to_identifier(name)) for name, value in layer.items()]
