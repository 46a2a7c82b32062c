"""Arguments that several commands take."""

from typing import Annotated

from typer import Argument, Option

Sweep = Annotated[str, Argument(metavar="SWEEP", help="A sweep's name or id.")]
SweepOrLatest = Annotated[
    str | None, Argument(metavar="[SWEEP]", help="A sweep's name or id; by default the latest.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
NoMlflow = Annotated[bool, Option("--no-mlflow", help="Leave MLflow alone.")]
OtherK = Annotated[int | None, Option("--k", help="Use this k instead of the chosen one.")]

Sheet = Annotated[str | None, Option(help="The workbook's sheet to read.")]
Missing = Annotated[
    list[str] | None, Option(help="A value that means 'missing', such as -200. May be repeated.")
]
Decimal = Annotated[
    str | None, Option(help="The decimal mark, . or , where the file leaves it open.")
]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a row names the columns.")
]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Leave out lines with the wrong number of cells.")
]
