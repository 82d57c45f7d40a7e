"""Systems to and from files."""

import os
from pathlib import Path
from typing import Any, BinaryIO

from fistool import limits
from fistool.errors import FormatError, excerpt, listing
from fistool.formats.atomic import PathLike, replacing
from fistool.formats.decoding import decode, is_binary
from fistool.formats.mat import HEAD_BYTES, is_mat_file, read_system
from fistool.formats.registry import FORMATS, format_of, suffixes_for
from fistool.formats.text_limits import require_size
from fistool.model import FIS, System

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _existing(path: Path) -> Path:
    """The file of this name or, as MATLAB allows, of this name with its suffix left out."""
    if (path.exists() and not path.is_dir()) or path.suffix.lower() in FORMATS:
        return path
    return next((named for suffix in FORMATS if (named := Path(f"{path}{suffix}")).is_file()), path)


def read(path: PathLike | BinaryIO, *, encoding: str | None = None, variable: str | None = None) -> FIS | Any:
    """Read a system or a Tree from a .fis, .fistree, .fll, .fcl or MAT-file: a path, or an open binary file.

    `encoding` overrules the guess at a .fis file's encoding; `variable` picks one system from a MAT-file.
    """
    if isinstance(path, str | os.PathLike):
        with _existing(Path(path)).open("rb") as stream:
            return read(stream, encoding=encoding, variable=variable)
    data = path.read(limits.MAX_FIS_BYTES + 1) if hasattr(path, "read") else None
    if not isinstance(data, bytes):
        raise FormatError(f"expected a path or a binary file, found {excerpt(path)}; `loads` takes text")
    source = str(getattr(path, "name", "the file"))
    if is_mat_file(data):
        return read_system(data + path.read(limits.MAX_MAT_BYTES), source, variable)
    if source.lower().endswith((".csv", ".tsv", *WORKBOOKS)):
        raise FormatError("expected the system here, a .fis file or a MAT-file, found a table", source)
    if variable is not None:
        raise FormatError("this is not a MAT-file, so it has no variables", source, advice="leave out {variable}")
    require_size(len(data), source)
    text = decode(data, source, encoding)
    if not text.strip():
        raise FormatError("expected a system, but the file is empty", source)
    if is_binary(text):
        cause = f"expected a system as text ({', '.join(FORMATS)}) or in a MAT-file, found another kind of file"
        raise FormatError(cause, source)
    return format_of(Path(source).suffix.lower(), text).read(text, source)


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def write_target(system: System, path: object) -> tuple[Path, str]:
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
    if suffix not in FORMATS:
        cause = f"expected a name that ends in one of {listing(suffixes_for(system))}, such as {target.name}{usual}"
        raise FormatError(f"{cause}; `export` makes code", str(target))
    return target, suffix


def write_text(text: str, target: Path, encoding: str) -> None:
    """If anything fails, a file already at `target` stays as it was."""
    try:
        data = text.encode(encoding)
    except (LookupError, UnicodeEncodeError) as error:
        raise FormatError(f"cannot write the names as {encoding}: {error}", str(target)) from None
    with replacing(target) as stream:
        stream.write(data)
