"""What the report on one sweep says, in which order: the segments first, the method last."""

from dataclasses import replace
from itertools import accumulate

from tracker.core.recipe import SCALES, Recipe
from tracker.core.sweep import Analysis
from tracker.report import tables, typical, uses
from tracker.report.blocks import Block, Bullets, Document, Gallery, Tabs, Text
from tracker.report.charts import catalogue as charts

_SURENESS = {"clear": "Clear structure", "weak": "Weak structure", "none": "No structure"}
# What keeps a page light: the segments in all its tabs, the tabs that get a chart, and the typical
# values at a k that was picked and at any other.
_MOST_SEGMENTS, _MOST_CHARTED = 1_300, 12
_CELLS_IF_PICKED, _CELLS = 1_000, 150


def opening(analysis: Analysis) -> Document:
    history, verdict, chosen = analysis.history, analysis.verdict, analysis.chosen
    sweep = history.sweep
    blocks: list[Block] = []
    if decision := analysis.decision:
        blocks.append(Text(f"Chosen on {decision.decided_at:%Y-%m-%d}: {decision.why}", "lead"))
    if chosen.k != verdict.k:
        blocks.append(Text(f"The recommendation was different. {verdict.headline}"))
    blocks += [Text(caution, "note") for caution in analysis.cautions]
    features = sum(row.role == "feature" for row in sweep.roles)
    subtitle = f"{sweep.n_rows:,} rows × {features:,} features · {len(history.runs):,} runs"
    return Document(sweep.name, subtitle, chosen.headline, _SURENESS[chosen.structure], blocks)


def glance(analysis: Analysis) -> Document:
    """For a notebook: the segments, the two main charts, and how the table was read."""
    k, first = analysis.chosen_k, opening(analysis)
    kinds = {"inertia": charts.EVIDENCE["inertia"], "scatter": charts.SEGMENTS["scatter"]}
    recipe = [f"Recipe: {analysis.recipe_reason}"] if analysis.recipe_reason else []
    more: list[Block] = [
        tables.segment_bars(analysis, k),
        Bullets([*analysis.chosen.reasons, *recipe, f"Init: {analysis.verdict.init_reason}"]),
        *uses.outcome_blocks(analysis, k),
        Gallery(charts.rendered(kinds, analysis, k)),
        *tables.against_truth(analysis, k),
        tables.roles_table(analysis),
        Bullets(analysis.notes),
    ]
    return replace(first, opening=first.opening + more)


def build(analysis: Analysis) -> Document:
    k, moves, why = analysis.chosen_k, analysis.history.moves, analysis.recipe_reason
    sections: dict[str, list[Block]] = {
        "Segments": _switch(analysis),
        "Moves": [uses.moves_table(analysis, moves)] if moves else [],
        "Anomalies": uses.anomaly_blocks(analysis),
        "Evidence for k": [
            Text(_support(analysis), "lead"),
            Gallery(charts.rendered(charts.EVIDENCE, analysis, k)),
            Text("What each criterion picks", "heading"),
            tables.criteria_table(analysis),
            Text("The best run of each k", "heading"),
            tables.k_table(analysis, k, labels=True),
        ],
        "Recipes": [Text(why, "lead"), tables.candidate_table(analysis)] if why else [],
        "Inits": [
            Text(analysis.verdict.init_reason, "lead"),
            replace(
                tables.init_table(analysis.inits, analysis.inits_by_k[k], k),
                caption=f"Over all k, then the inertia at k = {k}. One start per run, equal seeds.",
            ),
            Gallery(charts.rendered(charts.INITS, analysis, k)),
            tables.init_by_k_table(analysis),
        ],
        "Data and method": _method(analysis),
    }
    return replace(opening(analysis), sections={t: own for t, own in sections.items() if own})


def _support(analysis: Analysis) -> str:
    verdict, k = analysis.verdict, analysis.chosen_k
    picks = [pick.k for pick in verdict.criteria.values() if pick.k]
    said = f"Of {len(picks)} single criteria, {picks.count(k)} pick k = {k}"
    if k != verdict.k:
        return f"{said}, and {picks.count(verdict.k)} the recommended k = {verdict.k}."
    return f"{said}. The runner-up is k = {verdict.runner_up}." if verdict.runner_up else f"{said}."


def _roles(analysis: Analysis) -> dict[int, str]:
    """The values of k that were picked for something, the chosen one first."""
    verdict, roles = analysis.verdict, dict[int, str]()
    for k, role in (
        (analysis.decision and analysis.decision.k, "chosen"),
        (verdict.k, "offered" if verdict.structure == "none" else "recommended"),
        (verdict.finest, "finest stable"),
        (verdict.runner_up, "runner-up"),
    ):
        if isinstance(k, int):
            roles.setdefault(k, role)
    return roles


def _switch(analysis: Analysis) -> list[Block]:
    """A tab for every k, or for the nearest ones if there are too many."""
    roles, chosen = _roles(analysis), analysis.chosen_k
    others = [k for k in analysis.sweep.options.k if k > 1 and k not in roles]
    others.sort(key=lambda k: abs(k - chosen))
    fitting = sum(total <= _MOST_SEGMENTS for total in accumulate(others))
    kinds = dict.fromkeys(others[:_MOST_CHARTED], charts.OVERVIEW) | dict.fromkeys(
        roles, charts.SEGMENTS
    )

    def label(k: int) -> str:
        count = len(analysis.history.segments(k))
        words = filter(None, [f"{count} segment{'s' * (count > 1)}" * (count < k), roles.get(k)])
        return f"k = {k}" + (f" ({said})" if (said := ", ".join(words)) else "")

    tabs = {
        label(k): _segments(
            analysis, k, kinds.get(k, {}), _CELLS_IF_PICKED if k in roles else _CELLS
        )
        for k in sorted([*roles, *others[:fitting]])
    }
    rest = (
        f"{len(others) - fitting} more values of k were tried; `ktrack choose` takes any of them."
    )
    return [Tabs(tabs, label(chosen)), *[Text(rest, "caption")] * (fitting < len(others))]


def _segments(analysis: Analysis, k: int, kinds: dict[str, charts.Kind], cells: int) -> list[Block]:
    standing = analysis.standing(k)
    return [
        *[Text(standing.headline, "lead")] * (k != analysis.chosen_k),
        tables.segment_bars(analysis, k),
        Bullets(standing.reasons),
        *uses.outcome_blocks(analysis, k),
        *uses.rule_blocks(analysis, k),
        Gallery(charts.rendered(kinds, analysis, k, f"-k{k}")),
        Text("Typical values, in original units", "heading"),
        typical.table(analysis, k, cells),
        *uses.origin_blocks(analysis, k),
        *tables.against_truth(analysis, k),
    ]


def _searched(recipe: Recipe) -> str:
    logged = sum(feature.log_unit is not None for feature in recipe.features)
    steps = [
        "Each row was scaled to length 1."
        if recipe.unit_length
        else "Numbers were standardised, with outliers held within fences.",
        f"{logged} skewed columns were put on a log scale first." * bool(logged),
        "The rows were then projected onto the directions that best part the winning groups."
        if recipe.distilled
        else "The rows were then projected onto their principal axes." * bool(recipe.projection),
    ]
    return " ".join(filter(None, steps))


def _method(analysis: Analysis) -> list[Block]:
    history = analysis.history
    sweep = history.sweep
    versions = ", ".join(f"{name} {version}" for name, version in sweep.versions.items())
    blocks: list[Block] = [
        tables.roles_table(analysis),
        Bullets([SCALES.get(sweep.recipe.method) or _searched(sweep.recipe), *analysis.notes]),
    ]
    if history.decisions:
        log = [f"{d.decided_at:%Y-%m-%d}: k = {d.k}. {d.why}" for d in history.decisions]
        blocks += [Text("Decisions", "heading"), Bullets(log)]
    return [
        *blocks,
        Text("To reproduce it", "heading"),
        Text(sweep.command, "code"),
        Text(f"Run on {sweep.created_at:%Y-%m-%d} with {versions}."),
        Text(f"The prepared matrix has the SHA-256 {sweep.dataset_id[:16]}…"),
    ]
