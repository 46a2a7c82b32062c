"""What `--json` prints."""

from dataclasses import asdict
from typing import Any

from tracker.core import candidate
from tracker.core.segment import ARRIVED, DEPARTED, UNLABELLED, Moves
from tracker.core.sweep import Analysis, Comparison

_PROVENANCE = "command", "fingerprint", "versions", "git_commit", "tags", "note"
_INTERNAL = {"valleys", "cluster", "x", "y", "silhouettes", "centroid"}


def of_sweep(analysis: Analysis) -> dict[str, Any]:
    history, verdict, sweep = analysis.history, analysis.verdict, analysis.sweep
    best = history.curve[verdict.k]
    return {
        "sweep": sweep.name,
        "id": sweep.id,
        "dataset": sweep.dataset,
        "finished": sweep.finished_at is not None,
        "k": verdict.k,
        "runner_up": verdict.runner_up,
        "finest": verdict.finest,
        "structure": verdict.structure,
        "method": verdict.method,
        "rule": verdict.rule,
        "verdict": verdict.headline,
        "reasons": verdict.reasons,
        "criteria": {name: pick.k for name, pick in verdict.criteria.items()},
        "criteria_reasons": {name: pick.reason for name, pick in verdict.criteria.items()},
        "init": verdict.init,
        "init_tie": verdict.init_tie,
        "init_p_value": verdict.init_p_value,
        "init_reason": verdict.init_reason,
        "inertia": best.inertia,
        "silhouette": best.silhouette,
        "adjusted_rand": best.adjusted_rand,
        "n_rows": sweep.n_rows,
        "n_runs": len(history.runs),
        "scale": sweep.recipe.method,
        "recipe": sweep.recipe.method,
        "recipe_reason": analysis.recipe_reason,
        "candidates": [asdict(each) for each in candidate.ranked(history.candidates)],
        "lumpiness": sweep.lumpiness,
        "features": list(sweep.recipe.columns),
        "columns": [asdict(role) for role in sweep.roles],
        "notes": analysis.cautions + analysis.notes,
        "outcome": sweep.options.outcome,
        "source": sweep.location,
        "options": sweep.given,
        **{name: getattr(sweep, name) for name in _PROVENANCE},
        "chosen_k": analysis.chosen_k,
        "chosen": asdict(analysis.chosen)
        | {"segments": [_public(segment) for segment in history.segments(analysis.chosen_k)]},
        "decisions": [asdict(decision) for decision in history.decisions],
        "segments": [_public(segment) for segment in history.segments(verdict.k)],
        "k_curve": [_public(point) for point in history.curve.values()],
        "inits": [asdict(row) for row in analysis.inits.table],
        "init_by_k": [{"k": k} | asdict(each) for k, each in analysis.inits_by_k.items()],
    }


def of_comparison(comparison: Comparison) -> dict[str, Any]:
    return {
        "sweeps": [of_sweep(analysis) for analysis in comparison.analyses],
        "winner": comparison.winner and comparison.winner.sweep.name,
        "winner_reason": comparison.reason,
        "support": comparison.support,
        "overlaps": [asdict(each) for each in comparison.overlaps],
        "differences": comparison.differences,
        "agreement": [asdict(pair) for pair in comparison.agreement],
        "init": comparison.inits.init,
        "init_tie": comparison.inits.tie,
        "init_reason": comparison.inits.reason,
    }


def of_moves(moves: Moves) -> dict[str, Any]:
    totals = dict.fromkeys(("stayed", "moved", ARRIVED, DEPARTED, UNLABELLED), 0)
    for each in moves.counts:
        special = (kind for kind in (ARRIVED, DEPARTED, UNLABELLED) if kind in (each.was, each.now))
        totals[next(special, "stayed" if each.was == each.now else "moved")] += each.size

    def side(value: str) -> int | str:
        return int(value) if value.isdecimal() else value

    counts = [{"from": side(m.was), "to": side(m.now), "rows": m.size} for m in moves.counts]
    totals["without_segment"] = totals.pop(UNLABELLED)
    return {"k": moves.k, "old": moves.old, "new": moves.new, **totals, "moves": counts}


def _public(value: object) -> dict[str, Any]:
    return {name: each for name, each in vars(value).items() if name not in _INTERNAL}
