"""Moving the input terms' parameters: in what units, and how far they may go."""

import numpy as np

from fistool.engine.arrays import Indices, Mask
from fistool.engine.plan import plan_for
from fistool.model import Array
from fistool.model.shapes import SHAPES, Role, Shape
from fistool.training.network import Network
from fistool.training.space.constraints import Inequalities, TermConstraints
from fistool.training.space.terms import axes_of


def _runs(shape: Shape, slots: Indices, start: Array) -> list[Indices]:
    """Arrays (corners, terms) of the parameters that must stay in order."""
    names = list(shape.params)
    runs = [slots[[names.index(name) for name in run.split()]] for run in shape.ordered]
    if set(shape.params.values()) != {Role.POSITION}:
        return runs
    # A shape made of corners may be legal with them crossed, but training does not cross them.
    in_order = (np.diff(start[slots], axis=0) >= 0).all(axis=0)
    return [slots[:, in_order], *(run[:, ~in_order] for run in runs)]


class Premises:
    """Knows the role of each parameter, and so what keeps its shape valid. MATLAB's methods need no more."""

    def __init__(self, network: Network, free: Mask) -> None:
        self.free, self._bank, self._start = free, network.bank, network.start.premises
        self._ranges = np.array([variable.range for variable in network.fis.inputs])
        self._roles = {role: np.zeros(len(free), dtype=bool) for role in Role}
        self._runs: list[Indices] = []
        for group in network.bank.groups:
            if shape := SHAPES.get(group.shape):
                for slots, role in zip(group.slots, shape.params.values(), strict=True):
                    self._roles[role][slots] = True
                self._runs += [run for run in _runs(shape, group.slots, self._start) if run.size]
        self._signed = np.flatnonzero(self._roles[Role.WIDTH] | self._roles[Role.EXPONENT])

    def legal(self, moved: Array, before: Array) -> Array:
        """The parameters after a move, changed in place as little as keeps every shape sound."""
        if (crossed := self._signed[moved[self._signed] * before[self._signed] <= 0]).size:
            # A width acts by its size alone, so mirroring it changes no degree.
            mirrored = self._roles[Role.WIDTH][crossed] & (moved[crossed] != 0)
            halved = np.where(np.abs(before[crossed]) > 1e-100, before[crossed] / 2, before[crossed])
            moved[crossed] = np.where(mirrored, -moved[crossed], halved)
        for run in self._runs:
            for slots in run.T[(np.diff(moved[run], axis=0) < 0).any(axis=0)]:
                values, free = moved[slots], self.free[slots]
                # The free corners are sorted, and then kept between the frozen ones.
                values[free] = np.sort(values[free])
                floor = np.maximum.accumulate(np.where(free, -np.inf, values))
                ceiling = np.minimum.accumulate(np.where(free, np.inf, values)[::-1])[::-1]
                moved[slots] = np.clip(values, floor, ceiling)
        return moved


class Coordinates(Premises):
    """The free premises as unitless distances from the start, in which "lm" takes its steps.

    A position counts in its own term's widths, and the other roles in the logarithm of their ratio to the start.
    Terms with corners always keep their meaning, since they could otherwise open a gap.
    """

    def __init__(self, network: Network, free: Mask, keeps_meaning: bool) -> None:
        super().__init__(network, free.copy())
        self._is_ratio = ~self._roles[Role.POSITION] & (self._start != 0)
        self._units = np.ones(len(free))
        for group in self._bank.groups:
            spans = np.ptp(self._ranges[group.inputs], axis=1)
            widths = self._widths(group.slots, np.where(spans > 0, spans, 1.0))
            self._units[group.slots] = np.where(self._roles[Role.SLOPE][group.slots], 1 / widths, widths)
        self._units[self._roles[Role.EXPONENT]] = 1
        self._constraints = None
        if keeps_meaning or self._runs:
            plan = plan_for(network.fis)
            self._others = plan.numbers[len(free) :]
            is_free = np.append(free, np.zeros(len(self._others), dtype=bool))
            self._constraints = TermConstraints(plan, axes_of(plan), is_free).constraints()
            self.free &= (self._constraints.lower < self._constraints.upper)[: len(free)]
        self.slots = np.flatnonzero(self.free)

    def _widths(self, slots: Indices, spans: Array) -> Array:
        """The width of each term of one shape, and at most its input's range."""
        values, roles = self._start[slots], {role: mask[slots[:, 0]] for role, mask in self._roles.items()}
        if roles[Role.WIDTH].any():
            widths = np.abs(values[roles[Role.WIDTH]]).mean(axis=0)
        elif roles[Role.SLOPE].any():
            widths = 2 / np.maximum(np.abs(values[roles[Role.SLOPE]]).mean(axis=0), 2 / spans)
        else:
            widths = np.ptp(values, axis=0) / 4
        return np.where(widths > 0, np.minimum(widths, spans), spans)

    def of(self, premises: Array) -> Array:
        """The coordinates of these premises."""
        ratios = np.divide(premises, self._start, out=np.ones(len(premises)), where=self._is_ratio)
        return np.where(self._is_ratio, np.log(ratios), (premises - self._start) / self._units)[self.slots]

    def slopes(self, premises: Array) -> Array:
        """Each free premise's derivative by its coordinate."""
        return np.where(self._is_ratio, premises, self._units)[self.slots]

    def moved(self, premises: Array, step: Array) -> Array:
        """The premises after a step in the coordinates, brought back within the constraints."""
        moved = premises.copy()
        moved[self.slots] += self.slopes(premises) * np.where(self._is_ratio[self.slots], np.expm1(step), step)
        if self._constraints is None:
            return self.legal(moved, premises)
        return self._constraints.projected(np.append(moved, self._others))[: len(moved)]

    def limits(self, premises: Array) -> Inequalities | None:
        """The constraints on a small step from these premises."""
        if self._constraints is None:
            return None
        numbers = np.append(premises, self._others)
        entries, slopes = np.zeros(len(numbers), dtype=np.intp), np.zeros(len(numbers))
        entries[self.slots], slopes[self.slots] = np.arange(len(self.slots)), self.slopes(premises)
        return self._constraints.linearised(numbers, entries, slopes)

    def widening(self, factor: float) -> Array:
        """The step from the start that stretches every term about its centre."""
        step = np.log(factor) * (self._roles[Role.WIDTH] * 1.0 - self._roles[Role.SLOPE]) * self._is_ratio
        for group in self._bank.groups:
            if (slots := group.slots[self._roles[Role.POSITION][group.slots[:, 0]]]).size:
                step[slots] = (factor - 1) * (self._start[slots] - self._start[slots].mean(axis=0)) / self._units[slots]
        return step[self.slots]
