"""Comparing sweeps by what is comparable: the rows they group together, and relative inertia."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tracker.core.arrays import Labels
from tracker.core.parsing import format_ks
from tracker.core.sweep import Agreement, Analysis, Comparison, Overlap, Sweep
from tracker.selection import inits, vote
from tracker.selection.agreement import adjusted_rand

# Fewer rows in common than this could be coincidence, and give no usable agreement anyway.
_FEWEST_SHARED = 20
# The criteria that stand nearest to the voters of `--scale auto`.
_VOTERS = "calinski_harabasz", "elbow", "icl", "peaks"
_SAME = 0.95


def compare(analyses: list[Analysis]) -> Comparison:
    # Every k of every sweep counts once. Sweeps that tried other inits cannot be paired.
    most = max((each.sweep.options.init for each in analyses), key=len)
    alike = [each.history.runs for each in analyses if each.sweep.options.init == most]
    agreement = [_agreement(*pair) for pair in itertools.combinations(analyses, 2)]
    support, votes = _support(analyses)
    winner, reason = _winner(analyses, support, votes, agreement)
    leading = winner or analyses[0]
    return Comparison(
        analyses,
        _differences([each.sweep for each in analyses]),
        agreement,
        inits.compare(runs for own in alike for runs in inits.contests(own).values()),
        winner,
        reason,
        support,
        [row for each in analyses if each is not leading for row in _overlaps(leading, each)],
    )


class _Shared:
    """The sampled rows that all these sweeps have, by whichever kind of key finds the most."""

    def __init__(self, analyses: Sequence[Analysis]) -> None:
        places = [{key: i for i, key in enumerate(a.history.sample().keys)} for a in analyses]
        by_kind = defaultdict(list)
        for key in places[0]:
            if all(key in own for own in places):
                by_kind[key.rpartition(":")[0]].append(key)
        keys = max(by_kind.values(), key=len, default=[])
        self.analyses, self.rows = analyses, [[own[key] for key in keys] for own in places]
        self.count = len(keys)
        self.is_enough = len(keys) >= min(_FEWEST_SHARED, *(a.sweep.n_rows for a in analyses))

    def labels(self, sweep: int, k: int) -> Labels:
        return np.array(self.analyses[sweep].history.sample().labels[k], np.uint16)[
            self.rows[sweep]
        ]

    def pairs(self) -> Counter[tuple[int, int]]:
        first, second = (self.labels(i, a.chosen_k).tolist() for i, a in enumerate(self.analyses))
        return Counter(zip(first, second, strict=True))


def _agreement(a: Analysis, b: Analysis) -> Agreement:
    shared = _Shared([a, b])
    index = adjusted_rand(shared.pairs()) if shared.is_enough else None
    return Agreement(a.sweep.name, b.sweep.name, shared.count, index)


def _overlaps(leading: Analysis, other: Analysis) -> list[Overlap]:
    if not (shared := _Shared([leading, other])).is_enough:
        return []
    first, second = (
        {each.cluster: each.segment for each in a.history.segments(a.chosen_k)}
        for a in (leading, other)
    )
    counts: Counter[tuple[int | None, int | None]] = Counter()
    for (own, theirs), rows in sorted(shared.pairs().items()):
        counts[first.get(own), second.get(theirs)] += rows
    return [Overlap(other.sweep.name, *pair, rows) for pair, rows in counts.items()]


def _support(analyses: list[Analysis]) -> tuple[list[float] | None, str]:
    """Each sweep's agreement with one set of votes, and whose votes those are.

    Full sweeps of the same rows and columns have each been held to the votes of `--scale auto`.
    Others vote among themselves: in each, a few criteria pick a grouping.
    """
    if not (shared := _Shared(analyses)).is_enough:
        return None, ""
    stored = [each.history.curve[each.chosen_k].agreement for each in analyses]
    tables = {(each.sweep.n_rows, frozenset(each.sweep.recipe.columns)) for each in analyses}
    if len(tables) == 1 and None not in stored:
        return [each or 0 for each in stored], "the groupings that --scale auto votes for"
    picks = [
        (i, each.history.curve[k])
        for i, each in enumerate(analyses)
        for k in (each.verdict.k, *(each.verdict.criteria[name].k for name in _VOTERS))
        if k and k > 1
    ]
    sound = [
        (i, point)
        for i, point in picks
        if point.smallest_cluster >= vote.SMALLEST_SHARE * analyses[i].sweep.n_rows
    ]
    if not (votes := [shared.labels(i, point.k) for i, point in sound or picks]):
        return None, ""
    ballot = vote.Ballot(votes)
    support = [ballot.agreement(shared.labels(i, a.chosen_k)) for i, a in enumerate(analyses)]
    return support, "the groupings that these sweeps' criteria vote for"


def _winner(
    analyses: list[Analysis], support: list[float] | None, votes: str, agreement: list[Agreement]
) -> tuple[Analysis | None, str]:
    if support is None:
        return None, "They share too few rows, or tried too few k, to be put to a vote."
    found = [i for i, each in enumerate(analyses) if each.verdict.structure != "none"]
    among = found or list(range(len(analyses)))
    close = [i for i in among if support[i] >= max(support[j] for j in among) - vote.CLOSE]

    def stability(i: int) -> float:
        return round(analyses[i].history.curve[analyses[i].chosen_k].stability or 0, 2)

    best = max(close, key=stability)
    if all((each.adjusted_rand or 0) >= _SAME for each in agreement):
        return analyses[best], "They group the rows almost alike, so the choice hardly matters."
    rivals = [support[i] for i in among if i != best]
    reasons = [
        "None finds natural clusters, so this is only the likeliest cut." * (not found),
        f"Of the {len(analyses)} sweeps, {len(found)} found clusters."
        * (0 < len(found) < len(analyses)),
        f"Its segments agree by {support[best]:.2f} with {votes}"
        + (f"; the next best by {max(rivals):.2f}." if rivals else "."),
        "That is a tie, and its segments are no less stable." * (len(close) > 1),
    ]
    return analyses[best], " ".join(filter(None, reasons))


def _differences(sweeps: list[Sweep]) -> dict[str, list[str]]:
    common = set.intersection(*(set(sweep.recipe.columns) for sweep in sweeps))
    settings = [
        {
            "table": s.dataset,
            "rows": f"{s.n_rows:,}",
            "features not in all": ", ".join(c for c in s.recipe.columns if c not in common) or "–",
            "values filled": f"{sum(role.filled for role in s.roles):,}",
            "hash of the prepared rows": s.dataset_id[:8],
            "k": format_ks(s.options.k),
            "inits": ", ".join(s.options.init),
            **s.options.plain,
            "scale": s.recipe.method,
        }
        for s in sweeps
    ]
    values = {name: [each[name] for each in settings] for name in settings[0]}
    return {name: found for name, found in values.items() if len(set(found)) > 1}
