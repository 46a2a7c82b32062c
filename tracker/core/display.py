"""Numbers and names as people should see them: short, yet told apart."""

import math
import re
from collections import Counter
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]{1,16}|[A-Z]{1,16}|\d{1,16}")


def number(value: float, resolution: float = math.inf) -> str:
    """Three digits, or as many more as it takes to show a difference of `resolution`."""
    if not math.isfinite(value) or value == 0:
        return f"{value + 0.0:g}"
    size = math.floor(math.log10(abs(value)))
    finest = math.floor(math.log10(resolution)) if 0 < resolution < math.inf else size
    digits = min(max(3, size - finest + 1), 12)
    if not -5 <= size < 12:
        return f"{value:.{digits}g}"
    text = f"{value:{',' * (size > 3)}.{max(digits - 1 - size, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def resolution(middles: Iterable[float], spreads: Iterable[float]) -> float:
    """What must show if groups with these middles and spreads are to be told apart."""
    known = [each for each in middles if not math.isnan(each)]
    between = max(known, default=0) - min(known, default=0)
    return min((each for each in (between, *spreads) if each > 0), default=math.inf) / 3


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    if 0 < share < 0.0005 or 0.9995 < share < 1 - 1e-9:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}" if 0 < share < 0.095 or 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def short_names(names: Iterable[str], length: int) -> dict[str, str]:
    """Long names keep the words that fewest of the others have."""
    words = {name: list(_WORD.finditer(name)) for name in names}
    counts = Counter(word for own in words.values() for word in {each[0] for each in own})
    short: dict[str, str] = {}
    for name, own in words.items():
        kept: list[int] = []
        for at in sorted(range(len(own)), key=lambda at: counts[own[at][0]]) * (len(name) > length):
            if len(_elided(name, own, sorted([*kept, at]))) <= length:
                kept.append(at)
        short[name] = _elided(name, own, sorted(kept)) if kept else name[:length]
    taken = Counter(short.values())
    return {
        name: text if taken[text] == 1 or text == name else f"{text} ({place})"
        for place, (name, text) in enumerate(short.items(), 1)
    }


def _elided(name: str, words: list[re.Match[str]], kept: list[int]) -> str:
    text, last = "", -1
    for at in kept:
        joint = name[words[last].end() if last >= 0 else 0 : words[at].start()]
        text, last = text + (joint if at == last + 1 else "…") + words[at][0], at
    return text + "…" * (last < len(words) - 1)
