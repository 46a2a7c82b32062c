"""Progress and notes, on stderr."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

_QUIET_SECONDS = 10


class Progress:
    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def note(self, text: str) -> None:
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    def through[Item](self, label: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        """Where there is no bar, a long job says now and then how far it is."""
        began = said = time.monotonic()
        with self.bar(label, total) as advance:
            for count, item in enumerate(items, 1):
                advance()
                if (now := time.monotonic()) > said + _QUIET_SECONDS and not sys.stderr.isatty():
                    left, said = (now - began) / count * (total - count), now
                    self.note(f"{label}: {count:,} of {total:,}, about {left:,.0f} s left.")
                yield item

    @contextmanager
    def bar(self, label: str, total: int | None) -> Iterator[Callable[[], None]]:
        """Yield a function that advances the bar by one. Logs get no bar, nor notebooks without
        the widgets that it takes."""
        has_widgets = "ipykernel" in sys.modules and find_spec("ipywidgets")
        if not (self.shown and (sys.stderr.isatty() or has_widgets)):
            yield lambda: None
            return
        from rich import console, progress

        columns = [*progress.Progress.get_default_columns(), progress.MofNCompleteColumn()]
        stderr = console.Console(stderr=True)
        with progress.Progress(*columns, console=stderr, transient=True) as display:
            task = display.add_task(label, total=total)
            yield lambda: display.advance(task)
