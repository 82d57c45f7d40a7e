"""`fistool compare`."""

from pathlib import Path
from typing import Any

import click

from fistool.cli.common import echo_json, read_model
from fistool.cli.data import (
    echo_table,
    held_out_options,
    problem_in,
    read_rows,
    reading_options,
    require_destination,
    save_table,
    task_option,
    writing_options,
)
from fistool.data.columns import spelled
from fistool.errors import counted
from fistool.scoring.targets import votes

_COMPARE_DIGITS = 4


@click.command("compare")
@click.argument("data")
@click.option("--models", metavar="NAME,...", default="default", help="Which models, from those above.")
@click.option("--fis", metavar="MODEL", help="Add this system as it is, and take its columns.")
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="Parts to hold out in turn.")
@held_out_options
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the folds and the models.")
@task_option
@writing_options
@reading_options
def compare_command(
    data: str,
    models: str,
    fis: str | None,
    folds: int,
    seed: int,
    task: str | None,
    output: Path | None,
    format: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Cross-validate several models on DATA, a table whose last column is the target.

    Each model gets a row: its error on held-out rows (RMSE, or the share of wrong classes), that error's standard
    deviation over the folds, its parameters, and the seconds that one fit takes.

    \b
    Models:
      constant, ridge, adaline, madaline     baselines
      fit                                    what `fistool train` does by default
      rules                                  what `fistool learn` does
      lm, hybrid, pso, ga, ...               a method of `train`, from a grid or from clusters
      grid, subtractive, fcm                 those rules by lm, or by another method: fcm-hybrid
      default                                constant, adaline, madaline (for classes), hybrid, fit and rules
      all                                    every one

    \b
    Examples:
      fistool compare data.csv
      fistool compare data.csv --models ridge,grid-hybrid,fcm-pso,fit -o table.tex
      fistool compare plants.xlsx --target species --group field --folds 10
    """
    if data == fis == "-":
        raise click.UsageError("only one file can come from standard input")
    require_destination(output, format, as_json, [data, fis])
    given = read_model(fis, options["encoding"]) if fis else None
    names: Any = given and spelled(given)
    if given and votes(given):
        if options["target"] is None:
            raise click.UsageError(f"{fis} does not name the column of classes: give --target")
        names = names._replace(output_names=("output",))
    rows = read_rows(data, options, names, labels=task != "regression", categories=not given)
    problem = problem_in(rows.data, task)
    from fistool.estimators import compare  # scikit-learn is slow to import

    chosen = [*models.split(","), *filter(None, [given])]
    holding: dict[str, Any] = {"folds": folds, "groups": rows.groups, "ordered": rows.ordered, "seed": seed}
    table = compare(problem.X, problem.y, models=chosen, task=problem.task, **holding)
    folds, held_out = table.attrs["folds"], table.attrs["held_out"] + rows.reason
    if as_json:
        facts: dict[str, Any] = {"task": problem.task, "inputs": problem.input_names, "target": problem.target_name}
        facts |= {"rows": len(problem.X), "folds": folds, "held_out": held_out}
        echo_json(facts | {"models": table.reset_index().to_dict("records")})
    else:
        size = f"{counted(len(problem.X), 'row')}, {counted(problem.X.shape[1], 'input')}, {counted(folds, 'fold')}"
        click.echo(f"{problem}: {size}, held out {held_out}", err=True)
    table = table.round({"seconds": 4})
    if output:
        save_table(table, output, _COMPARE_DIGITS)
    elif not as_json:
        echo_table(table, _COMPARE_DIGITS, format)
