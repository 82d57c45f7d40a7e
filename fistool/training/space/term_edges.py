"""Terms as rising and falling edges, so that every shape can be treated alike.

A *slot* is a place in the plan's vector of numbers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fistool.engine.plan import Plan, Structure
from fistool.model import Array, Term, Variable
from fistool.model.shapes import SHAPES

#: Places closer than this part of a range count as the same, since MATLAB's editor saves four digits.
SAME_PLACE = 1e-3
#: An edge is steep if it is narrower than this part of the spacing of the terms.
_STEEP = 0.1
LEFT, RIGHT = -1, 1

#: For the left edge and the right: the parameters that are its foot, its top and its width.
_EDGES = {
    "trimf": ("a b -", "c b -"),
    "trapmf": ("a b -", "d c -"),
    "pimf": ("a b -", "d c -"),
    "smf": ("a b -", ""),
    "linsmf": ("a b -", ""),
    "zmf": ("", "b a -"),
    "linzmf": ("", "b a -"),
    "gaussmf": ("- c sigma", "- c sigma"),
    "gauss2mf": ("- c1 sigma1", "- c2 sigma2"),
    "gbellmf": ("- c a", "- c a"),
    "sigmf": ("c - a", ""),
    "dsigmf": ("c1 - a1", "c2 - a2"),
    "psigmf": ("c1 - a1", "c2 - a2"),
}


class Edge(NamedTuple):
    """The slots of one side of a term: its foot, where it leaves 0, and its top, where it reaches 1.

    An edge with a width in place of a foot is a tail, which never reaches 0. A sigmoid has no top: its middle
    stands for its foot, and its slope for its width.
    """

    foot: int | None
    top: int | None
    width: int | None

    @property
    def anchor(self) -> int:
        """The slot that says where the edge is."""
        return self.top if self.top is not None else self.foot  # type: ignore[return-value]


class Outline(NamedTuple):
    """One term, with the slots of its parameters and edges."""

    term: Term
    slots: range
    #: A type-2 term's scale and two lags.
    lower: range
    #: By side. A consequent, or a user's own shape, has none.
    edges: dict[int, Edge]
    centre: float


class Axis(NamedTuple):
    """One variable of one member."""

    member: int
    is_output: bool
    position: int
    variable: Variable
    outlines: list[Outline]
    #: The slots of the range's ends, by side.
    ends: dict[int, int]

    @property
    def span(self) -> float:
        return self.variable.range[1] - self.variable.range[0]

    def inside(self, place: float, side: int) -> float:
        """How far a place is from one end of the range, toward the other."""
        return side * (self.variable.range[side == RIGHT] - place)

    def is_shoulder(self, outline: Outline, side: int) -> bool:
        """Whether this edge lies beyond the range, with the term at its full height where the range ends."""
        edge = outline.edges[side]
        if edge.top is None or outline.term.shape in ("gaussmf", "gbellmf"):
            return False
        return self.inside(outline.term.params[edge.top - outline.slots.start], side) <= SAME_PLACE * self.span / 10


def _outline(term: Term, slots: range, lower: range) -> Outline:
    if term.shape not in _EDGES:
        return Outline(term, slots, lower, {}, term.params[-1] if term.params else 0.0)
    slot_of, specs, params = dict(zip(SHAPES[term.shape].params, slots, strict=True)), _EDGES[term.shape], term.params
    if (term.shape == "sigmf" and params[0] < 0) or (term.shape in ("dsigmf", "psigmf") and params[1] > params[3]):
        specs = specs[::-1]
    pairs = zip((LEFT, RIGHT), specs, strict=True)
    edges = {side: Edge(*map(slot_of.get, spec.split())) for side, spec in pairs if spec}
    centre = sum(params[edge.anchor - slots.start] / len(edges) for edge in edges.values())
    if term.shape == "sigmf" and params[0]:
        centre += 2 / params[0]  # where it is near its top
    return Outline(term, slots, lower, edges, centre)


def _axes(member: int, structure: Structure, offset: int) -> Iterator[Axis]:
    ends = offset + structure.ranges.start
    for number, side in enumerate((structure.inputs, *structure.outputs)):
        slot, lower = offset + side.params.start, offset + side.lower.start
        for at, variable in enumerate(side.variables):
            outlines = []
            for term in variable.terms:
                own = range(slot, slot + len(term.params)), range(lower, lower + 3 * bool(term.lower_lag))
                outlines.append(_outline(term, *own))
                slot, lower = own[0].stop, own[1].stop
            position = number - 1 if number else at
            yield Axis(member, number > 0, position, variable, outlines, {LEFT: ends, RIGHT: ends + 1})
            ends += 2


def axes_of(plan: Plan) -> list[Axis]:
    """Member by member, the inputs and then the outputs."""
    parts = enumerate(zip(plan.structures, plan.spans, strict=True))
    return [axis for member, (structure, span) in parts for axis in _axes(member, structure, span.start)]


def steep_slots(axes: list[Axis], numbers: Array) -> list[int]:
    """The slots that place the edges which are nearly vertical."""
    slots = []
    for axis in axes:
        edges = [(outline.term, edge) for outline in axis.outlines for edge in outline.edges.values()]
        for term, (foot, top, width) in edges:
            if width is None:
                run = float(numbers[foot] - numbers[top])
            elif top is None:  # a sigmoid
                run = 4 / numbers[width] if numbers[width] else np.inf
            elif term.shape == "gbellmf":
                run = 2 * numbers[width] / (term.params[1] or 1)
            else:
                run = 2 * numbers[width]
            if abs(run) < _STEEP * axis.span / max(len(axis.outlines), 3):
                slots += [slot for slot in (foot, top, width) if slot is not None]
    return slots


def weight_slots(plan: Plan, member: int) -> range:
    weights, offset = plan.structures[member].weights, plan.spans[member].start
    return range(offset + weights.start, offset + weights.stop)
