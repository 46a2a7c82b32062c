"""How alike two groupings of the same rows are."""

from collections import Counter
from math import comb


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
