"""Every option, declared once: the command line, `tracker.run` and the stored command follow."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any

from tracker.core import parsing
from tracker.core.candidate import AUTO, CANDIDATES
from tracker.core.limits import DEFAULT_MAX_K, MAX_RUNS
from tracker.core.parsing import codes, label, names, one_of, positive, separator, tags
from tracker.core.recipe import SCALES
from tracker.core.run import INITS
from tracker.errors import KtrackError, flag

# What stands for a table that was passed in Python.
FRAME = "data"


def _option(
    default: object, doc: str, parse: Callable[[Any, str], object] | None = None, **more: bool
) -> Any:
    """More: `repeated` on the command line; `incidental` if it has no bearing on the result."""
    return field(default=default, metadata={"doc": doc, "parse": parse, **more})


def _among(*known: str) -> Callable[[str, str], str]:
    return partial(one_of, known=known)


def _inits(given: object, option: str) -> tuple[str, ...]:
    return tuple(sorted(one_of(name, option, INITS) for name in names(given) or [""]))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What a file cannot say about itself."""

    table: str | None = _option(None, "The database's table to read.")
    query: str | None = _option(None, "A SELECT on the database, or on the file under any name.")
    sheet: str | None = _option(None, "The workbook's sheet to read.")
    sep: str | None = _option(
        None, "The character between cells; also tab, or space for any run of them.", separator
    )
    missing: tuple[str, ...] = _option(
        (), "A value that means 'missing', such as -200. May be repeated.", codes, repeated=True
    )
    decimal: str | None = _option(
        None, "The decimal mark, . or , where the file leaves it open.", _among(".", ",")
    )
    header: bool | None = _option(None, "Whether a row names the columns.")
    skip_bad_rows: bool = _option(False, "Leave out lines with the wrong number of cells.")

    def __post_init__(self) -> None:
        """Values come as users write them, and are checked before any work is done."""
        for option in fields(self):
            value, parse = getattr(self, option.name), option.metadata["parse"]
            parsed = (
                option.default if value is None else parse(value, option.name) if parse else value
            )
            object.__setattr__(self, option.name, parsed)


@dataclass(frozen=True, kw_only=True)
class Options(Reading):
    k: list[int] | None = _option(
        None, "Such as 1-12 or 2,4,8. By default 1-12, wider if need be.", parsing.ks
    )
    init: tuple[str, ...] = _option(INITS, "The inits to compare.", _inits)
    seeds: int = _option(10, "Starts per k and init, with seeds from 0.", positive)
    scale: str | None = _option(
        None,
        "auto (the default; with --quick, standard), standard, robust, log, cosine, none, or "
        "a recipe that auto "
        "named. Several give one sweep each.",
        _among(AUTO, *SCALES, *CANDIDATES),
    )
    features: tuple[str, ...] = _option((), "Cluster on these columns only.", names)
    ignore: tuple[str, ...] = _option((), "Columns to leave out altogether.", names)
    id: tuple[str, ...] = _option((), "Columns that identify rows.", names)
    truth: str | None = _option(None, "A column of known labels to score against.")
    weight: str | None = _option(None, "A column that says how much each row counts.")
    outcome: str | None = _option(None, "A number or yes/no column to rank the segments by.")
    keep_codes: bool = _option(False, "Take a repeated, far-off -200 or 999 for a number.")
    name: str | None = _option(None, "The sweep's name; by default the table's.", label)
    align: str | None = _option(None, "Take this sweep's recipe, columns, k, numbers and names.")
    tag: tuple[str, ...] = _option(
        (), "KEY=VALUE to find the sweep by. May be repeated.", tags, repeated=True, incidental=True
    )
    note: str | None = _option(None, "A note to keep with the sweep.", incidental=True)
    quick: bool = _option(False, "No search over recipes, refinement, resampling or report.")
    algorithm: str = _option(
        AUTO,
        "auto samples and streams a big table, and is lloyd on any other. lloyd and minibatch hold "
        "all rows in memory.",
        _among(AUTO, "lloyd", "minibatch"),
    )
    max_iter: int = _option(300, "The most iterations that a fit may make.", positive)
    workers: int | None = _option(
        None, "Threads; by default one per core.", positive, incidental=True
    )
    scheduler: str | None = _option(None, "Work on this Dask cluster.", incidental=True)
    mlflow: bool = _option(True, "Whether to mirror the sweep in MLflow.", incidental=True)
    progress: bool = _option(True, "Whether to show progress.", incidental=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_size(len(self.k or range(DEFAULT_MAX_K)))

    @property
    def method(self) -> str:
        """The scale to use where none is inherited."""
        scale = self.scale or AUTO
        return "standard" if self.quick and scale == AUTO else scale

    def check_size(self, k_count: int) -> None:
        if (runs := k_count * len(self.init) * self.seeds) > MAX_RUNS:
            raise KtrackError(f"That is {runs:,} runs; the limit for one sweep is {MAX_RUNS:,}.")

    def given(self) -> dict[str, Any]:
        """The options that bear on the result and are not at their defaults, as users write
        them."""
        values = ((option, getattr(self, option.name)) for option in fields(self))
        return {
            option.name: list(value) if option.metadata.get("repeated") else as_typed(value)
            for option, value in values
            if value != option.default and not option.metadata.get("incidental")
        }

    def command(self, data: str) -> str:
        """What repeats the sweep: `ktrack run`, or Python for a frame."""
        given = self.given().items()
        if data == FRAME:
            return f"tracker.run({', '.join([data, *(f'{name}={v!r}' for name, v in given)])})"
        words = (
            flag(name, one) for name, v in given for one in (v if isinstance(v, list) else [v])
        )
        return " ".join(["ktrack run", shlex.quote(data), *words])


def as_typed(value: object) -> object:
    """A parsed value as it is written on the command line."""
    if isinstance(value, list):
        return parsing.format_ks(value)
    return ",".join(value) or None if isinstance(value, tuple) else value
