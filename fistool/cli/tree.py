"""`fistool tree`."""

from collections import Counter
from pathlib import Path

import click

from fistool.cli.common import read_model
from fistool.errors import ModelError
from fistool.formats.files import write
from fistool.formats.registry import text_in
from fistool.model import FIS, tree


def _members(paths: tuple[str, ...], encoding: str | None) -> list[FIS]:
    """Many files keep a default name, so systems that share one are called after their files."""
    systems = [read_model(path, encoding) for path in paths]
    for path, system in zip(paths, systems, strict=True):
        if not isinstance(system, FIS):
            raise ModelError(f"{path}: expected a single system as a member, found a tree")
    uses = Counter(system.name for system in systems)
    return [
        system if system.name and uses[system.name] == 1 else system.replace(name=Path(path).stem)
        for path, system in zip(paths, systems, strict=True)
    ]


@click.command("tree")
@click.argument("models", nargs=-1, required=True, metavar="MODEL...")
@click.option("-o", "--output", metavar="FILE", help="The .fistree file to write. Without it, the tree is only shown.")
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
@click.option("--encoding", metavar="NAME", help="The encoding of the models, such as cp1251.")
def command(
    models: tuple[str, ...],
    output: str | None,
    connect: tuple[tuple[str, str], ...],
    no_connections: bool,
    expose: tuple[str, ...],
    name: str | None,
    encoding: str | None,
) -> None:
    """Wire the systems in the MODEL files into one tree, and show it.

    Without --connect, variables of the same name connect. A variable is MEMBER/VARIABLE, or a bare name that is
    unambiguous. A member has its system's name, or its file's where systems share a name.

    \b
    Examples:
      fistool tree a.fis b.fis -o plant.fistree
      fistool tree a.fis b.fis --connect a/y b/u --expose a/y --expose b/z -o plant.fistree
    """
    if connect and no_connections:
        raise click.UsageError("--connect does not go with --no-connections")
    name = name or (Path(output).stem if output and output != "-" else "fistree")
    wired = tree(_members(models, encoding), connect if connect or no_connections else None, expose or None, name=name)
    if output == "-":
        click.echo(text_in(".fistree", wired).encode(), nl=False)
        return
    if output:
        write(wired, output)
    click.echo(str(wired))
