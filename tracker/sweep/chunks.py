"""What a worker does with one piece of a big table. Only sums and sampled rows come back."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tracker.core.arrays import Flags, Floats
from tracker.core.options import Reading
from tracker.core.recipe import Recipe
from tracker.data.io.source import Source
from tracker.data.prepare import gaps_in, within
from tracker.data.table import Table, filled_rows, stacked
from tracker.data.transformer import Transformer
from tracker.errors import KtrackError, spell
from tracker.numerics.passes import Block
from tracker.numerics.sampling import Importance, tickets
from tracker.segments.known import Known, Sums, Values
from tracker.segments.new_rows import NewRows

# Fences leave out under a row in a thousand, so this adds at most a tenth to the sample.
_FENCED = 100


class Ready(NamedTuple):
    block: Block
    known: Values


@dataclass(frozen=True)
class Reader:
    """Reads pieces as the pilot was read."""

    like: Table  # without rows
    recipe: Recipe
    reading: Reading
    known: Known
    origin: Floats

    def chunks(self, piece: Source, *, describing: bool = False) -> Iterator[Table]:
        """The rows that can be clustered, a batch at a time."""
        roles = "feature", "weight", "truth", "outcome"
        wanted = [c for c in self.like.columns if describing or c.role in roles]
        others = {
            c.name: c.numbers is not None or c.from_numbers for c in wanted if c.role != "feature"
        }
        strict = [c.name for c in wanted if c.role in roles]
        rows = NewRows(self.recipe, piece, self.reading, others, strict, closing_totals=False)
        for batch, read in rows:
            columns = [
                replace(c, text=own.labels())
                if c.numbers is None
                else replace(c, numbers=own.numbers)
                for c in wanted
                if (own := read.get(c.name)) is not None
            ]
            numbers = piece.first + rows.rows + 1 + np.arange(len(batch))
            chunk = replace(
                self.like, columns=columns, row_numbers=numbers, failed=rows.reader.failed
            )
            if chunk.weights is not None and np.any(chunk.weights < 0):
                raise KtrackError(f"{spell('weight')}: the column must hold no negative number.")
            kept = within(chunk, self.recipe.most_gaps)
            if describing and kept.left_out:  # an empty row is no row at all
                kept = within(chunk.rows(filled_rows(chunk.columns)), self.recipe.most_gaps)
            yield kept
        if rows.rows != piece.rows:
            raise KtrackError(f"{piece.label} changed while it was being read.")

    def ready(self, chunk: Table, transformer: Transformer) -> Ready:
        block = Block.of(transformer(chunk.features), chunk.weights, self.origin)
        return Ready(block, self.known.values(chunk))


def moments(reader: Reader, piece: Source) -> Floats:
    """(3, features): the weight of the values that are there, their sum, and that of squares."""
    transformer, sums = Transformer(reader.recipe), np.zeros((3, len(reader.recipe.features)))
    for chunk in reader.chunks(piece):
        scaled = transformer.scale(transformer.encode(chunk.features, slice(None)))
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        present = ~np.isnan(scaled)
        scaled[~present] = 0
        sums += [weights @ present, weights @ scaled, weights @ scaled**2]
    return sums


@dataclass
class Census:
    rows: int = 0
    sums: Floats | float = 0  # as `Block.tally` gives them, around the origin
    content: str = ""
    known: str = ""
    filled: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)
    sample: list[Table] = field(default_factory=list)
    kept: list[Ready] = field(default_factory=list)

    def add(self, other: Census) -> None:
        self.rows, self.sums = self.rows + other.rows, self.sums + other.sums
        self.content = hashlib.sha256((self.content + other.content).encode()).hexdigest()
        self.known = hashlib.sha256((self.known + other.known).encode()).hexdigest()
        for name in ("filled", "failed", "left_out", "sample", "kept"):
            setattr(self, name, getattr(self, name) + getattr(other, name))


def census(shared: tuple[Reader, Importance], piece: Source, chance: float, keep: bool) -> Census:
    """`chance` is an ordinary row's of being drawn. `keep` spares later passes the reading."""
    (reader, importance), found = shared, Census()
    transformer = Transformer(reader.recipe)
    for chunk in reader.chunks(piece, describing=True):
        block, values = ready = reader.ready(chunk, transformer)
        raised = np.maximum(
            importance(block.matrix, chunk.weights), _FENCED * _fenced(reader, chunk)
        )
        chances = np.minimum(chance * raised, 1)
        drawn = np.flatnonzero(tickets(chunk.row_numbers) < chances)
        content = hashlib.sha256(block.matrix.data)
        content.update(block.weights.data)
        own = Census(
            rows=len(chunk),
            sums=block.tally([reader.origin[None]])[0],
            content=content.hexdigest(),
            known=reader.known.digest(values),
            filled=gaps_in(chunk),
            left_out=chunk.left_out,
            sample=[replace(chunk.rows(drawn), stands_for=1 / chances[drawn])],
            kept=[ready] * keep,
        )
        found.add(own)
    return replace(found, failed=chunk.failed, sample=[stacked(found.sample)])


def _fenced(reader: Reader, chunk: Table) -> Flags:
    """The rows that lie beyond a fence, and so seem nearer than they are."""
    found, columns = np.zeros(len(chunk), bool), chunk.features
    for feature in reader.recipe.features:
        if feature.fences and (values := columns[feature.column].numbers) is not None:
            found |= (values < feature.fences[0]) | (values > feature.fences[1])
    return found


def tally(shared: tuple[Reader, list[Floats]], piece: Source | Ready) -> tuple[Floats, Sums]:
    """For the centers of several runs, one under the other."""
    reader, runs = shared
    if isinstance(piece, Ready):
        return _tally(reader.known, piece, runs)
    transformer = Transformer(reader.recipe)
    blocks = (reader.ready(chunk, transformer) for chunk in reader.chunks(piece))
    return added(_tally(reader.known, each, runs) for each in blocks)


def added(tallies: Iterator[tuple[Floats, Sums]]) -> tuple[Floats, Sums]:
    sums, known = next(tallies)
    for more, more_known in tallies:
        sums, known = sums + more, {name: known[name] + more_known[name] for name in known}
    return sums, known


def _tally(known: Known, ready: Ready, runs: list[Floats]) -> tuple[Floats, Sums]:
    sums, labels = ready.block.tally(runs)
    by_run = [
        known.sums(ready.known, own, ready.block.weights, len(centers))
        for own, centers in zip(labels, runs, strict=True)
    ]
    return sums, {name: np.vstack([each[name] for each in by_run]) for name in known.parts}
