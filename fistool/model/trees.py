"""A tree: several systems wired together, as one immutable value."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model.parts import Variable, find, require_name
from fistool.model.system import FIS, Unchanging, require_system
from fistool.model.wiring import Port, Wiring

#: The most members of a tree. The largest real tree seen has 14.
MAX_MEMBERS = 1000

Connection = tuple[Port, Port]


@dataclass(frozen=True)
class Tree(Unchanging):
    """Systems that feed each other. Build one with `tree`, or `read` it."""

    name: str
    systems: tuple[FIS, ...]
    #: (source, input). The source is an output, or another input whose value is shared.
    connections: tuple[Connection, ...]
    #: The members' outputs that are the tree's.
    exposed: tuple[Port, ...]

    def __post_init__(self) -> None:
        require_name(self.name, "tree")
        self.derived(_wiring)

    @property
    def wiring(self) -> Wiring:
        return self.derived(_wiring)

    @property
    def inputs(self) -> tuple[Variable, ...]:
        """The inputs that nothing feeds. Each is called "member/variable" unless its bare name is unambiguous."""
        return self.derived(_variables)[0]

    @property
    def outputs(self) -> tuple[Variable, ...]:
        return self.derived(_variables)[1]

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.inputs)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)

    def label(self, port: Port) -> str:
        """The port's full name, "member/variable"."""
        return _label(self.systems, port)

    def member(self, name: str | int) -> FIS:
        """A member by its name, or by its number from 1."""
        return self.systems[find(name, [each.name for each in self.systems], "member")]

    def with_systems(self, systems: Iterable[FIS]) -> "Tree":
        """A new tree with these members, wired by position as the old ones were."""
        members = _members(systems)
        sizes = ([(len(each.inputs), len(each.outputs)) for each in side] for side in (self.systems, members))
        if next(sizes) != next(sizes):
            raise ModelError("the new members must have as many inputs and outputs as the old: build a new tree")
        return dataclasses.replace(self, systems=members)


#: What evaluates.
System = FIS | Tree


def require_system_or_tree(system: object) -> None:
    if not isinstance(system, Tree):
        require_system(system)


def tree(
    systems: Iterable[FIS],
    connections: Iterable[Sequence[str | Port]] | None = None,
    outputs: Iterable[str | Port] | str | None = None,
    *,
    name: str = "fistree",
) -> Tree:
    """Wire systems together.

    connections: (source, input) pairs, each named "member/variable", or by a bare name that is unambiguous. The
        source is an output, or another input whose value is shared. By default, variables of the same name connect.
    outputs: the members' outputs to answer with; by default, those that feed nothing.
    """
    members = _members(systems)
    pairs = _by_equal_names(members) if connections is None else [_connection(members, each) for each in connections]
    if outputs is None:
        feeding = {source for source, _ in pairs}
        exposed = [port for port in _ports(members, True) if port not in feeding]
    else:
        exposed = [_port(members, each, True) for each in ([outputs] if isinstance(outputs, str) else outputs)]
    return Tree(name, members, tuple(sorted(pairs, key=lambda pair: pair[1])), tuple(exposed))


def _members(systems: Any) -> tuple[FIS, ...]:
    members = tuple(systems) if isinstance(systems, Iterable) and not isinstance(systems, str) else (systems,)
    if not 0 < len(members) <= MAX_MEMBERS:
        raise ModelError(f"expected from 1 to the limit of {MAX_MEMBERS:,} members, found {len(members):,}")
    for member in members:
        require_system(member)
        if not (member.inputs and member.outputs):
            raise ModelError(f"the member {excerpt(member.name)} needs at least one input and one output")
    if repeated := [name for name, count in Counter(each.name for each in members).items() if count > 1]:
        raise ModelError(f"more than one member is called {listing(repeated)}: rename with fis.replace(name=...)")
    return members


def _ports(systems: Sequence[FIS], is_output: bool) -> Iterator[Port]:
    for member, system in enumerate(systems):
        yield from (Port(member, is_output, at) for at in range(len(system.outputs if is_output else system.inputs)))


def _variable(systems: Sequence[FIS], port: Port) -> Variable:
    system = systems[port.member]
    return (system.outputs if port.is_output else system.inputs)[port.variable]


def _label(systems: Sequence[FIS], port: Port) -> str:
    return f"{systems[port.member].name}/{_variable(systems, port).name}"


def _port(systems: Sequence[FIS], name: object, *sides: bool) -> Port:
    """The port of this name among the outputs (True) or the inputs (False), on the first side that has one."""
    ports = [port for side in sides for port in _ports(systems, side)]
    if name in ports and isinstance(name, Port):
        return name
    for spell in (str, str.casefold):
        found = [
            port
            for port in ports
            if spell(str(name)) in (spell(_label(systems, port)), spell(_variable(systems, port).name))
        ]
        if found := [port for port in found if port.is_output == found[0].is_output]:
            if len(found) > 1:
                raise ModelError(f"{excerpt(name)} could be any of {listing(_label(systems, each) for each in found)}")
            return found[0]
    known = [_label(systems, port) for port in ports]
    kinds = " or ".join("output" if side else "input" for side in sides)
    raise ModelError(f"no member has an {kinds} {excerpt(name)}{suggestion(name, known)}; known: {listing(known)}")


def _connection(systems: Sequence[FIS], pair: Any) -> Connection:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ModelError(f"a connection: expected a pair such as ('first/y', 'second/u'), found {excerpt(pair)}")
    return _port(systems, pair[0], True, False), _port(systems, pair[1], False)


def _by_equal_names(systems: Sequence[FIS]) -> list[Connection]:
    """Each input is fed by another member's output of its name, or else shares the first input of its name."""
    named: dict[str, list[Port]] = {}
    for port in (*_ports(systems, True), *_ports(systems, False)):
        named.setdefault(_variable(systems, port).name, []).append(port)
    pairs = []
    for target in _ports(systems, False):
        alike = named[_variable(systems, target).name]
        feeders = [port for port in alike if port.is_output and port.member != target.member]
        if len(feeders) > 1:
            sources = listing(_label(systems, port) for port in feeders)
            raise ModelError(f"{excerpt(_label(systems, target))} could be fed by {sources}: give the connections")
        source = next(iter(feeders or [port for port in alike if not port.is_output]))
        if source.member != target.member:
            pairs.append((source, target))
    return pairs


def _wiring(tree: Tree) -> Wiring:
    source_of: dict[Port, Port] = {}
    for source, target in tree.connections:
        if target in source_of:
            both = listing(map(tree.label, (source_of[target], source)))
            raise ModelError(f"the input {excerpt(tree.label(target))} is fed twice, by {both}")
        source_of[target] = source
    # A member's outputs need all its inputs, which is stated through the member's own number.
    needs: dict[Port | int, list[Port | int]] = {target: [source] for target, source in source_of.items()}
    needs |= {port: [port.member] for port in _ports(tree.systems, True)}
    for port in _ports(tree.systems, False):
        needs.setdefault(port.member, []).append(port)
    try:
        steps = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = " -> ".join(tree.label(each) for each in error.args[1] if isinstance(each, Port))
        raise ModelError(f"the connections form a loop: {loop}") from None
    if not tree.exposed:
        raise ModelError("a tree needs at least one output")
    ports = [port for port in _ports(tree.systems, False) if port not in source_of] + [*_ports(tree.systems, True)]
    signals = {port: signal for signal, port in enumerate(ports)}
    for step in steps:
        if isinstance(step, Port) and step in source_of:
            signals[step] = signals[source_of[step]]
    sources = (
        tuple(signals[Port(member, False, at)] for at in range(len(system.inputs)))
        for member, system in enumerate(tree.systems)
    )
    order = (step for step in steps if isinstance(step, int))
    return Wiring(tuple(ports), tuple(sources), tuple(order), tuple(signals[port] for port in tree.exposed))


def _variables(tree: Tree) -> list[tuple[Variable, ...]]:
    sides = tree.wiring.ports[: tree.wiring.input_count], tree.exposed
    uses = Counter(_variable(tree.systems, port).name.casefold() for side in sides for port in side)

    def named(port: Port) -> Variable:
        variable = _variable(tree.systems, port)
        return variable if uses[variable.name.casefold()] == 1 else dataclasses.replace(variable, name=tree.label(port))

    return [tuple(map(named, side)) for side in sides]
