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
    output: Annotated[str, Option("--output", "-o", help="A .csv, .tsv or .parquet file.")],
    k: given.OtherK = None,
    as_json: given.Json = False,
    **reading: Any,
) -> None:
    """Write a table's columns plus segment, distance and outlier.

    Example: ktrack predict customers new_customers.csv -o labelled.csv
    """
    result = tracker.load(sweep)
    done = result.predict_to(data, output, k, **reading)
    for text in (*done.notes, *done.warnings):
        printing.note(text)
    if as_json:
        about = {"sweep": result.sweep, "k": k or result.chosen_k, "output": output}
        printing.json(about | done._asdict())
    else:
        counts = f"{done.outliers:,} outliers, {done.without_segment:,} without a segment"
        printing.line(f"Wrote {done.rows:,} rows to {output}: {counts}.")


@app.command()
def export(
    sweep: given.Sweep,
    output: Annotated[str, Option("--output", "-o", help="A new folder for the model.")],
    k: given.OtherK = None,
    log: Annotated[bool, Option("--log", help="Also log it on the sweep's MLflow run.")] = False,
    register: Annotated[str | None, Option(help="Log it, and register it under this name.")] = None,
    as_json: given.Json = False,
) -> None:
    """Write the chosen model as an MLflow model that needs no ktrack.

    Example: ktrack export customers -o model --register customer-segments
    """
    done = tracker.load(sweep).export(output, k, log=log, register=register)
    if as_json:
        printing.json(done)
    else:
        places = [done[key] for key in ("path", "model_uri", "registered_uri") if key in done]
        printing.line(f"The model for k = {done['k']} is at {', '.join(places)}")
