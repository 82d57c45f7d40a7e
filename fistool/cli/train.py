"""`fistool train`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from click.core import ParameterSource

import fistool
from fistool.cli.common import combined, echo_json, json_option, model_options, read_model, require_text_name
from fistool.cli.data import data_options, read_dataset, require_output
from fistool.data.names import spelled
from fistool.errors import DataError, listing, warn
from fistool.formats.atomic import replacing
from fistool.formats.registry import suffixes_for
from fistool.learning import generation
from fistool.learning.fitting import DEFAULT_MAX_RULES
from fistool.model import FIS, Array, System
from fistool.model.shapes import CONSEQUENTS
from fistool.training import tuning
from fistool.training.network import is_network
from fistool.training.result import Epoch, TrainingResult, parameter_count
from fistool.training.sample import holding, sample_for
from fistool.training.space.symmetry import lost_symmetry

if TYPE_CHECKING:
    from fistool.data.tables import Dataset

_STRUCTURE = ("generate", "consequent", *(name for options in generation.OPTIONS.values() for name in options))
_STEPS = ("step_size", "step_increase", "step_decrease")
_TUNING = ("method", "epochs", "error_goal", *_STEPS, "freeze", "symmetric", "rules", "population")
_INTERRUPTED = 130


def _listed(convert: Callable[[str], Any]) -> Callable[[click.Context, click.Parameter, str | None], Any]:
    def parse(_: click.Context, __: click.Parameter, text: str | None) -> list[Any] | None:
        try:
            return None if text is None else [convert(word) for word in text.replace(",", " ").split()]
        except ValueError:
            raise click.BadParameter(f"expected one value, or several with commas between, found {text!r}") from None

    return parse


_structure_options = combined(
    click.option(
        "--generate", type=click.Choice(list(generation.OPTIONS)), help="Build the rules this way, as MATLAB does."
    ),
    click.option("--terms", metavar="N[,N...]", callback=_listed(int), help="Grid: terms per input.  [default: 2]"),
    click.option("--shape", metavar="NAME[,...]", callback=_listed(str), help="Grid: their shape.  [default: gbellmf]"),
    click.option(
        "--radius", metavar="R[,R...]", callback=_listed(float), help="Subtractive: a cluster's reach.  [default: 0.5]"
    ),
    click.option("--clusters", type=int, help="FCM: how many rules."),
    click.option("--consequent", type=click.Choice(CONSEQUENTS), help="What a rule concludes.  [default: linear]"),
)

_tuning_options = combined(
    click.option(
        "--method",
        type=click.Choice(list(tuning.METHODS)),
        help="cmaes, pso and ga search; hybrid and backprop are MATLAB's.  [default: lm if it can, else cmaes]",
    ),
    click.option(
        "--epochs", type=int, help="The most epochs.  [default: 200 for lm and cmaes, 100 for pso and ga, else 10]"
    ),
    click.option("--error-goal", type=float, help="Stop at this training RMSE."),
    click.option("--step-size", type=float, help="MATLAB's methods: the first step.  [default: 0.01]"),
    click.option("--step-increase", type=float, help="Its rate of growth.  [default: 1.1]"),
    click.option("--step-decrease", type=float, help="Its rate of decay.  [default: 0.9]"),
    click.option(
        "--freeze", multiple=True, metavar="WHAT", help="Keep premises, consequents or VARIABLE[.TERM[.PARAMETER]]."
    ),
    click.option("--symmetric", is_flag=True, help="Keep a controller odd about the middle of its ranges."),
    click.option("--rules", is_flag=True, help="Also search the rules' conclusions and weights."),
    click.option("--population", type=int, help="The searches: candidates in a generation."),
)


def _write_history(result: TrainingResult, path: Path) -> None:
    rows = [["" if cell is None or cell != cell else str(cell) for cell in epoch] for epoch in result.history]
    with replacing(path) as stream:
        stream.write("".join(",".join(row) + "\n" for row in [list(Epoch._fields), *rows]).encode())


def _summary(result: TrainingResult) -> dict[str, Any]:
    return {
        "rules": sum(len(member.rules) for member in result.fis.systems),
        "parameters": parameter_count(result.fis),
        **{name: value for name, value in vars(result).items() if name not in ("fis", "history")},
        "epochs": len(result.history),
        "history": [epoch._asdict() for epoch in result.history],
    }


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checking_rows(
    data: str, validation: str | None, rows: "Dataset", start: System | None, options: dict[str, Any]
) -> tuple[Array, Array] | None:
    """The options that read DATA read these too, but for a sheet or a matrix of their own."""
    from fistool.data.tables.selection import checking_names

    own = {name: options[f"validation_{name}"] for name in ("sheet", "matrix")}
    if not (validation or any(own.values())):
        return None
    path = validation or data
    if Path(path).suffix.lower() == Path(data).suffix.lower():
        own = {name: value or options[name] for name, value in own.items()}
    checking = read_dataset(path, options | own, checking_names(rows, start and spelled(start)))
    if np.array_equal(rows.X, checking.X) and np.array_equal(rows.y, checking.y):
        advice = "give the others as a file of their own, or with {validation_sheet} or {validation_matrix}"
        warn(f"{path}: these are the training rows again, so they check nothing", advice=advice)
    ours, theirs = ([*(each.input_names or ()), *(each.target_names or ())] for each in (rows, checking))
    if any(name != other and other in ours for name, other in zip(ours, theirs, strict=False)):
        raise DataError(f"{path}: expected the columns {listing(ours)}, found {listing(theirs)}: choose them by name")
    return checking.X, checking.y


def _columns(rows: "Dataset", fis: System) -> dict[str, list[str]]:
    """The columns that were learnt from, or the variables where the file has no names."""
    return {"inputs": list(rows.input_names or fis.input_names), "targets": list(rows.target_names or fis.output_names)}


def _train(
    data: str, start: System | None, validation: str | None, options: dict[str, Any]
) -> tuple[TrainingResult, "Dataset"]:
    source = click.get_current_context().get_parameter_source
    given = [name for name in options if source(name) is ParameterSource.COMMANDLINE]
    structure, settings = ({name: options[name] for name in given if name in group} for group in (_STRUCTURE, _TUNING))
    if start and structure:
        raise click.UsageError(f"--fis gives the rules, so {_flag(next(iter(structure)))} has nothing to build")
    if "max_rules" in given and (start or structure or settings):
        other = "--fis" if start else _flag(next(iter(structure | settings)))
        raise click.UsageError(
            f"--max-rules bounds the rule base that fistool chooses itself; it does not go with {other}"
        )
    if settings and not (start or structure or settings.get("method", "lm") != "lm"):
        raise click.UsageError(
            f"{_flag(next(iter(settings)))} is for training given rules: add --fis MODEL or a structure such as"
            " --terms 3, or leave it out, and fistool chooses the rules and the epochs"
        )
    if (steps := [name for name in settings if name in _STEPS]) and settings.get("method") not in tuning.MATLAB_METHODS:
        raise click.UsageError(
            f"{_flag(steps[0])} is for --method hybrid or backprop; the others choose their own steps"
        )
    if start:
        tuning.method_for(start, options["method"], options["symmetric"], options["rules"])
    rows = read_dataset(data, options, start and spelled(start))
    names = {"input_names": rows.input_names, "output_names": rows.target_names, "seed": options["seed"]}
    checking = _checking_rows(data, validation, rows, start, options)
    if not (start or structure or settings):
        return fistool.fit(rows.X, rows.y, max_rules=options["max_rules"], validation=checking, **names), rows
    # Only there does a range play no part in the output, so that widening it changes nothing else.
    if isinstance(start, FIS) and is_network(start) and not settings.get("symmetric"):
        start = holding(start, sample_for(start, rows.X, rows.y))
    start = start or generation.generate_as_implied(rows.X, rows.y, structure, **names)
    return fistool.train(start, rows.X, rows.y, validation=checking, seed=options["seed"], **settings), rows


@click.command("train")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write the .fis.  [default: standard output]")
@click.option("--fis", metavar="MODEL", help="Tune this system or tree.")
@click.option("--validation", metavar="FILE", help="Rows that choose the best epoch, laid out like DATA.")
@click.option("--validation-sheet", metavar="NAME", help="Their sheet, in that workbook or else in DATA.")
@click.option("--validation-matrix", metavar="NAME", help="Their variable, in that MAT-file or else in DATA.")
@click.option(
    "--max-rules", default=DEFAULT_MAX_RULES, show_default=True, help="The most rules that fistool may choose."
)
@_structure_options
@_tuning_options
@click.option(
    "--seed", default=0, show_default=True, help="For the held-out rows, FCM's start the searches and lm's restarts."
)
@click.option("--history", metavar="FILE", type=Path, help="Write each epoch's errors there, as CSV.")
@data_options
@model_options
@json_option
def command(
    data: str,
    output: str | None,
    fis: str | None,
    validation: str | None,
    history: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Tune any system, or build a Sugeno one, on DATA, a table whose last column is the target.

    With no --fis and no structure options, fistool chooses a small rule base on held-out rows. Ctrl-C keeps the best
    system so far. Without -o, the .fis goes to standard output and the summary to standard error.

    \b
    Examples:
      fistool train data.csv -o model.fis
      fistool train data.txt --fis start.fis --validation check.txt -o model.fis
      fistool train rig.mat --matrix trn --validation-matrix chk -o model.fis
      fistool train data.txt --terms 5 --consequent constant --method hybrid --epochs 40 -o model.fis
    """
    target = None if output in (None, "-") else Path(output or "")
    in_data = not validation and (options["validation_sheet"] or options["validation_matrix"])
    if [data, fis, data if in_data else validation].count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
    if target and history and target.resolve() == history.resolve():
        raise click.UsageError("-o and --history name the same file")
    for path in filter(None, (target, history)):
        require_output(path, [data, validation, fis if path is history else None])
    if history:
        require_text_name(history)
    start = read_model(fis, options["encoding"], options["variable"]) if fis else None
    if target and target.suffix.lower() not in ("", *(suffixes := suffixes_for(start))):
        advice = "from that, `fistool eval` makes predictions and `fistool convert` makes code"
        raise click.UsageError(f"train writes a {suffixes[0]} file, not {target.suffix}; {advice}")

    result, rows = _train(data, start, validation, options)
    model = result.fis if start or not target else dataclasses.replace(result.fis, name=" ".join(target.stem.split()))
    if target:
        fistool.write(model, target)
    if history:
        _write_history(result, history)
    columns = _columns(rows, model)
    summary = f"{'inputs':<17}{listing(columns['inputs'])}\n{'target':<17}{listing(columns['targets'])}\n{result}"
    if start and (loss := lost_symmetry(start, model, "--symmetric")):
        summary += f"\n{'symmetry':<17}{loss}"
    if as_json:
        echo_json(columns | _summary(result) | ({"output": str(target)} if target else {"fis": fistool.dumps(model)}))
    elif target:
        click.echo(f"{summary}\n{'written to':<17}{target}")
    else:
        click.echo(fistool.dumps(model).encode(), nl=False)
        click.echo(summary, err=True)
    if result.stop_reason == "interrupted":
        click.get_current_context().exit(_INTERRUPTED)
