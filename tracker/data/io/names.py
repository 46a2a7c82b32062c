"""Column names: making them unique, and finding the one that is meant."""

import re
from collections.abc import Iterable


def unique_names(names: Iterable[object]) -> list[str]:
    """Trimmed names; a blank one becomes x<position>, and a repeated one is numbered."""
    unique: dict[str, None] = {}
    for position, raw in enumerate(names, 1):
        name = stem = " ".join(str(raw).split()) or f"x{position}"
        copy = 1
        while name in unique:
            name = f"{stem}_{(copy := copy + 1)}"
        unique[name] = None
    return list(unique)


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
