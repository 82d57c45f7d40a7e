"""How values flow between the members of a tree. A single system is a tree of one member."""

from bisect import bisect_left
from typing import NamedTuple


class Port(NamedTuple):
    """An input or an output of one member. Positions count from 0."""

    member: int
    is_output: bool
    variable: int

    def __str__(self) -> str:
        return f"System{self.member + 1}.{'Output' if self.is_output else 'Input'}{self.variable + 1}"


class Wiring(NamedTuple):
    """Every value is a numbered *signal*: first the tree's inputs, then each member's outputs in turn."""

    #: The port that each signal comes from.
    ports: tuple[Port, ...]
    #: For each member, the signal that each of its inputs reads.
    sources: tuple[tuple[int, ...], ...]
    #: The members, each after those that feed it.
    order: tuple[int, ...]
    #: The signals that are the tree's outputs.
    outputs: tuple[int, ...]

    @classmethod
    def alone(cls, inputs: int, outputs: int) -> "Wiring":
        """The wiring of a single system with these numbers of inputs and outputs."""
        ports = [Port(0, False, at) for at in range(inputs)] + [Port(0, True, at) for at in range(outputs)]
        return cls(tuple(ports), (tuple(range(inputs)),), (0,), tuple(range(inputs, inputs + outputs)))

    @property
    def input_count(self) -> int:
        return sum(not port.is_output for port in self.ports)

    def results(self, member: int) -> list[int]:
        """The signals that hold a member's outputs."""
        start, stop = (
            bisect_left(self.ports, (True, at), key=lambda port: (port.is_output, port.member))
            for at in (member, member + 1)
        )
        return list(range(start, stop))
