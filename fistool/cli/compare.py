"""`fistool compare`."""

from typing import Any

import click

from fistool.cli.common import echo_json
from fistool.cli.learning import echo_table, read_problem, reading_options, task_option
from fistool.errors import counted


@click.command("compare")
@click.argument("data")
@click.option("--folds", type=click.IntRange(2), default=5, show_default=True, help="Parts to hold out in turn.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="For the folds and the models.")
@task_option
@reading_options
def command(data: str, folds: int, seed: int, task: str | None, as_json: bool, **options: Any) -> None:
    """Cross-validate ADALINE, MADALINE (for classes), hybrid ANFIS and default ANFIS on DATA.

    The last column is the target. Each model gets a row: its error on held-out rows (RMSE, or the share of wrong
    classes), that error's standard deviation over the folds, its parameters, and the seconds that one fit takes.
    The rows are shuffled, which flatters every model on a time series.

    \b
    Examples:
      fistool compare data.csv
      fistool compare plants.xlsx --target species --folds 10
      fistool compare grades.csv --task regression --json
    """
    problem = read_problem(data, task, options)
    from fistool.estimators import compare  # scikit-learn is slow to import

    table = compare(problem.X, problem.y, task=problem.task, folds=folds, seed=seed).reset_index()
    if as_json:
        facts: dict[str, Any] = {"task": problem.task, "inputs": problem.input_names, "target": problem.target_name}
        facts |= {"rows": len(problem.X), "folds": folds}
        echo_json(facts | {"models": table.to_dict("records")})
        return
    size = f"{counted(len(problem.X), 'row')}, {counted(problem.X.shape[1], 'input')}, {folds} folds"
    click.echo(f"{problem}: {size}", err=True)
    echo_table(table.round({"seconds": 4}), digits=4)
