"""Matching the names of columns, in a table or a frame, to the names of variables.

A variable of a tree has aliases too: "member/variable", "member/#1", and its bare name where that is unambiguous.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from fistool.errors import DataError, ModelError, excerpt, listing, suggestion
from fistool.model import System, Tree, Variable
from fistool.model.trees import port_variable
from fistool.model.values import UNPRINTABLE, find
from fistool.model.wiring import Port


def one_line(heading: str) -> str:
    """A heading as a variable's name, without the line breaks that a spreadsheet allows."""
    return " ".join(UNPRINTABLE.sub(" ", heading).split()) if UNPRINTABLE.search(heading) else heading


class _AliasedName(str):
    """A variable's name with its aliases, so that code which passes names around need not know about trees."""

    aliases: frozenset[str] = frozenset()


def _alias_positions(tree: Tree, is_output: bool) -> dict[str, set[int]]:
    """For each alias, in lower case, the positions of the tree's variables that it can mean."""
    wiring, count = tree.wiring, len(tree.inputs)
    shared = (
        (signal, Port(member, False, at))
        for member, sources in enumerate(wiring.sources)
        for at, signal in enumerate(sources)
        if signal < count
    )
    ports: Iterable[tuple[int, Port]] = enumerate(tree.exposed) if is_output else shared
    owners = defaultdict(set)
    for position, port in ports:
        member, name = tree.systems[port.member].name, port_variable(tree.systems, port).name
        for spelling in f"{member}/{name}", f"{member}/#{port.variable + 1}", name:
            owners[spelling.casefold()].add(position)
    return dict(owners)


def _aliased_names(tree: Tree, is_output: bool) -> tuple[_AliasedName, ...]:
    names = tuple(map(_AliasedName, tree.output_names if is_output else tree.input_names))
    # One column must not pass for both an input and an output.
    taken = tree.derived(_alias_positions, False) if is_output else {}
    for spelling, (position, *others) in tree.derived(_alias_positions, is_output).items():
        if not others and spelling not in taken:
            names[position].aliases |= {spelling}
    return names


def input_names(system: System) -> tuple[str, ...]:
    return system.derived(_aliased_names, False) if isinstance(system, Tree) else system.input_names


def output_names(system: System) -> tuple[str, ...]:
    return system.derived(_aliased_names, True) if isinstance(system, Tree) else system.output_names


class SystemVariables(NamedTuple):
    """The parts of a system by which a table's columns are chosen. The names carry their aliases."""

    inputs: tuple[Variable, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


def variables_of(system: System) -> SystemVariables:
    return SystemVariables(system.inputs, input_names(system), output_names(system))


def find_variable(system: System, key: str | int, names: Sequence[str], is_output: bool = False) -> int:
    """The position of an input or an output: by one of `names`, by its number from 1, or by another spelling."""
    if isinstance(system, Tree) and isinstance(key, str) and key not in names:
        positions = sorted(system.derived(_alias_positions, is_output).get(key.casefold(), ()))
        if len(positions) > 1:
            raise ModelError(f"{excerpt(key)} could be any of {listing(names[at] for at in positions)}")
        if positions:
            return positions[0]
    return find(key, names, "output" if is_output else "input")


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


def _normalised(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _without_unit(name: object) -> str:
    return _normalised(bare_name(str(name)) or name)


def _without_aliases(wanted: Sequence[str], available: Sequence[object]) -> Sequence[object]:
    """The columns' names, with another spelling of a tree's variable replaced by the name that is wanted."""
    owners = {_normalised(alias): name for name in wanted if isinstance(name, _AliasedName) for alias in name.aliases}
    if not owners:
        return available
    exact, spelled = set(wanted), dict[str, object]()
    for label in available:
        if (name := label if label in exact else owners.get(_normalised(label))) is not None:
            first = spelled.setdefault(str(name), label)
            if first != label:
                raise DataError(f"{listing([first, label])} both stand for {excerpt(name)}: give only one")
    names = {label: name for name, label in spelled.items()}
    # With a unit after it, a spelling counts only where there is none without.
    spare = {alias: name for alias, name in owners.items() if name not in spelled}
    return [names.get(label) or spare.get(_without_unit(label), label) for label in available]


def find_columns(wanted: Sequence[str], available: Sequence[object]) -> list[int | None]:
    """The position of each wanted name among the available ones, or None.

    An exact match is tried first, then one in any letter case and spacing, and then one with the unit in brackets
    left off either name. Two different units never match.
    Variables that share a name take the columns of that name in order. A tree's aliases match too.
    """
    available = _without_aliases(wanted, available)
    found: list[int | None] = [None] * len(wanted)
    for own_key, key in (
        (str, str),
        (_normalised, _normalised),
        (_normalised, _without_unit),
        (_without_unit, _normalised),
    ):
        if None not in found:
            break
        taken = set(found)
        free: dict[str, list[int]] = {}
        for position, name in enumerate(available):
            if position not in taken:
                free.setdefault(key(name), []).append(position)
        waiting: dict[str, list[int]] = {}
        for at, name in enumerate(wanted):
            if found[at] is None:
                waiting.setdefault(own_key(name), []).append(at)
        for name, places in waiting.items():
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
    """The column of a DataFrame for each name. Columns that are merely numbered match by position."""
    numbered = all(isinstance(label, Integral) for label in labels)
    if numbered and len(labels) == len(names) and None in find_columns(names, labels):
        return list(range(len(names)))
    suffixed = distinct(names)
    return require_columns(suffixed if set(suffixed) <= set(labels) else names, labels)
