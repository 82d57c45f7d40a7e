"""`fistool train`."""

import dataclasses
from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli.common import json_option, model_options, read_model, require_text_name
from fistool.cli.data import data_options, require_output
from fistool.cli.held_out import as_share, held_out_options
from fistool.cli.history import write_history
from fistool.cli.results import INTERRUPTED, announce, require_writable
from fistool.cli.train.classes import classify
from fistool.cli.train.options import given_options, structure_options, tuning_options
from fistool.cli.train.report import Report
from fistool.cli.train.rows import Parts, read_parts
from fistool.data.categories import output_classes
from fistool.formats.files import suffixes_for
from fistool.learning.defaults import DEFAULT_MAX_RULES
from fistool.model import System
from fistool.scoring.tables import format_for
from fistool.training.result import TrainingResult
from fistool.training.space.symmetry import lost_symmetry


def _train(parts: Parts, start: System | None, options: dict[str, Any]) -> TrainingResult:
    from fistool.learning.generation import generate_as_implied  # SciPy is slow to import

    structure, settings = given_options(start, options)
    chooses_rules = not (start or structure or settings)
    if options["coverage"] and not (chooses_rules or parts.validation or parts.test):
        raise click.UsageError("--coverage needs errors on rows that were not trained on: add --test 30%")
    rows, (X, y, input_names, target_names) = parts.training, parts.training.data
    names = {"input_names": input_names, "output_names": target_names, "seed": options["seed"]}
    checking = None if parts.validation is None else (parts.validation.data.X, parts.validation.data.y)
    if chooses_rules:
        held: dict[str, Any] = (
            {"validation": checking} if checking else {"groups": rows.groups, "ordered": rows.ordered}
        )
        result = fistool.fit(X, y, max_rules=options["max_rules"], **held, **names)
        return result if checking else dataclasses.replace(result, held_out=f"{result.held_out}{rows.reason}")
    start = start or generate_as_implied(X, y, structure, **names)
    return fistool.train(start, X, y, validation=checking, seed=options["seed"], **settings)


def _require_outputs(data: str, target: Path | None, options: dict[str, Any]) -> None:
    """Fail now, and not after the training."""
    history, predictions = options["history"], options["predictions"]
    flags: dict[Path, str] = {}
    for flag, path in {"-o": target, "--history": history, "--predictions": predictions}.items():
        if path and (first := flags.setdefault(path.resolve(), flag)) != flag:
            raise click.UsageError(f"{first} and {flag} name the same file")
        if path:
            require_output(
                path, [data, options["validation"], options["test"], None if flag == "-o" else options["fis"]]
            )
    if history:
        require_text_name(history)
    if predictions:
        format_for(predictions)


@click.command("train")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write the .fis.  [default: standard output]")
@click.option("--fis", metavar="MODEL", help="Tune this system or tree.")
@click.option("--validation", metavar="FILE", help="Rows that choose the best epoch, laid out like DATA.")
@click.option("--validation-sheet", metavar="NAME", help="Their sheet, in that workbook or else in DATA.")
@click.option("--validation-matrix", metavar="NAME", help="Their variable, in that MAT-file or else in DATA.")
@click.option("--test", metavar="SHARE|FILE", help="Rows that are only scored: a share, such as 30%, or a file.")
@held_out_options
@click.option(
    "--coverage", metavar="SHARE", callback=as_share, help="What the prediction interval should hold.  [default: 90%]"
)
@click.option(
    "--max-rules", default=DEFAULT_MAX_RULES, show_default=True, help="The most rules that fistool may choose."
)
@structure_options
@tuning_options
@click.option(
    "--seed", default=0, show_default=True, help="For the held-out rows, FCM's start, the searches and lm's restarts."
)
@click.option("--history", metavar="FILE", type=Path, help="Write each epoch's errors there, as CSV.")
@click.option("--predictions", metavar="FILE", type=Path, help="Write each row's answer and interval there, as CSV.")
@data_options
@model_options
@json_option
def command(data: str, output: str | None, as_json: bool, **options: Any) -> None:
    """Tune any system, or build a Sugeno one, on DATA, a table whose last column is the target.

    With no --fis and no structure options, fistool chooses a small rule base on held-out rows. Ctrl-C keeps the best
    system so far. Without -o, the .fis goes to standard output and the summary to standard error. A target of
    text gets a classifier, as from `fistool learn`.

    \b
    Examples:
      fistool train data.csv -o model.fis
      fistool train data.csv --test 30% --group subject -o model.fis
      fistool train data.txt --fis start.fis --validation check.txt -o model.fis
      fistool train rig.mat --matrix trn --validation-matrix chk -o model.fis
      fistool train data.txt --terms 5 --consequent constant --method hybrid --epochs 40 -o model.fis
    """
    target = None if output in (None, "-") else Path(output or "")
    if data == options["fis"] == "-":
        raise click.UsageError("only one file can come from standard input")
    _require_outputs(data, target, options)
    start = read_model(options["fis"], options["encoding"], options["variable"]) if options["fis"] else None
    if target and target.suffix.lower() not in ("", *(suffixes := suffixes_for(start))):
        advice = "from that, `fistool eval` makes predictions and `fistool convert` makes code"
        raise click.UsageError(f"train writes a {suffixes[0]} file, not {target.suffix}; {advice}")
    if start and target:
        require_writable(start, target)

    parts = read_parts(data, start, not (any(given_options(start, options)) or start), options)
    if parts.training.data.y.dtype == object or (start and output_classes(start)):
        classify(parts, start, target, as_json, options)
        return
    result = _train(parts, start, options)
    model = result.fis if start or not target else dataclasses.replace(result.fis, name=" ".join(target.stem.split()))
    if target:
        # The format held the start. Should it not quite hold the result, a warning is better than losing the work.
        fistool.write(model, target, approximate=True)
    if options["history"]:
        write_history(options["history"], result.history.columns, result.history.rows())
    if start:
        result = dataclasses.replace(result, symmetry=lost_symmetry(start, result.fis, "--symmetric"))
    report = Report(result, parts, options["coverage"])
    if options["predictions"]:
        report.write_predictions(options["predictions"])
    announce(model, target, str(report), report.facts() if as_json else None)
    if result.stop_reason == "interrupted":
        click.get_current_context().exit(INTERRUPTED)
