"""`fistool neuron`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import fistool
from fistool.cli import common
from fistool.data.columns import distinct
from fistool.display import Progress
from fistool.errors import DataError, counted, excerpt
from fistool.neurons.report import STOPS

#: Enough for any hand calculation, and few enough to hide rounding: 0.1779, not 0.17790000000000003.
_DIGITS = 12


def _numbers(text: str) -> list[list[float]]:
    """A matrix as MATLAB writes it, with a semicolon between its rows."""
    return [list(map(float, row.replace(",", " ").split())) for row in text.strip("[]; ").split(";")]


_EXPECTED = 'numbers such as "0.1 0.2 0.3"'
_weights = common.parsed_by(_numbers, _EXPECTED)
_one_unit = common.parsed_by(lambda text: [weight for row in _numbers(text) for weight in row], _EXPECTED)
_shared_options = common.combined(
    click.argument("data"),
    click.option("--rate", type=float, help="The learning rate.  [default: a stable one, on standardised columns]"),
    click.option("--trace", is_flag=True, help="Print the table of every pattern and epoch."),
)
_reading_options = common.combined(common.data_options, common.encoding_option, common.json_option)


def _read(path: str, task: str | None, options: common.OptionValues) -> common.SingleTarget:
    rows = common.table_rows(common.open_table(path, options), options, labels=task != "regression")
    return common.SingleTarget.of(rows, task)


def _fit(model: Any, problem: common.SingleTarget) -> np.ndarray:
    """Train the estimator, and return its answers for the training rows."""
    import pandas as pd  # slow to import

    X = pd.DataFrame(problem.X, columns=distinct(problem.input_names))
    with Progress(None):
        return model.fit(X, problem.y).predict(X)


def _units(model: Any) -> list[dict[str, Any]]:
    """Each unit's weights and bias."""
    units = []
    labels = model.classes_.tolist()[-len(model.neurons_) :] if hasattr(model, "classes_") else [None]
    for label, neuron in zip(labels, model.neurons_, strict=True):
        own = [("output", neuron.weights, neuron.bias)]
        if hasattr(neuron, "hidden"):
            own = [(f"hidden {at}", *unit) for at, unit in enumerate(zip(neuron.weights, neuron.bias, strict=True), 1)]
            own.append(("output", neuron.output_weights, neuron.output_bias))
        owner = {} if label is None else {"class": label}
        units += [owner | {"unit": name, "weights": w.tolist(), "bias": float(b)} for name, w, b in own]
    return units


def _unit_line(unit: dict[str, Any], names: list[str], several: bool) -> str:
    terms = zip([unit["bias"], *unit["weights"]], ["", *(f" {name}" for name in names)], strict=True)
    net = " + ".join(f"{weight + 0:.8g}{name}" for weight, name in terms).replace("+ -", "- ")
    owner = f"{excerpt(unit['class'])}, " if several else ""
    return f"{owner}{unit['unit']}: net = {net}"


def _show(model: Any, answers: np.ndarray, problem: common.SingleTarget, as_json: bool) -> None:
    facts = {"task": problem.task, "converged": model.converged_, "epochs": model.n_iter_, "summary": model.summary_}
    facts |= {"inputs": list(model.feature_names_in_), "target": problem.target_name, "units": _units(model)}
    lines, patterns = [str(problem)], counted(len(answers), "pattern")
    if model.converged_:  # otherwise a warning has given the summary
        lines.append(model.summary_)
    if problem.task == "regression":
        facts["rmse"] = float(np.sqrt(np.mean(np.square(answers - problem.y))))
        lines.append(f"RMSE {facts['rmse']:.6g} on {patterns}")
    else:
        facts |= {"classes": model.classes_.tolist(), "wrong": int(np.count_nonzero(answers != problem.y))}
        lines.append(f"{facts['wrong']:,} of {patterns} classified wrongly")
        if len(model.classes_) == 2 and facts["classes"] != [-1, 1]:
            lines.append("{} was trained as -1, and {} as +1".format(*map(excerpt, facts["classes"])))
    if as_json:
        common.echo_json(facts | ({"trace": model.trace_.to_dict("records")} if model.trace else {}))
        return
    hidden = [f"z{at + 1}" for at in range(getattr(model.neurons_[0], "hidden", 0))]
    for unit in facts["units"]:
        names = hidden if hidden and unit["unit"] == "output" else facts["inputs"]
        lines.append(_unit_line(unit, names, len(model.neurons_) > 1))
    if model.trace:
        common.echo_table(model.trace_, _DIGITS)
    click.echo("\n".join(lines), err=model.trace)


@click.group("neuron")
def neuron_command() -> None:
    """Train an ADALINE or a MADALINE on a table whose last column is the target.

    \b
    Examples:
      fistool neuron adaline and.csv --rate 0.1 --tolerance 0.05 --stop last-pattern --trace
      fistool neuron madaline xor.csv --rule 2
    """


@neuron_command.command()
@_shared_options
@click.option("--epochs", default=1000, show_default=True, help="The most passes over the rows.")
@click.option("--tolerance", default=1e-4, show_default=True, help="Stop when no weight changes by this much.")
@click.option(
    "--stop", type=click.Choice(list(STOPS)), default="epoch", show_default=True, help="Where that is measured."
)
@click.option("--start", metavar='"W1 W2 B"', callback=_one_unit, help="The first weights, bias last.  [default: 0]")
@click.option("-o", "--output", metavar="FILE", type=Path, help="Write the net as a one-rule Sugeno system (.fis).")
@common.task_option
@_reading_options
def adaline(data: str, output: Path | None, task: str | None, as_json: bool, **options: Any) -> None:
    """Train one linear unit on DATA by the delta rule.

    Of two classes, the one that sorts last is +1 and the other -1; more classes get a unit each. With --task regression
    the targets are used as they stand. With --trace the table goes to standard output and the rest to standard error.

    \b
    Examples:
      fistool neuron adaline and.csv --rate 0.1 --tolerance 0.05 --stop last-pattern --trace
      fistool neuron adaline data.csv -o linear.fis
    """
    if output and output.suffix.lower() != ".fis":
        raise click.UsageError(f"-o: expected the name of a .fis file, found {excerpt(str(output))}")
    common.require_outputs({"output": output}, [data])
    problem = _read(data, task, options)
    if output and problem.task == "classification" and len(set(problem.y)) > 2:
        raise DataError(
            "-o writes one unit, but more than two classes need a unit each; for a quantity, add --task regression"
        )
    estimators = fistool.estimators
    kind = estimators.AdalineRegressor if problem.task == "regression" else estimators.AdalineClassifier
    model = kind(**common.pick(options, "rate", "trace", "epochs", "tolerance", "stop", "start"))
    answers = _fit(model, problem)
    if output:
        fistool.write(model.neurons_[0].to_fis(problem.target_name), output)
    _show(model, answers, problem, as_json)


@neuron_command.command()
@_shared_options
@click.option("--rule", type=click.Choice(["1", "2", "I", "II"]), default="1", show_default=True, help="How it learns.")
@click.option("--hidden", type=int, help="How many hidden units.  [default: 2, or as in --start]")
@click.option("--epochs", default=500, show_default=True, help="The most passes over the rows.")
@click.option(
    "--patience",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="Start anew after so many epochs without gain; 0 for never.",
)
@click.option("--start", metavar='"W1 W2 B; ..."', callback=_weights, help="Each hidden unit's first weights.")
@click.option("--output-start", metavar='"V1 V2 B"', callback=_one_unit, help="Rule II: the output unit's.")
@click.option(
    "--shuffle/--no-shuffle", default=None, help="Mix the rows.  [default: if over 16, with no --rate or --start]"
)
@click.option("--seed", default=0, show_default=True, help="For the first weights and the shuffle.")
@_reading_options
def madaline(data: str, patience: int, seed: int, as_json: bool, **options: Any) -> None:
    """Train a layer of ADALINEs on the classes in DATA.

    Rule I trains the hidden units under a fixed OR, and Rule II trains the output unit too. z1, z2, ... are the signs
    of the hidden units' nets. With --trace the table goes to standard output and the rest to standard error.

    \b
    Examples:
      fistool neuron madaline xor.csv --rate 0.5 --start "0.05 0.2 0.3; 0.1 0.2 0.15" --trace
      fistool neuron madaline plants.csv --rule 2 --hidden 8
    """
    problem = _read(data, "classification", options)
    if (count := len(set(problem.y))) > max(4, len(problem.y) // 2):
        raise DataError(
            f"MADALINE learns classes, but {excerpt(problem.target_name)} has {count:,} different values in"
            f" {len(problem.y):,} rows: choose a column of classes with --target, or use `fistool neuron adaline`"
        )
    settings = common.pick(options, "rate", "trace", "rule", "hidden", "epochs", "shuffle", "start", "output_start")
    model = fistool.estimators.MadalineClassifier(**settings, patience=patience or None, random_state=seed)
    _show(model, _fit(model, problem), problem, as_json)
