"""Systems and data in MAT-files."""

import base64
import struct
import zlib
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np

from fistool import limits
from fistool.errors import FormatError, ModelError, excerpt
from fistool.formats.conventions import saved_system, saved_term
from fistool.formats.isolation import parse_apart
from fistool.model import FIS, Array, Rule, Term, Variable

T = TypeVar("T")
Fields = dict[str, Any]

_HEADER_BYTES = 128
_COMPRESSED = 15
_TEXT_FIELDS = {
    "name": "name",
    "type": "type",
    "andmethod": "and_method",
    "ormethod": "or_method",
    "impmethod": "imp_method",
    "aggmethod": "agg_method",
    "defuzzmethod": "defuzz_method",
    "typereductionmethod": "type_reduction",
}


def _unpacked_size(data: bytes, source: str) -> int:
    """The size of the variables as their tags state it. A version 7.3 file has no such tags."""
    order = "<" if data[126:128] == b"IM" else ">"
    if struct.unpack_from(f"{order}H", data, 124)[0] != 0x0100:
        return len(data)
    tag, position, total = struct.Struct(f"{order}II"), _HEADER_BYTES, 0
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


def _parsed(function: str, data: bytes, source: str, variable: str | None) -> Any:
    if variable is not None and not isinstance(variable, str):
        raise FormatError(f"variable: expected a name, found {excerpt(variable)}", source)
    if len(data) > limits.MAX_MAT_BYTES or _unpacked_size(data, source) > limits.MAX_MAT_BYTES:
        limit = f"{limits.MAX_MAT_BYTES // 2**20} MB"
        raise FormatError(f"unpacked, the MAT-file is past the limit of {limit}: save only what is needed", source)
    if not find_spec("matio"):
        advice = "`pip install mat-io`, which may need HDF5's headers on Python 3.15, or use Python 3.11 to 3.14"
        raise FormatError(f"reading a MAT-file needs the package mat-io: {advice}", source)
    return parse_apart(f"fistool.formats.mat_contents:{function}", data, source, "MAT-file", variable)


def _need(fields: Fields, key: str, kind: type) -> Any:
    value = fields.get(key)
    if kind is str and value == []:  # MATLAB's empty value
        return ""
    if not isinstance(value, kind):
        raise ModelError(
            f"expected {'text' if kind is str else 'numbers'} in the field {key!r}, found {excerpt(value)}"
        )
    return value


def _each(fields: Fields, key: str, build: Callable[..., T], *arguments: int) -> list[T]:
    """The parts in a field, with their place in any error."""
    parts = []
    for number, part in enumerate(fields.get(key, []), 1):
        try:
            parts.append(build(part, *arguments))
        except ModelError as error:
            raise ModelError(f"{key} {number}, {error}") from None
    return parts


def _term(fields: Fields, input_count: int) -> Term:
    is_type2 = "type2" in fields["class"] or fields.get("lowerscale") or fields.get("lowerlag")
    lower = [_need(fields, key, list) for key in ("lowerscale", "lowerlag") if is_type2]
    name, shape = _need(fields, "name", str), _need(fields, "type", str)
    return saved_term(name, shape, _need(fields, "params", list), input_count, *lower)


def _variable(fields: Fields, input_count: int) -> Variable:
    return Variable(_need(fields, "name", str), _need(fields, "range", list), _each(fields, "mf", _term, input_count))


def _rule(fields: Fields) -> Rule:
    *values, connection = (_need(fields, key, list) for key in ("antecedent", "consequent", "weight", "connection"))
    antecedent, consequent, weight = values
    return Rule(antecedent, consequent, weight, connection[0] if len(connection) == 1 else str(connection))


def read_system(data: bytes, source: str, variable: str | None) -> FIS:
    """The system in a MAT-file: an old struct, or a mamfis, sugfis, mamfistype2 or sugfistype2 object."""
    name, fields = _parsed("system_fields", data, source, variable)
    try:
        if "type2" in fields["class"]:
            fields.setdefault("typereductionmethod", None)
        texts = {field: _need(fields, key, str) for key, field in _TEXT_FIELDS.items() if key in fields}
        count = len(fields.get("input", []))
        inputs, outputs = (_each(fields, side, _variable, count) for side in ("input", "output"))
        return saved_system(texts, inputs, outputs, _each(fields, "rule", _rule))
    except ModelError as error:
        raise FormatError(str(error), f"{source}, variable {excerpt(name)}") from None


def read_columns(
    data: bytes, source: str, variable: str | None
) -> tuple[str, list[str] | None, list[Array | list[str]]]:
    """From a matrix or a table: the variable's name, the columns' names if there are any, and the columns."""
    name, names, columns = _parsed("matrix_columns", data, source, variable)
    return name, names, [np.frombuffer(base64.b64decode(each)) if isinstance(each, str) else each for each in columns]
