"""`fistool convert`."""

from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

import fistool
from fistool.cli.common import evaluation_options, model_options, read_model
from fistool.codegen.exporting import TABLE_TARGETS, TARGETS, Precision, harmless_stem, prepare
from fistool.errors import ModelError
from fistool.exchange.writing import text_in
from fistool.formats.files import FORMATS, suffixes_for
from fistool.model import System
from fistool.model.portability import identifier

_EXPORTS = TARGETS | TABLE_TARGETS
_FORMATS = [suffix[1:] for suffix in (*FORMATS, *_EXPORTS)]


def _format(output: str, asked: str | None) -> str | None:
    if output == "-":
        return asked
    suffix = Path(output).suffix[1:].lower()
    if suffix not in _FORMATS:
        raise click.UsageError(f"{output}: expected a name that ends in .{', .'.join(_FORMATS)}, or - with --to")
    if asked not in (None, suffix):
        raise click.UsageError(f"--to {asked} does not go with {output}: a file's suffix gives its format")
    return suffix


def _counts(_: click.Context, __: click.Parameter, text: str | None) -> int | list[int] | None:
    if text is None:
        return None
    try:
        counts = list(map(int, text.lower().replace("x", ",").split(",")))
    except ValueError:
        raise click.BadParameter(f"expected a count such as 17, or counts such as 17,9, found {text!r}") from None
    return counts if len(counts) > 1 else counts[0]


def _report_distance(original: System, converted: System) -> None:
    from fistool.training.conversion import distances

    try:
        found = distances(original, converted)
    except ModelError as error:
        click.echo(f"The result was not compared with the original: {error}", err=True)
        return
    for name, (usual, most) in zip(original.output_names, found, strict=True):
        click.echo(
            f"{name} differs from the original by {usual:.1%} of its range (RMS), and by up to {most:.1%}", err=True
        )


def _export(fis: System, output: str, name: str, options: dict[str, Any]) -> None:
    """`name` stands in for that of a file when the output is standard output."""
    made = prepare(fis, name if output == "-" else output, **options)
    if output == "-":
        click.echo("\n".join(reversed(made.texts.values())).encode(), nl=False)  # a header goes before its source
    else:
        made.write()
    for note in made.request.notes:
        click.echo(note, err=True)


@click.command("convert")
@click.argument("model")
@click.argument("output")
@click.option(
    "--to", type=click.Choice(_FORMATS, case_sensitive=False), help="The format for -.  [default: fis, or fistree]"
)
@click.option("--approximate", is_flag=True, help="Accept the nearest system that the format can hold.")
@click.option("--to-sugeno", is_flag=True, help="Turn a Mamdani system into a Sugeno one first.")
@click.option("--to-type1", is_flag=True, help="Keep only the upper function of each type-2 term.")
@click.option("--to-type2", is_flag=True, help="Give each term a lower function.")
@click.option("--lower-scale", type=float, help="With --to-type2, the lower functions' height.  [default: 1]")
@click.option("--lower-lag", type=float, help="With --to-type2, the degree at which they start.  [default: 0.2]")
@click.option(
    "--precision", type=click.Choice(get_args(Precision)), default="double", show_default=True, help="C's numbers."
)
@click.option(
    "--table", metavar="N[,N...]", callback=_counts, help="Write a lookup table with N points an input, or one N each."
)
@click.option("--tolerance", metavar="PART", help="In place of --table, the worst error: 1% of each output's range.")
@evaluation_options
@model_options
@click.pass_context
def convert_command(
    context: click.Context,
    model: str,
    output: str,
    to: str | None,
    approximate: bool,
    to_sugeno: bool,
    to_type1: bool,
    to_type2: bool,
    lower_scale: float | None,
    lower_lag: float | None,
    encoding: str | None,
    variable: str | None,
    **options: Any,
) -> None:
    """Write MODEL, a system or a tree, as OUTPUT, in the format of its suffix.

    \b
      .fis      MATLAB's text format
      .fistree  any system or tree exactly, as text
      .fll      fuzzylite's language
      .fcl      the Fuzzy Control Language of IEC 61131-7
      .c        C99 with its .h, for C, C++ and Arduino
      .py       Python that imports only math
      .tex      terms, rules and the output equation
      .m        a MATLAB script that builds it
      .csv      a lookup table, a row for each point

    An OUTPUT of - is standard output. Exported code returns a status where `fistool eval` would warn. After a
    conversion to another kind of system, it says how far the outputs moved, on rows drawn from the input ranges.

    \b
    Examples:
      fistool convert old.mat model.fis
      fistool convert crane.fcl crane.fis --approximate
      fistool convert tipper.fis tipper.c --precision float --out-of-range clip
      fistool convert tipper.fis - --to-sugeno --to py
      fistool convert pid.fis pid.c --table 17 --precision int16
    """
    kind = _format(output, to)
    given = [name for name in options if context.get_parameter_source(name) is not ParameterSource.DEFAULT]
    is_code = f".{kind}" in _EXPORTS
    if given and not is_code:
        raise click.UsageError(
            f"--{given[0].replace('_', '-')} is for exported code: a .{kind or 'fis'} file cannot hold it"
        )
    if approximate and is_code and kind != "m":
        raise click.UsageError("--approximate is for .fis, .fll, .fcl and .m: exported code holds every feature")
    if to_type1 and to_type2:
        raise click.UsageError("expected --to-type1 or --to-type2, found both")
    if not to_type2 and (lower_scale, lower_lag) != (None, None):
        raise click.UsageError("--lower-scale and --lower-lag go with --to-type2")
    fis = original = read_model(model, encoding, variable)
    if to_type1:
        fis = fistool.to_type1(fis)
    if to_sugeno:
        fis = fistool.to_sugeno(fis)
    if to_type2:
        fis = fistool.to_type2(fis, lower_scale=lower_scale, lower_lag=lower_lag)
    if fis is not original:
        _report_distance(original, fis)
    if is_code:
        stem = harmless_stem(identifier(fis.name if model == "-" else Path(model).stem, "fis"), f".{kind}", fis)
        _export(fis, output, f"{stem}.{kind}", options | {"approximate": approximate})
    elif output == "-":
        suffix = f".{kind}" if kind else suffixes_for(fis)[0]
        click.echo(text_in(suffix, fis, approximate=approximate).encode(), nl=False)
    else:
        fistool.write(fis, output, approximate=approximate)
