"""The several names that each input and output of a tree answers to."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fistool.errors import ModelError, excerpt, listing
from fistool.model import System, Tree, Variable
from fistool.model.trees import port_variable
from fistool.model.values import find
from fistool.model.wiring import Port


class Name(str):
    """A variable's name, which carries its other spellings to wherever columns are matched."""

    aliases: frozenset[str] = frozenset()


def _owners(tree: Tree, is_output: bool) -> dict[str, set[int]]:
    """For each spelling, in lower case, the positions of the tree's variables that it can mean."""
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


def _names(tree: Tree, is_output: bool) -> tuple[Name, ...]:
    names = tuple(map(Name, tree.output_names if is_output else tree.input_names))
    # One column must not pass for both an input and an output.
    taken = tree.derived(_owners, False) if is_output else {}
    for spelling, (position, *others) in tree.derived(_owners, is_output).items():
        if not others and spelling not in taken:
            names[position].aliases |= {spelling}
    return names


def input_names(system: System) -> tuple[str, ...]:
    return system.derived(_names, False) if isinstance(system, Tree) else system.input_names


def output_names(system: System) -> tuple[str, ...]:
    return system.derived(_names, True) if isinstance(system, Tree) else system.output_names


class Spelled(NamedTuple):
    """What the choice of a table's columns needs of a system, with every spelling of its names."""

    inputs: tuple[Variable, ...]
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


def spelled(system: System) -> Spelled:
    return Spelled(system.inputs, input_names(system), output_names(system))


def find_variable(system: System, key: str | int, names: Sequence[str], is_output: bool = False) -> int:
    """The position of an input or an output: by one of `names`, by its number from 1, or by another spelling."""
    if isinstance(system, Tree) and isinstance(key, str) and key not in names:
        positions = sorted(system.derived(_owners, is_output).get(key.casefold(), ()))
        if len(positions) > 1:
            raise ModelError(f"{excerpt(key)} could be any of {listing(names[at] for at in positions)}")
        if positions:
            return positions[0]
    return find(key, names, "output" if is_output else "input")
