"""Cuts that a person can act on, whether or not the table has natural groups."""

from collections.abc import Collection, Sequence

from tracker.core.segment import Segment

# Hennig's (2008) bound for a valid, stable cluster, and the least share that is worth a campaign.
STABLE, BIG_ENOUGH = 0.75, 0.05
# A handful of rows reproduces by itself.
_FEWEST_ROWS = 10


def finest(segments: Sequence[Segment], allowed: Collection[int]) -> int | None:
    """The largest k whose segments all reproduce under resampling and are big enough."""
    measured = {each.k for each in segments if each.stability is not None}
    flawed = {
        e.k
        for e in segments
        if e.share < BIG_ENOUGH or e.size < _FEWEST_ROWS or (e.stability or 0) < STABLE
    }
    return max((measured - flawed).intersection(allowed), default=None)


def with_slivers(segments: Sequence[Segment]) -> set[int]:
    """The values of k that have a segment which is both small, for its k, and unstable."""
    unstable = (e for e in segments if e.stability is not None and e.stability < STABLE)
    return {each.k for each in unstable if each.share < min(BIG_ENOUGH, 0.5 / each.k)}
