"""The table of system formats, `read`, and the choice of format for a file that is to be written.

To add a text format, write a module with `loads` and `write`, and give it a row in FORMATS. `read`, `write`, the
commands and the designer all look there.
"""

import os
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt, listing, warn
from fistool.formats import fis
from fistool.formats.mat import HEAD_BYTES, is_mat_file, read_system
from fistool.formats.text_files import PathLike, Written, decode, is_binary, replacing, require_size
from fistool.model import FIS, System, Tree
from fistool.model.categories import as_laid_out, require_own_codes
from fistool.model.controller import FuzzyPID


class Format(NamedTuple):
    #: What a menu calls it.
    label: str
    #: Takes the text and the file's name for messages.
    read: Callable[..., System]
    #: None for a script, which only `export` makes. Its `read` also takes the `variable` and the `values`.
    write: Callable[[Any], Written] | None
    #: A regular expression for the start of a line that identifies the format, if the file's suffix does not.
    mark: str
    #: The kinds of value that it holds.
    holds: tuple[type, ...] = (FIS, Tree)


#: The format that holds every system and tree as it is.
EXACT = ".fistree"


def _lazy(module: str, name: str) -> Callable[..., Any]:
    """A function that is imported when it is first called, as most runs need only .fis."""
    return lambda *arguments: getattr(import_module(f"fistool.formats.{module}"), name)(*arguments)


FORMATS = {
    ".fis": Format("System", fis.loads, fis.write, r"\[ *system *\]", (FIS,)),
    EXACT: Format("fistool, with every feature", fis.loads, fis.write_exact, r"\[ *fistree *\]"),
    ".fll": Format("fuzzylite", _lazy("fll", "loads"), _lazy("fll", "write"), "InputVariable *:"),
    ".fcl": Format("IEC 61131-7", _lazy("fcl", "loads"), _lazy("fcl", "write"), "FUNCTION_BLOCK"),
    ".fispid": Format("Controller", fis.loads, fis.write_controller, r"\[ *fuzzypid *\]", (FuzzyPID,)),
    ".m": Format("MATLAB script", _lazy("script", "loads"), None, r"[\w.]+ *= *(newfis|mamfis|sugfis)"),
}


def format_of(suffix: str, text: str) -> Format:
    """The format that a file's suffix names, or else the one that its text looks like."""
    marked = (each for each in FORMATS.values() if re.search(rf"(?im)^[^\S\n]*+{each.mark}", text))
    return FORMATS.get(suffix) or next(marked, FORMATS[".fis"])


def suffixes_for(system: object) -> list[str]:
    """The formats that this kind of value can be written in, the usual one first. None counts as a system."""
    kind = FIS if system is None else type(system)
    return [suffix for suffix, each in FORMATS.items() if each.write and issubclass(kind, each.holds)]


def _check_categories(system: System, suffix: str) -> None:
    """Warn if a variable would be read back otherwise, as other formats show a category only by its terms' layout."""
    require_own_codes(system.inputs, "another program")
    for is_output, variables in (False, system.inputs), (True, system.outputs):
        for variable in variables:
            if as_laid_out(variable, is_output).categorical != variable.categorical:
                warn(
                    f"a {suffix} file cannot say whether {excerpt(variable.name)} is categorical, and fistool will read"
                    f" it back as {'plain numbers' if variable.categorical else 'categories'}"
                )


def written_in(suffix: str, system: Any, target: str | None) -> Written:
    """The system as the text of one of FORMATS, with that format's limitations. `target` names the file in messages."""
    if isinstance(system, FuzzyPID) != (FuzzyPID in FORMATS[suffix].holds):
        cause = "a controller is written to a .fispid file, and its system alone (its .fis) to any other kind"
        raise FormatError(cause, target)
    write = FORMATS[suffix].write
    if write is None or suffix not in suffixes_for(system):
        raise FormatError(
            f"a {suffix} file holds one system, and this is a tree: write it to a {EXACT} file, export it to a"
            " MATLAB script (.m), or take one member out, with tree.member(name) or `fistool tree --member`",
            target,
        )
    try:
        if FORMATS[suffix].read is not fis.loads:
            _check_categories(system, suffix)
        return write(system)
    except ModelError as error:
        if error.place in (("inputs",), ("outputs",), ("functions",)):  # the message says what to do
            raise
        cause = f"a {suffix} file cannot hold this system: {error}"
        raise FormatError(cause, target, advice="" if EXACT in cause else f"a {EXACT} file holds all of it") from None


WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _existing(path: Path) -> Path:
    """The file of this name or, as MATLAB allows, of this name with its suffix left out."""
    if (path.exists() and not path.is_dir()) or path.suffix.lower() in FORMATS:
        return path
    return next((named for suffix in FORMATS if (named := Path(f"{path}{suffix}")).is_file()), path)


def read(
    path: PathLike | BinaryIO,
    *,
    encoding: str | None = None,
    variable: str | None = None,
    values: Mapping[str, Any] | None = None,
) -> FIS | Any:
    """Read a system or a Tree from a .fis, .fistree, .fll, .fcl, .m or MAT-file, or a controller from a .fispid file.

    path: may also be an open binary file.
    encoding: overrules the guess at a text file's encoding.
    variable: picks one system from a MAT-file or a MATLAB script.
    values: what a MATLAB script lacks, such as its function's arguments, by name. The script is never run.
    """
    if isinstance(path, str | os.PathLike):
        with _existing(Path(path)).open("rb") as stream:
            return read(stream, encoding=encoding, variable=variable, values=values)
    data = path.read(limits.MAX_FIS_BYTES + 1) if hasattr(path, "read") else None
    if not isinstance(data, bytes):
        raise FormatError(f"expected a path or a binary file, found {excerpt(path)}; `loads` takes text")
    source = str(getattr(path, "name", "the file"))
    if is_mat_file(data):
        _refuse_values(values, source)
        return read_system(data + path.read(limits.MAX_MAT_BYTES), source, variable)
    if source.lower().endswith((".csv", ".tsv", *WORKBOOKS)):
        raise FormatError("expected the system here, a .fis file or a MAT-file, found a table", source)
    require_size(len(data), source)
    text = decode(data, source, encoding)
    if not text.strip():
        raise FormatError("expected a system, but the file is empty", source)
    if is_binary(text):
        cause = f"expected a system as text ({', '.join(FORMATS)}) or in a MAT-file, found another kind of file"
        raise FormatError(cause, source)
    found = format_of(Path(source).suffix.lower(), text)
    if found is FORMATS[".m"]:
        return found.read(text, source, variable, values)
    _refuse_values(values, source)
    if variable is not None:
        cause = "this is not a MAT-file or a script, so it has no variables"
        raise FormatError(cause, source, advice="leave out {variable}")
    return found.read(text, source)


def _refuse_values(values: object, source: str) -> None:
    if values:
        raise FormatError("this is not a MATLAB script, so it takes no values", source, advice="leave out {values}")


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def write_target(system: System | FuzzyPID, path: object) -> tuple[Path, str]:
    """The file to write, and the suffix of its format."""
    if not isinstance(path, str | os.PathLike):
        raise FormatError(f"expected the path of a file to write, found {excerpt(path)}; `dumps` gives the text")
    target, usual = Path(path), suffixes_for(system)[0]
    suffix = target.suffix.lower()
    if target.name.lower() in FORMATS:  # to pathlib, ".fis" is a name without a suffix
        suffix = target.name.lower()
    if not suffix:
        # `read` prefers the bare name, so a device, an empty file or a system that has it is written in place.
        old = _head(target)
        in_place = target.exists() and not target.is_dir() and (not old or b"[system]" in old.lower())
        if not (in_place or os.fspath(path).endswith(("/", os.sep)) or target.name in ("", "..")):
            target = Path(f"{target}{usual}")
        suffix = usual
    if suffix == ".mat" or is_mat_file(_head(target)):
        raise FormatError(
            f"fistool does not write or replace MAT-files: give a new name ending in {usual}", str(target)
        )
    if suffix == ".txt" or (suffix not in FORMATS and usual in map(str.lower, target.suffixes)):  # as in a.fis.bak
        suffix = usual
    if suffix not in FORMATS or not FORMATS[suffix].write:
        cause = f"expected a name that ends in one of {listing(suffixes_for(system))}, such as {target.name}{usual}"
        raise FormatError(f"{cause}; `export` makes code", str(target))
    return target, suffix


def write_text(text: str, target: Path, encoding: str) -> None:
    """Encode and write the text. If anything fails, a file already at `target` stays as it was."""
    try:
        data = text.encode(encoding)
    except (LookupError, UnicodeEncodeError) as error:
        raise FormatError(f"cannot write the names as {encoding}: {error}", str(target)) from None
    with replacing(target) as stream:
        stream.write(data)
