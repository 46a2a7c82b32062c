"""`--scale auto`: views and models vote on a sample, and the winner becomes a recipe."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from tracker.core.arrays import Floats, Ints, Labels, sample_rows
from tracker.core.axes import principal_axes
from tracker.core.candidate import AUTO, MOST_GROUPS, Candidate
from tracker.core.limits import FEWEST_ROWS_KEPT
from tracker.core.options import Options
from tracker.core.recipe import Recipe
from tracker.data import discrete, scaling
from tracker.data.prepare import fit_recipe, usable_part
from tracker.data.table import Table
from tracker.data.transformer import Transformer
from tracker.errors import KtrackError, spell
from tracker.numerics.groups import distil
from tracker.numerics.groups.propose import AXES, propose
from tracker.numerics.kmeans import Points, means_of, nearest
from tracker.selection import vote
from tracker.sweep.views import views
from tracker.system.threads import in_parallel

_ROWS = 1_200
_ROWS_PER_GROUP = 8
_SAME = 0.98


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    candidates: list[Candidate]
    ballot: tuple[Ints, vote.Ballot] | None = None  # the rows that were voted on, and the votes
    groups: Labels | None = None  # the winner's, on those rows
    is_inherited: bool = False

    @property
    def k(self) -> int:
        return next((each.k for each in self.candidates if each.chosen), 0)


def choose(table: Table, options: Options, lumpy: bool, workers: int) -> tuple[Table, Choice]:
    """Text that turns out to change nothing only describes, so that new rows need not have it."""
    choice, plainer = _vote(table, options, lumpy, workers), discrete.without_text(table)
    has_both = 0 < len(plainer.features) < len(table.features) and not (
        options.features or options.align
    )
    if not (has_both and choice.ballot and choice.groups is not None):
        return table, choice
    if len(plainer := usable_part(plainer)) < len(table):
        return table, choice
    sample, groups = plainer.rows(choice.ballot[0]), choice.groups
    points = Points(Transformer(fit_recipe(sample, scaling.FENCED))(sample.features))
    if (
        np.mean(nearest(points.matrix, means_of(points, groups, choice.k)[0]).labels == groups)
        > _SAME
    ):
        with suppress(KtrackError):  # a pinned recipe may not suit so few columns
            other = _vote(plainer, options, lumpy, workers)
            if other.groups is not None and vote.Ballot([groups]).agreement(other.groups) > _SAME:
                return plainer, other
    return table, choice


def named(table: Table, options: Options, workers: int) -> Choice:
    """The scale that was asked for. The votes decide nothing here, but let sweeps be compared."""
    ballot = None
    with suppress(KtrackError):  # numbers that only a log scale can take
        if not options.quick:
            ballot = _vote(table, replace(options, scale=AUTO), False, workers).ballot
    return Choice(fit_recipe(table, options.method), [], ballot)


def _vote(table: Table, options: Options, lumpy: bool, workers: int) -> Choice:
    rows = sample_rows(len(table), _ROWS, weights=table.weights)
    sample, ks = table.rows(rows), _ks(options.k, len(rows))
    seen = views(table, sample)
    proposed = in_parallel(lambda name: [*propose(name, seen[name].matrix(), ks)], seen, workers)
    smallest = max(FEWEST_ROWS_KEPT, vote.SMALLEST_SHARE * len(rows))
    found = {each: labels for own in proposed for each, labels in own if each.smallest >= smallest}
    plain = f"{next(iter(seen))}-kmeans"
    recipe = replace(next(iter(seen.values())).recipe, method=plain)
    if options.method not in (AUTO, plain, *(each.recipe for each in found)):
        raise KtrackError(
            f"{spell('scale')}: {options.method} does not suit this table, or finds no groups at "
            f"the k asked for (it tries 2 to {MOST_GROUPS}). Try auto."
        )
    if not found:
        return Choice(recipe, [])

    votes = vote.votes(list(found))
    ballot = vote.Ballot([found[each] for each in votes])
    scored = {
        replace(each, votes=votes.count(each), agreement=ballot.agreement(labels)): labels
        for each, labels in found.items()
    }
    # In what may be one blob, a recipe that was fitted to groups would only invent them.
    wanted = options.method if options.method != AUTO else None if lumpy else plain
    winner = vote.winner(list(scored), plain, wanted)
    if winner and winner.recipe != plain:
        recipe = replace(seen[winner.view].recipe, method=winner.recipe, distilled=True)
        axes = distil.projection(Transformer(recipe)(sample.features), scored[winner])
        recipe = replace(recipe, projection=_rounded(axes))
    elif len(recipe.features) > AXES:
        axes = principal_axes(Transformer(recipe)(sample.features), AXES)
        recipe = replace(recipe, projection=_rounded(axes))
    candidates = [replace(each, chosen=each == winner) for each in scored]
    return Choice(recipe, candidates, (rows, ballot), scored[winner] if winner else None)


def _ks(asked: list[int] | None, rows: int) -> list[int]:
    usual = range(min(max(rows // _ROWS_PER_GROUP, 3), MOST_GROUPS) + 1)
    return [k for k in asked or usual if 1 < k <= min(rows // FEWEST_ROWS_KEPT, MOST_GROUPS)]


def _rounded(projection: Floats) -> list[list[float]]:
    """Without the last digits, in which machines differ."""
    return [[float(f"{value:.6g}") for value in row] for row in projection.tolist()]
