"""What the report on one sweep says, in which order."""

from dataclasses import replace

from tracker.core.display import percent
from tracker.core.recipe import SCALES, Recipe
from tracker.core.sweep import Analysis
from tracker.report import tables
from tracker.report.blocks import (
    Bar,
    Bars,
    Block,
    Bullets,
    Document,
    Gallery,
    Tabs,
    Text,
    colour,
)
from tracker.report.charts import catalogue as charts

_MOST_RIVALS = 3
_SURENESS = {"clear": "Clear structure", "weak": "Weak structure", "none": "No structure"}


def opening(analysis: Analysis) -> Document:
    """The first screen alone."""
    history, verdict, k = analysis.history, analysis.verdict, analysis.chosen_k
    sweep, segments = history.sweep, history.segments(k)
    picks = [pick.k for pick in verdict.criteria.values() if pick.k]
    support = f"{picks.count(verdict.k)} of {len(picks)} single criteria also pick k = {verdict.k}."
    support += f" The runner-up is k = {verdict.runner_up}." if verdict.runner_up else ""
    headline, badge = verdict.headline, _SURENESS[verdict.structure]
    recipe = [f"Recipe: {analysis.recipe_reason}"] if analysis.recipe_reason else []
    blocks: list[Block] = [
        Bullets([*verdict.reasons, support, *recipe, f"Init: {analysis.verdict.init_reason}"])
    ]
    blocks += [Text(caution, "note") for caution in analysis.cautions]
    chosen: list[Block] = []
    if decision := analysis.decision:
        chosen = [Text(f"Chosen on {decision.decided_at:%Y-%m-%d}: {decision.why}", "lead")]
    if k != verdict.k:
        headline, badge = f"k = {k} was chosen.", ""
        blocks.insert(0, Text(f"From the data alone: {verdict.headline}", "heading"))
    largest = max(segment.share for segment in segments)
    bars = [
        Bar(
            tables.segment_label(segment),
            segment.description,
            f"{segment.size:,} ({percent(segment.share)})",
            segment.share / largest,
            colour(segment.number),
        )
        for segment in segments
    ]
    features = sum(row.role == "feature" for row in sweep.roles)
    subtitle = f"{sweep.n_rows:,} rows × {features:,} features · {len(history.runs):,} runs"
    blocks = [*chosen, *blocks, Bars(bars)] if k == verdict.k else [*chosen, Bars(bars), *blocks]
    return Document(analysis.sweep.name, subtitle, headline, badge, blocks)


def glance(analysis: Analysis) -> Document:
    """For a notebook: the first screen, the two main charts, and how the table was read."""
    k = analysis.chosen_k
    kinds = {"inertia": charts.EVIDENCE["inertia"], "scatter": charts.SEGMENTS["scatter"]}
    first = opening(analysis)
    more: list[Block] = [
        Gallery(charts.rendered(kinds, analysis, k)),
        *tables.against_truth(analysis, k),
    ]
    more += [tables.roles_table(analysis), Bullets(analysis.notes)]
    return replace(first, opening=first.opening + more)


def build(analysis: Analysis) -> Document:
    k = analysis.chosen_k
    sections: dict[str, list[Block]] = {
        "Segments": [
            Tabs({_tab(analysis, each): _segments(analysis, each) for each in _rivals(analysis)})
        ],
        "Evidence for k": [
            Gallery(charts.rendered(charts.EVIDENCE, analysis, k)),
            Text("What each criterion picks", "heading"),
            tables.criteria_table(analysis),
            Text("The best run of each k", "heading"),
            tables.k_table(analysis, labels=True),
        ],
        **({"Recipes": [tables.candidate_table(analysis)]} if analysis.recipe_reason else {}),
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
    return replace(opening(analysis), sections=sections)


def _rivals(analysis: Analysis) -> list[int]:
    """The values of k that a reader can switch between, the chosen one first."""
    verdict, tried = analysis.verdict, analysis.sweep.options.k
    picks = [verdict.criteria[name].k for name in ("elbow", "silhouette", "peaks")]
    wanted = [verdict.k, verdict.finest, verdict.runner_up, *picks, verdict.k + 1, verdict.k - 1]
    others = [k for k in wanted if k is not None and k > 1 and k in tried]
    return list(dict.fromkeys([analysis.chosen_k, *others]))[:_MOST_RIVALS]


def _tab(analysis: Analysis, k: int) -> str:
    verdict = analysis.verdict
    roles = {
        verdict.runner_up: " (runner-up)",
        verdict.finest: " (finest stable)",
        verdict.k: " (recommended)",
    }
    if verdict.structure == "none":
        roles[verdict.k] = " (offered)"
    if analysis.decision:
        roles[analysis.chosen_k] = " (chosen)"
    return f"k = {k}{roles.get(k, '')}"


def _segments(analysis: Analysis, k: int) -> list[Block]:
    return [
        Gallery(charts.rendered(charts.SEGMENTS, analysis, k, f"-k{k}")),
        tables.segment_table(analysis, k),
        Text("Typical values, in original units", "heading"),
        tables.profile_table(analysis, k, analysis.history.profiles(k)),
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
