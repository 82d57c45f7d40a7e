"""A MAT-file's system as plain values. This runs apart; see `isolation`."""

from typing import Any

import numpy as np

from fistool.formats.mat_contents import choose, contents_of, fields_of, is_system, items

_METHODS = "andmethod", "ormethod", "impmethod", "aggmethod", "defuzzmethod", "typereductionmethod"
#: The fields that are wanted: None for a value, else the fields of each of the parts.
_TERM = dict.fromkeys(["name", "type", "params", "lowerscale", "lowerlag"])
_VARIABLE = {"name": None, "range": None, "mf": _TERM}
_RULE = dict.fromkeys(["antecedent", "consequent", "weight", "connection"])
_SYSTEM = dict.fromkeys(["name", "type", "typeredmethod", *_METHODS]) | {
    "input": _VARIABLE,
    "output": _VARIABLE,
    "rule": _RULE,
}


def _value(value: Any) -> str | list[float] | None:
    array = np.asarray(value)
    if array.dtype.kind in "UT":
        return "".join(map(str, array.ravel()))
    return array.astype(float).ravel().tolist() if array.dtype.kind in "fiub" else None


def _plain(item: Any, wanted: dict[str, Any]) -> dict[str, Any]:
    fields = fields_of(item)
    plain = {
        key: _value(fields[key]) if parts is None else [_plain(part, parts) for part in items(fields[key])]
        for key, parts in wanted.items()
        if key in fields
    }
    return plain | {"class": getattr(item, "classname", "")}


def system_fields(path: str, variable: str | None) -> tuple[str, dict[str, Any]]:
    """The chosen system's variable name, and its fields."""
    contents = contents_of(path)
    systems = {name: value for name, value in contents.items() if is_system(value)}
    name = choose(contents, systems, variable, "fuzzy system", "variable= (--variable)")
    return name, _plain(systems[name], _SYSTEM)
