"""`fistool convert`."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import click
from click.core import ParameterSource

import fistool
from fistool.cli.common import evaluation_options, matching_files, model_options, read_model
from fistool.codegen.exporting import TABLE_TARGETS, TARGETS, Precision, harmless_stem, prepare
from fistool.errors import ModelError, listing
from fistool.exchange.writing import difference, text_in, write
from fistool.formats.files import FORMATS, suffixes_for
from fistool.model import FIS, System, tree
from fistool.model.values import find, identifier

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
    try:
        click.echo(f"Compared with the original: {difference(original, converted)}", err=True)
    except ModelError as error:
        click.echo(f"The result was not compared with the original: {error}", err=True)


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


# `fistool tree`.


def _members(paths: tuple[str, ...], encoding: str | None) -> list[FIS]:
    """Many files keep a default name, so systems that share one are called after their files."""
    systems = [read_model(path, encoding) for path in paths]
    for path, system in zip(paths, systems, strict=True):
        if not isinstance(system, FIS):
            raise ModelError(f"{path}: expected a single system as a member, found a tree; --member takes one out")
    uses = Counter(system.name for system in systems)
    names = [
        system.name if system.name and uses[system.name] == 1 else Path(path).stem
        for path, system in zip(paths, systems, strict=True)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"more than one member is called {listing(repeated)}: copy its file under another name")
    return [system.replace(name=name) for system, name in zip(systems, names, strict=True)]


def _taken_out(path: str, member: str, encoding: str | None) -> FIS:
    systems = read_model(path, encoding).systems
    names = [system.name for system in systems]
    return systems[find(int(member) if member.isdecimal() and member not in names else member, names, "member")]


@click.command("tree")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...", callback=matching_files)
@click.option("-o", "--output", metavar="FILE", help="The file to write. Without it, the result is only shown.")
@click.option(
    "--connect",
    nargs=2,
    multiple=True,
    metavar="SOURCE INPUT",
    help="Feed INPUT from SOURCE, an output or another input. Repeat it for every connection.",
)
@click.option("--no-connections", is_flag=True, help="Leave the members side by side.")
@click.option(
    "--expose",
    multiple=True,
    metavar="OUTPUT",
    help="An output of the tree. Repeat it for every one.  [default: those that feed nothing]",
)
@click.option("--name", help="The tree's name.  [default: that of the file]")
@click.option("--member", metavar="NAME", help="Take this member out of one tree instead, by name or number.")
@click.option("--approximate", is_flag=True, help="Accept the nearest system that the format can hold.")
@click.option("--encoding", metavar="NAME", help="The encoding of the models, such as cp1251.")
def tree_command(
    models: tuple[str, ...],
    output: str | None,
    connect: tuple[tuple[str, str], ...],
    no_connections: bool,
    expose: tuple[str, ...],
    name: str | None,
    member: str | None,
    approximate: bool,
    encoding: str | None,
) -> None:
    """Wire the systems in the MODEL files into one tree, and show it.

    Without --connect, variables of the same name connect. A variable is MEMBER/VARIABLE, or a bare name that is
    unambiguous. A member has its system's name, or its file's where systems share a name.

    \b
    Examples:
      fistool tree a.fis b.fis -o plant.fistree
      fistool tree a.fis b.fis --connect a/y b/u --expose a/y --expose b/z -o plant.fistree
      fistool tree plant.mat --member valve -o valve.fis
    """
    if connect and no_connections:
        raise click.UsageError("--connect does not go with --no-connections")
    made: System
    if member is None:
        name = name or (Path(output).stem if output and output != "-" else "fistree")
        pairs = connect if connect or no_connections else None
        made = tree(_members(models, encoding), pairs, expose or None, name=name)
    elif len(models) > 1 or connect or no_connections or expose or name:
        raise click.UsageError("--member takes one tree, and none of the options that build one")
    else:
        made = _taken_out(models[0], member, encoding)
    if output == "-":
        click.echo(text_in(suffixes_for(made)[0], made, approximate=approximate).encode(), nl=False)
        return
    if output:
        write(made, output, approximate=approximate)
    click.echo(str(made))
