"""A tree: several systems wired together, as one immutable value."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fistool.display import Block, Displayable
from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.limits import MAX_MEMBERS
from fistool.model import display
from fistool.model.definition import HasVariables
from fistool.model.parts import Variable
from fistool.model.system import FIS, new_positions, require_complete, require_system
from fistool.model.values import find, require_name
from fistool.model.wiring import Port, Wiring


def all_ports(systems: Sequence[FIS], is_output: bool) -> Iterator[Port]:
    """The ports of all the members' outputs, or of all their inputs."""
    for member, system in enumerate(systems):
        yield from (Port(member, is_output, at) for at in range(len(system.outputs if is_output else system.inputs)))


def _variables_on_side(systems: Sequence[FIS], port: Port) -> tuple[Variable, ...]:
    return systems[port.member].outputs if port.is_output else systems[port.member].inputs


def port_variable(systems: Sequence[FIS], port: Port) -> Variable:
    return _variables_on_side(systems, port)[port.variable]


def port_label(systems: Sequence[FIS], port: Port) -> str:
    """The name "member/variable", or "member/#2" where the member repeats the variable's name."""
    name = port_variable(systems, port).name
    is_repeated = sum(variable.name == name for variable in _variables_on_side(systems, port)) > 1
    return f"{systems[port.member].name}/{f'#{port.variable + 1}' if is_repeated else name}"


class PortNames:
    """Finds a port by "member/variable", by "member/#2" or by a bare name, in any letter case."""

    def __init__(self, systems: Sequence[FIS]) -> None:
        self._systems = systems
        #: By (is_output, rank, spelling). A full name ranks before a bare one, and exact case before any case.
        self._named: dict[tuple[bool, int, str], list[Port]] = defaultdict(list)
        for port in (*all_ports(systems, True), *all_ports(systems, False)):
            member, name = systems[port.member].name, port_variable(systems, port).name
            exact = [f"{member}/{name}", f"{member}/#{port.variable + 1}", name]
            for rank, spelling in enumerate([*exact, *map(str.casefold, exact)]):
                self._named[port.is_output, rank, spelling].append(port)

    def find(self, name: object, *sides: bool) -> Port:
        """The port among the outputs (True) or the inputs (False), on the first side that has one."""
        if isinstance(name, Port):
            return name
        for rank, spelling in enumerate([str(name)] * 3 + [str(name).casefold()] * 3):
            for side in sides:
                found = self._named.get((side, rank, spelling), [])
                if len(found) > 1:
                    labels = listing(port_label(self._systems, port) for port in found)
                    raise ModelError(f"{excerpt(name)} could be any of {labels}")
                if found:
                    return found[0]
        known = [port_label(self._systems, port) for side in sides for port in all_ports(self._systems, side)]
        kinds = " or ".join("output" if side else "input" for side in sides)
        raise ModelError(f"no member has an {kinds} {excerpt(name)}{suggestion(name, known)}; known: {listing(known)}")


Connection = tuple[Port, Port]


@dataclass(frozen=True)
class Tree(HasVariables, Displayable):
    """Systems that feed each other. Build one with `tree`, or `read` it."""

    name: str
    systems: tuple[FIS, ...]
    #: (source, input). The source is an output, or another input whose value is shared.
    connections: tuple[Connection, ...]
    #: The members' outputs that are the tree's.
    exposed: tuple[Port, ...]

    def __post_init__(self) -> None:
        require_name(self.name, "tree")
        vars(self).update(
            systems=_members(self.systems),
            connections=tuple(sorted(self.connections, key=lambda pair: pair[1])),
            exposed=tuple(self.exposed),
        )
        _require_ports(self)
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

    def label(self, port: Port) -> str:
        """The port's full name, "member/variable"."""
        return port_label(self.systems, port)

    def member(self, name: str | int) -> FIS:
        """A member by its name, or by its number from 1."""
        return self.systems[find(name, [each.name for each in self.systems], "member")]

    def with_systems(self, systems: Iterable[FIS]) -> "Tree":
        """A new tree with these members, wired by position as the old ones were."""
        members = _members(systems)
        old, new = ([(len(each.inputs), len(each.outputs)) for each in side] for side in (self.systems, members))
        if old != new:
            raise ModelError("the new members must have as many inputs and outputs as the old: build a new tree")
        return dataclasses.replace(self, systems=members)

    def with_member(self, name: str | int, system: FIS) -> "Tree":
        """A new tree with `system` in the place, and under the name, of one member.

        Connections follow the variables by name, as rules do. An input that is new becomes an input of the tree.
        """
        require_system(system)
        old = self.member(name)
        at = [each.name for each in self.systems].index(old.name)
        moves = new_positions(old.inputs, system.inputs), new_positions(old.outputs, system.outputs)

        def moved(port: Port) -> Port:
            place = moves[port.is_output][port.variable] if port.member == at else port.variable
            if place is None:
                cause = f"the tree needs {excerpt(self.label(port))}, which would be gone"
                raise ModelError(cause, advice="build a new tree with {fistool.tree}")
            return port._replace(variable=place)

        members = (*self.systems[:at], system.replace(name=old.name), *self.systems[at + 1 :])
        pairs = tuple((moved(source), moved(target)) for source, target in self.connections)
        return Tree(self.name, members, pairs, tuple(map(moved, self.exposed)))

    def with_functions(self, **functions: Callable[..., Any]) -> "Tree":
        """A new tree with Python functions for the user-defined names, in every member that has them."""
        named = dict.fromkeys(name for member in self.systems for name in member.functions)
        if unknown := functions.keys() - named:
            raise ModelError(f"the tree names no function {min(unknown)!r}; it names: {listing(named)}")
        return self.with_systems(
            member.with_functions(**{name: functions[name] for name in member.functions if name in functions})
            for member in self.systems
        )

    def _page(self) -> list[Block]:
        return display.tree_page(self, [(self.label(a), self.label(b)) for a, b in self.connections])


#: A single system or a tree.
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
    names = PortNames(members)
    if isinstance(connections, Mapping):
        connections = connections.items()
    if connections is None:
        pairs = _by_equal_names(members)
    else:
        pairs = [_connection(names, each) for each in _as_tuple(connections)]
    if outputs is None:
        feeding = {source for source, _ in pairs}
        exposed = [port for port in all_ports(members, True) if port not in feeding]
    else:
        exposed = [names.find(each, True) for each in _as_tuple(outputs)]
    return Tree(name, members, tuple(pairs), tuple(exposed))


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str | Port) else (given,)


def _members(systems: Any) -> tuple[FIS, ...]:
    members = _as_tuple(systems)
    if not 0 < len(members) <= MAX_MEMBERS:
        raise ModelError(f"expected from 1 to the limit of {MAX_MEMBERS:,} members, found {len(members):,}")
    for member in members:
        require_system(member)
        require_complete(member)
    if repeated := [name for name, count in Counter(each.name for each in members).items() if count > 1]:
        raise ModelError(f"more than one member is called {listing(repeated)}: rename with fis.replace(name=...)")
    return members


def _require_ports(tree: Tree) -> None:
    inputs, outputs = (set(all_ports(tree.systems, side)) for side in (False, True))
    for ports, known, kind in (
        ([source for source, _ in tree.connections], inputs | outputs, "a connection starts at a member's variable"),
        ([target for _, target in tree.connections], inputs, "a connection ends at a member's input"),
        (tree.exposed, outputs, "a tree's output is a member's output"),
    ):
        for port in ports:
            if not isinstance(port, Port) or port not in known:
                raise ModelError(f"{kind}, and {port} is not one")
    if repeated := [tree.label(port) for port, count in Counter(tree.exposed).items() if count > 1]:
        raise ModelError(f"the outputs name {listing(repeated)} more than once")


def _connection(names: PortNames, pair: Any) -> Connection:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ModelError(f"a connection: expected a pair such as ('first/y', 'second/u'), found {excerpt(pair)}")
    return names.find(pair[0], True, False), names.find(pair[1], False)


def _by_equal_names(systems: Sequence[FIS]) -> list[Connection]:
    """Each input is fed by another member's output of its name, or else shares the first input of its name."""
    named: dict[str, list[Port]] = {}
    for port in (*all_ports(systems, True), *all_ports(systems, False)):
        named.setdefault(port_variable(systems, port).name, []).append(port)
    pairs = []
    for target in all_ports(systems, False):
        alike = named[port_variable(systems, target).name]
        feeders = [port for port in alike if port.is_output and port.member != target.member]
        if len(feeders) > 1:
            sources = listing(port_label(systems, port) for port in feeders)
            raise ModelError(f"{excerpt(port_label(systems, target))} could be fed by {sources}: give the connections")
        source = feeders[0] if feeders else next(port for port in alike if not port.is_output)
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
    # Each member is a step of its own, named by its number. It needs its inputs, and its outputs need it.
    needs: dict[Port | int, list[Port | int]] = {target: [source] for target, source in source_of.items()}
    needs |= {port: [port.member] for port in all_ports(tree.systems, True)}
    for port in all_ports(tree.systems, False):
        needs.setdefault(port.member, []).append(port)
    try:
        steps = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = " -> ".join(tree.label(each) for each in error.args[1] if isinstance(each, Port))
        raise ModelError(f"the connections form a loop: {loop}") from None
    if not tree.exposed:
        raise ModelError("a tree needs at least one output")
    unfed = (port for port in all_ports(tree.systems, False) if port not in source_of)
    ports = [*unfed, *all_ports(tree.systems, True)]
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
    """The tree's inputs and its outputs, each under its full name if its bare name is ambiguous."""
    sides = tree.wiring.ports[: tree.wiring.input_count], tree.exposed
    uses = Counter(port_variable(tree.systems, port).name.casefold() for side in sides for port in side)

    def named(port: Port) -> Variable:
        variable = port_variable(tree.systems, port)
        return variable if uses[variable.name.casefold()] == 1 else dataclasses.replace(variable, name=tree.label(port))

    return [tuple(map(named, side)) for side in sides]
