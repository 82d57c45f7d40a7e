"""The names of the members' inputs and outputs in a tree."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model.parts import Variable
from fistool.model.system import FIS
from fistool.model.wiring import Port


def all_ports(systems: Sequence[FIS], is_output: bool) -> Iterator[Port]:
    for member, system in enumerate(systems):
        yield from (Port(member, is_output, at) for at in range(len(system.outputs if is_output else system.inputs)))


def _side(systems: Sequence[FIS], port: Port) -> tuple[Variable, ...]:
    return systems[port.member].outputs if port.is_output else systems[port.member].inputs


def port_variable(systems: Sequence[FIS], port: Port) -> Variable:
    return _side(systems, port)[port.variable]


def port_label(systems: Sequence[FIS], port: Port) -> str:
    """The name "member/variable", or "member/#2" where the member repeats the variable's name."""
    name = port_variable(systems, port).name
    is_repeated = sum(variable.name == name for variable in _side(systems, port)) > 1
    return f"{systems[port.member].name}/{f'#{port.variable + 1}' if is_repeated else name}"


class PortNames:
    """Finds a port by "member/variable", by "member/#2" or by a bare name, in any letter case."""

    def __init__(self, systems: Sequence[FIS]) -> None:
        self._systems = systems
        #: By (side, how good the match is, name): a full name beats a bare one.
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
