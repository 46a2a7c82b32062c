"""Which init to use, judged on equal seeds and one start per run."""

import math
from collections import defaultdict
from statistics import fmean

import numpy as np

from tracker.arrays import Floats
from tracker.specs import NO_INERTIA, SAME_OPTIMUM, InitVerdict, Row

_SIGNIFICANT = 0.05
_EXACT_SEEDS = 14
# With fewer seeds even a clean sweep for one init could be chance.
_FEWEST_SEEDS = 6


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
        bits = np.random.default_rng(0).integers(
            256, size=(2**_EXACT_SEEDS, n // 8 + 1), dtype="u1"
        )
        flips = np.unpackbits(bits, axis=1, count=n).view(np.int8)
        flips[0] = 0
    sums = np.abs(np.einsum("fn,n->f", 1 - 2 * flips, differences))
    return float(np.mean(sums >= sums[0] * (1 - 1e-12)))


def compare(summaries: list[Row], runs: list[Row]) -> InitVerdict:
    """Compare over every k in `summaries`, which are rows of the `init_comparison` view."""
    summaries = [row for row in summaries if row["k"] > 1] or summaries
    by_init = defaultdict(list)
    for row in summaries:
        by_init[row["init"]].append(row)
    excess = _excess(summaries, runs)
    table = [_summary(init, rows, excess[init]) for init, rows in sorted(by_init.items())]
    table.sort(key=lambda row: row["mean_excess"])
    if len(table) == 1:
        return InitVerdict(
            table[0]["init"], False, None, f"{table[0]['init']} had no rival.", table
        )

    first, second = (excess[row["init"]] for row in table[:2])
    # Runs with one seed share their first draws across k, so a seed is one observation.
    pairs = defaultdict(list)
    for k, seed in sorted(first.keys() & second.keys()):
        difference = second[k, seed] - first[k, seed]
        pairs[seed].append(difference if abs(difference) > SAME_OPTIMUM else 0.0)
    p_value = sign_flip_test(np.array([fmean(each) for each in pairs.values()]))
    if p_value < _SIGNIFICANT:
        reason = f"{table[0]['init']} reaches lower inertia on equal seeds (p = {p_value:.2g})."
        return InitVerdict(table[0]["init"], False, p_value, reason, table)

    table.sort(key=lambda row: (-round(row["share_best"], 9), row["mean_iterations"]))
    surer = table[0]["share_best"] > table[1]["share_best"] + 1e-9
    why = "reaches the best more often" if surer else "converges at least as fast"
    if not any(map(any, pairs.values())):
        evidence = "both reach the same optimum"
    elif len(pairs) < _FEWEST_SEEDS:
        evidence = f"too few seeds to tell; it takes {_FEWEST_SEEDS}"
    else:
        evidence = f"p = {p_value:.2g}"
    reason = f"A tie ({evidence}); {table[0]['init']} {why}."
    return InitVerdict(table[0]["init"], True, p_value, reason, table)


def _excess(summaries: list[Row], runs: list[Row]) -> dict[str, dict[tuple[int, int], float]]:
    """By init, then (k, seed): the share of a run's inertia that the best start of its k avoids."""
    best: dict[int, float] = {}
    for row in summaries:
        best[row["k"]] = min(row["best_inertia"], best.get(row["k"], math.inf))
    excess: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)
    for run in runs:
        if run["k"] in best:
            avoidable = run["inertia"] - best[run["k"]] > NO_INERTIA * run["bcss"]
            share = 1 - best[run["k"]] / run["inertia"] if avoidable else 0.0
            excess[run["init"]][run["k"], run["seed"]] = share
    return excess


def _summary(init: str, rows: list[Row], excess: dict[tuple[int, int], float]) -> Row:
    share = fmean(row["share_best"] for row in rows)
    summary: Row = {
        "init": init,
        "runs": sum(row["runs"] for row in rows),
        "mean_excess": fmean(excess.values()),
        "share_best": share,
        "mean_iterations": fmean(row["mean_iterations"] for row in rows),
        "mean_seconds": fmean(row["mean_seconds"] for row in rows),
    }
    if len(rows) == 1:  # inertias of different k cannot be averaged
        summary |= {key: rows[0][key] for key in ("best_inertia", "mean_inertia", "inertia_spread")}
        summary["inertia_spread"] *= summary["inertia_spread"] > 1e-12 * summary["best_inertia"]
        summary["starts_for_99"] = starts_needed(share)
    return summary
