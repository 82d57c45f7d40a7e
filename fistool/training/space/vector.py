"""`parameters`."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fistool.data.rows import numeric
from fistool.engine.arrays import Indices
from fistool.engine.pipeline import DEFAULT_SAMPLES, require_samples
from fistool.engine.plan import Plan, plan_for
from fistool.errors import FistoolError, counted, excerpt
from fistool.model import Array, System
from fistool.training.inequalities import Inequalities
from fistool.training.space.conclusions import Conclusions
from fistool.training.space.freezing import Freeze, Freezer, free_numbers, labels_of, slot_names
from fistool.training.space.symmetry import mirror_of
from fistool.training.space.term_constraints import Meaning, Needs
from fistool.training.space.term_edges import Axis, axes_of

#: How far the height of a linear consequent may move, in its typical moves, of which four make the output's range.
_HEIGHT_MOVE = 4


def parameters(
    fis: System, *, freeze: Freeze = None, symmetric: bool = False, rules: bool = False, samples: int = DEFAULT_SAMPLES
) -> "ParameterSpace":
    """A system or a tree as a bounded vector, for any optimiser: `.names`, `.values`, `.lower`, `.upper`, `.system(v)`.

    Every vector gives a valid system, in which the terms keep their order, no gap opens, no output term slips
    between the `samples`, and shoulders stay shoulders.

    freeze: what must not change, as for `train`.
    symmetric: keep a controller odd about the middle of its ranges. The vector is then half as long.
    rules: also vary the rules' weights and conclusions.
    """
    require_samples(samples)
    return ParameterSpace(plan_for(fis), freeze, symmetric, rules, samples)


class ParameterSpace:
    """A system as a vector with bounds. `parameters` makes one.

    The entries are the parameters themselves, in their own units, and then any conclusions.

    The one exception is the constant of a linear consequent, whose entry is the line's height at the middle of the
    inputs' ranges: that way a change of slope tilts the line, and does not throw it out of the output's range.
    """

    def __init__(
        self,
        plan: Plan,
        freeze: Freeze = None,
        symmetric: bool = False,
        rules: bool = False,
        samples: int = DEFAULT_SAMPLES,
        needs: Needs | None = None,
    ) -> None:
        self.start, self._axes, freeze = plan, axes_of(plan), labels_of(freeze)
        self._arguments = plan, freeze, symmetric, rules, samples, needs
        axes, freezer, numbers = self._axes, Freezer(plan, freeze), plan.numbers
        mirror = mirror_of(plan, axes) if symmetric else None
        meaning = Meaning(plan, axes, free_numbers(plan, axes, freezer, rules), samples, needs)
        self._conclusions = Conclusions(plan, axes * rules, freezer, mirror, samples)
        freezer.require_all_met()
        self.constraints = limits = meaning.constraints(mirror and (mirror.image, mirror.signs))

        # Numbers that move as one follow the first of them.
        moves = limits.lower < limits.upper
        leader, signs = _with_lags_tied(axes, numbers, moves), np.ones(len(numbers))
        if mirror:
            signs = np.where(leader[mirror.image] < leader, mirror.signs, 1.0)
            leader = np.minimum(leader, leader[mirror.image])
        moves &= moves[leader]
        if mirror:
            moves &= (mirror.image != np.arange(len(numbers))) | (mirror.signs > 0)
        self._slots, entry = np.unique(leader[moves], return_inverse=True)
        following = csr_array((signs[moves], (np.flatnonzero(moves), entry)), shape=(len(numbers), len(self._slots)))
        self._entry_of, self._signs = np.zeros(len(numbers), dtype=np.intp), signs * moves
        self._entry_of[moves] = entry
        tilts = _tilts(plan, axes, np.isinf(limits.upper))
        #: (numbers, entries): how each of the plan's numbers follows the entries that are not conclusions.
        self.slopes: csr_array = following - tilts @ following
        self._entries = self.slopes.tocoo()
        self._is_own = ~np.isinf(limits.upper[self._slots])
        self._own_slots = self._slots[self._is_own]

        #: The size of a typical move, for each of the plan's numbers.
        self.number_scales = meaning.scales
        values, scales = (numbers + tilts @ numbers)[self._slots], meaning.scales[self._slots]
        lower = np.where(self._is_own, limits.lower[self._slots], values - _HEIGHT_MOVE * scales)
        upper = np.where(self._is_own, limits.upper[self._slots], values + _HEIGHT_MOVE * scales)
        choices = self._conclusions
        #: The starting vector, its bounds, and the size of a typical move for each entry.
        self.values, self.lower, self.upper, self.scales = (
            _read_only(np.append(*parts))
            for parts in zip(
                (values, lower, upper, np.minimum(scales, upper - lower)),
                (choices.values, choices.lower, choices.upper, np.ones(len(choices.values))),
                strict=True,
            )
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        """What each entry is called. `freeze` takes these names too."""
        names = slot_names(self.start, self._axes)
        return (*(names[slot] for slot in self._slots.tolist()), *self._conclusions.names)

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> Any:
        return ParameterSpace, self._arguments

    def __repr__(self) -> str:
        return f"<{counted(len(self), 'parameter')} of {excerpt(self.start.source.name)}>"

    def system(self, vector: Any) -> System:
        """The system for this vector. Entries past their bounds are clipped, and those that have crossed meet."""
        entries = numeric(vector, "vector").astype(float)
        if entries.shape != self.values.shape:
            raise FistoolError(f"vector: expected {counted(len(self), 'number')}, found the shape {entries.shape}")
        for at in np.flatnonzero(np.isnan(entries)):
            raise FistoolError(f"vector: the entry for {excerpt(self.names[at])} is NaN")
        return self.plan(entries).system()

    def plan(self, vector: Array) -> Plan:
        """As `system`, without checking the vector or building a system."""
        return self.plan_of(*self.repaired(vector))

    def repaired(self, vector: Array) -> tuple[Array, Array]:
        """The vector that this one stands for, and the plan's numbers for it."""
        vector = np.minimum(np.maximum(vector, self.lower), self.upper)
        own, entries, start = vector[: len(self._slots)], self._entries, self.start.numbers
        numbers = start + np.bincount(entries.row, entries.data * (vector - self.values)[entries.col], len(start))
        numbers[self._own_slots] = own[self._is_own]
        numbers = self.constraints.repaired(numbers)
        own[self._is_own] = numbers[self._own_slots]
        return vector, numbers

    def limits(self, numbers: Array) -> Inequalities:
        """On a small step from these numbers, counted in typical moves."""
        return self.constraints.linearised(numbers, self._entry_of, self._signs * self.scales[self._entry_of])

    def plan_of(self, vector: Array, numbers: Array) -> Plan:
        """From what `repaired` gives."""
        source, structures, _, spans = self.start
        if len(vector) > len(self._slots):
            structures = self._conclusions.structures(vector[len(self._slots) :])
        return Plan(source, structures, numbers, spans)


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def _with_lags_tied(axes: list[Axis], numbers: Array, moves: np.ndarray) -> Indices:
    """Each slot's leader. A Gaussian's equal lags stay equal, and a term with one edge has use for only one lag."""
    leader = np.arange(len(numbers))
    for outline in (each for axis in axes for each in axis.outlines if each.lower):
        _, left, right = outline.lower
        has_one = outline.term.shape == "gaussmf" or len(outline.edges) == 1
        if has_one and numbers[left] == numbers[right] and moves[left]:
            leader[right] = left
    return leader


def _tilts(plan: Plan, axes: list[Axis], is_height: np.ndarray) -> csr_array:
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
