"""Commands for the store and MLflow."""

import sys
from contextlib import suppress
from typing import Annotated

import typer
from typer import Argument, Option

import tracker
from tracker.errors import KtrackError, printable

from . import arguments as given
from . import printing

app = typer.Typer()
db = typer.Typer(help="Look after the store.\n\nExample: ktrack db upgrade", no_args_is_help=True)
app.add_typer(db, name="db")


@app.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT.")],
    as_json: given.Json = False,
) -> None:
    """Run read-only SQL on the store.

    The main views are verdicts, run_results, k_curve and init_comparison.

    Example: ktrack sql "SELECT sweep, k, inertia FROM k_curve"
    """
    from tracker import housekeeping

    printing.rows(housekeeping.sql(tracker.Settings(), query), as_json, "No rows.")


@app.command()
def ui(
    port: Annotated[
        int | None, Option(min=1, max=65535, help="By default the first free one from 5000.")
    ] = None,
) -> None:
    """Start the MLflow UI on this machine alone, and print a link to the runs.

    Example: ktrack ui --port 5001
    """
    from tracker import housekeeping

    printing.note("Starting MLflow; Ctrl-C stops it.")
    with suppress(KeyboardInterrupt):
        housekeeping.ui(tracker.Settings(), port, lambda link: print(link, flush=True))


@app.command()
def sync(as_json: given.Json = False) -> None:
    """Send MLflow the sweeps and runs that it lacks, and remove those of deleted sweeps.

    Example: ktrack sync
    """
    from tracker import housekeeping

    sent = housekeeping.sync(tracker.Settings())
    if as_json:
        printing.json([each._asdict() for each in sent])
    else:
        printing.line(f"MLflow is up to date. Runs sent: {sum(row.runs_sent for row in sent):,}.")


@app.command()
def delete(
    sweep: given.Sweep,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    no_mlflow: given.NoMlflow = False,
    as_json: given.Json = False,
) -> None:
    """Delete a sweep and its MLflow copy. Logged models and shared runs are kept.

    Example: ktrack delete customers-log
    """
    from tracker import housekeeping

    result = tracker.load(sweep)
    total = len(result.history.runs)
    if not yes:
        print(
            f"Delete sweep '{printable(result.sweep)}' ({total:,} runs)? [y/N] ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise KtrackError("Nothing was deleted. Answer y, or pass --yes.")
    deleted = housekeeping.delete(result, mlflow=not no_mlflow)
    if as_json:
        printing.json({"sweep": result.sweep} | deleted._asdict())
    else:
        printing.line(f"Deleted {result.sweep}. Runs kept for other sweeps: {deleted.runs_kept:,}.")


@db.command()
def upgrade(as_json: given.Json = False) -> None:
    """Create the store, or bring its schema up to this version's.

    Example: ktrack db upgrade
    """
    from tracker import housekeeping

    done = housekeeping.upgrade(tracker.Settings())
    if as_json:
        printing.json(done)
    else:
        printing.line(f"The store at {done['store']} has schema {done['to']}.")
