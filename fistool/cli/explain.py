"""`fistool explain`."""

from typing import Any

import click

from fistool.cli.common import (
    echo_json,
    evaluation_options,
    json_option,
    model_options,
    one_row,
    read_model,
    refuse_unknown_options,
)
from fistool.engine.explanation import explain


@click.command("explain", context_settings={"ignore_unknown_options": True})  # so that -3 is a value
@click.argument("model")
@click.argument("values", nargs=-1, metavar="NAME=VALUE...")
@evaluation_options
@model_options
@json_option
def explain_command(
    model: str, values: tuple[str, ...], encoding: str | None, variable: str | None, as_json: bool, **options: Any
) -> None:
    """Show why MODEL answers as it does: each term's degree, and the rules that fire, strongest first.

    A tree is explained member by member.

    \b
    Examples:
      fistool explain tipper.fis service=2 food=1
      fistool explain tipper.fis 2 1 --json
    """
    refuse_unknown_options(explain_command, values)
    fis = read_model(model, encoding, variable)
    explanation = explain(fis, one_row(fis, values), **options)
    if as_json:
        echo_json(explanation.as_dict())
    else:
        click.echo(str(explanation))
