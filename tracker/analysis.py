"""From a sweep's stored history to its verdicts."""

from collections import defaultdict
from dataclasses import asdict

from tracker.errors import KtrackError
from tracker.options import Ks, parse_ks, parse_size
from tracker.preparation import Preparation
from tracker.selection import inits
from tracker.selection.verdict import COMBINED, Constraints, decide
from tracker.specs import REFINED, Analysis, History, Row, Verdict


def analyse(
    history: History,
    method: str = COMBINED,
    between: Ks = None,
    min_size: str | float | None = None,
) -> Analysis:
    sweep = history.sweep
    if not history.curve:
        raise KtrackError(f"'{sweep['name']}' is unfinished and has no runs. {resume_hint(sweep)}")
    if isinstance(between, tuple):
        between = "-".join(map(str, between))  # (3, 6) means from 3 to 6
    ks = parse_ks(between, "--between")
    constraints = Constraints(method, ks, parse_size(min_size, sweep["n_rows"]))
    sizes = {row["k"]: [s["size"] for s in history.segments(row["k"])] for row in history.curve}
    curve = [row | {"smallest_size": min(sizes[row["k"]], default=0)} for row in history.curve]
    verdict = decide(curve, sweep["probe"], constraints)

    runs: dict[int, list[Row]] = defaultdict(list)
    summaries: dict[int, list[Row]] = defaultdict(list)
    for run in history.runs:
        runs[run["k"]] += [run] if run["init"] != REFINED else []
    for row in history.init_summaries:
        summaries[row["k"]].append(row)
    by_k = {k: inits.compare(rows, runs[k]) for k, rows in summaries.items()}
    overall = inits.compare(history.init_summaries, [run for each in runs.values() for run in each])
    return Analysis(history, verdict, overall, by_k, _cautions(history, verdict), _notes(history))


def summary(analysis: Analysis) -> Row:
    """The analysis as plain data: what `--json` prints."""
    history, verdict, sweep = analysis.history, analysis.verdict, analysis.history.sweep
    best = history.at(verdict.k)
    hidden = {"sweep", "dataset", "valleys", "cluster", "x", "y", "silhouettes", "id"}

    def public(row: Row) -> Row:
        return {key: value for key, value in row.items() if key not in hidden}

    return {
        "sweep": sweep["name"],
        "id": sweep["id"],
        "dataset": sweep["dataset"],
        "finished": sweep["finished_at"] is not None,
        "k": verdict.k,
        "runner_up": verdict.runner_up,
        "structure": verdict.structure,
        "method": verdict.method,
        "verdict": verdict.headline,
        "reasons": verdict.reasons,
        "criteria": {name: pick.k for name, pick in verdict.criteria.items()},
        "criteria_reasons": {name: pick.reason for name, pick in verdict.criteria.items()},
        "init": analysis.init.init,
        "init_tie": analysis.init.tie,
        "init_p_value": analysis.init.p_value,
        "init_reason": analysis.init.reason,
        "inertia": best["inertia"],
        "silhouette": best["silhouette"],
        "adjusted_rand": best["adjusted_rand"],
        "n_rows": sweep["n_rows"],
        "n_runs": len(history.runs),
        "scale": sweep["options"]["scale"],
        "features": Preparation.from_stored(sweep["preparation"]).columns,
        "columns": sweep["roles"],
        "notes": analysis.cautions + analysis.notes,
        "chosen_k": analysis.chosen_k,
        "decisions": [public(row) for row in history.decisions],
        "segments": [public(row) for row in history.segments(verdict.k)],
        "k_curve": [public(row) for row in history.curve],
        "inits": analysis.init.table,
        "init_by_k": [{"k": k} | asdict(each) for k, each in analysis.init_by_k.items()],
    }


def resume_hint(sweep: Row) -> str:
    return f"Run it again to resume: {sweep['command']}"


def _cautions(history: History, verdict: Verdict) -> list[str]:
    sweep, cautions = history.sweep, list(verdict.notes)
    if sweep["finished_at"] is None:
        stored = f"{len(history.runs):,} of {sweep['planned_runs']:,} runs are stored"
        cautions = [
            f"This sweep is unfinished ({stored}), so the verdict may change. {resume_hint(sweep)}"
        ]
    variances = {
        f.name: f.deviation**2 for f in Preparation.from_stored(sweep["preparation"]).features
    }
    widest = max(variances, key=variances.__getitem__)
    if len(variances) > 1 and (share := variances[widest] / sum(variances.values())) > 0.9:
        cautions.append(
            f"'{widest}' holds {share:.1%} of the variance, so the other columns hardly count. "
            "--scale standard weighs them equally."
        )
    # Far past the verdict, a tiny cluster is as likely a sliver of an ordinary one.
    near = [verdict.k, *(k for k in sweep["options"]["k"] if k <= verdict.k + 2)]
    if isolated := [
        cluster
        for cluster in next(filter(None, map(history.outliers, near)), [])
        if cluster["size"]
    ]:
        listed = "; ".join(
            f"{c['size']:,} row{'s' * (c['size'] > 1)} with {c['description']}"
            for c in isolated[:3]
        )
        cautions.append(
            f"At k = {isolated[0]['k']}, outliers form clusters of their own, which do not count "
            f"as segments: {listed}."
        )
    return cautions


def _notes(history: History) -> list[str]:
    notes = list(history.sweep["notes"])
    if stopped := sum(not run["converged"] for run in history.runs if run["init"] != REFINED):
        notes.append(f"Runs that reached the iteration limit without converging: {stopped:,}.")
    resampled = history.curve[-1]["resampled_rows"]
    if resampled and resampled < history.sweep["n_rows"]:
        notes.append(f"Gap and stability use a seeded sample of {resampled:,} rows.")
    return notes
