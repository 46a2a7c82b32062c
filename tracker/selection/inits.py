"""Which init to use, judged on equal seeds and one start per run."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

import numpy as np

from tracker.core.arrays import Floats
from tracker.core.run import NO_INERTIA, REFINED, SAME_OPTIMUM, Run
from tracker.core.verdict import InitComparison, InitSummary

_SIGNIFICANT = 0.05
_EXACT_SEEDS = 14
# With fewer seeds even a clean sweep for one init could be chance.
_FEWEST_SEEDS = 6


def contests(runs: Iterable[Run]) -> dict[int, list[Run]]:
    """By k, the runs that compete for its lowest inertia."""
    found = defaultdict(list)
    for run in runs:
        if run.init != REFINED:
            found[run.k].append(run)
    return found


def compare(among: Iterable[list[Run]]) -> InitComparison:
    """Each of these contests counts once."""
    among = list(among)
    among = [runs for runs in among if runs[0].k > 1] or among
    # By init, then by contest: each run, with the best inertia of that contest.
    entries: dict[str, dict[int, list[tuple[Run, float]]]] = defaultdict(lambda: defaultdict(list))
    for contest, runs in enumerate(among):
        best = min(run.inertia for run in runs)
        for run in runs:
            entries[run.init][contest].append((run, best))
    table = [_summary(init, list(own.values())) for init, own in sorted(entries.items())]
    table.sort(key=lambda row: row.mean_excess)
    if len(table) == 1:
        return InitComparison(table[0].init, False, None, f"{table[0].init} had no rival.", table)

    first, second = (
        {(c, run.seed): _excess(run, best) for c, own in each.items() for run, best in own}
        for each in (entries[row.init] for row in table[:2])
    )
    # Runs with one seed share their first draws across k, so a seed is one observation.
    pairs = defaultdict(list)
    for contest, seed in sorted(first.keys() & second.keys()):
        difference = second[contest, seed] - first[contest, seed]
        pairs[seed].append(difference if abs(difference) > SAME_OPTIMUM else 0.0)
    p_value = sign_flip_test(np.array([fmean(each) for each in pairs.values()]))
    if p_value < _SIGNIFICANT:
        reason = f"{table[0].init} reaches lower inertia on equal seeds (p = {p_value:.2g})."
        return InitComparison(table[0].init, False, p_value, reason, table)

    table.sort(key=lambda row: (-round(row.share_best, 9), row.mean_iterations))
    surer = table[0].share_best > table[1].share_best + 1e-9
    why = "reaches the best more often" if surer else "converges at least as fast"
    if not any(map(any, pairs.values())):
        evidence = "both reach the same optimum"
    elif len(pairs) < _FEWEST_SEEDS:
        evidence = f"too few seeds to tell; it takes {_FEWEST_SEEDS}"
    else:
        evidence = f"p = {p_value:.2g}"
    reason = f"A tie ({evidence}); {table[0].init} {why}."
    return InitComparison(table[0].init, True, p_value, reason, table)


def starts_needed(share: float, confidence: float = 0.99) -> int | None:
    """Starts that it takes to reach the best optimum with this confidence."""
    if share <= 0:
        return None
    return 1 if share >= 1 else math.ceil(math.log(1 - confidence) / math.log(1 - share) - 1e-9)


def sign_flip_test(differences: Floats) -> float:
    """Two-sided p-value that paired differences are centred on zero; exact for few pairs."""
    differences = differences[differences != 0]  # flipping these changes no sum
    n = len(differences)
    if n <= _EXACT_SEEDS:
        flips = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    else:
        shape = 2**_EXACT_SEEDS, n // 8 + 1
        bits = np.random.default_rng(0).integers(256, size=shape, dtype="u1")
        flips = np.unpackbits(bits, axis=1, count=n).view(np.int8)
        flips[0] = 0
    sums = np.abs(np.einsum("fn,n->f", 1 - 2 * flips, differences))
    return float(np.mean(sums >= sums[0] * (1 - 1e-12)))


def _excess(run: Run, best: float) -> float:
    """The share of a run's inertia that the best start avoids."""
    return 1 - best / run.inertia if run.inertia - best > NO_INERTIA * run.bcss else 0.0


def _summary(init: str, groups: list[list[tuple[Run, float]]]) -> InitSummary:
    entries = [entry for group in groups for entry in group]
    hits = [run.inertia <= best * (1 + SAME_OPTIMUM) + run.bcss * 1e-20 for run, best in entries]
    summary = InitSummary(
        init=init,
        runs=len(entries),
        mean_excess=fmean(_excess(*entry) for entry in entries),
        share_best=fmean(hits),
        mean_iterations=fmean(run.iterations for run, _ in entries),
        mean_seconds=fmean(run.seconds for run, _ in entries),
    )
    if len(groups) > 1:
        return summary
    inertias = [run.inertia for run, _ in entries]
    low, high = min(inertias), max(inertias)
    return replace(
        summary,
        best_inertia=low,
        mean_inertia=fmean(inertias),
        worst_inertia=high,
        inertia_spread=(high - low) * (high - low > 1e-12 * low),
        starts_for_99=starts_needed(summary.share_best),
    )
