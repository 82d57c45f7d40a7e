"""Where each term's parameters stand in a plan, what users call them, and which of them `freeze` leaves free.

A *slot* is a position in the plan's vector of numbers. Each term is described by its rising and falling edges, so that
the constraints can treat every shape alike. A *member* is one system of a tree; a lone system is member 0.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fistool.engine.arrays import Mask
from fistool.engine.plan import Plan, Side, Structure
from fistool.errors import ModelError, excerpt, listing, suggestion
from fistool.model import FIS, Array, Clause, Term, Variable
from fistool.model.categories import categories
from fistool.model.shapes import CONSEQUENTS, SHAPES

Freeze = str | Iterable[str | Sequence[str | int]] | None

#: Places closer than this part of a range count as the same, since MATLAB's editor saves four digits.
SAME_PLACE = 1e-3
#: An edge is steep if it is narrower than this part of the spacing of the terms.
_STEEP = 0.1
LEFT, RIGHT = -1, 1
#: The numbers that define a type-2 term's lower function.
_LOWER = ("lower_scale", "left_lag", "right_lag")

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


class VariableAxis(NamedTuple):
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
        """How far a place lies inside one end of the range. It is negative beyond that end."""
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
    slot_of = dict(zip(SHAPES[term.shape].params, slots, strict=True))
    specs, params = _EDGES[term.shape], term.params
    if (term.shape == "sigmf" and params[0] < 0) or (term.shape in ("dsigmf", "psigmf") and params[1] > params[3]):
        specs = specs[::-1]
    pairs = zip((LEFT, RIGHT), specs, strict=True)
    edges = {side: Edge(*map(slot_of.get, spec.split())) for side, spec in pairs if spec}
    centre = sum(params[edge.anchor - slots.start] / len(edges) for edge in edges.values())
    if term.shape == "sigmf" and params[0]:
        centre += 2 / params[0]  # where it is near its top
    return Outline(term, slots, lower, edges, centre)


def _axes(member: int, structure: Structure, offset: int) -> Iterator[VariableAxis]:
    ends = offset + structure.ranges.start
    for number, side in enumerate((structure.inputs, *structure.outputs)):
        slot, lower = offset + side.params.start, offset + side.lower.start
        for at, variable in enumerate(side.variables):
            outlines = []
            for term in variable.terms:
                slots = range(slot, slot + len(term.params))
                lower_slots = range(lower, lower + (len(_LOWER) if term.lower_lag else 0))
                outlines.append(_outline(term, slots, lower_slots))
                slot, lower = slots.stop, lower_slots.stop
            position = number - 1 if number else at
            yield VariableAxis(member, number > 0, position, variable, outlines, {LEFT: ends, RIGHT: ends + 1})
            ends += 2


def axes_of(plan: Plan) -> list[VariableAxis]:
    """Member by member, the inputs and then the outputs."""
    parts = enumerate(zip(plan.structures, plan.spans, strict=True))
    return [axis for member, (structure, span) in parts for axis in _axes(member, structure, span.start)]


def steep_slots(axes: list[VariableAxis], numbers: Array) -> list[int]:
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


def labels_of(freeze: Freeze) -> list[str]:
    """The option `freeze` as a list of labels, in which ("speed", 2) has become "speed.2"."""
    if freeze is None:
        return []
    if isinstance(freeze, str) or not np.iterable(freeze):
        return [str(freeze)]
    return [".".join(map(str, each)) if isinstance(each, tuple | list) else str(each) for each in freeze]


def prefix(plan: Plan, member: int) -> str:
    """The prefix "member/" of a name in a tree, or "" for a lone system."""
    return "" if isinstance(plan.source, FIS) else f"{plan.structures[member].fis.name}/"


def _parameter_names(fis: FIS, outline: Outline) -> list[tuple[int, str]]:
    shape = outline.term.shape
    names = list(SHAPES[shape].params) if shape in SHAPES else [*fis.input_names, "constant"][-len(outline.slots) :]
    return [*zip(outline.slots, names, strict=False), *zip(outline.lower, _LOWER, strict=False)]


def slot_names(plan: Plan, axes: list[VariableAxis]) -> dict[int, str]:
    """The name of each slot, such as "speed.slow.b", "first/speed.slow.b" in a tree, or "rule3.weight"."""
    names = {
        slot: f"{prefix(plan, axis.member)}{axis.variable.name}.{outline.term.name}.{name}"
        for axis in axes
        for outline in axis.outlines
        for slot, name in _parameter_names(plan.structures[axis.member].fis, outline)
    }
    for member in range(len(plan.structures)):
        slots = enumerate(weight_slots(plan, member), 1)
        names |= {slot: f"{prefix(plan, member)}rule{number}.weight" for number, slot in slots}
    return names


def _labels(fis: FIS, axis: VariableAxis) -> Iterator[tuple[int, list[str]]]:
    """Each of a variable's slots, with all the labels that freeze it within its member."""
    side, variable = "consequents" if axis.is_output else "premises", axis.variable.name
    for number, outline in enumerate(axis.outlines, 1):
        for position, (slot, name) in enumerate(_parameter_names(fis, outline), 1):
            ends = ["", f".{name}", f".{position}"]
            if name in ("left_lag", "right_lag"):
                ends.append(".lower_lag")
            yield slot, [side, variable, *(f"{variable}.{t}{end}" for t in (outline.term.name, number) for end in ends)]


class Freezer:
    """Tells whether something is frozen, and records which of the user's labels have matched."""

    def __init__(self, plan: Plan, freeze: Freeze) -> None:
        self._plan, self._wanted = plan, {label.casefold(): label for label in labels_of(freeze)}
        self._members = {each.fis.name.casefold() for each in plan.structures if prefix(plan, 0)}
        self._known = {"premises", "consequents"}
        #: For each of the user's labels, the members in which it matched.
        self._matched: defaultdict[str, set[int]] = defaultdict(set)

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def is_frozen(self, member: int, labels: list[str]) -> bool:
        """Whether the user froze something that goes by any of these labels."""
        if start := prefix(self._plan, member):
            bare = (each for each in labels if each.casefold() not in self._members)
            labels = [start[:-1], *bare, *(start + each for each in labels)]
        self._known.update(labels)
        matched = self._wanted.keys() & map(str.casefold, labels)
        for label in matched:
            self._matched[label].add(member)
        return bool(matched)

    def is_rule_frozen(self, member: int, rule: int, part: str, group: str) -> bool:
        return bool(self) and self.is_frozen(member, [group, f"rule{rule + 1}", f"rule{rule + 1}.{part}"])

    def require_all_matched(self) -> None:
        """Refuse a label that names nothing, or that names something in several members."""
        for key, label in sorted(self._wanted.items()):
            members = sorted(self._matched[key])
            if len(members) > 1 and key not in ("premises", "consequents", "weights", "conclusions"):
                meant = listing(prefix(self._plan, member) + label for member in members)
                raise ModelError(f"freeze: {excerpt(label)} could be any of {meant}")
            if not members and key not in ("premises", "consequents"):
                names = [
                    prefix(self._plan, member) + name
                    for member, fis in enumerate(self._plan.source.systems)
                    for name in fis.input_names + fis.output_names
                ]
                kinds = "premises, consequents, MEMBER" if self._members else "premises, consequents"
                raise ModelError(
                    f"freeze: nothing is called {excerpt(label)}{suggestion(label, self._known)}; expected {kinds},"
                    f" VARIABLE, VARIABLE.TERM or VARIABLE.TERM.PARAMETER, for {listing(names)}"
                )


@lru_cache(maxsize=1)
def _used_terms(side: Side) -> set[int]:
    """The terms that some rule uses. Numbers past the last term may be among them, and mean nothing."""
    used = set(np.flatnonzero(np.bincount(side.literal_of.ravel())).tolist())
    for literal in side.derived:
        used.update([literal.term] if isinstance(literal, Clause) else getattr(literal, "operands", ()))
    return used


def free_numbers(plan: Plan, axes: list[VariableAxis], freezer: Freezer, rules: bool = False) -> Mask:
    """All but the frozen parameters, those of terms that no rule uses, and those of shapes that MATLAB lacks.

    With `rules`, the weights are free too, and any output term may come to be used.
    """
    free = np.zeros(len(plan.numbers), dtype=bool)
    for axis in axes:
        structure = plan.structures[axis.member]
        fis = structure.fis
        side = structure.outputs[axis.position] if axis.is_output else structure.inputs
        first = 0 if axis.is_output else sum(len(each.terms) for each in fis.inputs[: axis.position])
        used, named = _used_terms(side), len(categories(axis.variable))  # a category's term stands for its code
        for at, outline in enumerate(axis.outlines):
            is_known = (outline.edges or outline.term.shape in CONSEQUENTS) and at >= named
            if is_known and (first + at in used or (rules and axis.is_output)):
                free[outline.slots.start : outline.slots.stop] = free[outline.lower.start : outline.lower.stop] = True
        if freezer:
            for slot, labels in _labels(fis, axis):
                free[slot] &= not freezer.is_frozen(axis.member, labels)
    if rules:
        for member in range(len(plan.structures)):
            for rule, slot in enumerate(weight_slots(plan, member)):
                free[slot] = not freezer.is_rule_frozen(member, rule, "weight", "weights")
    return free
