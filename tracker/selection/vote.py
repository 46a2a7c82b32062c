"""Which candidate of `--scale auto` wins. Scores are never compared across views: each view's
voters pick a grouping, and the candidate that is most like all those picks wins."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from tracker.core.arrays import Ints, Labels
from tracker.core.candidate import Candidate, ranked
from tracker.selection import elbow
from tracker.selection.agreement import rand_from_pairs

# Agreements within this of each other are a tie.
CLOSE = 0.01
# A grouping that has a smaller group has spent it on outliers, and gets no vote.
SMALLEST_SHARE = 0.005


def votes(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Five for each view: the candidate that each voter scores highest; of equals, the first."""
    picks = []
    for view in dict.fromkeys(each.view for each in candidates):
        own = [each for each in candidates if each.view == view]
        left = {each.k: 1 - each.explained for each in own if each.explained is not None}
        bends = elbow.bends({1: 1.0} | left)
        voters: list[dict[Candidate, float | None]] = [
            {each: each.calinski_harabasz for each in own},
            {each: bends.get(each.k) for each in own if each.explained is not None},
            {each: each.likelihood for each in own},
            {each: each.icl for each in own},
            {each: each.modularity for each in own},
        ]
        for scores in voters:
            known = {each: score for each, score in scores.items() if score is not None}
            picks += [max(known, key=known.__getitem__)] if known else []
    return picks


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
    """The one that agrees best with the votes, among the recipe `only` if that is given.
    Plain k-means is easier to explain, and wins a tie."""
    allowed = [each for each in ranked(candidates) if only in (None, each.recipe)]
    close = (each for each in allowed if each.agreement >= allowed[0].agreement - CLOSE)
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
