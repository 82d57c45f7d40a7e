"""`fistool learn`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fistool
from fistool.cli.common import INTERRUPTED, announce, json_option, model_options, read_model
from fistool.cli.data import data_options, read_dataset, require_output, task_option
from fistool.errors import DataError, listing
from fistool.learning.readable.learner import CONSEQUENTS, DEFAULT_MAX_CONDITIONS, DEFAULT_MAX_RULES, learn
from fistool.learning.readable.result import LearningResult
from fistool.model import FIS
from fistool.model.system import require_system

if TYPE_CHECKING:
    from fistool.data.tables import Dataset


def _terms(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> Any:
    """One count or list of words for every input, or one for each column that is named."""

    def wish(text: str) -> int | list[str]:
        return int(text) if text.strip().isdecimal() else [word.strip() for word in text.split(",")]

    pairs = [text.rpartition("=") for text in texts]
    if all(sign for _, sign, _ in pairs):
        return {name: wish(text) for name, _, text in pairs} or None
    if len(texts) > 1:
        raise click.BadParameter("give it once for every input, or as COLUMN=TERMS each time")
    return wish(texts[0])


def learnt(rows: "Dataset", start: FIS | None, settings: Mapping[str, Any]) -> LearningResult:
    """`learn` on a table's rows, with the variables of `start` if there is one."""
    if rows.y.shape[1] > 1:
        found = listing(rows.target_names or range(1, rows.y.shape[1] + 1))
        raise DataError(f"rules are learnt for one target at a time, found {found}", advice="choose it with {target}")
    names: dict[str, Any] = {"input_names": rows.input_names, "output_names": rows.target_names}
    return learn(rows.X, rows.y[:, 0], **{**settings, **({"terms": start} if start else names)})


def report(
    result: LearningResult, target: Path | None, as_json: bool, is_named: bool, scores: Mapping[str, Any]
) -> None:
    """Write the system, and print its rules and its `scores` on other rows. Unless it `is_named`, the file names it."""
    model = result.fis if is_named or not target else result.fis.replace(name=" ".join(target.stem.split()))
    if target:
        fistool.write(model, target)
    summary = "\n\n".join([str(result), *(f"On the {part} rows:\n{score}" for part, score in scores.items())])
    facts: dict[str, Any] = {"inputs": model.input_names, "left_out": result.left_out, "targets": model.output_names}
    facts |= {name: getattr(result, name) for name in ("accuracy", "train_rmse", "stop_reason")}
    facts |= {"scores": {part: score.to_dict() for part, score in scores.items()}} if scores else {}
    facts["rules"] = [rule._asdict() for rule in result.rules]
    announce(model, target, summary, facts if as_json else None)
    if result.stop_reason == "interrupted":
        click.get_current_context().exit(INTERRUPTED)


@click.command("learn")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Where to write the .fis.  [default: standard output]")
@click.option("--max-rules", default=DEFAULT_MAX_RULES, show_default=True, help="The most rules.")
@click.option("--max-conditions", default=DEFAULT_MAX_CONDITIONS, show_default=True, help="The most in one rule.")
@click.option(
    "--terms",
    multiple=True,
    metavar="[COLUMN=]TERMS",
    callback=_terms,
    help="A count, or words from low to high: 5 or age=young,old.  [default: 3]",
)
@click.option("--fis", metavar="MODEL", help="Keep this system's variables and methods, and learn only its rules.")
@click.option(
    "--consequent",
    type=click.Choice(CONSEQUENTS),
    default="words",
    show_default=True,
    help="What a rule says of a number.",
)
@task_option
@click.option("--seed", default=0, show_default=True, help="For the rows of a large table on which rules are sought.")
@data_options
@model_options
@json_option
def learn_command(data: str, output: str | None, fis: str | None, as_json: bool, **options: Any) -> None:
    """Learn a few short rules, in plain words, from DATA, a table whose last column is the target.

    The target may be numbers or classes, and columns of text are inputs as they stand. Each rule is listed with the
    rows that it covers and how right it is on them. Without -o, the .fis goes to standard output and the list to
    standard error. Ctrl-C keeps the best rules so far.

    \b
    Examples:
      fistool learn heart.csv -o rules.fis
      fistool learn cars.xlsx --target mpg --max-rules 6 --terms weight=light,heavy -o mpg.fis
      fistool learn log.csv --fis controller.fis -o controller2.fis
    """
    target = None if output in (None, "-") else Path(output or "")
    if data == fis == "-":
        raise click.UsageError("only one file can come from standard input")
    if fis and options["terms"]:
        raise click.UsageError("--fis gives the terms, so --terms has nothing to choose")
    if target:
        require_output(target, [data])
        if target.suffix.lower() not in ("", ".fis"):
            raise click.UsageError(f"learn writes a .fis file, not {target.suffix}; `fistool convert` makes the others")
    start = read_model(fis, options["encoding"], options["variable"]) if fis else None
    if start:
        require_system(start)
    rows = read_dataset(data, options, start, labels=options["task"] != "regression", categories=not start)
    settings = {name: options[name] for name in ("max_rules", "max_conditions", "terms", "consequent", "task", "seed")}
    report(learnt(rows, start, settings), target, as_json, bool(start), {})
