"""The text formats of a system, by suffix. `read`, `write`, the commands and the designer all look here."""

from collections.abc import Callable
from typing import Any, NamedTuple

from fistool.errors import FormatError
from fistool.formats import fis_reader, fis_writer
from fistool.model import System, Tree


class Format(NamedTuple):
    #: What a menu calls it.
    label: str
    #: (the text, its name in messages) -> what it holds.
    read: Callable[[str, str], System]
    write: Callable[[Any], str]
    #: Whether it holds a tree, and not a single system.
    is_tree: bool = False


FORMATS = {
    ".fis": Format("System", fis_reader.loads, fis_writer.dumps),
    ".fistree": Format("Tree of systems", fis_reader.loads, fis_writer.dumps, is_tree=True),
}


def suffixes_for(system: object) -> list[str]:
    """The formats that can hold this system or tree, the usual one first."""
    return [suffix for suffix, each in FORMATS.items() if each.is_tree == isinstance(system, Tree)]


def text_in(suffix: str, system: System, target: str | None = None) -> str:
    """The system as the text of one of FORMATS. `target` names the file in messages."""
    if suffix in suffixes_for(system):
        return FORMATS[suffix].write(system)
    if isinstance(system, Tree):
        raise FormatError(
            f"a {suffix} file holds one system, and this is a tree: write it to a .fistree file, export it to a"
            " MATLAB script (.m), or write each member, from tree.systems, to a file of its own",
            target,
        )
    raise FormatError(f"a {suffix} file holds a tree: write one system to .fis, or wire it by fistool.tree", target)
