"""What `--scale auto` tries: each view of the table, with each model, at each k."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from tracker.core.run import measure

AUTO = "auto"
MOST_GROUPS = 20
VIEWS = {
    "standard": "the standardised columns",
    "shared": "what each column shares with the others",
    "unskewed": "what the columns share once skewed ones are on a log scale",
    "weighted": "columns weighted by how well they agree with another",
    "angle": "the directions in which rows differ from the average",
    "units": "the numbers in their own units",
    "cosine": "the rows scaled to length 1",
}
MODELS = {"kmeans": "k-means", "mixture": "a Gaussian mixture", "graph": "a neighbour graph"}
CANDIDATES = [f"{view}-{model}" for view in VIEWS for model in MODELS]


def _score(doc: str) -> Any:
    return measure(doc, default=None)


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One grouping of the sample. Its scores compare only within one view."""

    recipe: str
    k: int
    smallest: int = measure("Rows of the sample in its smallest group")
    explained: float | None = _score("For k-means: the share of variance between the groups")
    calinski_harabasz: float | None = _score("For k-means: variance between over within groups")
    likelihood: float | None = _score("For mixtures: log-likelihood per row, less BIC's penalty")
    icl: float | None = _score("For mixtures: the same, less the uncertainty of membership")
    modularity: float = measure("How well it keeps the links of the neighbour graph within groups")
    votes: int = measure("Voters that picked it", default=0)
    agreement: float = measure("Mean adjusted Rand index to all votes", default=0.0)
    chosen: bool = measure("Whether the sweep's recipe was made from it", default=False)

    @property
    def view(self) -> str:
        return self.recipe.partition("-")[0]

    @property
    def model(self) -> str:
        return self.recipe.partition("-")[2]

    @property
    def description(self) -> str:
        return f"{MODELS[self.model]} on {VIEWS[self.view]}"


def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Best first; of equals, the plainest."""
    return sorted(
        candidates, key=lambda c: (-round(c.agreement, 9), CANDIDATES.index(c.recipe), c.k)
    )


SCORES = {each.name: each for each in fields(Candidate) if each.metadata}
