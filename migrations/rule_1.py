"""The verdict that a store of schema 0001 gave on every read. Frozen: no later rule touches it."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

_UNMEASURED = "not measured in this sweep"


class Rule:
    """`rows` are a finished sweep's rows of `k_curve` with their valleys, by rising k."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self.rows = {row.k: row for row in rows}
        two = self.rows.get(2)
        self.inertia = ({1: two.inertia + two.bcss} if two else {}) | self.values("inertia")
        self.bends = _bends(self.inertia)
        self.support = {
            row.k: sum(_steadiness(r.valleys, row.n_segments) for r in rows[i : i + 4]) / 4
            for i, row in enumerate(rows)
            if row.n_segments > 1
        }
        sound = [
            row.k
            for i, row in enumerate(rows)
            if (row.n_segments == row.k and row.smallest_cluster > 1)
            or (_is_clear(row) and row.n_segments not in (r.n_segments for r in rows[:i]))
        ]
        split = [row.k for row in rows if row.k == 1 or row.n_segments > 1]
        self.allowed = next((ks for ks in (sound, split) if max(ks, default=0) > 1), [*self.rows])

    def values(self, name: str) -> dict[int, float]:
        return {k: v for k, row in self.rows.items() if (v := getattr(row, name)) is not None}

    def verdict(self, probe: list[float]) -> dict[str, object]:
        scores, stability = self.scores(), self.values("stability")
        ranked = sorted((k for k in self.allowed if k > 1), key=lambda k: -scores[k]) or [1]
        clustered = self.is_clustered(max(scores, key=lambda k: (k > 1, scores[k])))
        if not clustered:
            ranked.sort(key=lambda k: -stability.get(k, 0))
        k, row = ranked[0], self.rows[ranked[0]]
        structure = "none" if not clustered else "clear" if _is_clear(row) else "weak"
        count, split = row.n_segments, "most stable" if stability else "best-scoring"
        segments = f"{count} segment{'s' * (count > 1)}" + " and a few outliers" * (count < k)
        headline = f"k = {k}: {segments}, {'not all ' * (structure == 'weak')}clearly separated."
        if not clustered:
            headline = (
                f"No natural clusters. If you need segments anyway, the {split} split is k = {k}."
            )
        return {
            "k": k,
            "runner_up": next(iter(ranked[1:]), None),
            "structure": structure,
            "headline": headline if k > 1 else "k = 1: no split was tried, or none is allowed.",
            "reasons": self.reasons(row, structure) if k > 1 else [],
            "criteria": self.criteria(),
            "notes": self.notes(row, clustered, _peaks(probe, 3)),
        }

    def scores(self) -> dict[int, float]:
        icl = {k: value for k, value in self.values("icl").items() if k > 1}
        fits = [math.log1p(1 / (0.01 + max(icl.values()) - value)) for value in icl.values()]
        fit = dict(zip(icl, [*fits[:-1], min(fits[-2:], default=0)], strict=False))
        return {
            k: self.bends.get(k, 0)
            + 2.6 * self.support.get(k, 0)
            + 1.7 * (row.silhouette or 0)
            + 0.45 * (fit.get(k, 0) * min((row.separation or 0) / 1.75, 1))
            for k, row in self.rows.items()
        }

    def has_valleys(self) -> bool:
        return any((r.separation or 0) >= 3 or _peaks(r.valleys, 4) > 1 for r in self.rows.values())

    def is_clustered(self, k: int) -> bool:
        row, gap = self.rows[k], self.values("gap")
        risen = {1, k} <= gap.keys() and gap[k] - gap[1] > row.gap_se
        parted = self.has_valleys() or (risen and (row.separation or 0) >= 1.75)
        bent = max(self.bends.values(), default=0) >= math.log(1.5)
        steady = max(self.support.values(), default=0) >= 0.5
        lasting = len(self.rows) < 6 or _peaks(self.rows[max(self.rows)].valleys, 4) > 1
        return _is_clear(row) or (parted and (bent or steady or lasting))

    def reasons(self, row: Any, structure: str) -> list[str]:
        k, count, bend = row.k, _peaks(row.valleys, 3), self.bends.get(row.k, 0)
        found = {
            "none": "The rows thin out in places, but not at an elbow, nor under finer splits."
            if self.has_valleys()
            else "At no k do the rows thin out between clusters by more than chance would.",
            "clear": "The rows thin out sharply between every pair of neighbouring segments.",
            "weak": f"They form {count} dense groups; segments within a group touch."
            if 1 < count < row.n_segments
            else "The rows thin out only a little between some of the segments.",
        }
        reasons = [found[structure]]
        if structure != "none" and bend >= math.log(1.3):
            reasons.append(f"The inertia falls {_times(bend)} faster before k = {k} than after.")
        if structure != "none" and self.support.get(k, 0) >= 0.5:
            reasons.append("Finer splits show the same number of density peaks.")
        again = f"; refits on resampled rows match it {row.stability or 0:.0%}"
        again *= row.stability is not None
        return [*reasons, f"k = {k} explains {row.explained:.0%} of the variance{again}."]

    def notes(self, row: Any, clustered: bool, probed: int) -> list[str]:
        last, own = max(self.rows), _peaks(row.valleys, 3)
        if probed > last:
            wider = probed * 3 // 2 + 2
            return [
                f"The range is too short: about {probed} density peaks show. Try --k 1-{wider}."
            ]
        if clustered and own > 1 and own not in self.rows:
            return [f"{own} density peaks show, but k = {own} was not tried. Try --k 1-{last}."]
        if clustered and row.k == last > 1 and not _is_exact(row):
            short = f"k = {last} is the largest tried, so the range may be too short."
            return [f"{short} Try --k 1-{2 * last}."]
        return []

    def criteria(self) -> dict[str, dict[str, object]]:
        steady = {k: share for k, share in self.support.items() if share >= 0.25}
        peaks = self.best(steady, "the steadiest number of dense groups")
        high, low = "highest, at {:,.3f}", "lowest, at {:,.3f}"
        picks = {
            "elbow": ("Elbow", *self.elbow()),
            "peaks": (
                "Density peaks",
                peaks[0],
                peaks[1] if peaks[0] else "no steady number of density peaks",
            ),
            "icl": ("Ellipsoid fit", *self.best(self.values("icl"), high)),
            "silhouette": ("Silhouette", *self.best(self.values("silhouette"), high)),
            "calinski_harabasz": (
                "Calinski-Harabasz",
                *self.best(self.values("calinski_harabasz"), high),
            ),
            "davies_bouldin": (
                "Davies-Bouldin",
                *self.best(self.values("davies_bouldin"), low, -1),
            ),
            "bcss": ("BCSS gain", *self.bcss()),
            "kneedle": ("Kneedle", *self.kneedle()),
            "bic": ("BIC", *self.best(self.values("bic"), low, -1)),
            "gap": ("Gap", *self.gap()),
            "stability": ("Stability", *self.best(self.values("stability"), high)),
        }
        return {name: {"label": a, "k": k, "reason": why} for name, (a, k, why) in picks.items()}

    def best(self, values: dict[int, float], reason: str, sign: int = 1) -> tuple[int | None, str]:
        if not (ks := [k for k in values if k in self.allowed]):
            return None, "undefined at the k allowed" if values else _UNMEASURED
        return (k := max(ks, key=lambda k: sign * values[k])), reason.format(values[k])

    def elbow(self) -> tuple[int | None, str]:
        if not (found := {k: bend for k, bend in self.bends.items() if k in self.allowed}):
            return None, "an elbow needs a k on each side of it"
        if not (sharp := [k for k, bend in found.items() if bend >= math.log(1.3)]):
            return None, "no elbow: the inertia falls smoothly"
        k = max(
            sharp, key=lambda k: found[k] + math.log(math.log(k / (k - 1)) / math.log((k + 1) / k))
        )
        return k, f"the inertia falls {_times(found[k])} faster before k = {k} than after it"

    def bcss(self) -> tuple[int | None, str]:
        for (k, share), (following, more) in itertools.pairwise(self.values("explained").items()):
            if k in self.allowed and (gain := (more - share) / (following - k)) < 0.05:
                return k, f"explains {share:.0%}; one more cluster adds {gain:.1%}"
        return None, "no k allowed is followed by a gain under 5%"

    def kneedle(self) -> tuple[int | None, str]:
        ks, values = list(self.rows), self.values("inertia")
        low, high, peak = min(values.values()), max(values.values()), None
        if len(ks) >= 3 and high > low:
            up = [(high - values[k]) / (high - low) - (k - ks[0]) / (ks[-1] - ks[0]) for k in ks]
            for i in range(1, len(ks) - 1):
                peak = i if up[i - 1] <= up[i] >= up[i + 1] else peak
                if peak is not None and up[i + 1] < up[peak] - 1 / (len(ks) - 1):
                    if ks[peak] not in self.allowed:
                        return None, f"k = {ks[peak]} is ruled out"
                    return ks[peak], "farthest below the line between the curve's ends"
        return None, "no knee: the curve stays near the line between its ends"

    def gap(self) -> tuple[int | None, str]:
        gap = self.values("gap")
        for k, following in itertools.pairwise(gap):
            if k in self.allowed and gap[k] >= gap[following] - self.rows[following].gap_se:
                return k, "the first k within one standard error of the next"
        return None, "no k allowed is within one standard error of the next" if gap else _UNMEASURED


def best_init(runs: Sequence[Any]) -> tuple[str, bool, float | None, str]:
    """The init, whether it is a tie, the p-value and the reason, from the unrefined runs."""
    runs = [run for run in runs if run.k > 1] or runs
    best = {run.k: run.inertia for run in sorted(runs, key=lambda run: -run.inertia)}
    own: dict[str, dict[tuple[int, int], tuple[float, float, float]]] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: (run.init, run.k, run.seed)):
        above = run.inertia - best[run.k] > 1e-24 * run.bcss
        hit = run.inertia <= best[run.k] * 1.0001 + run.bcss * 1e-20
        excess = 1 - best[run.k] / run.inertia if above else 0.0
        own[run.init][run.k, run.seed] = excess, hit, run.iterations
    means = {init: [*map(fmean, zip(*each.values(), strict=True))] for init, each in own.items()}
    inits = sorted(means, key=lambda init: means[init][0])
    if len(inits) == 1:
        return inits[0], False, None, f"{inits[0]} had no rival."
    pairs = defaultdict(list)
    for cell, (excess, *_) in own[inits[0]].items():
        difference = own[inits[1]][cell][0] - excess
        pairs[cell[1]].append(difference if abs(difference) > 1e-4 else 0.0)
    differences = np.array([mean for mean in map(fmean, pairs.values()) if mean])
    if (n := len(differences)) <= 14:
        flips = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    else:
        bits = np.random.default_rng(0).integers(256, size=(2**14, n // 8 + 1), dtype="u1")
        flips = np.unpackbits(bits, axis=1, count=n).view(np.int8)
        flips[0] = 0
    sums = np.abs(np.einsum("fn,n->f", 1 - 2 * flips, differences))
    if (p := float(np.mean(sums >= sums[0] * (1 - 1e-12)))) < 0.05:
        return inits[0], False, p, f"{inits[0]} reaches lower inertia on equal seeds (p = {p:.2g})."
    first, second = sorted(inits, key=lambda init: (-round(means[init][1], 9), means[init][2]))
    surer = means[first][1] > means[second][1] + 1e-9
    why = "reaches the best more often" if surer else "converges at least as fast"
    evidence = "too few seeds to tell; it takes 6" if len(pairs) < 6 else f"p = {p:.2g}"
    evidence = evidence if any(map(any, pairs.values())) else "both reach the same optimum"
    return first, True, p, f"A tie ({evidence}); {first} {why}."


def _bends(inertia: Mapping[int, float]) -> dict[int, float]:
    floor = max(inertia.values()) * 1e-24
    exact = min((k for k, value in inertia.items() if value <= floor), default=math.inf)
    ks = [k for k in sorted(inertia) if k <= exact]
    slopes = (
        max(math.log(2 if b == exact else inertia[a] / inertia[b]) / math.log(b / a), 1e-9)
        for a, b in itertools.pairwise(ks)
    )
    inner = zip(ks[1:], itertools.pairwise(slopes), strict=False)
    found = {k: math.log(before / after) for k, (before, after) in inner}
    return found | {k: math.log(100) for k in ks[1:] if k == exact}


def _steadiness(valleys: list[float], count: int) -> float:
    strongest = [min(valley, 4) for valley in reversed(valleys)] + [0] * count
    return (strongest[count - 2] - strongest[count - 1]) / 4


def _peaks(valleys: list[float], strength: float) -> int:
    return 1 + sum(valley >= strength for valley in valleys)


def _times(bend: float) -> str:
    return f"{math.exp(bend):.1f}×" if bend < math.log(100) else "over 100×"


def _is_exact(row: Any) -> bool:
    return bool(row.inertia <= 1e-24 * row.bcss and row.smallest_cluster > 1)


def _is_clear(row: Any) -> bool:
    parted = (row.separation or 0) >= 3 and (row.valley_depth or 0) >= 0.5
    empty = row.valley_depth == 1 and row.n_segments == row.k and row.smallest_cluster > 2
    return bool(parted or _is_exact(row) or (empty and (row.silhouette or 0) > 0.75))
