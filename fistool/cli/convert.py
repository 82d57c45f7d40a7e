"""`fistool convert`."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

import fistool
from fistool.cli.common import evaluation_options, model_options, read_model
from fistool.codegen.exporting import TARGETS, export, exported_files
from fistool.codegen.names import identifier

_FORMATS = ["fis", *(suffix[1:] for suffix in TARGETS)]


def _format(output: str, asked: str | None) -> str:
    if output == "-":
        return asked or "fis"
    suffix = Path(output).suffix[1:].lower()
    if suffix not in _FORMATS:
        raise click.UsageError(f"{output}: expected a name that ends in .{', .'.join(_FORMATS)}, or - with --to")
    if asked not in (None, suffix):
        raise click.UsageError(f"--to {asked} does not go with {output}: a file's suffix gives its format")
    return suffix


@click.command("convert")
@click.argument("model")
@click.argument("output")
@click.option("--to", type=click.Choice(_FORMATS, case_sensitive=False), help="The format for -.  [default: fis]")
@click.option("--to-sugeno", is_flag=True, help="Turn a Mamdani system into a Sugeno one first.")
@click.option(
    "--precision", type=click.Choice(["double", "float"]), default="double", show_default=True, help="C's numbers."
)
@evaluation_options
@model_options
@click.pass_context
def command(
    context: click.Context,
    model: str,
    output: str,
    to: str | None,
    to_sugeno: bool,
    encoding: str | None,
    variable: str | None,
    **options: Any,
) -> None:
    """Write MODEL, a .fis file or a MAT-file, as OUTPUT, in the format of its suffix.

    \b
      .fis  MATLAB's text format
      .c    C99 with its .h, for C, C++ and Arduino
      .py   Python that imports only math
      .tex  terms, rules and the output equation

    An OUTPUT of - is standard output. Exported code returns a status where `fistool eval` would warn.

    \b
    Examples:
      fistool convert old.mat model.fis
      fistool convert tipper.fis tipper.c --precision float --out-of-range clip
      fistool convert tipper.fis - --to-sugeno --to py
    """
    kind = _format(output, to)
    given = [name for name in options if context.get_parameter_source(name) is not ParameterSource.DEFAULT]
    if kind == "fis" and given:
        raise click.UsageError(f"--{given[0].replace('_', '-')} is for exported code: a .fis file cannot hold it")
    fis = read_model(model, encoding, variable)
    if to_sugeno:
        fis = fistool.to_sugeno(fis)
    if output != "-":
        if kind == "fis":
            fistool.write(fis, output)
        else:
            export(fis, output, **options)
    elif kind == "fis":
        click.echo(fistool.dumps(fis).encode(), nl=False)
    else:
        stem = identifier(fis.name if model == "-" else Path(model).stem, "fis")
        texts = exported_files(fis, f"{stem}.{kind}", **options).values()
        click.echo("\n".join(reversed(texts)).encode(), nl=False)  # a header goes before its source
