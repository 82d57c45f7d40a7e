"""`fistool convert` and `fistool tree`: writing systems in another form."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import click

import fistool
from fistool.cli import as_flag, common
from fistool.codegen.exporting import TABLE_TARGETS, TARGETS, Precision, harmless_stem, prepare
from fistool.errors import ModelError, Option, listing
from fistool.exchange.writing import difference, text_in
from fistool.formats.files import FORMATS, suffixes_for
from fistool.model import FIS, System, tree
from fistool.model.controller import FuzzyPID
from fistool.model.values import identifier

_EXPORT_SETTINGS = ("precision", "table", "tolerance", *common.EVALUATION_SETTINGS)
_EXPORTS = TARGETS | TABLE_TARGETS
_FORMATS = [suffix[1:] for suffix in FORMATS | _EXPORTS]


def _format(output: str, asked: str | None) -> str | None:
    """The format to write, from the file's suffix or from --to."""
    if output == "-":
        return asked
    suffix = Path(output).suffix[1:].lower()
    if suffix not in _FORMATS:
        raise click.UsageError(f"{output}: expected a name that ends in .{', .'.join(_FORMATS)}, or - with --to")
    if asked not in (None, suffix):
        raise click.UsageError(f"--to {asked} does not go with {output}: a file's suffix gives its format")
    return suffix


def _counts(text: str) -> int | list[int]:
    counts = list(map(int, text.lower().replace("x", ",").split(",")))
    return counts if len(counts) > 1 else counts[0]


def _write(system: System, output: str, approximate: bool, kind: str | None = None) -> None:
    """Write a system to a file or, in the format `kind`, to standard output."""
    if output == "-":
        suffix = f".{kind}" if kind else suffixes_for(system)[0]
        click.echo(text_in(suffix, system, approximate=approximate).encode(), nl=False)
    else:
        fistool.write(system, output, approximate=approximate)


def _report_distance(original: System, converted: System) -> None:
    try:
        click.echo(f"Compared with the original: {difference(original, converted)}", err=True)
    except ModelError as error:
        click.echo(f"The result was not compared with the original: {error}", err=True)


def _export(fis: System, output: str, name: str, options: dict[str, Any]) -> None:
    """Write the system as code or a lookup table. On standard output, `name` serves as the file's name."""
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
@common.approximate_option
@click.option("--to-sugeno", is_flag=True, help="Turn a Mamdani system into a Sugeno one first.")
@click.option("--to-type1", is_flag=True, help="Keep only the upper function of each type-2 term.")
@click.option("--to-type2", is_flag=True, help="Give each term a lower function.")
@click.option("--lower-scale", type=float, help="With --to-type2, the lower functions' height.  [default: 1]")
@click.option("--lower-lag", type=float, help="With --to-type2, the degree at which they start.  [default: 0.2]")
@click.option(
    "--precision", type=click.Choice(get_args(Precision)), default="double", show_default=True, help="C's numbers."
)
@click.option(
    "--table",
    metavar="N[,N...]",
    callback=common.parsed_by(_counts, "a count such as 17, or counts such as 17,9"),
    help="Write a lookup table with N points an input, or one N each.",
)
@click.option("--tolerance", metavar="PART", help="In place of --table, the worst error: 1% of each output's range.")
@common.evaluation_options
@common.model_options
def convert_command(model: str, output: str, to: str | None, approximate: bool, **options: Any) -> None:
    """Write MODEL, a system, a tree or a controller, as OUTPUT, in the format of its suffix.

    \b
      .fis      MATLAB's text format
      .fistree  any system or tree exactly, as text
      .fispid   a controller, with its gains and its system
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
      fistool convert build_controller.m controller.fis --set gain=2
      fistool convert crane.fcl crane.fis --approximate
      fistool convert tipper.fis tipper.c --precision float --out-of-range clip
      fistool convert tipper.fis - --to-sugeno --to py
      fistool convert pid.fis pid.c --table 17 --precision int16
    """
    kind = _format(output, to)
    is_code = f".{kind}" in _EXPORTS
    if not is_code and (given := common.typed(_EXPORT_SETTINGS)):
        advice = f"a .{kind or 'fis'} file cannot hold it"
        raise click.UsageError(f"{as_flag(Option(given[0]))} is for exported code: {advice}")
    if approximate and is_code and kind != "m":
        raise click.UsageError("--approximate is for .fis, .fll, .fcl and .m: exported code holds every feature")
    if options["to_type1"] and options["to_type2"]:
        raise click.UsageError("expected --to-type1 or --to-type2, found both")
    if not options["to_type2"] and common.typed(["lower_scale", "lower_lag"]):
        raise click.UsageError("--lower-scale and --lower-lag go with --to-type2")
    if kind == "m" and Path(model).exists() and Path(output).exists() and Path(output).samefile(model):
        raise click.UsageError(f"{output} would lose all but its system: give the new script another name")
    found = common.read_model(model, options, keeps_controller=True)
    fis = original = found.fis if isinstance(found, FuzzyPID) else found
    if options["to_type1"]:
        fis = fistool.to_type1(fis)
    if options["to_sugeno"]:
        fis = fistool.to_sugeno(fis)
    if options["to_type2"]:
        fis = fistool.to_type2(fis, **common.pick(options, "lower_scale", "lower_lag"))
    if fis is not original:
        _report_distance(original, fis)
    stem = harmless_stem(identifier(fis.name if model == "-" else Path(model).stem, "fis"), f".{kind}", fis)
    if isinstance(found, FuzzyPID) and kind in (None, "c", "fispid"):
        fis = found.replace(fis=fis)
    elif isinstance(found, FuzzyPID):
        click.echo(f"A .{kind} file holds the controller's system alone, without its gains and limits.", err=True)
    if is_code:
        _export(fis, output, f"{stem}.{kind}", common.pick(options, *_EXPORT_SETTINGS) | {"approximate": approximate})
    else:
        _write(fis, output, approximate, kind)


def _members(paths: tuple[str, ...], options: common.OptionValues) -> list[FIS]:
    """The systems in these files. Many keep a default name, so those that share one are called after their files."""
    systems = [common.read_model(path, options) for path in paths]
    uses, names = Counter(system.name for system in systems), []
    for path, system in zip(paths, systems, strict=True):
        if not isinstance(system, FIS):
            raise ModelError(f"{path}: expected a single system as a member, found a tree; --member takes one out")
        names.append(system.name if system.name and uses[system.name] == 1 else Path(path).stem)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"more than one member is called {listing(repeated)}: copy its file under another name")
    return [system.replace(name=name) for system, name in zip(systems, names, strict=True)]


@click.command("tree")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...", callback=common.matching_files)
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
@common.approximate_option
@common.model_options
def tree_command(models: tuple[str, ...], output: str | None, member: str | None, **options: Any) -> None:
    """Wire the systems in the MODEL files into one tree, and show it.

    Without --connect, variables of the same name connect. A variable is MEMBER/VARIABLE, or a bare name that is
    unambiguous. A member has its system's name, or its file's where systems share a name.

    \b
    Examples:
      fistool tree a.fis b.fis -o plant.fistree
      fistool tree a.fis b.fis --connect a/y b/u --expose a/y --expose b/z -o plant.fistree
      fistool tree plant.mat --member valve -o valve.fis
    """
    if options["connect"] and options["no_connections"]:
        raise click.UsageError("--connect does not go with --no-connections")
    made: System
    if member is None:
        name = options["name"] or (Path(output).stem if output and output != "-" else "fistree")
        pairs = () if options["no_connections"] else options["connect"] or None
        made = tree(_members(models, options), pairs, options["expose"] or None, name=name)
    elif len(models) > 1 or common.typed(["connect", "no_connections", "expose", "name"]):
        raise click.UsageError("--member takes one tree, and none of the options that build one")
    else:
        whole = common.read_model(models[0], options)
        made = whole.systems[common.member_position(whole, member)]
    if output:
        _write(made, output, options["approximate"])
    if output != "-":
        click.echo(str(made))
