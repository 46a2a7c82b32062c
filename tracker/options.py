"""Checking what the user asked for, before any work is done."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

from tracker.errors import KtrackError, suggestion
from tracker.limits import DEFAULT_MAX_K, MAX_K, MAX_RUNS
from tracker.specs import ALGORITHMS, INITS, SCALES, FitSettings, Overrides, Reading, format_ks

# One name, several joined by commas, or a list.
Names: TypeAlias = str | Iterable[str] | None
Ks: TypeAlias = str | int | Iterable[int] | None
SegmentNames: TypeAlias = Mapping[int, str] | Names
Codes: TypeAlias = str | float | Iterable[str | float] | None


@dataclass(frozen=True)
class Options:
    ks: tuple[int, ...] | None  # None leaves the range to ktrack
    inits: tuple[str, ...]
    seeds: int
    scale: str
    fit: FitSettings
    quick: bool
    reading: Reading
    overrides: Overrides
    align: str | None
    name: str | None

    def __post_init__(self) -> None:
        for option, values, known in (
            ("--init", self.inits or ("",), INITS),
            ("--scale", [self.scale], SCALES),
            ("--algorithm", [self.fit.algorithm], ALGORITHMS),
        ):
            for value in values:
                require_one_of(option, value, known)
        _check_name(self.name)
        require_positive("--seeds", self.seeds)
        require_positive("--max-iter", self.fit.max_iter)
        if self.reading.decimal not in (None, ".", ","):
            raise KtrackError("--decimal must be a point or a comma.")
        self.check_size(len(self.ks or range(DEFAULT_MAX_K)))

    def check_size(self, k_count: int) -> None:
        if (runs := k_count * len(self.inits) * self.seeds) > MAX_RUNS:
            raise KtrackError(f"That is {runs:,} runs; the limit for one sweep is {MAX_RUNS:,}.")

    def command(self, data: str) -> str:
        """The `ktrack run` that has these options."""
        reading, overrides = self.reading, self.overrides
        words = ["ktrack", "run", data]
        for option, value, default in (
            ("--k", self.ks and format_ks(self.ks), None),
            ("--init", ",".join(self.inits), ",".join(INITS)),
            ("--seeds", self.seeds, 10),
            ("--scale", self.scale, SCALES[0]),
            ("--algorithm", self.fit.algorithm, FitSettings.algorithm),
            ("--max-iter", self.fit.max_iter, FitSettings.max_iter),
            ("--features", ",".join(overrides.features), ""),
            ("--ignore", ",".join(overrides.ignore), ""),
            ("--id", ",".join(overrides.ids), ""),
            ("--truth", overrides.truth, None),
            ("--sheet", reading.sheet, None),
            ("--decimal", reading.decimal, None),
            ("--name", self.name, None),
            ("--align", self.align, None),
            *(("--missing", code, None) for code in reading.missing),
        ):
            words += [option, str(value)] if value != default else []
        words += {None: [], True: ["--header"], False: ["--no-header"]}[reading.header]
        words += ["--skip-bad-rows"] * reading.skip_bad_rows + ["--quick"] * self.quick
        return shlex.join(words)


def require_one_of(option: str, value: str, known: Sequence[str]) -> None:
    if value not in known:
        raise KtrackError(f"{option}: '{value}' is not known. {suggestion(str(value), known)}")


def require_positive(option: str, value: object) -> None:
    if not isinstance(value, Integral) or not 0 < int(value) < 2**31:
        raise KtrackError(f"{option} must be a whole number from 1 to 2 billion, not {value}.")


def names(given: Names) -> tuple[str, ...]:
    if given is None:
        return ()
    parts = (
        map(str, given)
        if isinstance(given, Iterable) and not isinstance(given, str)
        else str(given).split(",")
    )
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def codes(given: Codes) -> tuple[str, ...]:
    """Values that mean "missing". Never split, because a comma may be a decimal one."""
    values = [given] if isinstance(given, str | int | float) else given or ()
    return tuple(sorted({str(value).strip() for value in values}))


def parse_ks(given: Ks, option: str = "--k") -> tuple[int, ...] | None:
    """`1-12`, `2,4,8`, `5`, or numbers."""
    if given is None:
        return None
    if isinstance(given, range) and len(given) > MAX_K:
        given = f"{given[0]}-{given[-1]}"
    text = ",".join(map(str, given)) if not isinstance(given, str | Integral | int) else str(given)
    ks: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,18})\s*(?:(?:-|–|\.\.)\s*(\d{1,18})\s*)?", part)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= low <= high:
            raise KtrackError(
                f"{option}: cannot use '{text[:60]}'. Give a rising range from 1 up, such as 1-12, "
                "or a list, such as 2,4,8."
            )
        if high > MAX_K:
            raise KtrackError(f"{option}: {high:,} is past the limit of {MAX_K:,} clusters.")
        ks.update(range(low, high + 1))
    return tuple(sorted(ks))


def parse_size(given: str | float | None, n_rows: int) -> float:
    """Rows, from `5%`, `0.05` or `200`."""
    text = str(given or 0).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise KtrackError(f"--min-size: cannot use '{text}'. Give a share (5%) or rows (200).")
    if text.endswith("%"):
        return number * n_rows / 100
    return number * n_rows if number < 1 else number


def segment_names(given: SegmentNames, current: dict[int, str | None]) -> dict[str, str]:
    """Segment number → name. Segments that are not named anew keep their `current` names."""
    if given is not None and not isinstance(given, Mapping):
        listed = given.split(",") if isinstance(given, str) else list(given)
        if len(listed) != len(current):
            raise KtrackError(f"--names: there are {len(current)} segments, not {len(listed)}.")
        given = dict(zip(current, listed, strict=True))
    named = {str(number): name for number, name in current.items() if name}
    named |= {str(number): str(name).strip() for number, name in (given or {}).items()}
    if unknown := named.keys() - set(map(str, current)):
        raise KtrackError(f"--names: there is no segment {min(unknown)}.")
    if len(set(named.values()) - {""}) < len(named):
        raise KtrackError("--names must differ from each other, and none may be empty.")
    return named


def _check_name(name: str | None) -> None:
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= 200):
        raise KtrackError("--name must be 1 to 200 printable characters.")


def split_scales(scales: str, name: str | None) -> dict[str, str | None]:
    """Scale → the name of its sweep. All are checked before the first one runs."""
    each = names(scales) or ("",)
    for scale in each:
        require_one_of("--scale", scale, SCALES)
    return {scale: f"{name}-{scale}" if name and len(each) > 1 else name for scale in each}
