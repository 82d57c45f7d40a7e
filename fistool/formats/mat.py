"""Systems and data in the files that MATLAB and Octave save. `mat_contents` decodes them, in a child process."""

import base64
import re
import struct
import zlib
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

import numpy as np

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt
from fistool.formats.isolation import parse_apart
from fistool.formats.matlab_conventions import SYSTEM_FIELDS, saved_system, saved_term
from fistool.model import FIS, Array, Rule, System, Term, Tree, Variable, tree
from fistool.model.categories import as_laid_out
from fistool.model.wiring import Port

#: Enough for the longest signature, which is Octave's first three lines.
HEAD_BYTES = 512

_OCTAVE_TEXT = re.compile(rb"(?:\xef\xbb\xbf)?(?:[#%].*\n|\r?\n)*?[#%] name: \w+\r?\n[#%] type: [a-z]")


class MatKind(Enum):
    V4 = "version 4"
    V5 = "versions 5 to 7"
    V7_3 = "version 7.3"
    OCTAVE_TEXT = "Octave's text format"
    OCTAVE_BINARY = "Octave's binary format"
    HDF5 = "the HDF5 format"


def byte_order(head: bytes) -> str:
    """The byte order of a file of version 5 or later, as `struct` writes it."""
    return "<" if head[126:128] == b"IM" else ">"


def _is_version_4(head: bytes) -> bool:
    """There is no signature, only the first matrix's header: its type as four digits, its size and its name."""
    if len(head) <= 20:
        return False
    for machine, order in enumerate("<>"):
        code, rows, columns, imaginary, length = struct.unpack_from(f"{order}5i", head)
        is_typed = re.fullmatch(f"{machine}0[0-5][0-2]", f"{code:04}") and imaginary in (0, 1)
        if is_typed and min(rows, columns) >= 0 and re.fullmatch(rb"[ -~]+\0+", head[20 : 20 + max(length, 0)]):
            return True
    return False


def kind_of(head: bytes) -> MatKind | None:
    """The kind of file that starts with these bytes, or None if neither MATLAB nor Octave saved it."""
    head = head[:HEAD_BYTES]
    if _is_version_4(head):
        return MatKind.V4
    if head[126:128] in (b"IM", b"MI") and b"\0" in head[124:126]:
        return MatKind.V7_3 if b"\2" in head[124:126] else MatKind.V5
    if head.startswith((b"Octave-1-L", b"Octave-1-B")):
        return MatKind.OCTAVE_BINARY
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        return MatKind.HDF5
    return MatKind.OCTAVE_TEXT if _OCTAVE_TEXT.match(head) else None


T = TypeVar("T")
#: A struct or an object as `mat_contents` gives it: texts, lists of numbers, and lists of such dictionaries.
Fields = dict[str, Any]


def _field(fields: Fields, key: str, kind: type) -> Any:
    """The value of a field, which must be text (str) or numbers (list)."""
    value = fields.get(key)
    if kind is str and value == []:  # MATLAB's empty value
        return ""
    if not isinstance(value, kind):
        expected = "text" if kind is str else "numbers"
        raise ModelError(f"expected {expected} in the field {key!r}, found {excerpt(value)}")
    return value


def _parts(fields: Fields, key: str, build: Callable[..., T], *arguments: int) -> list[T]:
    """Build each part that a field lists. An error says which part it is about."""
    parts = []
    for number, part in enumerate(fields.get(key, []), 1):
        try:
            parts.append(build(part, *arguments))
        except ModelError as error:
            raise ModelError(f"{key} {number}, {error}") from None
    return parts


def _term(fields: Fields, input_count: int) -> Term:
    is_type2 = "type2" in fields["class"] or fields.get("lowerscale") or fields.get("lowerlag")
    lower = [_field(fields, key, list) for key in ("lowerscale", "lowerlag") if is_type2]
    name, shape = _field(fields, "name", str), _field(fields, "type", str)
    return saved_term(name, shape, _field(fields, "params", list), input_count, *lower)


def _variable(fields: Fields, input_count: int) -> Variable:
    return Variable(
        _field(fields, "name", str), _field(fields, "range", list), _parts(fields, "mf", _term, input_count)
    )


def _rule(fields: Fields) -> Rule:
    keys = "antecedent", "consequent", "weight", "connection"
    antecedent, consequent, weight, connection = (_field(fields, key, list) for key in keys)
    return Rule(antecedent, consequent, weight, connection[0] if len(connection) == 1 else str(connection))


def _position_rows(fields: Fields, key: str, width: int) -> list[tuple[int, ...]]:
    """The rows of a matrix of positions, counted from 0."""
    numbers = fields.get(key, "missing") or []  # an empty matrix may come as an empty value of any kind
    if not isinstance(numbers, list) or len(numbers) % width or not all(each.is_integer() for each in numbers):
        raise ModelError(f"expected {width} positions a row in the tree's field {key!r}, found {excerpt(numbers)}")
    return [tuple(int(each) - 1 for each in numbers[at : at + width]) for at in range(0, len(numbers), width)]


def _tree(fields: Fields) -> Tree:
    connections = [
        (Port(source, is_output, source_variable), Port(target, False, target_variable))
        for key, is_output in (("oiconnectionid", True), ("iiconnectionid", False))
        for source, source_variable, target, target_variable in _position_rows(fields, key, 4)
    ]
    outputs = [Port(member, True, at) for member, at in _position_rows(fields, "outputsequenceid", 2)]
    name = _field(fields, "name", str) if "name" in fields else "fistree"
    return tree(_parts(fields, "members", _system), connections, outputs or None, name=name)


def _system(fields: Fields) -> FIS:
    if "typeredmethod" in fields:
        raise ModelError(
            "this is a type-2 system of another toolbox than MathWorks' (it has the field 'typeRedMethod'), which gives"
            " each term a lower function of its own: rebuild it with Term(..., lower_scale=, lower_lag=)"
        )
    if "type2" in fields["class"]:
        fields.setdefault("typereductionmethod", None)
    texts = {field: _field(fields, key.lower(), str) for key, field in SYSTEM_FIELDS.items() if key.lower() in fields}
    count = len(fields.get("input", []))
    inputs, outputs = (
        [as_laid_out(each, side == "output") for each in _parts(fields, side, _variable, count)]
        for side in ("input", "output")
    )
    return saved_system(texts, inputs, outputs, _parts(fields, "rule", _rule))


_HEADER_BYTES = 128
_COMPRESSED = 15


def is_mat_file(head: bytes) -> bool:
    """Whether a file's first HEAD_BYTES are those of a MAT-file or of one that Octave saved, whatever its suffix."""
    return kind_of(head) is not None


def _unpacked_size(data: bytes, source: str) -> int:
    """The size of the variables as their tags state it, in the versions that have tags."""
    if kind_of(data) is not MatKind.V5:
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


def _decode_in_child(function: str, data: bytes, source: str, variable: str | None, *options: object) -> Any:
    if variable is not None and not isinstance(variable, str):
        raise FormatError(f"variable: expected a name, found {excerpt(variable)}", source)
    if len(data) > limits.MAX_MAT_BYTES or _unpacked_size(data, source) > limits.MAX_MAT_BYTES:
        limit = f"{limits.MAX_MAT_BYTES // 2**20} MB"
        raise FormatError(f"unpacked, the MAT-file is past the limit of {limit}: save only what is needed", source)
    if (kind := kind_of(data)) in (MatKind.OCTAVE_BINARY, MatKind.HDF5):
        advice = "in Octave, load it and save it again with `save -v7`"
        raise FormatError(f"the file is in {kind.value}, which fistool does not read: {advice}", source)
    return parse_apart(f"fistool.formats.{function}", data, source, "MAT-file", variable, *options)


def read_system(data: bytes, source: str, variable: str | None) -> System:
    """The system in a MAT-file: an old struct, or a mamfis, sugfis, mamfistype2 or sugfistype2 object.

    A fistree gives a Tree, and `variable` may name one of its members, as "tree/member" or by its own name.
    """
    name, fields = _decode_in_child("mat_contents:system_fields", data, source, variable)
    try:
        return _tree(fields) if "members" in fields else _system(fields)
    except ModelError as error:
        raise FormatError(str(error), f"{source}, variable {excerpt(name)}") from None


def read_columns(
    data: bytes, source: str, variable: str | None, *, transpose: bool = False
) -> tuple[str, list[str] | None, list[Array | list[str]], range]:
    """The variables' names, the columns' names if there are any, the columns, and the positions of the targets.

    The targets are the last of several matrices or tables. A single one marks no columns as targets.

    `transpose` says that each column of the saved matrices is a sample.
    """
    name, names, packed, last_start = _decode_in_child("mat_contents:matrix_columns", data, source, variable, transpose)
    columns = [np.frombuffer(base64.b64decode(each)) if isinstance(each, str) else each for each in packed]
    return name, names, columns, range(last_start, len(columns)) if last_start else range(0)
