"""`fistool tree`."""

from collections import Counter
from pathlib import Path

import click

from fistool.cli.common import matching_files, read_model
from fistool.errors import ModelError, listing
from fistool.exchange.writing import text_in, write
from fistool.formats.files import suffixes_for
from fistool.model import FIS, System, tree
from fistool.model.values import find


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
