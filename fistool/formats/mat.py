"""Systems and data in the files that MATLAB and Octave save."""

import base64
import struct
import zlib
from typing import Any

import numpy as np

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt
from fistool.formats.isolation import parse_apart
from fistool.formats.mat_kinds import HEAD_BYTES as HEAD_BYTES
from fistool.formats.mat_kinds import Kind, byte_order, kind_of
from fistool.formats.mat_systems import system_from, tree_from
from fistool.model import Array, System

_HEADER_BYTES = 128
_COMPRESSED = 15


def is_mat_file(head: bytes) -> bool:
    """Whether a file's first HEAD_BYTES are those of a MAT-file or of one that Octave saved, whatever its suffix."""
    return kind_of(head) is not None


def _unpacked_size(data: bytes, source: str) -> int:
    """The size of the variables as their tags state it, in the versions that have tags."""
    if kind_of(data) is not Kind.V5:
        return len(data)
    tag, position, total = struct.Struct(f"{byte_order(data)}II"), _HEADER_BYTES, 0
    try:
        while position < len(data):
            kind, size = tag.unpack_from(data, position)
            start, position = position + tag.size, position + tag.size + size
            if not size or position > len(data):
                raise struct.error
            if kind == _COMPRESSED:
                size = tag.unpack(zlib.decompressobj().decompress(memoryview(data)[start : start + 1024], tag.size))[1]
            total += size
    except (struct.error, zlib.error):
        raise FormatError("the MAT-file is damaged or cut short; save or copy it again", source) from None
    return total


def _parsed(function: str, data: bytes, source: str, variable: str | None, *options: object) -> Any:
    if variable is not None and not isinstance(variable, str):
        raise FormatError(f"variable: expected a name, found {excerpt(variable)}", source)
    if len(data) > limits.MAX_MAT_BYTES or _unpacked_size(data, source) > limits.MAX_MAT_BYTES:
        limit = f"{limits.MAX_MAT_BYTES // 2**20} MB"
        raise FormatError(f"unpacked, the MAT-file is past the limit of {limit}: save only what is needed", source)
    if (kind := kind_of(data)) in (Kind.OCTAVE_BINARY, Kind.HDF5):
        advice = "in Octave, load it and save it again with `save -v7`"
        raise FormatError(f"the file is in {kind.value}, which fistool does not read: {advice}", source)
    return parse_apart(f"fistool.formats.{function}", data, source, "MAT-file", variable, *options)


def read_system(data: bytes, source: str, variable: str | None) -> System:
    """The system in a MAT-file: an old struct, or a mamfis, sugfis, mamfistype2 or sugfistype2 object.

    A fistree gives a Tree, and `variable` may name one of its members, as "tree/member" or by its own name.
    """
    name, fields = _parsed("mat_fields:system_fields", data, source, variable)
    try:
        return tree_from(fields) if "members" in fields else system_from(fields)
    except ModelError as error:
        raise FormatError(str(error), f"{source}, variable {excerpt(name)}") from None


def read_columns(
    data: bytes, source: str, variable: str | None, *, transpose: bool = False
) -> tuple[str, list[str] | None, list[Array | list[str]], range]:
    """The variables' names, the columns' names if there are any, the columns, and the positions of the targets.

    The targets are the last of several matrices or tables. A single one marks no columns as targets.

    `transpose` says that each column of the saved matrices is a sample.
    """
    name, names, packed, last_start = _parsed("mat_matrices:matrix_columns", data, source, variable, transpose)
    columns = [np.frombuffer(base64.b64decode(each)) if isinstance(each, str) else each for each in packed]
    return name, names, columns, range(last_start, len(columns)) if last_start else range(0)
