"""The forms in which users may give a value. Each parser takes it and the option's name."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import cast

from tracker.core.limits import MAX_K
from tracker.errors import KtrackError, spell, suggestion

# One name, several joined by commas, or a list.
type Names = str | Iterable[str] | None
type Ks = str | int | Iterable[int] | None
type SegmentNames = Mapping[int, str] | Names


def one_of(value: str, option: str, known: Sequence[str]) -> str:
    if value not in known:
        hint = suggestion(str(value), known)
        raise KtrackError(f"{spell(option)}: '{value}' is not known. {hint}")
    return value


def positive(value: object, option: str) -> int:
    if not isinstance(value, Integral) or not 0 < int(value) < 2**31:
        raise KtrackError(f"{spell(option)} must be a whole number from 1 to 2 billion: {value}.")
    return int(value)


def names(given: object, option: str = "") -> tuple[str, ...]:
    listed = isinstance(given, Iterable) and not isinstance(given, str)
    parts = map(str, cast(Iterable[object], given)) if listed else str(given).split(",")
    return () if given is None else tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def codes(given: object, option: str) -> tuple[str, ...]:
    """Values that mean "missing". Never split, because a comma may be a decimal one."""
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(sorted({str(value).strip() for value in values}))


def tags(given: object, option: str) -> tuple[str, ...]:
    """From `KEY=VALUE`, several of those, or a mapping."""
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    listed = [given] if isinstance(given, str) else list(map(str, cast(Iterable[object], given)))
    for each in listed:  # MLflow takes no other keys
        if not re.fullmatch(r"(?s)\w[\w .-]{0,99}=.{0,1000}", each):
            raise KtrackError(
                f"{spell(option)}: write KEY=VALUE, with a key of letters, digits, spaces and . _ -"
            )
    return tuple(listed)


def rate(given: str | float, option: str) -> float:
    """A share, from `1%` or `0.01`."""
    text = str(given).strip()
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 < share <= 0.5:
            return share
    raise KtrackError(f"{spell(option)}: cannot use '{text}'. Give a share up to 50%, such as 1%.")


def separator(given: str, option: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(given, str(given))
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise KtrackError(f"{spell(option)} must be one character, such as ; or else tab or space.")
    return character


def label(given: str, option: str) -> str:
    if not (isinstance(given, str) and given.strip() and given.isprintable() and len(given) <= 200):
        raise KtrackError(f"{spell(option)} must be 1 to 200 printable characters.")
    return given


def ks(given: Ks, option: str) -> list[int] | None:
    """`1-12`, `2,4,8`, `5`, or numbers. A tuple of two, like `2-5`, is a range."""
    if given is None:
        return None
    pair = isinstance(given, tuple) and len(given) == 2
    if isinstance(given, tuple | range) and (pair or len(given) > MAX_K):
        given = f"{given[0]}-{given[-1]}"
    text = ",".join(names(given))
    found: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,18})\s*(?:(?:-|–|\.\.)\s*(\d{1,18}))?", part)
        low, high = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
        if not 1 <= low <= high:
            raise KtrackError(
                f"{spell(option)}: cannot use '{text[:60]}'. Give a rising range from 1 up, such "
                "as 1-12, or a list, such as 2,4,8."
            )
        if high > MAX_K:
            raise KtrackError(f"{spell(option)}: {high:,} is past the limit of {MAX_K:,} clusters.")
        found.update(range(low, high + 1))
    return sorted(found)


def format_ks(values: Sequence[int]) -> str:
    unbroken = len(values) > 1 and values[-1] - values[0] + 1 == len(values)
    return f"{values[0]}-{values[-1]}" if unbroken else ",".join(map(str, values))


def size(given: str | float | None, option: str, n_rows: int) -> float:
    """Rows, from `5%`, `0.05` or `200`."""
    text = str(given or 0).strip()
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise KtrackError(f"{spell(option)}: cannot use '{text}'. Give a share (5%) or rows (200).")
    if text.endswith("%"):
        return number * n_rows / 100
    return number * n_rows if number < 1 else number


def segment_names(given: SegmentNames, numbers: list[int], kept: dict[str, str]) -> dict[str, str]:
    """Segment number → name. Segments that are not named anew have their `kept` names."""
    option = spell("names")
    if given is not None and not isinstance(given, Mapping):
        listed = given.split(",") if isinstance(given, str) else list(given)
        if len(listed) != len(numbers):
            raise KtrackError(f"{option}: there are {len(numbers)} segments, not {len(listed)}.")
        given = dict(zip(numbers, listed, strict=True))
    named = kept | {str(number): str(name).strip() for number, name in (given or {}).items()}
    if unknown := named.keys() - set(map(str, numbers)):
        raise KtrackError(f"{option}: there is no segment {min(unknown)}.")
    if len(set(named.values()) - {""}) < len(named):
        raise KtrackError(f"{option} must differ from each other, and none may be empty.")
    return named
