"""What a MAT-file holds, and the choice among it. This runs in a child process; see `isolation`.

The libraries only decode: objects and function handles arrive as their saved properties, and nothing is run.
"""

from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io

from fistool.errors import FormatError, excerpt, listing, suggestion
from fistool.formats.mat_kinds import HEAD_BYTES, Kind, byte_order, kind_of
from fistool.formats.octave_text import octave_variables

_DEEPEST = 8
_OPAQUE = (scipy.io.matlab.MatlabOpaque, scipy.io.matlab.MatlabFunction)
_GET_MAT_IO = (
    "the package mat-io: run `pip install mat-io`. Where it has no wheel, that takes a C compiler; Python 3.11 to 3.13"
    " on Windows, Apple silicon or x86 Linux needs none"
)
_SYNONYMS = {
    "inputs": "input",
    "outputs": "output",
    "rules": "rule",
    "membershipfunctions": "mf",
    "typestr": "type",
    "parameters": "params",
    "implicationmethod": "impmethod",
    "aggregationmethod": "aggmethod",
    "defuzzificationmethod": "defuzzmethod",
}


def items(value: Any) -> list[Any]:
    """The elements of an array, in MATLAB's order."""
    if isinstance(getattr(value, "properties", None), tuple):  # mat-io gives an empty array of objects as its size
        return []
    return list(value.ravel(order="F")) if isinstance(value, np.ndarray) else [value]


@cache
def _usual_key(name: str) -> str:
    key = name.rpartition(".")[2].lower().removeprefix("local")
    return _SYNONYMS.get(key, key)


def fields_of(item: Any) -> dict[str, Any]:
    """A struct's fields or an object's properties, under one spelling for old structs and new objects."""
    if isinstance(item, np.void):
        saved = {name: item[name] for name in item.dtype.names or ()}
    else:
        saved = item.properties if isinstance(getattr(item, "properties", None), dict) else {}
    fields = {_usual_key(name): value for name, value in saved.items()}
    # A type-2 term keeps its shape in a term of its own. An object also holds an old struct of itself, without names.
    for inner in "upper", "evalfisdata":
        if inner in fields and (parts := items(fields[inner])):
            fields = fields_of(parts[0]) | fields
    return fields


def is_tree(item: Any) -> bool:
    return getattr(item, "classname", None) == "fistree"


def is_system(item: Any) -> bool:
    return is_tree(item) or {"andmethod", "type"} <= fields_of(item).keys()


def _is_unread_object(value: Any) -> bool:
    return isinstance(value, scipy.io.matlab.MatlabOpaque)


def _walk(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The values within structs and cells, named as MATLAB would reach them."""
    holds_others = isinstance(value, np.ndarray) and value.dtype.kind in "OV"
    if not holds_others or depth > _DEEPEST or isinstance(value, _OPAQUE):
        yield name, value
        return
    for number, item in enumerate(items(value), 1):
        if isinstance(item, np.void):
            path = name if value.size == 1 else f"{name}({number})"
            if is_system(item):
                yield path, item
                continue
            for field in item.dtype.names or ():
                yield from _walk(f"{path}.{field}", item[field], depth + 1)
        else:
            yield from _walk(f"{name}{{{number}}}", item, depth + 1)


def _variables(path: str) -> dict[str, Any]:
    """SciPy reads all but objects and version 7.3. Those take mat-io, which cannot be installed everywhere."""
    with Path(path).open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    kind = kind_of(head)
    if kind is Kind.OCTAVE_TEXT:
        return octave_variables(Path(path).read_bytes())
    if kind is Kind.V4:
        return scipy.io.loadmat(path, appendmat=False)
    has_objects = head[116:124].strip(b" \0")  # the header says where their properties are
    if (has_objects or kind is Kind.V7_3) and find_spec("matio"):
        import matio

        return matio.load_from_mat(path)
    if kind is Kind.V7_3:
        raise FormatError(f"save this version 7.3 file again with `save -v7`, or read it with {_GET_MAT_IO}")
    return scipy.io.loadmat(path, appendmat=False, uint16_codec="utf-16-le" if byte_order(head) == "<" else "utf-16-be")


def contents_of(path: str) -> dict[str, Any]:
    variables = {name: value for name, value in _variables(path).items() if not name.startswith("__")}
    return {place: item for name, value in variables.items() for place, item in _walk(name, value)}


def described(values: dict[str, Any]) -> str:
    def kind(value: Any) -> str:
        if is_system(value):
            return "a tree" if is_tree(value) else "a system"
        if isinstance(value, np.ndarray) and value.dtype.kind in "UT":
            return "text"
        if isinstance(value, np.ndarray) and value.dtype.kind == "c":
            return "complex numbers"
        return getattr(value, "classname", None) or "x".join(map(str, getattr(value, "shape", ()))) or "empty"

    parts = [f"{excerpt(name)} ({kind(value)})" for name, value in list(values.items())[:30]]
    return ", ".join(parts) + (f" and {len(values) - 30:,} more" if len(values) > 30 else "") or "nothing"


def choose(contents: dict[str, Any], fitting: dict[str, Any], name: str | None, what: str, advice: str) -> str:
    """The name of the one value meant, of those in the contents that fit. `advice` says how to choose."""
    found = described(fitting) if what == "matrix" else listing(fitting, 30)
    if name not in fitting and any(map(_is_unread_object, contents.values())):
        cause = f"this MAT-file holds MATLAB objects, such as systems or tables, which need {_GET_MAT_IO}"
        raise FormatError(f"{cause}. It also holds {found}" if fitting else cause, advice=advice if fitting else "")
    if not fitting:
        raise FormatError(f"expected a {what}, but this MAT-file holds {described(contents)}")
    if name is None and len(fitting) > 1:
        raise FormatError(f"found more than one {what}, {found}", advice=advice)
    if name is not None and name not in fitting:
        raise FormatError(f"no {what} is called {excerpt(name)}{suggestion(name, fitting)}; found {found}")
    return name or next(iter(fitting))
