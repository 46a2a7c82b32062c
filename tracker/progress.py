"""Progress and notes, on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Progress:
    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def note(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def bar(self, label: str, total: int | None) -> Iterator[Callable[[], None]]:
        """Yield a function that advances the bar by one. Logs get no bar."""
        if not (self.shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
            yield lambda: None
            return
        from rich import console, progress

        columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
        stderr = console.Console(stderr=True)
        with progress.Progress(*columns, console=stderr, transient=True) as display:
            task = display.add_task(label, total=total)
            yield lambda: display.advance(task)
