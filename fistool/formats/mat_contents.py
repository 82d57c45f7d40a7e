"""A MAT-file's systems and matrices as plain values. This runs apart; see `isolation`.

mat-io only decodes: objects and function handles arrive as their saved properties, and nothing is run.
"""

import base64
from collections.abc import Iterator
from typing import Any

import matio
import numpy as np
import pandas as pd

from fistool import limits
from fistool.errors import FormatError, counted, excerpt, listing, suggestion

_DEEPEST = 8
_SYNONYMS = {
    "inputs": "input",
    "outputs": "output",
    "rules": "rule",
    "membershipfunctions": "mf",
    "typestr": "type",
    "parameters": "params",
    "upperparameters": "params",
    "implicationmethod": "impmethod",
    "aggregationmethod": "aggmethod",
    "defuzzificationmethod": "defuzzmethod",
}
_METHODS = "andmethod", "ormethod", "impmethod", "aggmethod", "defuzzmethod", "typereductionmethod"
#: The fields that are wanted: None for a value, else the fields of each of the parts.
_TERM = dict.fromkeys(["name", "type", "params", "lowerscale", "lowerlag"])
_VARIABLE = {"name": None, "range": None, "mf": _TERM}
_RULE = dict.fromkeys(["antecedent", "consequent", "weight", "connection"])
_SYSTEM = dict.fromkeys(["name", "type", *_METHODS]) | {"input": _VARIABLE, "output": _VARIABLE, "rule": _RULE}


def _items(value: Any) -> list[Any]:
    """The elements of an array, in MATLAB's order."""
    return list(value.ravel(order="F")) if isinstance(value, np.ndarray) else [value]


def _fields(item: Any) -> dict[str, Any]:
    """A struct's fields or an object's properties, under one spelling for old structs and new objects."""
    if isinstance(item, np.void):
        saved = {name: item[name] for name in item.dtype.names or ()}
    else:
        saved = item.properties if isinstance(getattr(item, "properties", None), dict) else {}
    keys = (name.rpartition(".")[2].lower().removeprefix("local") for name in saved)
    fields = {_SYNONYMS.get(key, key): value for key, value in zip(keys, saved.values(), strict=True)}
    # An object also holds an old struct of itself, complete but for the names.
    return _fields(_items(fields["evalfisdata"])[0]) | fields if np.size(fields.get("evalfisdata", [])) else fields


def _value(value: Any) -> str | list[float] | None:
    array = np.asarray(value)
    if array.dtype.kind in "UT":
        return "".join(map(str, array.ravel()))
    return array.astype(float).ravel().tolist() if array.dtype.kind in "fiub" else None


def _plain(item: Any, wanted: dict[str, Any]) -> dict[str, Any]:
    fields = _fields(item)
    plain = {
        key: _value(fields[key]) if parts is None else [_plain(part, parts) for part in _items(fields[key])]
        for key, parts in wanted.items()
        if key in fields
    }
    return plain | {"class": getattr(item, "classname", "")}


def _is_system(item: Any) -> bool:
    return {"andmethod", "type"} <= _fields(item).keys()


def _is_matrix(value: Any) -> bool:
    is_numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
    return isinstance(value, pd.DataFrame) or (is_numeric and value.ndim == 2 and value.size > 1)


def _walk(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The values within structs and cells, named as MATLAB would reach them."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "OV" or depth > _DEEPEST:
        yield name, value
        return
    for number, item in enumerate(_items(value), 1):
        if isinstance(item, np.void):
            path = name if value.size == 1 else f"{name}({number})"
            if _is_system(item):
                yield path, item
                continue
            for field in item.dtype.names or ():
                yield from _walk(f"{path}.{field}", item[field], depth + 1)
        else:
            yield from _walk(f"{name}{{{number}}}", item, depth + 1)


def _contents(path: str) -> dict[str, Any]:
    variables = {name: value for name, value in matio.load_from_mat(path).items() if not name.startswith("__")}
    return {place: item for name, value in variables.items() for place, item in _walk(name, value)}


def _described(values: dict[str, Any]) -> str:
    def kind(value: Any) -> str:
        if _is_system(value):
            return "a system"
        if isinstance(value, np.ndarray) and value.dtype.kind == "c":
            return "complex numbers"
        return getattr(value, "classname", None) or "x".join(map(str, getattr(value, "shape", ()))) or "empty"

    described = [f"{excerpt(name)} ({kind(value)})" for name, value in list(values.items())[:30]]
    return ", ".join(described) + (f" and {len(values) - 30:,} more" if len(values) > 30 else "") or "nothing"


def _choose(contents: dict[str, Any], fitting: dict[str, Any], name: str | None, what: str, option: str) -> str:
    if not fitting:
        raise FormatError(f"expected a {what}, but this MAT-file holds {_described(contents)}")
    found = _described(fitting) if what == "matrix" else listing(fitting, 30)
    if name is None and len(fitting) > 1:
        raise FormatError(f"found more than one {what}, {found}: choose with {option}")
    if name is not None and name not in fitting:
        raise FormatError(f"no {what} is called {excerpt(name)}{suggestion(name, fitting)}; found {found}")
    return name or next(iter(fitting))


def system_fields(path: str, variable: str | None) -> tuple[str, dict[str, Any]]:
    """The chosen system's variable name, and its fields."""
    contents = _contents(path)
    systems = {name: value for name, value in contents.items() if _is_system(value)}
    name = _choose(contents, systems, variable, "fuzzy system", "variable= (--variable)")
    return name, _plain(systems[name], _SYSTEM)


def _column(values: Any) -> str | list[str]:
    """Numbers as the base64 of their doubles; anything else as a list of texts."""
    if values.dtype.kind in "fiub":
        return base64.b64encode(np.asarray(values, dtype=float).tobytes()).decode()
    return ["" if each is None or each != each else " ".join(map(str, _items(each))) for each in values]


def matrix_columns(path: str, variable: str | None) -> tuple[str, list[str] | None, list[str | list[str]]]:
    """The chosen variables' names, their columns' names if they have any, and the columns."""
    contents = _contents(path)
    matrices = {name: value for name, value in contents.items() if _is_matrix(value)}
    wanted: list[Any] = [None] if variable is None else [name.strip() for name in variable.split(",")]
    chosen = [_choose(contents, matrices, name, "matrix", "variable= (--matrix); X,y joins several") for name in wanted]
    if sum(matrices[name].size for name in chosen) > limits.MAX_MATRIX_CELLS:
        raise FormatError(f"found more than {limits.MAX_MATRIX_CELLS:,} values, which is the limit")
    names: list[str] = []
    columns = []
    for name in chosen:
        matrix = matrices[name]
        if isinstance(matrix, pd.DataFrame):
            names += map(str, matrix.columns)
            columns += [column for _, column in matrix.items()]
        elif 1 in matrix.shape and (len(chosen) > 1 or len(matrix) > 1):
            names.append(name if len(chosen) > 1 else "")
            columns.append(matrix.ravel())
        else:
            names += [""] * min(matrix.shape[1], limits.MAX_COLUMNS + 1)
            columns += list(matrix.T[: limits.MAX_COLUMNS + 1])
    if not 0 < len(columns) <= limits.MAX_COLUMNS:
        raise FormatError(f"expected 1 to {limits.MAX_COLUMNS:,} columns, with a row for each sample")
    if len(set(map(len, columns))) > 1:
        sizes = _described({name: matrices[name] for name in chosen})
        advice = "each row is a sample, so transpose a matrix that has a column for each"
        raise FormatError(f"expected {counted(len(columns[0]), 'row')} in each of {sizes}: {advice}")
    return ",".join(chosen), names if all(names) else None, list(map(_column, columns))
