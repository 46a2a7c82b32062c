"""Commands that make sweeps and read their results."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import tracker
from tracker.core import parsing
from tracker.core.options import Options

from . import arguments as given
from . import printing

app = typer.Typer()


@app.command()
@given.options_of(Options)
def run(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A CSV, xlsx, Parquet, JSON or other file; a folder, pattern or URL of such; a "
            "database URL; or iris, wine, digits or blobs (settable, as in "
            "blobs:size=1000,centers=5,seed=1).",
        ),
    ],
    as_json: given.Json = False,
    **options: Any,
) -> None:
    """Sweep a table, track every run, pick k and the init, and write the report.

    Example: ktrack run customers.csv --k 2-8 --ignore age
    """
    scales, name = parsing.names(options["scale"]) or (None,), options["name"]
    sweeps: list[dict[str, Any]] = [
        options | {"scale": scale, "name": f"{name}-{scale}" if name and scales[1:] else name}
        for scale in scales
    ]
    for each in sweeps:  # all are checked before the first one runs
        Options(**each)
    try:
        results = [tracker.run(data, **each) for each in sweeps]
    except KeyboardInterrupt:
        printing.note("Stopped. Finished runs are stored; run the same command to resume.")
        raise typer.Exit(130) from None
    from . import screens

    screens.after_run(results, as_json)


@app.command("list")
def list_sweeps(
    search: Annotated[str | None, Option(help="Words in the name, note or decision.")] = None,
    dataset: Annotated[str | None, Option(help="Only sweeps of the table of this name.")] = None,
    tag: Annotated[list[str] | None, Option(help="KEY=VALUE, or KEY. May be repeated.")] = None,
    structure: Annotated[str | None, Option(help="clear, weak or none.")] = None,
    since: Annotated[str | None, Option(help="A date, or an age such as 7d.")] = None,
    sort: Annotated[str | None, Option(help="A column, such as stability; best first.")] = None,
    limit: Annotated[int | None, Option(min=1, help="At most this many sweeps.")] = None,
    as_json: given.Json = False,
) -> None:
    """List the stored sweeps, as a leaderboard.

    Example: ktrack list --tag team=growth --since 7d --sort stability
    """
    filters: dict[str, Any] = {
        "search": search,
        "dataset": dataset,
        "tag": tag,
        "structure": structure,
        "since": since,
    }
    found = [dict(vars(each)) for each in tracker.sweeps(sort=sort, **filters)[:limit]]
    if not as_json:
        for row in found:
            row["tags"] = " ".join(map("=".join, row["tags"].items()))
            row["stability"] = row["stability"] and round(row["stability"], 2)
            row["structure"] = row["structure"] or "unfinished"
        hidden = {"dataset", "n_features", "scale", "runs", "finished"} - {sort}
        shown = [name for row in found[:1] for name in row if name not in hidden]
        found = [{name: row[name] for name in shown} for row in found]
    nothing = (
        "No sweep matches."
        if any(filters.values())
        else "No sweeps yet. Start with `ktrack run DATA`."
    )
    printing.rows(found, as_json, nothing)


@app.command()
def runs(
    sweep: given.SweepOrLatest = None,
    k: Annotated[str | None, Option("--k", help="Only these k, such as 3-5.")] = None,
    init: Annotated[str | None, Option(help="Only these inits.")] = None,
    sort: Annotated[str | None, Option(help="A measure to sort by, best first.")] = None,
    limit: Annotated[int | None, Option(min=1, help="At most this many runs.")] = None,
    as_json: given.Json = False,
) -> None:
    """Show a sweep's runs.

    Example: ktrack runs --k 3-5 --sort silhouette --limit 10
    """
    found = tracker.load(sweep).find_runs(k, init, sort)[:limit]
    shown = ["k", "init", "seed", "inertia", "bcss", "silhouette", "iterations", sort or "k"]
    shown += ["scored_rows"] * (len({run["scored_rows"] for run in found}) > 1)
    found = found if as_json else [{name: run[name] for name in shown} for run in found]
    printing.rows(found, as_json, "No run matches.")


@app.command()
def select(
    sweep: given.SweepOrLatest = None,
    method: Annotated[
        str, Option(help="A single criterion, such as elbow, silhouette, gap or kneedle.")
    ] = "combined",
    between: Annotated[str | None, Option(help="Only these k, such as 3-6.")] = None,
    min_size: Annotated[
        str | None, Option(help="The smallest segment allowed, such as 5% or 200.")
    ] = None,
    as_json: given.Json = False,
) -> None:
    """Give the verdict, from stored runs alone.

    Example: ktrack select --between 3-6 --min-size 5%
    """
    from tracker.report import summary

    from . import screens

    analysis = tracker.load(sweep).constrained(method, between, min_size)
    if as_json:
        screens.notes(analysis)
        printing.json(summary.of_sweep(analysis))
    else:
        screens.verdict(analysis)


@app.command()
def report(
    sweeps: Annotated[
        list[str] | None,
        Argument(metavar="[SWEEP]...", help="One sweep (by default the latest), or several."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", help="An .html or .md file to write.")
    ] = None,
    as_json: given.Json = False,
) -> None:
    """Write a sweep's report, or compare several sweeps.

    Example: ktrack report customers customers-log -o comparison.html
    """
    from . import screens

    several = sweeps and len(set(sweeps)) > 1
    subject = (
        tracker.compare(*sweeps or ()) if several else tracker.load(sweeps[0] if sweeps else None)
    )
    screens.after_report(subject, subject.report(output), as_json)
