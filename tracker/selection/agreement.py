"""Comparing sweeps by what is comparable: the rows they group together, and relative inertia."""

from collections import Counter
from math import comb

from tracker.selection import inits
from tracker.specs import REFINED, History, InitVerdict


def adjusted_rand(pairs: Counter[tuple[int, int]]) -> float:
    """Hubert and Arabie's index, from the number of rows with each pair of labels."""
    firsts: Counter[int] = Counter()
    seconds: Counter[int] = Counter()
    for (first, second), count in pairs.items():
        firsts[first] += count
        seconds[second] += count
    both, a, b = (sum(comb(n, 2) for n in each.values()) for each in (pairs, firsts, seconds))
    chance = a * b / max(comb(pairs.total(), 2), 1)
    most = (a + b) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


def init_across(histories: list[History]) -> InitVerdict:
    """Every k of every sweep counts once. Sweeps that tried other inits cannot be paired."""
    most = max((history.sweep["options"]["init"] for history in histories), key=len)
    alike = [history for history in histories if history.sweep["options"]["init"] == most]
    summaries, runs = [], []
    for position, history in enumerate(alike):
        # Offsetting k keeps each sweep's inertias relative to its own best.
        offset = position * 1_000_000
        summaries += [r | {"k": r["k"] + offset} for r in history.init_summaries if r["k"] > 1]
        runs += [r | {"k": r["k"] + offset} for r in history.runs if r["init"] != REFINED]
    return inits.compare(summaries or alike[0].init_summaries, runs)
