"""Systems to and from files."""

import io
import os
from pathlib import Path
from typing import BinaryIO

from fistool import limits
from fistool.errors import FormatError, excerpt
from fistool.formats.atomic import PathLike, replacing
from fistool.formats.decoding import decode
from fistool.formats.fis_reader import loads
from fistool.formats.fis_syntax import require_size
from fistool.formats.fis_writer import dumps
from fistool.model import FIS

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_mat_file(head: bytes) -> bool:
    """Whether a file's first 128 bytes are a MAT-file's header, whatever its suffix."""
    return head[126:128] in (b"IM", b"MI") and b"\0" in head[124:126]


def read(path: PathLike | BinaryIO, *, encoding: str | None = None, variable: str | None = None) -> FIS:
    """Read a system from a .fis file or a MAT-file, given as a path or an open binary file.

    `encoding` overrules the guess at a .fis file's encoding; `variable` picks one system from a MAT-file.
    """
    if isinstance(path, str | os.PathLike):
        with Path(path).open("rb") as stream:
            return read(stream, encoding=encoding, variable=variable)
    data = path.read(limits.MAX_FIS_BYTES + 1) if hasattr(path, "read") else None
    if not isinstance(data, bytes):
        raise FormatError(f"expected a path or a binary file, found {excerpt(path)}; `loads` takes text")
    source = str(getattr(path, "name", "the file"))
    if is_mat_file(data):
        from fistool.formats.mat import read_system  # SciPy's readers are slow to import

        return read_system(data + path.read(limits.MAX_MAT_BYTES), source, variable)
    if source.lower().endswith((".csv", ".tsv", *WORKBOOKS)):
        raise FormatError("expected the system here, a .fis file or a MAT-file, found a table", source)
    if variable is not None:
        raise FormatError("variable= picks from a MAT-file, and this is not one", source)
    require_size(len(data), source)
    return loads(decode(data, source, encoding), source)


def _require_fis_target(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise FormatError(f"expected the path of a file to write, found {excerpt(path)}; `dumps` gives the text")
    target = Path(path)
    if target.suffix.lower() in (".c", ".h", ".py", ".tex"):
        raise FormatError("`write` makes a .fis file; `export` makes code", str(target))
    with target.open("rb") if target.is_file() else io.BytesIO() as old:
        if target.suffix.lower() == ".mat" or is_mat_file(old.read(128)):
            raise FormatError(
                "fistool does not write or replace MAT-files: give a new name ending in .fis", str(target)
            )


def write(fis: FIS, path: PathLike, *, encoding: str = "utf-8") -> None:
    """Write a .fis file. If anything fails, a file already at `path` stays as it was."""
    _require_fis_target(path)
    try:
        data = dumps(fis).encode(encoding)
    except (LookupError, UnicodeEncodeError) as error:
        raise FormatError(f"cannot write the names as {encoding}: {error}", os.fspath(path)) from None
    with replacing(path) as stream:
        stream.write(data)
