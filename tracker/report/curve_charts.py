"""Charts over k. `k` is the one to point at."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from tracker.report.canvas import INK, MUTED, legend, over_k, short_number, shorten
from tracker.report.material import COLOURS, Material
from tracker.specs import ALL_VALLEYS, NO_INERTIA, REFINED, Analysis

BLUE, ORANGE, GREEN, _, _, RED = COLOURS[:6]
_MARKERS = "os^Dv<>"


def inertia(material: Material, k: int) -> Axes:
    analysis = material.analysis
    chart = _curve(analysis, "inertia", "inertia", k)
    best = _values(analysis, "inertia")
    worst = dict(best)
    for row in analysis.history.init_summaries:
        worst[row["k"]] = max(worst[row["k"]], row["worst_inertia"])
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


def wcss_bcss(material: Material, k: int) -> Axes:
    chart, explained = over_k("share of the total"), _values(material.analysis, "explained")
    between = np.array(list(explained.values()))
    chart.plot(list(explained), 1 - between, "o-", color=BLUE, label="within (WCSS)")
    chart.plot(list(explained), between, "s--", color=ORANGE, label="between (BCSS)")
    chart.axvline(k, color=MUTED, ls=":", lw=1.2)
    _as_shares(chart)
    legend(chart)
    return chart


def silhouette(material: Material, k: int) -> Axes:
    return _curve(material.analysis, "silhouette", "mean silhouette", k, "silhouette_se")


def separation(material: Material, k: int) -> Axes:
    chart = _curve(material.analysis, "separation", "weakest valley, z score", k)
    chart.axhline(ALL_VALLEYS, color=RED, lw=1, ls="--")
    chart.set_ylim(bottom=-0.2)
    return chart


def gap(material: Material, k: int) -> Axes:
    return _curve(material.analysis, "gap", "gap", k, "gap_se")


def stability(material: Material, k: int) -> Axes:
    chart = _curve(material.analysis, "stability", "Jaccard similarity", k)
    rows = [r for r in material.analysis.history.clusters if r["segment"] and r["stability"]]
    chart.plot([r["k"] for r in rows], [r["stability"] for r in rows], ".", color=BLUE, alpha=0.35)
    chart.axhline(0.6, color=RED, lw=1, ls="--")
    chart.set_ylim(0, 1.03)
    return chart


def init_inertia(material: Material, k: int) -> Axes:
    chart, history = over_k("above the best start"), material.analysis.history
    runs = [run for run in history.runs if run["init"] != REFINED and run["seed"] < 30]
    best = {
        k: min(row["best_inertia"] for row in v.table)
        for k, v in material.analysis.init_by_k.items()
    }
    inits = history.sweep["options"]["init"]
    for i, init in enumerate(inits):
        own = [
            run for run in runs if run["init"] == init and best[run["k"]] > NO_INERTIA * run["bcss"]
        ]
        x = [run["k"] + 0.32 * (i - (len(inits) - 1) / 2) for run in own]
        y = [run["inertia"] / best[run["k"]] - 1 for run in own]
        chart.plot(x, y, _MARKERS[i], color=COLOURS[i], alpha=0.55, mew=0, label=init)
    top = max(chart.get_ylim()[1], 0.01)
    if top > 1:  # a few very poor starts would flatten all others
        chart.set_yscale("symlog", linthresh=0.1)
        chart.minorticks_off()
    chart.set_ylim(-min(top, 0.3) * 0.04, top * (1.5 if top > 1 else 1))
    chart.yaxis.set_major_formatter(lambda value, _: f"{value * 100:g}%")
    legend(chart)
    return chart


def init_chance(material: Material, k: int) -> Axes:
    chart, history = over_k("starts that find the best"), material.analysis.history
    for i, init in enumerate(history.sweep["options"]["init"]):
        shares = {r["k"]: r["share_best"] for r in history.init_summaries if r["init"] == init}
        style = _MARKERS[i] + ("--" if i else "-")
        chart.plot(list(shares), list(shares.values()), style, color=COLOURS[i], label=init)
    _as_shares(chart)
    legend(chart)
    return chart


def alone(analysis: Analysis, measure: str) -> Axes:
    """One sweep's curve for a comparison, where each has its own axis."""
    chart = _curve(analysis, measure, measure, analysis.chosen_k)
    chart.set_ylim(bottom=0)
    return chart


def together(analyses: list[Analysis], measure: str) -> Axes:
    """A measure that means the same in every sweep, on one axis."""
    chart = over_k(measure)
    for i, analysis in enumerate(analyses):
        values, style = _values(analysis, measure), _MARKERS[i % len(_MARKERS)] + "-"
        # Starting with the number also keeps matplotlib from hiding a name that starts with _.
        label = f"{i + 1}: {shorten(analysis.name, 16)}" if len(analyses) < 4 else str(i + 1)
        chart.plot(
            list(values),
            list(values.values()),
            style,
            color=COLOURS[i % len(COLOURS)],
            label=label if values else None,
        )
    chart.set_ylim(0, 1.03)
    legend(chart)
    return chart


def _values(analysis: Analysis, measure: str) -> dict[int, float]:
    return {row["k"]: row[measure] for row in analysis.history.curve if row[measure] is not None}


def _curve(analysis: Analysis, measure: str, label: str, k: int, error: str | None = None) -> Axes:
    chart, values = over_k(label), _values(analysis, measure)
    chart.plot(list(values), list(values.values()), "o-", color=BLUE)
    if error and (errors := _values(analysis, error)):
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
