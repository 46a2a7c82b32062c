"""Arguments that several commands take."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Annotated, Any

from typer import Argument, Option

from tracker.core.options import Reading, as_typed
from tracker.errors import flag

Sweep = Annotated[str, Argument(metavar="SWEEP", help="A sweep's name or id.")]
SweepOrLatest = Annotated[
    str | None, Argument(metavar="[SWEEP]", help="A sweep's name or id; by default the latest.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
NoMlflow = Annotated[bool, Option("--no-mlflow", help="Leave MLflow alone.")]
OtherK = Annotated[int | None, Option("--k", help="Use this k instead of the chosen one.")]


def options_of[Command: Callable[..., None]](
    declared: type[Reading],
) -> Callable[[Command], Command]:
    """Gives a command an option for each field, which it receives among its `**options`."""
    added = []
    for field in sorted(fields(declared), key=lambda each: hasattr(Reading, each.name)):
        kind: Any = field.type if field.type in (int, int | None, bool, bool | None) else str | None
        kind = list[str] | None if field.metadata.get("repeated") else kind
        both_ways = kind == bool | None or field.default is True
        names = flag(field.name) + f"/{flag(field.name, False)}" * both_ways
        annotation = Annotated[kind, Option(names, help=field.metadata["doc"])]
        keyword, default = inspect.Parameter.KEYWORD_ONLY, as_typed(field.default)
        added.append(inspect.Parameter(field.name, keyword, default=default, annotation=annotation))

    def add(command: Any) -> Any:
        *own, last, _ = inspect.signature(command).parameters.values()
        every = [*own, *added, last.replace(kind=last.KEYWORD_ONLY)]  # --json ends every list
        command.__signature__ = inspect.Signature(every)
        command.__annotations__ = {each.name: each.annotation for each in every}
        return command

    return add
