"""A MAT-file's system or tree as plain values. This runs in a child process; see `isolation`."""

from typing import Any

import numpy as np

from fistool.formats.mat_contents import choose, contents_of, fields_of, is_system, is_tree, items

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


def _members(tree: Any) -> list[Any]:
    return list(filter(is_system, items(fields_of(tree).get("fis"))))


def _plain_tree(tree: Any) -> dict[str, Any]:
    """The wiring goes by number, as a member may use one name for an input and an output."""
    wanted = ["name", "oiconnectionid", "iiconnectionid", "outputsequenceid"]
    return _plain(tree, dict.fromkeys(wanted)) | {"members": [_plain(member, _SYSTEM) for member in _members(tree)]}


def system_fields(path: str, variable: str | None) -> tuple[str, dict[str, Any]]:
    """The chosen system's or tree's variable name, and its fields."""
    contents = contents_of(path)
    systems = {name: value for name, value in contents.items() if is_system(value)}
    if variable is not None and variable not in systems:
        members = {
            (name, _value(fields_of(member).get("name"))): member
            for name, value in systems.items()
            if is_tree(value)
            for member in _members(value)
        }
        systems |= {f"{tree}/{name}": member for (tree, name), member in members.items()}
        if named := [f"{tree}/{name}" for tree, name in members if name == variable]:
            systems, variable = {name: systems[name] for name in named}, None
    name = choose(contents, systems, variable, "fuzzy system", "choose with {variable}")
    return name, _plain_tree(systems[name]) if is_tree(systems[name]) else _plain(systems[name], _SYSTEM)
