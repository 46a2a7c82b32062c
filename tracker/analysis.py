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
        raise KtrackError(f"'{sweep['name']}' is unfinished and has no runs. {_resume(sweep)}")
    if isinstance(between, tuple):
        between = "-".join(map(str, between))  # (3, 6) means from 3 to 6
    ks = parse_ks(between, "--between")
    constraints = Constraints(method, ks, parse_size(min_size, sweep["n_rows"]))
    verdict = decide(history.curve, sweep["probe"], constraints)

    runs: dict[int, list[Row]] = defaultdict(list)
    summaries: dict[int, list[Row]] = defaultdict(list)
    for run in history.runs:
        runs[run["k"]] += [run] if run["init"] != REFINED else []
    for row in history.init_summaries:
        summaries[row["k"]].append(row)
    by_k = {k: inits.compare(rows, runs[k]) for k, rows in summaries.items()}
    overall = inits.compare(history.init_summaries, [run for each in runs.values() for run in each])
    return Analysis(history, verdict, overall, by_k, _notes(history, verdict))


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
        "notes": analysis.notes,
        "chosen_k": analysis.chosen_k,
        "decisions": [public(row) for row in history.decisions],
        "segments": [public(row) for row in history.segments(verdict.k)],
        "k_curve": [public(row) for row in history.curve],
        "inits": analysis.init.table,
        "init_by_k": [{"k": k} | asdict(each) for k, each in analysis.init_by_k.items()],
    }


def _resume(sweep: Row) -> str:
    return f"Resume it with: {sweep['command']}"


def _notes(history: History, verdict: Verdict) -> list[str]:
    sweep, notes = history.sweep, []
    if sweep["finished_at"] is None:
        stored = f"{len(history.runs):,} of {sweep['planned_runs']:,} runs are stored"
        notes.append(
            f"This sweep is unfinished ({stored}), so the verdict may change. {_resume(sweep)}"
        )
    notes += sweep["notes"] + verdict.notes
    isolated = next(filter(None, map(history.outliers, [verdict.k, *sweep["options"]["k"]])), [])
    if isolated:
        rows = sum(cluster["size"] for cluster in isolated)
        what = f"{rows:,} outlier rows take" if rows > 1 else "one outlier row takes"
        notes.append(
            f"At k = {isolated[0]['k']}, {what} a center ({isolated[0]['description']}). Such "
            "clusters are not counted as segments; `predict` flags their rows."
        )
    if stopped := sum(not run["converged"] for run in history.runs if run["init"] != REFINED):
        notes.append(f"Runs that reached the iteration limit without converging: {stopped:,}.")
    resampled = history.curve[-1]["resampled_rows"]
    if resampled and resampled < sweep["n_rows"]:
        notes.append(f"Gap and stability are from a seeded sample of {resampled:,} rows.")
    return notes
