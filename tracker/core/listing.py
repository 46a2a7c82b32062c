"""Finding sweeps again: the leaderboard, and names that tell sweeps apart."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from typing import Any

from tracker.core import parsing
from tracker.core.sweep import Plan, Sweep
from tracker.errors import KtrackError, spell

_STRUCTURES = ["none", "weak", "clear"]
_RISING = ("id", "sweep", "dataset", "recipe", "scale", "k", "chosen_k")
_PREFIXES = {"scale": "", "features": "", "sheet": "", "k": "k", "ignore": "without-"}


@dataclass(frozen=True)
class Listed:
    id: int
    sweep: str
    dataset: str
    n_rows: int
    n_features: int
    scale: str
    recipe: str
    runs: int
    finished: bool
    k: int | None
    structure: str | None
    stability: float | None  # at the chosen k
    chosen_k: int | None
    decision: str | None
    tags: dict[str, str]
    note: str | None
    last_run_at: datetime


def leaderboard(
    sweeps: list[Listed],
    *,
    search: str | None = None,
    dataset: str | None = None,
    tag: object = (),
    structure: str | None = None,
    since: str | None = None,
    sort: str | None = None,
) -> list[Listed]:
    """`sort` puts the best, the largest or the latest first; names and k rise."""
    wanted = [each.partition("=") for each in parsing.codes(tag or (), "tag")]
    start = _moment(since) if since else None
    if structure:
        parsing.one_of(structure, "structure", _STRUCTURES)

    def fits(each: Listed) -> bool:
        text = f"{each.sweep} {each.note or ''} {each.decision or ''}".casefold()
        return (
            all(
                key in each.tags and (not is_pair or each.tags[key] == v)
                for key, is_pair, v in wanted
            )
            and (search or "").casefold() in text
            and dataset in (None, each.dataset)
            and structure in (None, each.structure)
            and (start is None or each.last_run_at >= start)
        )

    found = list(filter(fits, sweeps))
    if sort is None:
        return found
    parsing.one_of(sort, "sort", [each.name for each in fields(Listed) if each.name != "tags"])

    def key(each: Listed) -> Any:
        value = getattr(each, sort)
        return _STRUCTURES.index(value) if sort == "structure" else value

    known = [each for each in found if getattr(each, sort) is not None]
    unknown = [each for each in found if getattr(each, sort) is None]
    return sorted(known, key=key, reverse=sort not in _RISING) + unknown


def _moment(given: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d{1,4}) ?([hdw])", given):
            hours = int(ago[1]) * {"h": 1, "d": 24, "w": 168}[ago[2]]
            return datetime.now(UTC) - timedelta(hours=hours)
        return datetime.fromisoformat(given).astimezone(UTC)
    except ValueError:
        raise KtrackError(f"{spell('since')}: give a date (2027-01-31) or an age (7d).") from None


def default_names(plan: Plan, first: Sweep | None) -> Iterator[str]:
    """Best first. `first` is the sweep that has the table's own name."""
    yield plan.dataset
    own, theirs = plan.given or {}, (first.given or {}) if first else {}
    changed = [
        name for name in own | theirs if own.get(name) != theirs.get(name) and name != "name"
    ]
    words = [_word(name, own[name]) for name in changed if name in own]
    words = words or [
        plan.options.scale if name == "scale" else "full" if name == "quick" else f"default-{name}"
        for name in changed
    ]
    stem = "-".join([plan.dataset, *words[:3]])
    yield stem
    # The options are the same, so the rows differ.
    today = f"{stem}-{datetime.now(UTC):%Y-%m-%d}"
    yield from (today, f"{today}-{plan.n_rows}-rows", f"{today}-{plan.fingerprint[:6]}")


def _word(option: str, value: object) -> str:
    if option == "query":
        option, value = "scale", re.split(r"(?i)\bwhere\b", str(value) + " where query")[1]
    text = option if value is True else f"{_PREFIXES.get(option, option + '-')}{value}"
    return re.sub(r"[^\w.]+", "-", text).strip("-")[:30].strip("-")
