"""`fistool score`."""

import math
import warnings
from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli.common import echo_json, evaluation_options, json_option, model_options, read_model
from fistool.cli.data import (
    as_share,
    echo_table,
    open_table,
    require_destination,
    save_table,
    table_options,
    writing_options,
)
from fistool.data.categories import TASKS
from fistool.data.columns import Spelled, find_columns, spelled
from fistool.errors import counted, listing, warn
from fistool.model import System
from fistool.scoring.results import Scores
from fistool.scoring.tables import table_text
from fistool.scoring.targets import own_classes, votes
from fistool.training.result import margin, rows_for

_SCORE_DIGITS = 6


def _known_rows(path: str, fis: System, is_classes: bool, options: dict[str, Any]) -> tuple[Any, Any]:
    from fistool.data.tables.notation import (
        NO_CLASS,  # Arrow is slow to import
        matching,
    )

    names = spelled(fis)
    table = open_table(path, options, names)
    # Outputs that vote for classes share one column, which bears none of their names.
    is_voting = bool(votes(fis)) and None in find_columns(names.output_names, table.names)
    if is_voting or (is_classes and len(fis.outputs) > 1):
        names = names._replace(output_names=("output",))
        if options["target"] is None:
            options["target"] = _last_classes(table, names)
    labels = options["task"] != "regression" and (is_classes or is_voting or bool(own_classes(fis)))
    X, y, *_ = table.dataset(options["inputs"], options["target"], names, labels, "keep")
    if y.dtype == object:
        import pyarrow as pa

        y[matching(pa.array(y[:, 0], pa.string()), NO_CLASS)] = None
    return X, y


def _last_classes(table: Any, names: Spelled) -> int:
    """The number of the target's column, chosen as it was for training."""
    from fistool.data.tables.selection import dataset_columns

    found = [at + 1 for at in find_columns(names.input_names, table.names) if at is not None]
    return dataset_columns(table, found if len(found) == len(names.input_names) else None, labels=True)[1][0] + 1


def _margins(scores: Scores, coverage: float) -> dict[str, float]:
    margins = {name: margin(each.errors, coverage) for name, each in scores.outputs.items()}
    if few := [name for name, reach in margins.items() if math.isinf(reach)]:
        needed = counted(rows_for(coverage), "row")
        warn(f"an interval of {100 * coverage:g}% needs {needed}, and there are fewer for {listing(few)}")
    return margins


@click.command("score")
@click.argument("model")
@click.argument("data")
@click.option("--importance", is_flag=True, help="Show how much the error grows when each input is shuffled.")
@click.option("--repeats", type=click.IntRange(2), default=10, show_default=True, help="Shuffles for each input.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the shuffles.")
@click.option(
    "--coverage", metavar="SHARE", callback=as_share, help="Add the interval that should hold, say, 90% of new targets."
)
@click.option("--task", type=click.Choice(TASKS), help="What the target is.  [default: as the system says]")
@click.option("--classes", metavar="NAME,...", help="The class of each output, or those for the answers 0, 1, ...")
@writing_options
@click.option("--target", metavar="COLUMNS", help="The targets' columns.  [default: those named as the outputs]")
@table_options
@evaluation_options
@model_options
@json_option
def score_command(
    model: str,
    data: str,
    importance: bool,
    coverage: float | None,
    classes: str | None,
    output: Path | None,
    format: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score MODEL on DATA, a table of inputs and targets.

    Each output gets its RMSE, MAE, R2, MAPE, bias, NSE and correlation. A classifier gets its accuracy and its
    confusion table. Rows with a missing value are left out, with a warning. With --importance, -o and --format give
    the table of the inputs in place of the scores.

    \b
    Examples:
      fistool score model.fis test.csv
      fistool score model.fis test.csv --importance --coverage 90%
      fistool score model.fis test.csv -o scores.tex
    """
    if model == data == "-":
        raise click.UsageError("only one file can come from standard input")
    require_destination(output, format, as_json, [model, data])
    fis = read_model(model, options["encoding"], options["variable"])
    X, y = _known_rows(data, fis, options["task"] == "classification" or classes is not None, options)
    settings = {name: options[name] for name in ("task", "out_of_range", "no_rule", "samples")}
    settings["classes"] = classes and classes.split(",")
    scores = fistool.score(fis, X, y, **settings)
    facts, table, text = scores.to_dict(), scores.to_frame(), str(scores)
    if coverage:
        if not isinstance(scores, Scores):
            raise click.UsageError("--coverage is for outputs that are numbers, and this system answers with classes")
        table["margin"] = margins = _margins(scores, coverage)
        facts |= {"coverage": coverage, "margins": margins}
        within = (f"\n{name}: within {reach:.6g} of the answer" for name, reach in margins.items())
        text += (
            f"\n\nIf it was not trained on these rows, {100 * coverage:g}% of new targets should be{''.join(within)}"
        )
    if importance:
        with warnings.catch_warnings(action="ignore", category=fistool.FistoolWarning):  # they have been given
            table = fistool.importance(fis, X, y, repeats=options["repeats"], seed=options["seed"], **settings)
        facts["importance"] = table.reset_index().to_dict("records")
        measure = "RMSE" if isinstance(scores, Scores) else "share of wrong classes"
        text += f"\n\nThe increase in the {measure} when an input is shuffled:\n{table_text(table, 'text')}"
    if output:
        save_table(table, output, _SCORE_DIGITS)
    if as_json:
        echo_json(facts)
    elif format and not output:
        echo_table(table, _SCORE_DIGITS, format)
    else:
        click.echo(text)
