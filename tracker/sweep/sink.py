"""Where the engine hands what it finishes."""

from collections.abc import Collection, Sequence

from tracker.core.fit import Fit
from tracker.core.run import Family, Run, Start
from tracker.core.sweep import Outcome, Plan


class Sink:
    """This one keeps the plan and the outcome in memory; `tracking.Recorder` stores everything."""

    def opened(self) -> None:
        """The table could be read."""

    def begin(self, plan: Plan) -> bool:
        """Whether there is work left to do."""
        self.plan = plan
        return True

    def adopt(self, family: Family, starts: Collection[Start]) -> list[Run]:
        """Those of the runs that were made before."""
        return []

    def add(self, family: Family, batch: Sequence[tuple[Run, Fit]]) -> None:
        """Finished runs, some of which it may have already."""

    def finish(self, outcome: Outcome) -> None:
        self.outcome = outcome
