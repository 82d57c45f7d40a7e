"""`fistool train` on a target of classes, which is `learn`'s job."""

from pathlib import Path
from typing import Any

import click

import fistool
from fistool.cli.history import write_history
from fistool.cli.train.options import flag, given_options
from fistool.cli.train.rows import Parts
from fistool.training.result import Epoch


def classify(parts: Parts, start: Any, target: Path | None, as_json: bool, options: dict[str, Any]) -> None:
    """Learn rules for the classes, and report them. The validation and test rows are only scored."""
    from fistool.cli.learn import learnt, report

    unused = [*given_options(start, options)[1], *(name for name in ("coverage", "predictions") if options[name])]
    unused += [name for name in ("group", "hold_out") if options[name] and not parts.test]
    if unused:
        raise click.UsageError(
            f"{flag(unused[0])} has no part in learning rules for classes; `fistool learn --help` lists what has"
        )
    settings = {"max_rules": options["max_rules"], "seed": options["seed"], "task": "classification"}
    result, scores = learnt(parts.training.data, start, settings), {}
    for part, rows in {"validation": parts.validation, "test": parts.test}.items():
        if rows is not None:
            scores[part] = fistool.score(result.fis, rows.data.X[:, result.columns], rows.data.y[:, 0])
    if options["history"]:
        write_history(options["history"], Epoch._fields, result.history)
    report(result, target, as_json, bool(start), scores)
