"""`fistool info`."""

import dataclasses

import click

from fistool.cli.common import echo_json, json_option, model_options, read_model


@click.command("info")
@click.argument("model")
@model_options
@json_option
def command(model: str, encoding: str | None, variable: str | None, as_json: bool) -> None:
    """Show the variables, terms and rules of MODEL, a .fis file or a MAT-file.

    \b
    Examples:
      fistool info tipper.fis
      fistool info workspace.mat --variable controller --json
    """
    fis = read_model(model, encoding, variable)
    if not as_json:
        click.echo(str(fis))
        return
    fields = dataclasses.asdict(fis.with_rules([])) | {"functions": list(fis.functions)}
    rules = [vars(rule) | {"text": text} for rule, text in zip(fis.rules, fis.rule_texts(), strict=True)]
    echo_json(fields | {"rules": rules})
