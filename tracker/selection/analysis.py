"""From a sweep's stored history to what its reader should know."""

from functools import partial

from tracker.core.recipe import SCALES
from tracker.core.run import REFINED, SAMPLED
from tracker.core.sweep import Analysis, History
from tracker.core.verdict import Standing, Verdict
from tracker.errors import KtrackError
from tracker.selection import inits, vote, wording
from tracker.selection.curve import Curve
from tracker.selection.structure import is_lumpy, structure_at
from tracker.selection.usable import BIG_ENOUGH
from tracker.selection.verdict import Constraints, decide


def analyse(history: History, constraints: Constraints | None = None) -> Analysis:
    """With the stored verdict, unless there are constraints or the sweep is unfinished."""
    sweep, verdict = history.sweep, history.verdict
    if not history.runs:
        raise KtrackError(f"'{sweep.name}' is unfinished and has no runs. {sweep.resume_hint}")
    contests = inits.contests(history.runs)
    overall = inits.compare(contests.values())
    if verdict is None or constraints not in (None, Constraints()):
        verdict = decide(history.curve, history.clusters, overall, sweep.survey, constraints)
    by_k = {k: inits.compare([runs]) for k, runs in contests.items()}
    why = vote.explain(history.candidates, sweep.options.scale, is_lumpy(sweep.lumpiness))
    cautions, standing = _cautions(history, verdict), partial(_standing, history, verdict)
    return Analysis(history, verdict, why, overall, by_k, cautions, _notes(history), standing)


def _standing(history: History, verdict: Verdict, k: int) -> Standing:
    if k == verdict.k:
        return Standing(k, verdict.structure, verdict.headline, verdict.reasons)
    curve = Curve(history.curve, history.curve.keys())
    structure = structure_at(curve, k, verdict.structure != "none")
    return Standing(
        k,
        structure,
        wording.segments_at(history.clusters, curve, k, structure),
        wording.reasons(curve, k, structure, None, history.sweep.survey),
    )


def _cautions(history: History, verdict: Verdict) -> list[str]:
    sweep, cautions = history.sweep, list(verdict.notes)
    if sweep.finished_at is None:
        stored = f"{len(history.runs):,} of {sweep.planned_runs:,} runs are stored"
        cautions = [
            f"This sweep is unfinished ({stored}), so the verdict may change. {sweep.resume_hint}"
        ]
    variances = {feature.name: feature.deviation**2 for feature in sweep.recipe.features}
    widest = max(variances, key=variances.__getitem__)
    if (
        len(variances) > 1
        and sweep.recipe.method in SCALES
        and (share := variances[widest] / sum(variances.values())) > 0.9
    ):
        cautions.append(
            f"'{widest}' holds {share:.1%} of the variance, so the other columns hardly count. "
            "--scale standard weighs them equally."
        )
    # Far past the verdict, a tiny cluster is as likely a sliver of an ordinary one.
    chosen = history.decisions[-1].k if history.decisions else verdict.k
    near = [chosen, *(k for k in sweep.options.k if k <= chosen + 2)]
    if isolated := [c for c in next(filter(None, map(history.outliers, near)), []) if c.size]:
        listed = (f"{c.size:,} row{'s' * (c.size > 1)} with {c.description}" for c in isolated[:3])
        more = f"; and {len(isolated) - 3} more" * (len(isolated) > 3)
        what = "outliers" if sum(c.share for c in isolated) < BIG_ENOUGH else "handfuls of rows"
        cautions.append(
            f"At k = {isolated[0].k}, {what} form clusters of their own, which do not count "
            f"as segments: {'; '.join(listed)}{more}."
        )
    return cautions


def _notes(history: History) -> list[str]:
    notes = list(history.sweep.notes)
    if history.sweep.recipe.distilled:
        notes.append(
            "The recipe was fitted to the groups, which flatters explained variance, silhouette "
            "and stability."
        )
    if stopped := sum(not run.converged for run in history.runs if run.init != REFINED):
        notes.append(f"Runs that reached the iteration limit without converging: {stopped:,}.")
    if stopped := sum(not run.converged for run in history.runs if run.init == REFINED) * (
        history.sweep.options.algorithm == SAMPLED
    ):
        notes.append(f"At {stopped} values of k, more passes over all rows would gain a little.")
    resampled = history.curve[max(history.curve)].resampled_rows
    if resampled and resampled < history.sweep.n_rows:
        notes.append(f"Gap and stability use a seeded sample of {resampled:,} rows.")
    return notes
