"""How the names of columns, in a table or a frame, meet the names of variables."""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fistool.data.names import Name
from fistool.errors import DataError, excerpt, listing, suggestion

#: Names that say nothing about what they hold, such as input1 and x2.
is_placeholder = re.compile(
    r"(?:in|input|out|output|column)?[ _]?[0-9]*|(?:x|y|v|var|col)_?[0-9]+", re.IGNORECASE
).fullmatch


class Names(NamedTuple):
    """The variables that columns are wanted for, where there is no system yet."""

    input_names: Sequence[str]
    output_names: Sequence[str]


def bare_name(name: str) -> str:
    """A column's name without a unit in brackets after it, or a comment sign before it."""
    return re.sub(r"^[#%]|[(\[][^(\[]*[)\]]$", "", name).strip()


def distinct(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The names, with _2, _3 and so on after any that is already in use."""
    used, reserved = set(taken), set(names)
    labels = []
    for name in names:
        label, number = name, 1
        while label in used or (number > 1 and label in reserved):
            number += 1
            label = f"{name}_{number}"
        used.add(label)
        labels.append(label)
    return labels


def _loose(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _bare(name: object) -> str:
    return _loose(bare_name(str(name)) or name)


def _respelled(wanted: Sequence[str], available: Sequence[object]) -> Sequence[object]:
    """The columns' names, with another spelling of a tree's variable replaced by the name that is wanted."""
    owners = {_loose(alias): name for name in wanted if isinstance(name, Name) for alias in name.aliases}
    if not owners:
        return available
    exact, spelled = set(wanted), dict[str, object]()
    for label in available:
        if (name := label if label in exact else owners.get(_loose(label))) is not None:
            first = spelled.setdefault(str(name), label)
            if first != label:
                raise DataError(f"{listing([first, label])} both stand for {excerpt(name)}: give only one")
    names = {label: name for name, label in spelled.items()}
    # With a unit after it, a spelling counts only where there is none without.
    spare = {alias: name for alias, name in owners.items() if name not in spelled}
    return [names.get(label) or spare.get(_bare(label), label) for label in available]


def find_columns(wanted: Sequence[str], available: Sequence[object]) -> list[int | None]:
    """The position of each wanted name, or None: exact if possible, else in any letter case and spacing, else with
    the unit in brackets left off one of the two. Two different units never match.

    Variables that share a name take the columns of that name in order. A variable of a tree also answers to
    "member/variable", and to its bare name where that is unambiguous.
    """
    available = _respelled(wanted, available)
    found: list[int | None] = [None] * len(wanted)
    for own_key, key in (str, str), (_loose, _loose), (_loose, _bare), (_bare, _loose):
        if None not in found:
            break
        taken = set(found)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(available):
            if position not in taken:
                free.setdefault(key(name), []).append(position)
        seekers: dict[str, list[int]] = {}
        for at, name in enumerate(wanted):
            if found[at] is None:
                seekers.setdefault(own_key(name), []).append(at)
        for name, places in seekers.items():
            positions = free.get(name, [])
            if len(positions) > len(places):
                label = excerpt(wanted[places[0]])
                raise DataError(f"{len(positions)} columns are called {label}: rename or remove all but one")
            for at, position in zip(places, positions, strict=False):
                found[at] = position
    return found


def require_columns(wanted: Sequence[str], available: Sequence[object], what: str = "column") -> list[int]:
    """As `find_columns`, but every name must be there."""
    found = find_columns(wanted, available)
    if missing := [name for name, position in zip(wanted, found, strict=True) if position is None]:
        spare = [str(name) for position, name in enumerate(available) if position not in found]
        hint = suggestion(missing[0], spare)
        raise DataError(f"expected a {what} for {listing(missing)}{hint}; found {listing(available)}")
    return [position for position in found if position is not None]


def frame_positions(names: Sequence[str], labels: Sequence[Any]) -> list[int]:
    """Where a DataFrame holds the variables of these names."""
    numbered = all(isinstance(label, Integral) for label in labels)
    if numbered and len(labels) == len(names) and None in find_columns(names, labels):
        return list(range(len(names)))
    suffixed = distinct(names)
    return require_columns(suffixed if set(suffixed) <= set(labels) else names, labels)
