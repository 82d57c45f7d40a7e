"""The text formats of a system, by suffix. `read`, `write`, the commands and the designer all look here."""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from fistool.errors import FormatError, ModelError, excerpt, warn
from fistool.formats import fis_reader, fis_writer
from fistool.formats.written import Written
from fistool.model import System, Tree
from fistool.model.categories import as_laid_out, require_own_codes


class Format(NamedTuple):
    #: What a menu calls it.
    label: str
    #: (the text, its name in messages) -> what it holds.
    read: Callable[[str, str], System]
    write: Callable[[Any], Written]
    #: A pattern for a line by which its text is known under another name.
    mark: str
    #: Every format holds a single system.
    holds_trees: bool = True


#: The format that holds every system and tree as it is.
EXACT = ".fistree"


def _foreign(module: str, name: str) -> Callable[..., Any]:
    """A function that is imported when it is first called, as most runs need only .fis."""
    return lambda *arguments: getattr(import_module(f"fistool.formats.foreign.{module}"), name)(*arguments)


FORMATS = {
    ".fis": Format("System", fis_reader.loads, fis_writer.write, r"\[ *system *\]", holds_trees=False),
    EXACT: Format("fistool, with every feature", fis_reader.loads, fis_writer.write_exact, r"\[ *fistree *\]"),
    ".fll": Format("fuzzylite", _foreign("fll_reader", "loads"), _foreign("fll_writer", "write"), "InputVariable *:"),
    ".fcl": Format("IEC 61131-7", _foreign("fcl_reader", "loads"), _foreign("fcl_writer", "write"), "FUNCTION_BLOCK"),
}


def format_of(suffix: str, text: str) -> Format:
    """By a file's suffix or, if that names no format, by its text."""
    marked = (each for each in FORMATS.values() if re.search(rf"(?im)^[^\S\n]*+{each.mark}", text))
    return FORMATS.get(suffix) or next(marked, FORMATS[".fis"])


def suffixes_for(system: object) -> list[str]:
    """The formats that can hold this kind of system or tree, the usual one first."""
    return [suffix for suffix, each in FORMATS.items() if each.holds_trees or not isinstance(system, Tree)]


def _check_categories(system: System, suffix: str) -> None:
    """Another program's format keeps a variable categorical only by its layout, and knows only the codes."""
    require_own_codes(system.inputs, "another program")
    for is_output, variables in (False, system.inputs), (True, system.outputs):
        for variable in variables:
            if as_laid_out(variable, is_output).categorical != variable.categorical:
                warn(
                    f"a {suffix} file cannot say whether {excerpt(variable.name)} is categorical, and fistool will read"
                    f" it back as {'plain numbers' if variable.categorical else 'categories'}"
                )


def written_in(suffix: str, system: System, target: str | None) -> Written:
    """The system as the text of one of FORMATS, with its losses. `target` names the file in messages."""
    if suffix not in suffixes_for(system):
        raise FormatError(
            f"a {suffix} file holds one system, and this is a tree: write it to a {EXACT} file, export it to a"
            " MATLAB script (.m), or take one member out, with tree.member(name) or `fistool tree --member`",
            target,
        )
    try:
        if FORMATS[suffix].read is not fis_reader.loads:
            _check_categories(system, suffix)
        return FORMATS[suffix].write(system)
    except ModelError as error:
        if error.place in (("inputs",), ("outputs",), ("functions",)):  # the message says what to do
            raise
        cause = f"a {suffix} file cannot hold this system: {error}"
        raise FormatError(cause, target, advice="" if EXACT in cause else f"a {EXACT} file holds all of it") from None
