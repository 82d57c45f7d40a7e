"""The text formats of a system, by suffix. `read`, `write`, the commands and the designer all look here."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from fistool.errors import FormatError, ModelError
from fistool.formats import fis_reader, fis_writer
from fistool.formats.written import Written
from fistool.model import System, Tree


class Format(NamedTuple):
    #: What a menu calls it.
    label: str
    #: (the text, its name in messages) -> what it holds.
    read: Callable[[str, str], System]
    write: Callable[[Any], Written]
    #: A pattern for a line by which its text is known under another name.
    mark: str
    #: Whether it holds a tree and never a single system, and whether it holds either.
    is_tree: bool = False
    takes_both: bool = False


def _foreign(module: str, name: str) -> Callable[..., Any]:
    """A function that is imported when it is first called, as most runs need only .fis."""
    return lambda *arguments: getattr(import_module(f"fistool.formats.foreign.{module}"), name)(*arguments)


FORMATS = {
    ".fis": Format("System", fis_reader.loads, fis_writer.write, r"\[ *system *\]"),
    ".fistree": Format("Tree of systems", fis_reader.loads, fis_writer.write, r"\[ *fistree *\]", is_tree=True),
    ".fll": Format(
        "fuzzylite",
        _foreign("fll_reader", "loads"),
        _foreign("fll_writer", "write"),
        "InputVariable *:",
        takes_both=True,
    ),
    ".fcl": Format(
        "IEC 61131-7",
        _foreign("fcl_reader", "loads"),
        _foreign("fcl_writer", "write"),
        "FUNCTION_BLOCK",
        takes_both=True,
    ),
}


def format_of(suffix: str, text: str) -> Format:
    """By a file's suffix or, if that names no format, by its text."""
    marked = (each for each in FORMATS.values() if re.search(rf"(?im)^[^\S\n]*+{each.mark}", text))
    return FORMATS.get(suffix) or next(marked, FORMATS[".fis"])


def suffixes_for(system: object) -> list[str]:
    """The formats that can hold this kind of system or tree, the usual one first."""
    return [suffix for suffix, each in FORMATS.items() if each.takes_both or each.is_tree == isinstance(system, Tree)]


def written_in(suffix: str, system: System, target: str | None) -> Written:
    """The system as the text of one of FORMATS, with its losses. `target` names the file in messages."""
    if suffix in suffixes_for(system):
        try:
            return FORMATS[suffix].write(system)
        except ModelError as error:
            if error.place in (("inputs",), ("outputs",)):  # still being built
                raise
            raise FormatError(f"a {suffix} file cannot hold this system: {error}", target) from None
    if isinstance(system, Tree):
        raise FormatError(
            f"a {suffix} file holds one system, and this is a tree: write it to a .fistree file, export it to a"
            " MATLAB script (.m), or take one member out, with tree.member(name) or `fistool tree --member`",
            target,
        )
    cause = f"a {suffix} file holds a tree: write one system to .fis, .fll or .fcl, or wire it by fistool.tree"
    raise FormatError(cause, target)
