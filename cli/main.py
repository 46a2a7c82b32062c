"""The `ktrack` command. Each command imports what it needs, so that `--help` stays instant."""

import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, Any, NoReturn, cast

import typer

from tracker import errors
from tracker.errors import KtrackError, first_line, printable, redact

from . import admin, segments, sweeps

app = typer.Typer(
    help="How many clusters, and which init? Sweeps k-means over a table, keeps every run in SQL "
    "and MLflow, and hands back segments.\n\nExample: ktrack run customers.csv",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
)
for _group in (sweeps.app, segments.app, admin.app):
    app.add_typer(_group)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ktrack {version('ktrack')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    errors.on_command_line = True


def main() -> NoReturn:
    gc.set_threshold(100_000)  # or collecting takes a tenth of the time that imports do
    # A plain kill then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = 0
    for stream in (sys.stdout, sys.stderr):  # a console may lack × or a column's letters
        cast(io.TextIOWrapper, stream).reconfigure(errors="replace")
    try:
        status = app(prog_name="ktrack", standalone_mode=False) or 0
    except SystemExit as stop:
        status = int(stop.code or 0)
    except typer.TyperException as error:  # it repeats what was typed, which may hold a password
        cast(Any, error).show(shown := io.StringIO())
        for line in shown.getvalue().splitlines():
            print(redact(printable(line)), file=sys.stderr)
        status = 2
    except (KtrackError, OSError, MemoryError) as error:
        print(f"Error: {printable(first_line(error))}", file=sys.stderr)
        status = 1
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    # Everything is committed. Leaving at once saves unloading the libraries, and after Ctrl-C
    # does not wait for fits that are still running.
    os._exit(status)
