"""Commands that make sweeps and read their results."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tracker

from . import arguments as given
from . import printing

app = typer.Typer()


@app.command()
def run(
    data: Annotated[
        str,
        Argument(
            metavar="DATA",
            help="A CSV, TSV, xlsx, Parquet or .npy file, or iris, wine, digits or blobs "
            "(settable, as in blobs:size=1000,centers=5,seed=1).",
        ),
    ],
    k: Annotated[
        str | None, Option("--k", help="Such as 1-12 or 2,4,8. By default 1-12, wider if need be.")
    ] = None,
    init: Annotated[str, Option(help="The inits to compare.")] = "k-means++,random",
    seeds: Annotated[int, Option(help="Starts per k and init, with seeds from 0.")] = 10,
    scale: Annotated[
        str, Option(help="standard, robust, log or none. Several give one sweep each.")
    ] = "standard",
    features: Annotated[str | None, Option(help="Cluster on these columns only.")] = None,
    ignore: Annotated[str | None, Option(help="Columns to leave out altogether.")] = None,
    ids: Annotated[str | None, Option("--id", help="Columns that identify rows.")] = None,
    truth: Annotated[str | None, Option(help="A column of known labels to score against.")] = None,
    name: Annotated[str | None, Option(help="The sweep's name; by default the table's.")] = None,
    align: Annotated[str | None, Option(help="Number the segments as this sweep does.")] = None,
    quick: Annotated[
        bool, Option("--quick", help="No refinement, gap, stability or report.")
    ] = False,
    algorithm: Annotated[str, Option(help="lloyd, or minibatch for very long tables.")] = "lloyd",
    max_iter: Annotated[int, Option(help="The most iterations that a fit may make.")] = 300,
    workers: Annotated[int | None, Option(help="Threads; by default one per core.")] = None,
    scheduler: Annotated[str | None, Option(help="Fit on this Dask cluster.")] = None,
    sheet: given.Sheet = None,
    missing: given.Missing = None,
    decimal: given.Decimal = None,
    header: given.Header = None,
    skip_bad_rows: given.SkipBadRows = False,
    no_mlflow: given.NoMlflow = False,
    as_json: given.Json = False,
) -> None:
    """Sweep a table, track every run, pick k and the init, and write the report.

    Example: ktrack run customers.csv --k 2-8 --ignore age
    """
    try:
        from tracker.options import split_scales

        results = [
            tracker.run(
                data, k=k, init=init, seeds=seeds, scale=each, features=features, ignore=ignore,
                id=ids, truth=truth, name=sweep, align=align, quick=quick, mlflow=not no_mlflow,
                algorithm=algorithm, max_iter=max_iter, workers=workers, scheduler=scheduler,
                sheet=sheet, missing=missing, decimal=decimal, header=header,
                skip_bad_rows=skip_bad_rows,
            )
            for each, sweep in split_scales(scale, name).items()
        ]  # fmt: skip
    except KeyboardInterrupt:
        printing.note("Stopped. Finished runs are stored; run the same command to resume.")
        raise typer.Exit(130) from None
    from . import screens

    screens.after_run(results, as_json)


@app.command("list")
def list_sweeps(as_json: given.Json = False) -> None:
    """List the stored sweeps.

    Example: ktrack list
    """
    from tracker import housekeeping

    printing.rows(housekeeping.sweeps(), as_json, "No sweeps yet. Start with `ktrack run DATA`.")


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
    from tracker.analysis import analyse, summary

    from . import screens

    analysis = analyse(tracker.load(sweep).history, method, between, min_size)
    if as_json:
        screens.notes(analysis)
        printing.json(summary(analysis))
    else:
        screens.verdict(analysis)


@app.command()
def report(
    sweeps: Annotated[
        list[str] | None,
        Argument(metavar="[SWEEP]...", help="One sweep (by default the latest), or several."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="An .html or .md file to write.")
    ] = None,
    as_json: given.Json = False,
) -> None:
    """Write a sweep's report, or compare several sweeps.

    Example: ktrack report customers customers-2 -o comparison.html
    """
    from . import screens

    several = sweeps and len(set(sweeps)) > 1
    subject = (
        tracker.compare(*sweeps or ()) if several else tracker.load(sweeps[0] if sweeps else None)
    )
    screens.after_report(subject, subject.report(output), as_json)
