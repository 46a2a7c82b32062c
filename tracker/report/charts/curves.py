"""Charts over k. `k` is the one to point at."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tracker.core.curve import ALL_VALLEYS, Reader, values_of
from tracker.core.run import NO_INERTIA, REFINED
from tracker.core.sweep import Analysis
from tracker.report.blocks import COLOURS, INK, MUTED
from tracker.report.charts.canvas import Key, legend, over_k, short_number

BLUE, ORANGE, _, _, _, RED = COLOURS[:6]
_MARKERS = "os^Dv<>"


def inertia(analysis: Analysis, k: int) -> Axes:
    chart = _curve(analysis, lambda p: p.inertia, "inertia", k)
    best = values_of(analysis.history.curve, lambda p: p.inertia)
    worst = dict(best)
    for at, own in analysis.inits_by_k.items():
        ends = [end or 0 for row in own.table for end in (row.best_inertia, row.worst_inertia)]
        # As a share, since the starts on a big table were scored on a sample.
        worst[at] = best.get(at, 0) * (max(ends) / min(ends) if min(ends) else 1)
    chart.fill_between(
        list(best), list(best.values()), [worst[k] for k in best], color=BLUE, alpha=0.18, lw=0
    )
    if elbow := analysis.verdict.criteria["elbow"].k:
        chart.plot(elbow, best[elbow], "o", ms=13, mfc="none", mec=RED, mew=2)
        chart.annotate(
            f"elbow at {elbow}",
            (elbow, best[elbow]),
            (10, 10),
            textcoords="offset points",
            color=RED,
        )
    else:
        chart.text(0.98, 0.92, "no elbow", transform=chart.transAxes, ha="right", color=RED)
    if 0 < min(best.values()) < max(best.values()) / 50:  # or a late elbow would lie flat on zero
        chart.set(yscale="log", ylabel="inertia, log scale")
        chart.yaxis.set_major_formatter(lambda value, _: short_number(value))
        chart.minorticks_off()
    else:
        chart.set_ylim(bottom=0)
    return chart


def wcss_bcss(analysis: Analysis, k: int) -> Axes:
    chart, explained = (
        over_k("share of the total"),
        values_of(analysis.history.curve, lambda p: p.explained),
    )
    between = np.array(list(explained.values()))
    chart.plot(list(explained), 1 - between, "o-", color=BLUE, label="within (WCSS)")
    chart.plot(list(explained), between, "s--", color=ORANGE, label="between (BCSS)")
    chart.axvline(k, color=MUTED, ls=":", lw=1.2)
    _as_shares(chart)
    legend(chart)
    return chart


def silhouette(analysis: Analysis, k: int) -> Axes:
    return _curve(analysis, lambda p: p.silhouette, "mean silhouette", k, lambda p: p.silhouette_se)


def separation(analysis: Analysis, k: int) -> Axes:
    chart = _curve(analysis, lambda p: p.separation, "weakest valley, z score", k)
    chart.axhline(ALL_VALLEYS, color=RED, lw=1, ls="--")
    chart.set_ylim(bottom=-0.2)
    return chart


def gap(analysis: Analysis, k: int) -> Axes:
    return _curve(analysis, lambda p: p.gap, "gap", k, lambda p: p.gap_se)


def stability(analysis: Analysis, k: int) -> Axes:
    chart = _curve(analysis, lambda p: p.stability, "Jaccard similarity", k)
    dots = [(c.k, c.stability) for c in analysis.history.clusters if c.segment and c.stability]
    chart.plot([k for k, _ in dots], [stable for _, stable in dots], ".", color=BLUE, alpha=0.35)
    chart.axhline(0.6, color=RED, lw=1, ls="--")
    chart.set_ylim(0, 1.03)
    return chart


def init_inertia(analysis: Analysis, k: int) -> Axes:
    chart, history = over_k("above the best start"), analysis.history
    runs = [run for run in history.runs if run.init != REFINED and run.seed < 30]
    best = {
        k: min(row.best_inertia or 0 for row in v.table) for k, v in analysis.inits_by_k.items()
    }
    inits = history.sweep.options.init
    for i, init in enumerate(inits):
        own = [run for run in runs if run.init == init and best[run.k] > NO_INERTIA * run.bcss]
        x = [run.k + 0.32 * (i - (len(inits) - 1) / 2) for run in own]
        y = [run.inertia / best[run.k] - 1 for run in own]
        chart.plot(x, y, _MARKERS[i], color=COLOURS[i], alpha=0.55, mew=0, label=init)
    top = max(chart.get_ylim()[1], 0.01)
    if top > 1:  # a few very poor starts would flatten all others
        chart.set_yscale("symlog", linthresh=0.1)
        chart.minorticks_off()
    chart.set_ylim(-min(top, 0.3) * 0.04, top * (1.5 if top > 1 else 1))
    chart.yaxis.set_major_formatter(lambda value, _: f"{value * 100:g}%")
    legend(chart)
    return chart


def init_chance(analysis: Analysis, k: int) -> Axes:
    chart, history = over_k("starts that find the best"), analysis.history
    for i, init in enumerate(history.sweep.options.init):
        by_k = analysis.inits_by_k
        shares = {k: row.share_best for k in by_k for row in by_k[k].table if row.init == init}
        style = _MARKERS[i] + ("--" if i else "-")
        chart.plot(list(shares), list(shares.values()), style, color=COLOURS[i], label=init)
    _as_shares(chart)
    legend(chart)
    return chart


def inertia_alone(analysis: Analysis) -> Axes:
    """One sweep's curve for a comparison, where each has its own axis."""
    chart = _curve(analysis, lambda p: p.inertia, "inertia", analysis.chosen_k)
    chart.set_ylim(bottom=0)
    return chart


def stabilities(analyses: list[Analysis]) -> Axes:
    """These mean the same in every sweep, so they share an axis."""
    curves = {a.sweep.name: values_of(a.history.curve, lambda p: p.stability) for a in analyses}
    key = Key([name for name, values in curves.items() if values])
    chart = over_k("stability", key.height)
    for i, values in enumerate(filter(None, curves.values())):
        style = _MARKERS[i % len(_MARKERS)] + "-"
        chart.plot(list(values), list(values.values()), style, color=COLOURS[i % len(COLOURS)])
    chart.set_ylim(0, 1.03)
    key.draw(chart, list(chart.lines))
    return chart


def _curve(
    analysis: Analysis, measure: Reader, label: str, k: int, error: Reader | None = None
) -> Axes:
    chart, values = over_k(label), values_of(analysis.history.curve, measure)
    chart.plot(list(values), list(values.values()), "o-", color=BLUE)
    if error and (errors := values_of(analysis.history.curve, error)):
        chart.errorbar(
            list(errors),
            [values[k] for k in errors],
            list(errors.values()),
            fmt="none",
            color=BLUE,
            capsize=2,
        )
    chart.axvline(k, color=MUTED, ls=":", lw=1.2)
    chart.text(k, 1.02, f"k = {k}", transform=chart.get_xaxis_transform(), ha="center", color=INK)
    return chart


def _as_shares(chart: Axes) -> None:
    chart.set_ylim(-0.03, 1.03)
    chart.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
