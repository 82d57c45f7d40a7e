"""The numbers of a plan that may change, as the vector that an optimiser moves.

An *entry* is a place in that vector, and a *slot* is a place in the plan's numbers. Several slots follow one entry
where a symmetry or a pair of equal lags ties them together.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fistool.engine.arrays import Indices, Mask
from fistool.engine.plan import Plan
from fistool.model import Array
from fistool.training.inequalities import Inequalities
from fistool.training.space.conclusions import Conclusions
from fistool.training.space.freezing import Freeze, Freezer, free_numbers, labels_of, slot_names
from fistool.training.space.gaps import GapWatch, risky_feeders
from fistool.training.space.symmetry import Mirror, mirror_of
from fistool.training.space.term_constraints import Needs, TermConstraints
from fistool.training.space.term_edges import Axis, axes_of, steep_slots

#: How far the height of a linear consequent may move, in its typical moves, of which four make the output's range.
_HEIGHT_MOVE = 4
#: The shares of their move that a tree's earlier members try in turn, where the whole of it opens a gap.
_RETREATS = (0.5, 0.25, 0.1, 0.0)
#: How many rows each candidate of such a tree is tried on.
_TRIAL_ROWS = 2048


class Candidate(NamedTuple):
    """A vector that satisfies the constraints, and the plan's numbers for it."""

    vector: Array
    numbers: Array


class SearchSpace:
    """What `train`, `tune` and `parameters` vary. `ParameterSpace` says what the entries mean."""

    def __init__(self, plan: Plan, freeze: Freeze, symmetric: bool, rules: bool, needs: Needs | None = None) -> None:
        self.start, self._axes, freeze = plan, axes_of(plan), labels_of(freeze)
        self._arguments = plan, freeze, symmetric, rules, needs
        axes, freezer, numbers = self._axes, Freezer(plan, freeze), plan.numbers
        mirror = mirror_of(plan, axes) if symmetric else None
        gathered = TermConstraints(plan, axes, free_numbers(plan, axes, freezer, rules), needs)
        self._conclusions = choices = Conclusions(plan, axes if rules else [], freezer, mirror)
        freezer.require_all_met()
        self._constraints = limits = gathered.constraints(mirror)

        moves, leader, signs = _ties(axes, numbers, limits.lower < limits.upper, mirror)
        #: The slot that leads each entry.
        self._slots, entry = np.unique(leader[moves], return_inverse=True)
        following = csr_array((signs[moves], (np.flatnonzero(moves), entry)), shape=(len(numbers), len(self._slots)))
        self._entry_of, self._signs = np.zeros(len(numbers), dtype=np.intp), signs * moves
        self._entry_of[moves] = entry
        is_height = np.isinf(limits.upper)  # only the constant of a linear consequent has no bounds of its own
        tilts = _tilts(plan, axes, is_height)
        #: (numbers, entries): how each of the plan's numbers follows the entries that are not conclusions.
        self.slopes: csr_array = following - tilts @ following
        #: Whether an entry is its slot's number as it stands, and not a height.
        self._is_plain = ~is_height[self._slots]

        #: The size of a typical move, for each of the plan's numbers.
        self.number_scales = gathered.scales
        values, scales = (numbers + tilts @ numbers)[self._slots], gathered.scales[self._slots]
        lower = np.where(self._is_plain, limits.lower[self._slots], values - _HEIGHT_MOVE * scales)
        upper = np.where(self._is_plain, limits.upper[self._slots], values + _HEIGHT_MOVE * scales)
        #: The starting vector, its bounds, and the size of a typical move for each entry.
        self.values = _read_only(np.append(values, choices.values))
        self.lower = _read_only(np.append(lower, choices.lower))
        self.upper = _read_only(np.append(upper, choices.upper))
        self.scales = _read_only(np.append(np.minimum(scales, upper - lower), np.ones(len(choices.values))))

        members = np.searchsorted([span.stop for span in plan.spans], self._slots, side="right")
        feeders = risky_feeders(plan, axes, limits.lower, limits.upper)
        #: The entries that could move a member's output into a gap of a later member.
        self._is_risky = np.isin(np.append(members, choices.members), list(feeders))

    @cached_property
    def _watch(self) -> GapWatch:
        return GapWatch(self.start, _TRIAL_ROWS)

    @cached_property
    def is_steep(self) -> Mask:
        """For each entry that is not a conclusion, whether it belongs to an edge that starts nearly vertical."""
        return np.isin(self._slots, steep_slots(self._axes, self.start.numbers))

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = slot_names(self.start, self._axes)
        return (*(names[slot] for slot in self._slots.tolist()), *self._conclusions.names)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> Any:
        return SearchSpace, self._arguments

    def repaired(self, vectors: Array, safe: Array | None = None) -> list[Candidate]:
        """The candidate that each row stands for.

        One that opens a gap between members retreats toward `safe`: a candidate's vector, by default the start.
        """
        candidates = self._constrained(vectors)
        if not self._is_risky.any():
            return candidates
        return [self._without_new_gap(each, self.values if safe is None else safe) for each in candidates]

    def _without_new_gap(self, candidate: Candidate, safe: Array) -> Candidate:
        risky_move = np.where(self._is_risky, candidate.vector - safe, 0)
        unmoved = np.where(self._is_risky, safe, candidate.vector)
        for each in (candidate, *self._constrained(unmoved + np.outer(_RETREATS, risky_move))):
            if self._watch.keeps_clear(self.plan_of(each)):
                return each
        return self._constrained(safe[None])[0]

    def _constrained(self, vectors: Array) -> list[Candidate]:
        """The rows within each member's own constraints. A whole generation takes little longer than one row."""
        vectors, count = np.minimum(np.maximum(vectors, self.lower), self.upper), len(self._slots)
        numbers = self.start.numbers + (self.slopes @ (vectors - self.values)[:, :count].T).T
        entries, slots = np.flatnonzero(self._is_plain), self._slots[self._is_plain]
        numbers[:, slots] = vectors[:, entries]  # the sum above can round
        numbers = self._constraints.repaired(numbers)
        vectors[:, entries] = numbers[:, slots]
        return list(map(Candidate, vectors, np.ascontiguousarray(numbers)))

    def moved(self, moves: Array, safe: Array | None = None) -> list[Candidate]:
        """The candidate for each row of distances from the start, which count in typical moves."""
        return self.repaired(self.values + moves * self.scales, safe)

    def moves(self, vectors: Array) -> Array:
        """How far these vectors are from the start, in typical moves."""
        return (vectors - self.values) / self.scales

    def limits(self, numbers: Array) -> Inequalities:
        """The constraints on a small step from these numbers, counted in typical moves."""
        return self._constraints.linearised(numbers, self._entry_of, self._signs * self.scales[self._entry_of])

    def plan_of(self, candidate: Candidate) -> Plan:
        structures = self.start.structures
        if len(candidate.vector) > len(self._slots):
            structures = self._conclusions.structures(candidate.vector[len(self._slots) :])
        return Plan(self.start.source, structures, candidate.numbers, self.start.spans)


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _ties(axes: list[Axis], numbers: Array, moves: Mask, mirror: Mirror | None) -> tuple[Mask, Indices, Array]:
    """Which slots can still move, the slot that each follows, and with which sign. Tied slots follow the first."""
    leader, signs = _with_lags_tied(axes, numbers, moves), np.ones(len(numbers))
    if mirror is None:
        return moves & moves[leader], leader, signs
    signs = np.where(leader[mirror.image] < leader, mirror.signs, signs)
    leader = np.minimum(leader, leader[mirror.image])
    is_own_opposite = (mirror.image == np.arange(len(numbers))) & (mirror.signs < 0)
    return moves & moves[leader] & ~is_own_opposite, leader, signs


def _with_lags_tied(axes: list[Axis], numbers: Array, moves: Mask) -> Indices:
    """Each slot's leader. A Gaussian's equal lags stay equal, and a term with one edge has use for only one lag."""
    leader = np.arange(len(numbers))
    for outline in (each for axis in axes for each in axis.outlines if each.lower):
        _, left, right = outline.lower
        has_one = outline.term.shape == "gaussmf" or len(outline.edges) == 1
        if has_one and numbers[left] == numbers[right] and moves[left]:
            leader[right] = left
    return leader


def _tilts(plan: Plan, axes: list[Axis], is_height: Mask) -> csr_array:
    """What each slope adds to its line's height at the middle of the inputs' ranges."""
    entries = [
        (variable.midpoint, outline.slots[-1], slot)
        for axis in axes
        for outline in axis.outlines
        if outline.term.shape == "linear" and is_height[outline.slots[-1]]
        for slot, variable in zip(outline.slots, plan.structures[axis.member].fis.inputs, strict=False)
    ]
    values, rows, columns = np.reshape(entries, (-1, 3)).T
    return csr_array((values, (rows.astype(np.intp), columns.astype(np.intp))), shape=(len(is_height),) * 2)
