"""Which candidate of `--scale auto` wins. Scores are never compared across views: each view's
voters pick a grouping, and the candidate that is most like all those picks wins."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np

from tracker.core.arrays import Ints, Labels
from tracker.core.candidate import Candidate, ranked
from tracker.selection.agreement import rand_from_pairs

# Plain k-means is easier to explain, and wins unless it is beaten by more than this.
_WORTH_A_RECIPE = 0.01
# The mixture votes twice: it alone fits the groups' shapes, and the other two err the same way,
# towards too few groups.
_VOTERS: list[Callable[[Candidate], float | None]] = [
    lambda each: each.calinski_harabasz,
    lambda each: each.modularity,
    lambda each: each.icl,
    lambda each: each.icl,
]


def votes(candidates: Sequence[Candidate]) -> list[Candidate]:
    """For each view and voter, the candidate that scores highest; of equals, the first."""
    scored: dict[tuple[str, int], dict[Candidate, float]] = defaultdict(dict)
    for candidate, (voter, read) in itertools.product(candidates, enumerate(_VOTERS)):
        if (score := read(candidate)) is not None:
            scored[candidate.view, voter][candidate] = score
    return [max(own, key=own.__getitem__) for own in scored.values()]


class Ballot:
    """The groupings that were voted for, with their groups numbered through."""

    def __init__(self, groupings: Sequence[Labels]) -> None:
        *firsts, self.width = np.cumsum([0, *(int(each.max()) + 1 for each in groupings)]).tolist()
        self.firsts, self.groups = firsts, np.array(groupings) + np.array(firsts)[:, None]

    def agreement(self, labels: Labels) -> float:
        """The mean adjusted Rand index to them."""
        sizes, cells = np.bincount(labels), labels.astype(np.int64) * self.width + self.groups
        table = np.bincount(cells.ravel(), minlength=len(sizes) * self.width).reshape(
            len(sizes), -1
        )
        both = np.add.reduceat(_pairs(table).sum(axis=0), self.firsts).tolist()
        theirs = np.add.reduceat(_pairs(table.sum(axis=0)), self.firsts).tolist()
        own = int(_pairs(sizes).sum())
        return fmean(
            rand_from_pairs(b, own, t, len(labels)) for b, t in zip(both, theirs, strict=True)
        )


def _pairs(counts: Ints) -> Ints:
    return counts * (counts - 1) // 2


def winner(candidates: Sequence[Candidate], plain: str, only: str | None) -> Candidate | None:
    """The one that agrees best with the votes, among the recipe `only` if that is given."""
    allowed = [each for each in ranked(candidates) if only in (None, each.recipe)]
    close = (each for each in allowed if each.agreement >= allowed[0].agreement - _WORTH_A_RECIPE)
    return min(close, key=lambda each: each.recipe != plain, default=None)


def explain(candidates: Sequence[Candidate], scale: str, lumpy: bool) -> str | None:
    """`scale` is what was asked for."""
    if not (won := next((each for each in candidates if each.chosen), None)):
        return None
    what = f"{won.recipe} ({won.description})"
    if scale == won.recipe:
        return f"{what}, as asked for."
    why = (
        f"of {len(candidates):,} groupings tried, its {won.k} groups agree best "
        f"({won.agreement:.2f}) with the {sum(each.votes for each in candidates)} votes"
        if lumpy
        else "the columns together show nothing that another recipe should be fitted to"
    )
    return f"{what}: {why}. --scale {won.recipe} pins it."
