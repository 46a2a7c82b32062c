"""Comparing sweeps by what is comparable: the rows they group together, and relative inertia."""

import itertools
from collections import Counter, defaultdict
from math import comb

from tracker.core.parsing import format_ks
from tracker.core.sweep import Agreement, Analysis, Comparison, Sweep
from tracker.selection import inits

# Fewer rows in common than this could be coincidence, and give no usable agreement anyway.
_FEWEST_SHARED = 20


def compare(analyses: list[Analysis]) -> Comparison:
    # Every k of every sweep counts once. Sweeps that tried other inits cannot be paired.
    most = max((each.sweep.options.init for each in analyses), key=len)
    alike = [each.history.runs for each in analyses if each.sweep.options.init == most]
    return Comparison(
        analyses,
        _differences([each.sweep for each in analyses]),
        [_agreement(*pair) for pair in itertools.combinations(analyses, 2)],
        inits.compare(runs for own in alike for runs in inits.contests(own).values()),
    )


def adjusted_rand(pairs: Counter[tuple[int, int]]) -> float:
    """Hubert and Arabie's index, from the number of rows with each pair of labels."""
    firsts: Counter[int] = Counter()
    seconds: Counter[int] = Counter()
    for (first, second), count in pairs.items():
        firsts[first] += count
        seconds[second] += count
    both, a, b = (sum(comb(n, 2) for n in each.values()) for each in (pairs, firsts, seconds))
    return rand_from_pairs(both, a, b, pairs.total())


def rand_from_pairs(both: float, first: float, second: float, rows: int) -> float:
    """From the pairs of rows that both groupings join, that the first does, and the second."""
    chance = first * second / max(comb(rows, 2), 1)
    most = (first + second) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def _agreement(a: Analysis, b: Analysis) -> Agreement:
    """By whichever kind of key finds the most rows in both samples."""
    first, second = (
        dict(zip(sample.keys, sample.labels[k], strict=True))
        for sample, k in ((each.history.sample(), each.chosen_k) for each in (a, b))
    )
    by_kind: dict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    for key in filter(second.__contains__, first):
        by_kind[key.rpartition(":")[0]][first[key], second[key]] += 1
    pairs = max(by_kind.values(), key=Counter.total, default=Counter[tuple[int, int]]())
    enough = pairs.total() >= min(_FEWEST_SHARED, a.sweep.n_rows, b.sweep.n_rows)
    index = adjusted_rand(pairs) if enough else None
    return Agreement(a.sweep.name, b.sweep.name, pairs.total(), index)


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
