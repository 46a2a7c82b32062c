"""Commands that put a sweep's segments to use."""

from typing import Annotated, Any

import typer
from typer import Argument, Option

import tracker
from tracker.core.options import Reading

from . import arguments as given
from . import printing

app = typer.Typer()


@app.command()
def choose(
    sweep: given.Sweep,
    k: Annotated[int, Option("--k", help="The number of segments to use.")],
    why: Annotated[str, Option(help="The reason, which stays on record.")],
    names: Annotated[str | None, Option(help="Names for the segments, in their order.")] = None,
    no_mlflow: given.NoMlflow = False,
    as_json: given.Json = False,
) -> None:
    """Record a decision on k. Report, predict and export follow it.

    Example: ktrack choose customers --k 3 --why "Three campaigns" --names "Thrifty,Steady,Lavish"
    """
    from tracker.report.tables import segment_table

    result = tracker.load(sweep)
    result.choose(k, why, names, mlflow=not no_mlflow)
    if as_json:
        printing.json({"sweep": result.sweep, **result.to_dict()["decisions"][-1]})
    else:
        printing.line(f"{result.sweep} now uses k = {k}.")
        printing.line()
        printing.table(segment_table(result.analysis, k))


@app.command()
@given.options_of(Reading)
def predict(
    sweep: given.Sweep,
    data: Annotated[str, Argument(metavar="DATA", help="A table with the sweep's features.")],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            help="A .csv, .tsv, .parquet or .xlsx file, a new folder, or a database URL.",
        ),
    ],
    k: given.OtherK = None,
    outlier_rate: Annotated[str, Option(help="The share of usual rows to flag.")] = "1%",
    into: Annotated[str | None, Option(help="The database's table to create.")] = None,
    replace: Annotated[bool, Option("--replace", help="Replace that table if it exists.")] = False,
    scheduler: Annotated[
        str | None, Option(help="Label on this Dask cluster, into a folder.")
    ] = None,
    as_json: given.Json = False,
    **reading: Any,
) -> None:
    """Write a table's columns plus segment, distance, outlier, anomaly_score and reason.

    Example: ktrack predict customers new_customers.csv -o labelled.csv
    """
    result = tracker.load(sweep)
    done = result.predict_to(
        data,
        output,
        k,
        outlier_rate=outlier_rate,
        into=into,
        replace=replace,
        scheduler=scheduler,
        progress=True,
        **reading,
    )
    for text in (*done.notes, *done.warnings):
        printing.note(text)
    if as_json:
        printing.json({"sweep": result.sweep, "k": k or result.chosen_k} | done._asdict())
    else:
        counts = f"{done.outliers:,} outliers, {done.without_segment:,} without a segment"
        printing.line(f"Wrote {done.rows:,} rows to {done.output}: {counts}.")


@app.command()
@given.options_of(Reading)
def moves(
    sweep: given.Sweep,
    old: Annotated[str, Argument(metavar="OLD", help="The earlier table.")],
    new: Annotated[str, Argument(metavar="NEW", help="The later table.")],
    output: Annotated[
        str | None, Option("--output", "-o", help="A file for each id's move.")
    ] = None,
    k: given.OtherK = None,
    id: Annotated[str | None, Option(help="The column that says who is who.")] = None,
    old_table: Annotated[
        str | None, Option(help="The table to read, if OLD is a database.")
    ] = None,
    new_table: Annotated[str | None, Option(help="The same for NEW.")] = None,
    as_json: given.Json = False,
    **reading: Any,
) -> None:
    """Count who went from which segment to which, who arrived and who departed.

    Example: ktrack moves customers january.csv february.csv -o moves.csv
    """
    from tracker.report import summary, uses

    result = tracker.load(sweep)
    tables = {"old_table": old_table, "new_table": new_table}
    found = result.moves(old, new, k, id=id, path=output, **tables, **reading).summary
    if as_json:
        printing.json({"sweep": result.sweep, "output": output} | summary.of_moves(found))
    else:
        printing.table(uses.moves_table(result.analysis, found))


@app.command()
def export(
    sweep: given.Sweep,
    output: Annotated[str, Option("--output", "-o", help="A new folder, or a .sql file.")],
    k: given.OtherK = None,
    log: Annotated[bool, Option("--log", help="Also log it on the sweep's MLflow run.")] = False,
    register: Annotated[str | None, Option(help="Log it, and register it under this name.")] = None,
    dialect: Annotated[
        str | None,
        Option(help="For SQL: postgres (the default), sqlite, duckdb, bigquery or snowflake."),
    ] = None,
    table: Annotated[str | None, Option(help="For SQL: the table to select from.")] = None,
    as_json: given.Json = False,
) -> None:
    """Write the chosen model as an MLflow model or as SQL. Neither needs ktrack.

    Example: ktrack export customers -o model --register customer-segments
    """
    result = tracker.load(sweep)
    done = result.export(output, k, log=log, register=register, dialect=dialect, table=table)
    if done.get("dialect") in ("bigquery", "snowflake"):
        printing.note(f"ktrack's SQL for {dialect} has only been parsed, never run there.")
    if as_json:
        printing.json(done)
    else:
        places = [done[key] for key in ("path", "model_uri", "registered_uri") if key in done]
        printing.line(f"The model for k = {done['k']} is at {', '.join(places)}")
