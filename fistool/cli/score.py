"""`fistool score` and `fistool compare`: measuring how well models do on a table."""

import math
import warnings
from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli import common
from fistool.data.categories import TASKS, unseen_codes
from fistool.data.columns import find_columns, variables_of
from fistool.errors import counted, listing, warn
from fistool.model import System
from fistool.scoring.score import Scores
from fistool.scoring.tables import FORMATS, format_for, table_text, write_table
from fistool.scoring.targets import own_classes, votes
from fistool.training.result import margin, rows_for
from fistool.workflow import Columns

_SCORE_DIGITS, _COMPARE_DIGITS = 6, 4

_table_output_options = common.combined(
    click.option("-o", "--output", metavar="FILE", type=Path, help="Write the table as .csv, .md, .tex or .txt."),
    click.option("--format", type=click.Choice(list(FORMATS)), help="Print the table in this form."),
)


def _require_destination(options: common.OptionValues, sources: list[str | None]) -> None:
    """Refuse, before the work, a file or a form in which the table could not be given."""
    output, format = options["output"], options["format"]
    if format and options["as_json"]:
        raise click.UsageError("give one of --format and --json")
    if output and format not in (format_for(output), None):
        raise click.UsageError(f"the name {output} says {format_for(output)}, but --format says {format}")
    common.require_outputs(options, sources)


def _save(table: Any, output: Path, digits: int) -> None:
    write_table(table, output, digits=digits)
    click.echo(f"written to {output}", err=True)


def _scored_rows(path: str, fis: System, is_classes: bool, options: common.OptionValues) -> tuple[Any, Any]:
    """X and y for `score`, with their gaps, which it leaves out itself."""
    import pyarrow as pa  # slow to import

    from fistool.data.tables.cells import NO_CLASS, matching
    from fistool.data.tables.selection import dataset_and_rows

    names, target = variables_of(fis), options["target"]
    table = common.open_table(path, options, names)
    # Outputs that vote for classes share one column, which has none of their names. It is found as in training.
    is_voting = bool(votes(fis)) and None in find_columns(names.output_names, table.names)
    if is_voting or (is_classes and len(fis.outputs) > 1):
        names = names._replace(output_names=("output",))
        named = [at + 1 for at in find_columns(names.input_names, table.names) if at is not None]
        target = target or Columns.select(table, named if len(named) == len(fis.inputs) else None, labels=True).targets
    labels = options["task"] != "regression" and (is_classes or is_voting or bool(own_classes(fis)))
    (X, y, *_), _ = dataset_and_rows(table, options["inputs"], target, names, labels, "keep", unseen=unseen_codes(fis))
    if y.dtype == object:
        y[matching(pa.array(y[:, 0], pa.string()), NO_CLASS)] = None
    return X, y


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
    "--coverage",
    metavar="SHARE",
    callback=common.as_share,
    help="Add the interval that should hold, say, 90% of new targets.",
)
@click.option("--task", type=click.Choice(TASKS), help="What the target is.  [default: as the system says]")
@click.option("--classes", metavar="NAME,...", help="The class of each output, or those for the answers 0, 1, ...")
@_table_output_options
@click.option("--target", metavar="COLUMNS", help="The targets' columns.  [default: those named as the outputs]")
@common.table_options
@common.evaluation_options
@common.model_options
@common.json_option
def score_command(model: str, data: str, coverage: float | None, classes: str | None, **options: Any) -> None:
    """Score MODEL on DATA, a table of inputs and targets.

    Each output gets its RMSE, MAE, R2, MAPE, bias, NSE and correlation. A classifier gets its accuracy, kappa,
    AUC and confusion table. The scores of trivial models stand beside them. Rows with a missing value are left out,
    with a warning. With --importance, -o and --format give the table of the inputs in place of the scores.

    \b
    Examples:
      fistool score model.fis test.csv
      fistool score model.fis test.csv --importance --coverage 90%
      fistool score model.fis test.csv -o scores.tex
    """
    _require_destination(options, [model, data])
    fis = common.read_model(model, options)
    X, y = _scored_rows(data, fis, options["task"] == "classification" or classes is not None, options)
    settings = common.pick(options, "task", *common.EVALUATION_SETTINGS)
    settings["classes"] = classes.split(",") if classes else None
    scores = fistool.score(fis, X, y, **settings)
    facts, table, text = scores.to_dict(), scores.to_frame(), str(scores)
    if coverage:
        if not isinstance(scores, Scores):
            raise click.UsageError("--coverage is for outputs that are numbers, and this system answers with classes")
        table["margin"] = margins = _margins(scores, coverage)
        facts |= {"coverage": coverage, "margins": margins}
        text += f"\n\nIf it was not trained on these rows, {100 * coverage:g}% of new targets should be"
        text += "".join(f"\n{name}: within {reach:.6g} of the answer" for name, reach in margins.items())
    if options["importance"]:
        with warnings.catch_warnings(action="ignore", category=fistool.FistoolWarning):  # they have been given
            table = fistool.importance(fis, X, y, repeats=options["repeats"], seed=options["seed"], **settings)
        facts["importance"] = table.reset_index().to_dict("records")
        measure = "RMSE" if isinstance(scores, Scores) else "share of wrong classes"
        text += f"\n\nThe increase in the {measure} when an input is shuffled:\n{table_text(table, 'text')}"
    if options["output"]:
        _save(table, options["output"], _SCORE_DIGITS)
    if options["as_json"]:
        common.echo_json(facts)
    elif options["format"] and not options["output"]:
        common.echo_table(table, _SCORE_DIGITS, options["format"])
    else:
        click.echo(text)


@click.command("compare")
@click.argument("data")
@click.option("--models", metavar="NAME,...", default="default", help="Which models, from those above.")
@click.option("--fis", metavar="MODEL", help="Add this system as it is, and take its columns.")
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="Parts to hold out in turn.")
@click.option("--repeats", type=click.IntRange(1), default=1, show_default=True, help="Times to draw the folds anew.")
@common.held_out_options
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the folds and the models.")
@common.task_option
@_table_output_options
@common.data_options
@common.model_options
@common.json_option
def compare_command(data: str, models: str, fis: str | None, task: str | None, **options: Any) -> None:
    """Cross-validate several models on DATA, a table whose last column is the target.

    Each model gets a row: its error on held-out rows (RMSE, or the share of wrong classes), that error's standard
    deviation over the folds, its parameters, and the seconds that one fit takes. --json adds each fold's error.

    \b
    Models:
      constant, ridge, adaline, madaline     baselines
      fit                                    what `fistool train` does by default
      rules                                  what `fistool learn` does
      lm, hybrid, pso, ga, ...               a method of `train`, from a grid or from clusters
      grid, subtractive, fcm                 those rules by lm, or by another method: fcm-hybrid
      default                                constant, ridge, adaline, madaline (for classes), hybrid, fit and rules
      all                                    every one

    \b
    Examples:
      fistool compare data.csv
      fistool compare data.csv --models ridge,grid-hybrid,fcm-pso,fit -o table.tex
      fistool compare plants.xlsx --target species --group field --folds 10
    """
    _require_destination(options, [data, fis])
    given = common.read_model(fis, options) if fis else None
    names: Any = variables_of(given) if given else None
    if given and votes(given):
        if options["target"] is None:
            raise click.UsageError(f"{fis} does not name the column of classes: give --target")
        names = names._replace(output_names=("output",))
    source = common.open_table(data, options, names)
    rows = common.table_rows(source, options, names, holds_out=True, labels=task != "regression", categories=not given)
    problem = common.SingleTarget.of(rows, task)
    chosen = [*models.split(","), given] if given else models
    settings = common.pick(options, "folds", "repeats", "seed")
    settings |= {"groups": rows.groups, "ordered": rows.ordered}
    table = fistool.estimators.compare(problem.X, problem.y, models=chosen, task=problem.task, **settings)
    folds, held_out = table.attrs["folds"], table.attrs["held_out"] + rows.order_reason
    if options["as_json"]:
        facts: dict[str, Any] = {"task": problem.task, "inputs": problem.input_names, "target": problem.target_name}
        facts |= {"rows": len(problem.X), "folds": folds, "held_out": held_out}
        by_fold = table.attrs["fold_scores"]
        records = [row | {"fold_scores": by_fold[row["model"]]} for row in table.reset_index().to_dict("records")]
        common.echo_json(facts | {"models": records})
    else:
        size = f"{counted(len(problem.X), 'row')}, {counted(problem.X.shape[1], 'input')}, {counted(folds, 'fold')}"
        click.echo(f"{problem}: {size}, held out {held_out}", err=True)
    table = table.round({"seconds": 4})
    if options["output"]:
        _save(table, options["output"], _COMPARE_DIGITS)
    elif not options["as_json"]:
        common.echo_table(table, _COMPARE_DIGITS, options["format"])
